#include "daemon/sample/walker/walker.h"

#include "daemon/base/bpf-load.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

enum {
	/* The most events on one CPU that may have the walker attached. */
	OUTPUTS_PER_CPU = 16,
	/* The kernel keeps few spare entries for a map, and refills them just after an update. */
	UPDATE_ATTEMPTS = 4
};

enum walker_fd {
	WALKER_FD_BINDINGS,
	WALKER_FD_CHUNKS,
	WALKER_FD_DRAINS,
	WALKER_FD_IGNORED,
	WALKER_FD_KNOWN_PROCESSES,
	WALKER_FD_OUTPUTS,
	WALKER_FD_WAKEUPS,
	WALKER_FD_ON_SAMPLE,
	WALKER_FD_COUNT
};

struct walker {
	int fds[WALKER_FD_COUNT];
	struct ring_buffer *wakeups;
	uint64_t n_drains;
	uint32_t last_table;
	uint32_t n_outputs;
	bool is_output_used[];
};

/* The compiled walker.bpf.c. */
extern const unsigned char walker_object[];
extern const size_t walker_object_size;

DEFINE_CLEANUP(struct walker *, walker_free)
DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

uint64_t walker_address_mask(void)
{
#ifdef __aarch64__
	/* The auxiliary vector's strings lie at the top of the address space. */
	return UINT64_MAX >> __builtin_clzll(getauxval(AT_EXECFN));
#else
	return UINT64_MAX;
#endif
}

static int on_wakeup(void *userdata, void *record, size_t size)
{
	return 0;
}

/* Only descriptors are kept, so that libbpf's copy of the object can be freed. */
static int take_descriptors(struct walker *walker, const struct bpf_object *object)
{
	const int fds[WALKER_FD_COUNT] = {
		[WALKER_FD_BINDINGS] = bpf_object__find_map_fd_by_name(object, "bindings"),
		[WALKER_FD_CHUNKS] = bpf_object__find_map_fd_by_name(object, "chunks"),
		[WALKER_FD_DRAINS] = bpf_object__find_map_fd_by_name(object, "drains"),
		[WALKER_FD_IGNORED] = bpf_object__find_map_fd_by_name(object, "ignored"),
		[WALKER_FD_KNOWN_PROCESSES] =
			bpf_object__find_map_fd_by_name(object, "known_processes"),
		[WALKER_FD_OUTPUTS] = bpf_object__find_map_fd_by_name(object, "outputs"),
		[WALKER_FD_WAKEUPS] = bpf_object__find_map_fd_by_name(object, "wakeups"),
		[WALKER_FD_ON_SAMPLE] =
			bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample")),
	};

	for (size_t i = 0; i < WALKER_FD_COUNT; i++) {
		walker->fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
		if (walker->fds[i] < 0)
			return error_errno();
	}
	walker->wakeups = ring_buffer__new(walker->fds[WALKER_FD_WAKEUPS], on_wakeup, NULL, NULL);
	return walker->wakeups ? 0 : error_errno();
}

static int configure_object(const struct walker *walker, struct bpf_object *object)
{
	const struct walker_host host = { walker_address_mask(), (uint32_t)getpagesize() };
	const int r = bpf_map__set_initial_value(
		bpf_object__find_map_by_name(object, ".rodata.host"), &host, sizeof(host));

	if (r < 0)
		return r;
	return bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "outputs"),
	                                walker->n_outputs);
}

int walker_share_tables(const struct walker *walker, struct bpf_object *object)
{
	static const char *const names[] = { [WALKER_FD_BINDINGS] = "bindings",
		                             [WALKER_FD_CHUNKS] = "chunks",
		                             [WALKER_FD_DRAINS] = "drains" };
	int r = configure_object(walker, object);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(names); i++)
		r = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, names[i]),
		                      walker->fds[i]);
	return r;
}

static int load_object(struct walker *walker)
{
	const struct bpf_object_open_opts options = { .sz = sizeof(options),
		                                      .object_name = "pmud_walker" };
	_cleanup_(bpf_object__closep) struct bpf_object *object =
		bpf_object__open_mem(walker_object, walker_object_size, &options);

	if (!object)
		return error_errno();

	int r = configure_object(walker, object);

	if (r >= 0)
		r = bpf_object__load(object);
	return r < 0 ? r : take_descriptors(walker, object);
}

int walker_new(struct walker **ret, struct pmud_error *error)
{
	const uint32_t n_outputs = (uint32_t)MAX(libbpf_num_possible_cpus(), 1) * OUTPUTS_PER_CPU;
	_cleanup_(walker_freep) struct walker *walker = calloc(1, sizeof(*walker) + n_outputs);

	if (!walker)
		return error_oom(error);
	walker->n_outputs = n_outputs;
	for (size_t i = 0; i < WALKER_FD_COUNT; i++)
		walker->fds[i] = -1;
	bpf_load_log_messages();

	const int r = load_object(walker);

	/* libbpf has just had the kernel's type information in the heap. */
	malloc_trim(0);
	if (r == -EINVAL)
		return error_set(error, r,
		                 "the kernel refuses the program, which needs Linux 6.1; 'pmud "
		                 "--log-level debug' shows why");
	if (r < 0)
		return bpf_load_explain(r, error);
	*ret = TAKE(walker);
	return 0;
}

void walker_free(struct walker *walker)
{
	if (!walker)
		return;
	ring_buffer__free(walker->wakeups);
	for (size_t i = 0; i < WALKER_FD_COUNT; i++)
		closep(&walker->fds[i]);
	free(walker);
}

