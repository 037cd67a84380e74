#include "daemon/count/bpf/hook.h"

#include "daemon/base/bpf-load.h"
#include "daemon/base/log.h"
#include "daemon/count/bpf/wait-table.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/sample/wait-rules.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
	/* The kernel's struct htab_elem with the key and the slot, and a place in the queue. */
	ENTRY_OVERHEAD = 48 + 8 + 8 + 4,
	BUCKET_SIZE = 16,
	/* The programs, and each map's own struct and rounding. */
	FIXED_OVERHEAD = 96 * 1024,
	CAPACITY_MIN = 16,
	/* Task records take one part in this many of the memory, within the two bounds. */
	TASKS_SHARE = 32,
	TASKS_MIN = 64,
	TASKS_MAX_PER_CPU = 8192,
	/* There is a slot in the waits map for each task record, and at least so many. */
	WAITS_MIN = 256,
};

/* The compiled hook.bpf.c. */
extern const unsigned char hook_object[];
extern const size_t hook_object_size;

/* The names of the maps and programs. They are also in systemd's store, so they must not change. */
static const char *const names[HOOK_FD_COUNT] = {
	[HOOK_FD_EVENTS] = "events",         [HOOK_FD_ACCOUNTS] = "accounts",
	[HOOK_FD_LOSSES] = "losses",         [HOOK_FD_RINGBUF] = "notices",
	[HOOK_FD_FLUSH] = "flush",           [HOOK_FD_ON_SWITCH] = "on_switch",
	[HOOK_FD_ON_MKDIR] = "on_mkdir",     [HOOK_FD_ON_RMDIR] = "on_rmdir",
	[HOOK_FD_ON_MOVE] = "on_move",       [HOOK_FD_ON_FORK] = "on_fork",
	[HOOK_FD_ON_FREE] = "on_free",       [HOOK_FD_ON_WAKING] = "on_waking",
	[HOOK_FD_ON_MIGRATE] = "on_migrate", [HOOK_FD_WAITS] = "waits",
	[HOOK_FD_ON_HOTPLUG] = "on_hotplug", [HOOK_FD_STATES] = "states",
	[HOOK_FD_SLOTS] = "slots",           [HOOK_FD_FREE_SLOTS] = "free_slots",
	[HOOK_FD_LOCK_WAITS] = "lock_waits",
};

DEFINE_CLEANUP(struct hook *, hook_free)

static uint32_t possible_cpus(void)
{
	return (uint32_t)MAX(libbpf_num_possible_cpus(), 1);
}

static uint32_t n_columns(const struct hook_config *config)
{
	return config->n_plain + config->n_timed;
}

static size_t n_fds(const struct hook *hook)
{
	if (hook->config.layout == 1)
		return HOOK_FD_ON_FORK;
	return hook->config.n_waits > 0 ? HOOK_FD_COUNT : HOOK_FD_ON_WAKING;
}

/* The members that layout 1 lacks before this one read as 0, since the kernel maps whole pages. */
static size_t losses_size(const struct hook *hook)
{
	return hook->config.layout > 1 ? sizeof(struct hook_losses)
	                               : offsetof(struct hook_losses, made);
}

static size_t states_size(void)
{
	return (size_t)possible_cpus() * HOOK_CPU_STATE_SIZE;
}

static size_t waits_size(const struct hook_config *config)
{
	return config->n_waits * sizeof(struct hook_wait);
}

static uint64_t waits_memory(const struct hook_config *config)
{
	if (config->n_waits == 0)
		return 0;
	return waits_size(config) + (uint64_t)config->n_tasks * HOOK_WAITER_SIZE +
	       (uint64_t)possible_cpus() * HOOK_CPU_WAITS_SIZE +
	       (uint64_t)HOOK_FUTEX_SLOTS * HOOK_FUTEX_SIZE;
}

uint64_t hook_memory(const struct hook_config *config)
{
	const uint64_t value_size = hook_stride(config) * sizeof(uint64_t);
	const uint64_t entry_size = ENTRY_OVERHEAD + value_size;
	uint64_t buckets = 1;

	while (buckets < config->capacity)
		buckets *= 2;
	return FIXED_OVERHEAD + LOCK_WAIT_SLOTS * sizeof(uint64_t) + (uint64_t)HOOK_RINGBUF_SIZE +
	       sizeof(struct hook_losses) + config->capacity * entry_size + buckets * BUCKET_SIZE +
	       (uint64_t)config->n_tasks * HOOK_TASK_RECORD_SIZE + config->n_tasks / 8 +
	       waits_memory(config) +
	       possible_cpus() * (HOOK_CPU_STATE_SIZE + ENTRY_OVERHEAD + value_size +
	                          n_columns(config) * sizeof(void *));
}

