#include "lib/perf/diagnose.h"

#include "lib/base/capability.h"
#include "lib/base/file.h"
#include "lib/event/kvm.h"
#include "lib/event/sysfs-pmu.h"

#include <fcntl.h>

int diagnose_core_pmus(const char *sysfs, struct text_list *ret)
{
	_cleanup_(text_list_deinit) struct text_list all = {};
	int r = sysfs_pmu_list(sysfs, &all, NULL);

	for (size_t i = 0; r >= 0 && i < all.count; i++)
		if (sysfs_pmu_is_core(sysfs, all.items[i]))
			r = text_list_add(ret, "%s", all.items[i]);
	return r;
}

bool diagnose_controller_on_v1(void)
{
	_cleanup_free_ char *lines = NULL;

	if (file_read_attribute(AT_FDCWD, "/proc/self/cgroup", &lines) < 0)
		return false;

	/* ID:CONTROLLERS:PATH, where only v1 hierarchies list controllers. */
	for (char *rest = lines; rest;) {
		char *line = strsep(&rest, "\n");

		strsep(&line, ":");
		for (char *controllers = strsep(&line, ":"); controllers;)
			if (text_equal(strsep(&controllers, ","), "perf_event"))
				return true;
	}
	return false;
}

int diagnose_paranoid_level(int32_t *ret)
{
	_cleanup_free_ char *text = NULL;
	uint64_t level = 0;
	int r = file_read_attributef(&text, "/proc/sys/kernel/perf_event_paranoid");

	if (r >= 0)
		r = text_to_u64(text + (*text == '-'), 10, &level);
	if (r < 0)
		return r;
	*ret = *text == '-' ? -(int32_t)level : (int32_t)level;
	return 0;
}

bool diagnose_watchdog_on(void)
{
	_cleanup_free_ char *watchdog = NULL;

	return file_read_attribute(AT_FDCWD, "/proc/sys/kernel/nmi_watchdog", &watchdog) == 0 &&
	       text_equal(watchdog, "1");
}

const char *diagnose_starvation(void)
{
	if (diagnose_watchdog_on())
		return DIAGNOSE_STARVED
			"the NMI watchdog is on and holds one, and pinned events or KVM guests may "
			"hold others; make the group smaller, or set kernel.nmi_watchdog=0";
	return DIAGNOSE_STARVED
		"pinned events or KVM guests may hold them; make the group smaller, or stop "
		"the other users of the PMU";
}

