#include "daemon/sample/walker/offcpu-hook.h"

#include "daemon/base/bpf-load.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/id-map.h"
#include "lib/base/text.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/param.h>

enum {
	SWEEP_QUOTA_MIN = 16,
	/* A quarter of a second, since the copies that wait may be another cgroup's. */
	COPY_SHIFT_MAX = 28
};

struct offcpu_hook {
	struct bpf_object *object;
	struct bpf_link *on_resume;
	struct bpf_link *sweep;
	/* As in the map of that name. */
	struct offcpu_settings settings;
	/* The keys of the map "swept". */
	struct id_map included;
	/* The kernel's ID of the map that is in "lock_waits", or 0. */
	uint32_t lock_waits_id;
	/* The addresses of the scheduler's functions, or 0. */
	uint64_t scheduler_start;
	uint64_t scheduler_end;
};

/* The compiled offcpu.bpf.c. */
extern const unsigned char offcpu_object[];
extern const size_t offcpu_object_size;

DEFINE_CLEANUP(struct offcpu_hook *, offcpu_hook_free)
DEFINE_CLEANUP(struct btf *, btf__free)

static int map_fd(const struct offcpu_hook *hook, const char *name)
{
	return bpf_object__find_map_fd_by_name(hook->object, name);
}

static struct bpf_program *program_of(const struct offcpu_hook *hook, const char *name)
{
	return bpf_object__find_program_by_name(hook->object, name);
}

/* Linux 6.16 added it. */
static bool has_resume_tracepoint(void)
{
	_cleanup_(btf__freep) struct btf *types = btf__load_vmlinux_btf();

	return types &&
	       btf__find_by_name_kind(types, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
}

static int load_object(struct offcpu_hook *hook, const struct walker *walker, bool has_tracepoint)
{
	const struct bpf_object_open_opts options = { .sz = sizeof(options),
		                                      .object_name = "pmud_offcpu" };

	hook->object = bpf_object__open_mem(offcpu_object, offcpu_object_size, &options);
	if (!hook->object)
		return error_errno();

	int r = walker_share_tables(walker, hook->object);

	if (r >= 0)
		r = bpf_program__set_autoload(
			program_of(hook, has_tracepoint ? "on_resume_probe" : "on_resume"), false);
	return r < 0 ? r : bpf_object__load(hook->object);
}

static struct bpf_link *attach_probe(const struct offcpu_hook *hook)
{
	/* The compiler may have changed the function's parameters, and so its name. */
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch" };
	struct bpf_link *link = NULL;

	for (size_t i = 0; !link && i < ARRAY_SIZE(names); i++)
		link = bpf_program__attach_kprobe(program_of(hook, "on_resume_probe"), false,
		                                  names[i]);
	return link;
}

static int attach(struct offcpu_hook *hook, bool has_tracepoint, struct pmud_error *error)
{
	hook->on_resume = has_tracepoint ? bpf_program__attach(program_of(hook, "on_resume"))
	                                 : attach_probe(hook);
	if (!hook->on_resume && !has_tracepoint) {
		const int r = error_errno();

		return error_set(error, r,
		                 "before Linux 6.16 it needs a kprobe on finish_task_switch(), "
		                 "which the kernel refuses (%s)",
		                 strerror(-r));
	}
	if (hook->on_resume)
		hook->sweep = bpf_program__attach_iter(program_of(hook, "sweep"), NULL);
	return hook->sweep ? 0 : bpf_load_explain(error_errno(), error);
}

static void find_scheduler(struct offcpu_hook *hook)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024];

	if (!symbols)
		return;
	while (fgets(line, sizeof(line), symbols)) {
		if (text_ends_with(line, " __sched_text_start\n"))
			hook->scheduler_start = strtoull(line, NULL, 16);
		if (text_ends_with(line, " __sched_text_end\n")) {
			hook->scheduler_end = strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(symbols);
}

int offcpu_hook_new(const struct walker *walker, struct offcpu_hook **ret, struct pmud_error *error)
{
	_cleanup_(offcpu_hook_freep) struct offcpu_hook *hook = calloc(1, sizeof(*hook));
	const bool has_tracepoint = has_resume_tracepoint();

	if (!hook)
		return error_oom(error);
	find_scheduler(hook);

	int r = load_object(hook, walker, has_tracepoint);

	/* libbpf has just had the kernel's type information in the heap. */
	malloc_trim(0);
	if (r < 0)
		return bpf_load_explain(r, error);
	r = attach(hook, has_tracepoint, error);
	if (r >= 0)
		*ret = TAKE(hook);
	return r;
}

void offcpu_hook_free(struct offcpu_hook *hook)
{
	if (!hook)
		return;
	bpf_link__destroy(hook->sweep);
	bpf_link__destroy(hook->on_resume);
	bpf_object__close(hook->object);
	id_map_deinit(&hook->included);
	free(hook);
}

int offcpu_hook_set_output(const struct offcpu_hook *hook, uint32_t cpu, int fd)
{
	if (fd < 0)
		return bpf_map_delete_elem(map_fd(hook, "outputs"), &cpu);
	return bpf_map_update_elem(map_fd(hook, "outputs"), &cpu, &fd, BPF_ANY);
}

static int write_settings(const struct offcpu_hook *hook)
{
	return bpf_map_update_elem(map_fd(hook, "settings"), &(uint32_t){ 0 }, &hook->settings,
	                           BPF_ANY);
}

int offcpu_hook_set_limits(struct offcpu_hook *hook, uint64_t frequency, size_t ring_size)
{
	hook->settings.interval_ns = NS_PER_S / frequency;
	hook->settings.sweep_quota = MAX(frequency / 2, SWEEP_QUOTA_MIN);
	hook->settings.ring_size = ring_size;
	return write_settings(hook);
}

void offcpu_hook_set_backlog(struct offcpu_hook *hook, size_t bytes, size_t bytes_max)
{
	const uint64_t shift = MIN(offcpu_backlog_shift(bytes, bytes_max), COPY_SHIFT_MAX);

	if (shift == hook->settings.copy_shift)
		return;
	hook->settings.copy_shift = shift;
	write_settings(hook);
}

void offcpu_hook_set_lock_waits(struct offcpu_hook *hook, int fd)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	/* The tags in the map of a hook that has gone match no later sleep, so it may stay. */
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0 ||
	    info.id == hook->lock_waits_id)
		return;
	if (bpf_map_update_elem(map_fd(hook, "lock_waits"), &(uint32_t){ 0 }, &fd, BPF_ANY) == 0)
		hook->lock_waits_id = info.id;
}