int hook_config_fit(struct hook_config *config, uint64_t max_cgroups, uint64_t memory_max,
                    struct pmud_error *error)
{
	/* Cgroups that are not counted themselves take entries too. */
	uint64_t high = MIN(MAX(2 * max_cgroups, 4096) * possible_cpus(), INT32_MAX);
	uint64_t low = CAPACITY_MIN;
	const uint64_t tasks_max = MIN(memory_max / TASKS_SHARE / HOOK_TASK_RECORD_SIZE,
	                               (uint64_t)TASKS_MAX_PER_CPU * possible_cpus());

	config->n_tasks = TASKS_MIN;
	while (config->n_tasks <= tasks_max / 2)
		config->n_tasks *= 2;
	if (config->n_waits > 0)
		config->n_waits = MAX(config->n_tasks, WAITS_MIN);
	config->capacity = CAPACITY_MIN;
	if (hook_memory(config) > memory_max)
		return error_set(error, -ENOSPC,
		                 "KernelMemoryMax= is less than the %" PRIu64
		                 "K that it needs at the least",
		                 hook_memory(config) / 1024 + 1);

	while (low < high) {
		config->capacity = (uint32_t)((low + high + 1) / 2);
		if (hook_memory(config) <= memory_max)
			low = config->capacity;
		else
			high = config->capacity - 1;
	}
	config->capacity = (uint32_t)low;
	return 0;
}

static struct hook *hook_new(const struct hook_config *config, uint64_t generation)
{
	struct hook *hook = malloc(sizeof(*hook));

	if (!hook)
		return NULL;
	*hook = (struct hook){ .generation = generation, .config = *config };
	for (size_t i = 0; i < HOOK_FD_COUNT; i++)
		hook->fds[i] = -1;
	return hook;
}

void hook_free(struct hook *hook)
{
	if (!hook)
		return;
	if (hook->losses)
		munmap((void *)hook->losses, losses_size(hook));
	if (hook->states)
		munmap((void *)hook->states, states_size());
	if (hook->waits)
		munmap(hook->waits, waits_size(&hook->config));
	for (size_t i = 0; i < HOOK_FD_COUNT; i++)
		closep(&hook->fds[i]);
	free(hook);
}

/* Returns NULL, with errno set, if it fails. */
static void *map_memory(int fd, size_t size, int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

static int map_arrays(struct hook *hook)
{
	hook->losses = map_memory(hook->fds[HOOK_FD_LOSSES], losses_size(hook), PROT_READ);
	if (!hook->losses)
		return error_errno();
	if (hook->config.layout == 1)
		return 0;
	hook->states = map_memory(hook->fds[HOOK_FD_STATES], states_size(), PROT_READ);
	if (!hook->states)
		return error_errno();
	if (hook->config.n_waits == 0)
		return 0;
	hook->waits = map_memory(hook->fds[HOOK_FD_WAITS], waits_size(&hook->config),
	                         PROT_READ | PROT_WRITE);
	return hook->waits ? 0 : error_errno();
}

static int identify(struct hook *hook)
{
	for (size_t i = 0; i < n_fds(hook); i++) {
		/* How bpf_map_info, bpf_prog_info and bpf_link_info all begin. */
		struct {
			uint32_t type;
			uint32_t id;
		} info = {};
		uint32_t info_size = sizeof(info);
		const int r = bpf_obj_get_info_by_fd(hook->fds[i], &info, &info_size);

		if (r < 0)
			return r;
		hook->identity = hash_add(hook->identity, (uint64_t)info.type << 32 | info.id);
	}
	return 0;
}

static int size_maps(struct bpf_object *object, const struct hook_config *config)
{
	const bool has_waits = config->n_waits > 0;
	const struct {
		const char *name;
		uint32_t size;
	} maps[] = {
		{ names[HOOK_FD_EVENTS], possible_cpus() * n_columns(config) },
		{ names[HOOK_FD_STATES], possible_cpus() },
		{ names[HOOK_FD_ACCOUNTS], config->capacity },
		{ names[HOOK_FD_SLOTS], config->capacity },
		{ names[HOOK_FD_FREE_SLOTS], config->capacity },
		{ "tasks", config->n_tasks },
		{ "marks", config->n_tasks / 64 },
		{ names[HOOK_FD_WAITS], config->n_waits },
		{ "waiters", has_waits ? config->n_tasks : 0 },
		{ "cpu_waits", has_waits ? possible_cpus() : 0 },
		{ "futexes", has_waits ? HOOK_FUTEX_SLOTS : 0 },
	};
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(maps); i++)
		r = bpf_map__set_max_entries(bpf_object__find_map_by_name(object, maps[i].name),
		                             MAX(maps[i].size, 1));
	return r;
}