struct perf_event_attr walker_output_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
		               PERF_SAMPLE_CPU | PERF_SAMPLE_RAW | PERF_SAMPLE_CGROUP,
		.sample_id_all = true,
	};
}

static int attach(const struct walker *walker, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	return bpf_link_create(walker->fds[WALKER_FD_ON_SAMPLE], event_fd, BPF_PERF_EVENT,
	                       &options);
}

int walker_probe(const struct walker *walker, const struct sampling_spec *spec, int cpu)
{
	_cleanup_(sampling_event_deinit) struct sampling_event event = SAMPLING_EVENT_EMPTY;
	const int r = sampling_event_open(&event, spec, (struct sampling_target){ -1, cpu });
	_cleanup_close_ int fd = r < 0 ? r : attach(walker, event.fd, 0);

	return MIN(fd, 0);
}

static int update(int map_fd, const void *key, const void *value)
{
	int r = -ENOMEM;

	for (int attempt = 0; r == -ENOMEM && attempt < UPDATE_ATTEMPTS; attempt++)
		r = bpf_map_update_elem(map_fd, key, value, BPF_ANY);
	return r;
}

int walker_link_init(struct walker_link *link, struct walker *walker, int event_fd,
                     const struct sampling_event *output)
{
	const bool *unused = memchr(walker->is_output_used, false, walker->n_outputs);

	if (!unused)
		return -ENOSPC;

	const uint32_t index = (uint32_t)(unused - walker->is_output_used);
	const int r = update(walker->fds[WALKER_FD_OUTPUTS], &index, &output->fd);

	if (r < 0)
		return r;
	walker->is_output_used[index] = true;
	*link = (struct walker_link){
		walker, attach(walker, event_fd, WALKER_COOKIE(index, output->ring.size)), index
	};
	return MIN(link->fd, 0);
}

void walker_link_deinit(struct walker_link *link)
{
	struct walker *walker = TAKE(link->walker);

	if (!walker)
		return;
	closep(&link->fd);
	bpf_map_delete_elem(walker->fds[WALKER_FD_OUTPUTS], &link->output_index);
	walker->is_output_used[link->output_index] = false;
}

void walker_note_drain(struct walker *walker)
{
	walker->n_drains++;
	update(walker->fds[WALKER_FD_DRAINS], &(uint32_t){ 0 }, &walker->n_drains);
}

int walker_wakeup_fd(const struct walker *walker)
{
	return walker->fds[WALKER_FD_WAKEUPS];
}

bool walker_take_wakeups(struct walker *walker)
{
	return ring_buffer__consume(walker->wakeups) > 0;
}

void walker_forget_processes(const struct walker *walker)
{
	static struct walker_known_processes none;

	update(walker->fds[WALKER_FD_KNOWN_PROCESSES], &(uint32_t){ 0 }, &none);
}

void walker_id_set_add(int fd, uint64_t cgroup_id)
{
	/* Most of a full map's cgroups are gone, and the others return with their next sample. */
	if (update(fd, &cgroup_id, &(uint8_t){ 1 }) == -E2BIG)
		walker_id_set_clear(fd);
}

void walker_id_set_clear(int fd)
{
	uint64_t id = 0;

	/* The next key is found before the deletion, or each search would start from the top. */
	for (bool has_id = bpf_map_get_next_key(fd, NULL, &id) == 0; has_id;) {
		const uint64_t previous = id;

		has_id = bpf_map_get_next_key(fd, &previous, &id) == 0;
		bpf_map_delete_elem(fd, &previous);
	}
}

void walker_ignore(struct walker *walker, uint64_t cgroup_id)
{
	walker_id_set_add(walker->fds[WALKER_FD_IGNORED], cgroup_id);
}

void walker_ignore_none(struct walker *walker)
{
	walker_id_set_clear(walker->fds[WALKER_FD_IGNORED]);
}

int walker_load_table(struct walker *walker, const struct walker_chunk *chunks, size_t n_chunks,
                      uint32_t *ret_table)
{
	if (walker->last_table == UINT32_MAX)
		return -EOVERFLOW;
	*ret_table = ++walker->last_table;
	for (struct walker_chunk_key key = { *ret_table, 0 }; key.index < n_chunks; key.index++) {
		const int r = update(walker->fds[WALKER_FD_CHUNKS], &key, &chunks[key.index]);

		if (r < 0) {
			walker_unload_table(walker, key.table, key.index);
			return r;
		}
	}
	return 0;
}

void walker_unload_table(const struct walker *walker, uint32_t table, size_t n_chunks)
{
	for (struct walker_chunk_key key = { table, 0 }; key.index < n_chunks; key.index++)
		bpf_map_delete_elem(walker->fds[WALKER_FD_CHUNKS], &key);
}

int walker_bind(const struct walker *walker, const struct walker_file *file,
                const struct walker_binding *binding)
{
	return update(walker->fds[WALKER_FD_BINDINGS], file, binding);
}

void walker_unbind(const struct walker *walker, const struct walker_file *file)
{
	bpf_map_delete_elem(walker->fds[WALKER_FD_BINDINGS], file);
}

bool walker_take_use(const struct walker *walker, const struct walker_file *file)
{
	struct walker_binding binding = {};

	if (bpf_map_lookup_elem(walker->fds[WALKER_FD_BINDINGS], file, &binding) < 0 ||
	    !binding.is_used)
		return false;
	binding.is_used = false;
	walker_bind(walker, file, &binding);
	return true;
}