bool offcpu_hook_take_loss(const struct offcpu_hook *hook, struct offcpu_thread *ret_thread,
                           struct offcpu_loss *ret)
{
	const int fd = map_fd(hook, "losses");

	return bpf_map_get_next_key(fd, NULL, ret_thread) == 0 &&
	       bpf_map_lookup_and_delete_elem(fd, ret_thread, ret) == 0;
}

void offcpu_hook_ignore(const struct offcpu_hook *hook, uint64_t cgroup_id)
{
	walker_id_set_add(map_fd(hook, "ignored"), cgroup_id);
}

int offcpu_hook_include(struct offcpu_hook *hook, uint64_t cgroup_id)
{
	if (id_map_get(&hook->included, cgroup_id))
		return 0;

	const int r =
		bpf_map_update_elem(map_fd(hook, "swept"), &cgroup_id, &(uint8_t){ 1 }, BPF_ANY);

	return r < 0 ? r : id_map_put(&hook->included, cgroup_id, hook);
}

void offcpu_hook_forget_cgroups(struct offcpu_hook *hook)
{
	walker_id_set_clear(map_fd(hook, "ignored"));
	walker_id_set_clear(map_fd(hook, "swept"));
	id_map_deinit(&hook->included);
}

int offcpu_hook_open_sweep(const struct offcpu_hook *hook)
{
	return bpf_iter_create(bpf_link__fd(hook->sweep));
}

bool offcpu_hook_is_in_scheduler(const struct offcpu_hook *hook, uint64_t address)
{
	return hook->scheduler_start != 0 && address >= hook->scheduler_start &&
	       address < hook->scheduler_end;
}