static int apply_config(struct bpf_object *object, const struct hook_config *config,
                        bool lacks_read_value)
{
	struct bpf_map *accounts = bpf_object__find_map_by_name(object, names[HOOK_FD_ACCOUNTS]);
	const uint32_t value_size = (uint32_t)(hook_stride(config) * sizeof(uint64_t));
	struct hook_columns columns = { config->n_plain,
		                        config->n_timed,
		                        config->faults,
		                        config->n_tasks,
		                        lacks_read_value,
		                        config->n_waits,
		                        {} };

	wait_table_classify_syscalls(columns.syscalls);

	int r = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.columns"),
	                                   &columns, sizeof(columns));

	if (r >= 0)
		r = bpf_map__set_value_size(accounts, value_size);
	if (r >= 0)
		r = bpf_map__set_value_size(bpf_object__find_map_by_name(object, "discard"),
		                            value_size);
	return r < 0 ? r : size_maps(object, config);
}

/* This fails on an offline CPU, where the hook starts by itself when the CPU comes online. */
static int stop_on_all_cpus(const struct hook *hook)
{
	for (uint32_t cpu = 0; cpu < possible_cpus(); cpu++) {
		const int r = hook_flush(hook, cpu, &(struct hook_flush){ .mode = HOOK_STOP });

		if (r < 0 && r != -ENXIO)
			return r;
	}
	return 0;
}

/* Returns a new descriptor for a map or the flush program, or attaches another program. */
static int open_descriptor(const struct bpf_object *object, size_t index)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(object, names[index]);

	if (map)
		return fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);

	const int fd = bpf_program__fd(bpf_object__find_program_by_name(object, names[index]));

	return index == HOOK_FD_FLUSH ? fcntl(fd, F_DUPFD_CLOEXEC, 0)
	                              : bpf_raw_tracepoint_open(NULL, fd);
}

static int take_descriptors(struct hook *hook, const struct bpf_object *object)
{
	for (size_t i = 0; i < n_fds(hook); i++) {
		hook->fds[i] = open_descriptor(object, i);
		if (hook->fds[i] < 0)
			return error_errno();

		/* The hook is stopped before any program is attached. */
		const int r = i == HOOK_FD_FLUSH ? stop_on_all_cpus(hook) : 0;

		if (r < 0)
			return r;
	}
	return map_arrays(hook);
}

static int load_object(struct hook *hook, bool lacks_read_value)
{
	const struct bpf_object_open_opts options = { .sz = sizeof(options),
		                                      .object_name = "pmud" };
	struct bpf_object *object = bpf_object__open_mem(hook_object, hook_object_size, &options);
	int r = object ? apply_config(object, &hook->config, lacks_read_value) : error_errno();

	if (r >= 0)
		r = bpf_object__load(object);
	if (r >= 0)
		r = take_descriptors(hook, object);
	if (r >= 0)
		r = identify(hook);
	bpf_object__close(object);
	return r;
}

int hook_load(const struct hook_config *config, uint64_t generation, struct hook **ret,
              struct pmud_error *error)
{
	_cleanup_(hook_freep) struct hook *hook = hook_new(config, generation);

	if (!hook)
		return error_oom(error);
	bpf_load_log_messages();

	int r = load_object(hook, false);

	/*
	 * Support is found by trial, since libbpf's probe relies on verifier messages that have
	 * changed.
	 */
	if (r == -EINVAL && hook->fds[0] < 0) {
		log_debug("loading the BPF hook again, without bpf_perf_event_read_value()");
		r = load_object(hook, true);
	}

	/* libbpf has just had two copies of the kernel's type information in the heap. */
	malloc_trim(0);
	if (r < 0)
		return bpf_load_explain(r, error);
	*ret = TAKE(hook);
	return 0;
}

struct store_name {
	char text[64];
};

static struct store_name store_name(const struct hook *hook, size_t fd)
{
	struct store_name name;

	snprintf(name.text, sizeof(name.text), HOOK_STORE_PREFIX "%" PRIu64 "-%s", hook->generation,
	         names[fd]);
	return name;
}

int hook_adopt(const struct hook_config *config, uint64_t generation, uint64_t identity,
               struct fd_store *store, struct hook **ret)
{
	_cleanup_(hook_freep) struct hook *hook = hook_new(config, generation);
	struct bpf_map_info info = {};
	uint32_t info_size = sizeof(info);