/* Returns whether an open succeeded, and closes the descriptor if so. */
static bool opened(int fd)
{
	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static bool lacks_pmu(const struct pmud_event *event, const char *sysfs)
{
	_cleanup_(text_list_deinit) struct text_list pmus = {};

	return text_equal(event->pmu, "cpu") && diagnose_core_pmus(sysfs, &pmus) == 0 &&
	       pmus.count == 0;
}

static const char *permission_cause(const struct pmud_event *event, int code)
{
	int32_t level = 0;

	if (event->attr.type == PERF_TYPE_BREAKPOINT && code == -EPERM &&
	    event->attr.bp_addr > UINTPTR_MAX / 2 && !capability_held(CAP_SYS_ADMIN))
		return "a breakpoint in the kernel needs CAP_SYS_ADMIN, which pmud gives up; watch "
		       "that address with perf";
	if (capability_held(CAP_SYS_ADMIN) || diagnose_paranoid_level(&level) < 0)
		level = 0;
	if (level >= 3)
		return "kernel.perf_event_paranoid is 3 or more, which admits only CAP_SYS_ADMIN, "
		       "and pmud lacks that; " DIAGNOSE_GRANT ", or start it as root";
	if (level >= 1 && !capability_held(CAP_PERFMON))
		return "pmud lacks CAP_PERFMON, which kernel.perf_event_paranoid above 0 "
		       "demands; " DIAGNOSE_GRANT ", or start it as root";
	return "pmud has the capabilities that it needs, so a security module, a seccomp filter, a "
	       "container or the PMU's driver refused it; allow perf_event_open() there";
}

/* For the events of a task, which need no capability where the sysctl allows them. */
static const char *task_permission_cause(const struct pmud_event *event, int code)
{
	int32_t level = 0;

	if (capability_held(CAP_SYS_ADMIN) || capability_held(CAP_PERFMON))
		return permission_cause(event, code);
	if (diagnose_paranoid_level(&level) == 0 && level >= 2 && !event->attr.exclude_kernel)
		return "it counts in the kernel, which kernel.perf_event_paranoid hides from you; "
		       "run as root, or set that to 1";
	return "the kernel does not let you count it; run as root";
}

static const char *cgroup_cause(const struct counter_target *target)
{
	const struct counter_target with = { target->cgroup_fd, target->cpu, -1 };
	const struct counter_target without = { -1, target->cpu, -1 };

	if (target->cgroup_fd < 0 || opened(counter_open_dummy(&with)) ||
	    !opened(counter_open_dummy(&without)))
		return NULL;
	if (diagnose_controller_on_v1())
		return DIAGNOSE_CONTROLLER_ON_V1;
	return "the kernel has no perf_event state for this cgroup; it needs CONFIG_CGROUP_PERF, "
	       "and on a fresh cgroup2 mount one write to the root's cgroup.subtree_control";
}

static const char *event_cause(const struct pmud_event *event, const struct counter_target *target,
                               const char *sysfs, int code)
{
	const struct counter_target alone = { target->cgroup_fd, target->cpu, -1 };
	struct perf_event_attr plain = event->attr;

	if (target->group_fd >= 0 && opened(counter_open(&event->attr, &alone)))
		return "the event opens alone but does not fit in its group; split the group";

	plain.exclude_user = plain.exclude_kernel = plain.exclude_hv = false;
	plain.exclude_host = plain.exclude_idle = false;
	/* Even for a moment, an event that counts guests could stop one from starting. */
	plain.exclude_guest = event->attr.exclude_guest && kvm_pmu_is_mediated(sysfs);
	if (memcmp(&plain, &event->attr, sizeof(plain)) != 0 &&
	    opened(counter_open(&plain, &alone)))
		return "its PMU cannot tell modes apart; remove the modifiers";

	if (code == -ENOENT)
		return "this CPU's PMU has no such event";
	return code == -EINVAL ? "the kernel does not accept this encoding"
	                       : "the PMU cannot count this";
}

const char *diagnose_open(const struct pmud_event *event, const struct counter_target *target,
                          const char *sysfs, int code)
{
	const struct counter_target cpu_alone = { -1, target->cpu, -1 };
	const bool of_task = target->cpu == COUNTER_ANY_CPU;
	const char *found = NULL;

	switch (-code) {
	case EACCES:
	case EPERM:
		return of_task ? task_permission_cause(event, code) : permission_cause(event, code);
	case EMFILE:
		return "pmud is out of file descriptors; raise LimitNOFILE=";
	case ENFILE:
		return "the system is out of file descriptors; raise fs.file-max";
	case ENOMEM:
		return "the kernel is out of memory";
	case EBUSY:
		return "another user has exclusive use of the PMU";
	case ENOSYS:
		return "the kernel lacks CONFIG_PERF_EVENTS, or a seccomp filter hides it";
	case E2BIG:
		return "the group is too large for the kernel to read; split it";
	case ENOSPC:
		return "no debug register or counter slot is free";
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
		break;
	default:
		return "the kernel refused it";
	}

	if (!of_task && !opened(counter_open_dummy(&cpu_alone)))
		return "the CPU is offline or takes no events";
	if (lacks_pmu(event, sysfs))
		return DIAGNOSE_NO_PMU;
	found = cgroup_cause(target);
	return found ? found : event_cause(event, target, sysfs, code);
}

const char *diagnose_sampling(const struct perf_event_attr *attr, int code, const char *sysfs)
{
	switch (-code) {
	case ENOBUFS:
		return "the limit on locked memory leaves no room for a ring buffer; raise "
		       "LimitMEMLOCK= or kernel.perf_event_mlock_kb";
	case ENOENT:
		return "this CPU's PMU has no such event";
	case ENODEV:
		return "the CPU is offline, or lacks a feature that the event needs";
	case EINVAL:
		return "the kernel does not accept this event at this rate";
	case EOPNOTSUPP:
		return "its PMU cannot sample it";
	case ENODATA:
		return "the processor needs mem-loads-aux beside it, and sysfs does not list that";
	default:
		return diagnose_open(&(struct pmud_event){ .attr = *attr },
		                     &(struct counter_target){ -1, 0, -1 }, sysfs, code);
	}
}