	if (!hook)
		return -ENOMEM;
	for (size_t i = 0; i < HOOK_FD_COUNT; i++)
		hook->fds[i] = fd_store_take(store, store_name(hook, i).text);

	int r = bpf_obj_get_info_by_fd(hook->fds[HOOK_FD_ACCOUNTS], &info, &info_size);

	const size_t n_words = config->layout > 1 ? hook_stride(config) : hook_words(config);

	/* With a wrong size here, the entries would be read past their end. */
	if (r >= 0 &&
	    (info.value_size != n_words * sizeof(uint64_t) || info.max_entries != config->capacity))
		r = -EBADMSG;
	for (size_t i = 0; i < n_fds(hook); i++)
		if (hook->fds[i] < 0 && !error_is_shortage(r))
			r = error_is_shortage(hook->fds[i]) ? hook->fds[i] : -ENOENT;
	if (r >= 0)
		r = identify(hook);
	if (r >= 0 && config->layout > 1 && hook->identity != identity)
		r = -ESTALE;
	if (r >= 0)
		r = map_arrays(hook);
	if (r < 0 && !error_is_shortage(r))
		hook_unstore(hook, store);
	if (r < 0)
		return r;
	*ret = TAKE(hook);
	return 0;
}

void hook_store(const struct hook *hook, const struct fd_store *store)
{
	for (size_t i = 0; i < n_fds(hook); i++)
		fd_store_add_bpf(store, store_name(hook, i).text, hook->fds[i]);
}

void hook_unstore(const struct hook *hook, const struct fd_store *store)
{
	for (size_t i = 0; i < HOOK_FD_COUNT; i++)
		fd_store_remove(store, store_name(hook, i).text);
}

int hook_flush(const struct hook *hook, uint32_t cpu, const struct hook_flush *arguments)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(*arguments),
	            .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	const int r = bpf_prog_test_run_opts(hook->fds[HOOK_FD_FLUSH], &run);

	return r < 0 ? r : run.retval != 0;
}

static int run_here(const struct hook *hook, uint64_t mode, uint64_t key)
{
	const struct hook_flush arguments = { .mode = mode, .key = key };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &arguments, .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(hook->fds[HOOK_FD_FLUSH], &run);
}

int hook_survey(const struct hook *hook)
{
	return hook->states ? run_here(hook, HOOK_SURVEY, possible_cpus()) : -EOPNOTSUPP;
}

const volatile struct hook_cpu *hook_cpu(const struct hook *hook, uint32_t cpu)
{
	if (!hook->states || cpu >= possible_cpus())
		return NULL;
	return (const volatile struct hook_cpu *)(hook->states + (size_t)cpu * HOOK_CPU_STATE_SIZE);
}

static int run_for_all_tasks(const struct hook *hook, uint64_t mode)
{
	int r = 0;

	for (uint32_t slot = 0; r >= 0 && slot < hook->config.n_tasks; slot += HOOK_RECONCILE_BATCH)
		r = run_here(hook, mode, slot);
	return r;
}

int hook_reconcile_tasks(const struct hook *hook, bool in_root)
{
	return run_for_all_tasks(hook, in_root ? HOOK_RECONCILE : HOOK_RECONCILE_MARKED);
}

int hook_record_blocked(const struct hook *hook)
{
	return hook->config.n_waits > 0 ? run_for_all_tasks(hook, HOOK_BLOCKED) : 0;
}

static uint32_t event_index(const struct hook *hook, uint32_t cpu, size_t column)
{
	return cpu * n_columns(&hook->config) + (uint32_t)column;
}

bool hook_has_event(const struct hook *hook, uint32_t cpu, size_t column, uint64_t id)
{
	const struct hook_flush arguments = { .mode = HOOK_CHECK_EVENT,
		                              .live = id,
		                              .key = event_index(hook, cpu, column) };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &arguments, .ctx_size_in = sizeof(arguments));

	return cpu < possible_cpus() &&
	       bpf_prog_test_run_opts(hook->fds[HOOK_FD_FLUSH], &run) >= 0 && run.retval != 0;
}

int hook_set_event(const struct hook *hook, uint32_t cpu, size_t column, int fd)
{
	const uint32_t index = event_index(hook, cpu, column);

	if (fd < 0)
		return bpf_map_delete_elem(hook->fds[HOOK_FD_EVENTS], &index);
	return bpf_map_update_elem(hook->fds[HOOK_FD_EVENTS], &index, &fd, BPF_ANY);
}
