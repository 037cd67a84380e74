#include "daemon/host/cpus.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/bitmap.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"

#include <fcntl.h>
#include <inttypes.h>

#define ONLINE_PATH "/devices/system/cpu/online"
#define NOHZ_FULL_PATH "/devices/system/cpu/nohz_full"

static void sentinel_close(struct cpu *cpu)
{
	for (size_t i = 0; i < CPU_SENTINEL_SIZE; i++)
		closep(&cpu->sentinel[i]);
}

/* A failure is not reported: the counters on this CPU will fail too, and they give the reason. */
static void sentinel_open(struct cpu *cpu)
{
	struct counter_target target = { -1, cpu->id, -1 };

	for (size_t i = 0; i < CPU_SENTINEL_SIZE; i++) {
		cpu->sentinel[i] = counter_open_dummy(&target);
		if (cpu->sentinel[i] < 0) {
			sentinel_close(cpu);
			return;
		}
		target.group_fd = cpu->sentinel[0];
	}
}

static bool sentinel_broken(const struct cpu *cpu)
{
	uint64_t words[3 + CPU_SENTINEL_SIZE];
	struct counter_values *values = (struct counter_values *)words;

	return cpu->sentinel[0] >= 0 &&
	       counter_read(cpu->sentinel[0], values, CPU_SENTINEL_SIZE) == 0 &&
	       values->count < CPU_SENTINEL_SIZE;
}

size_t cpus_online(const struct cpus *cpus)
{
	size_t count = 0;

	for (size_t i = 0; i < cpus->count; i++)
		count += cpus->slots[i].online;
	return MAX(count, 1);
}

int cpus_slot_of(struct cpus *cpus, uint32_t id, size_t *ret)
{
	/* On nearly every host the slot is the CPU's number. */
	*ret = id;
	if (id < cpus->count && cpus->slots[id].id == id)
		return 0;
	for (*ret = 0; *ret < cpus->count; ++*ret)
		if (cpus->slots[*ret].id == id)
			return 0;

	struct cpu *cpu = ARRAY_APPEND(cpus->slots, cpus->count);

	if (!cpu)
		return -ENOMEM;
	*cpu = (struct cpu){ .id = id,
		             .nohz_full = bitmap_has(&cpus->nohz_full, id),
		             .sentinel = { -1, -1 } };
	return 0;
}

static int add_slots(struct cpus *cpus, struct bitmap online)
{
	/* This runs for each Read, so it skips the words that are empty. */
	for (uint32_t id = 0; id < BITMAP_BITS; id += online.words[id / 64] != 0 ? 1 : 64) {
		size_t slot = 0;

		if (bitmap_has(&online, id) && cpus_slot_of(cpus, id, &slot) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* A PMU lists only the CPUs that are online. Returns whether each of those now has its PMU. */
static bool find_pmus(struct cpus *cpus)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const bool listed = diagnose_core_pmus(cpus->sysfs, &names) >= 0;

	if (names.count <= 1)
		return listed;
	for (size_t i = 0; i < names.count; i++) {
		struct bitmap own;

		if (sysfs_pmu_cpus(cpus->sysfs, names.items[i], &own) < 0)
			continue;
		for (struct cpu *cpu = cpus->slots; cpu < cpus->slots + cpus->count; cpu++)
			if (bitmap_has(&own, cpu->id))
				snprintf(cpu->pmu, sizeof(cpu->pmu), "%s", names.items[i]);
	}
	for (size_t i = 0; i < cpus->count; i++)
		if (cpus->slots[i].online && cpus->slots[i].pmu[0] == '\0')
			return false;
	return listed;
}

/* Returns 1 if any CPU has a new epoch. */
static int update_slots(struct cpus *cpus)
{
	const uint64_t now = clock_now_ns(CLOCK_MONOTONIC);
	_cleanup_free_ char *list = NULL;
	struct bitmap online;
	bool changed = false;
	int r = file_read_attribute(AT_FDCWD, cpus->online_path, &list);

	if (r >= 0)
		r = *list == '\0' ? -ENODATA : bitmap_parse(list, BITMAP_BITS, &online);
	if (r >= 0)
		r = add_slots(cpus, online);
	if (r < 0)
		return r;

	for (struct cpu *cpu = cpus->slots; cpu < cpus->slots + cpus->count; cpu++) {
		const bool is_online = bitmap_has(&online, cpu->id);

		if (is_online != cpu->online || sentinel_broken(cpu)) {
			if (cpus->checked_ns > 0)
				log_with(LOG_INFO,
				         &(struct log_fields){ .message_id = LOG_ID_CPU_CHANGE },
				         "CPU %" PRIu32 " %s", cpu->id,
				         is_online ? "has come online" : "has gone offline");
			sentinel_close(cpu);
			cpu->online = is_online;
			cpu->epoch++;
			cpu->epoch_start_ns = cpus->checked_ns;
			changed = true;
		}
		if (cpu->online && cpu->sentinel[0] < 0)
			sentinel_open(cpu);
	}
	if (changed || cpus->pmus_incomplete)
		cpus->pmus_incomplete = !find_pmus(cpus);
	cpus->checked_ns = now;
	return changed;
}

void cpus_follow(struct cpus *cpus, const volatile __u64 *hotplug_steps)
{
	/* A made-up list of CPUs changes without the kernel. */
	cpus->hotplug_steps =
		text_equal(cpus->online_path, "/sys" ONLINE_PATH) ? hotplug_steps : NULL;
	cpus->checked_steps = UINT64_MAX;
}

static bool is_complete(const struct cpus *cpus)
{
	for (size_t i = 0; i < cpus->count; i++)
		if (cpus->slots[i].online && cpus->slots[i].sentinel[0] < 0)
			return false;
	return !cpus->pmus_incomplete;
}

void cpus_check(struct cpus *cpus)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t steps = cpus->hotplug_steps ? *cpus->hotplug_steps : UINT64_MAX;

	if (steps != UINT64_MAX && steps == cpus->checked_steps) {
		cpus->checked_ns = now_ns;
		return;
	}

	const int r = update_slots(cpus);

	cpus->checked_steps = r >= 0 && is_complete(cpus) ? steps : UINT64_MAX;
	if (r < 0)
		log_debug("cannot read %s: %s", cpus->online_path, strerror(-r));
	if (r <= 0)
		return;
	cpus->n_changes++;
	cpus->changed(cpus->userdata);
	if (cpus->after_change)
		event_active(cpus->after_change, EV_TIMEOUT, 0);
}

static void on_uevent(void *userdata)
{
	cpus_check(userdata);
}

/* The list is fixed at boot. A kernel that has none has no such file, or "(null)" in it. */
static void find_nohz_full(struct cpus *cpus)
{
	_cleanup_free_ char *list = NULL;

	if (file_read_attributef(&list, "%s" NOHZ_FULL_PATH, cpus->sysfs) < 0)
		file_read_attribute(AT_FDCWD, "/sys" NOHZ_FULL_PATH, &list);
	if (!list || bitmap_parse(list, BITMAP_BITS, &cpus->nohz_full) < 0)
		cpus->nohz_full = (struct bitmap){};
}

int cpus_init(struct cpus *cpus, struct event_base *base, const char *sysfs,
              void (*changed)(void *userdata), void *userdata, struct pmud_error *error)
{
	*cpus = (struct cpus){ .sysfs = sysfs, .changed = changed, .userdata = userdata };
	snprintf(cpus->online_path, sizeof(cpus->online_path), "%s" ONLINE_PATH, sysfs);

	/* With a sysfs tree that has only PMUs or devices, the host's list of CPUs is used. */
	if (access(cpus->online_path, F_OK) < 0)
		snprintf(cpus->online_path, sizeof(cpus->online_path), "/sys" ONLINE_PATH);

	/* Uevents only shorten the gap when a CPU returns, so pmud can do without them. */
	int r = uevents_listen(&cpus->uevents, base, "/devices/system/cpu/cpu", on_uevent, cpus);

	if (r < 0)
		log_info("cannot hear the kernel's device events: %s; a CPU that comes online is "
		         "noticed within a second",
		         strerror(-r));
	find_nohz_full(cpus);
	r = update_slots(cpus);

	return r < 0 ? error_set(error, r, "cannot read a list of CPUs from %s: %s",
	                         cpus->online_path, strerror(-r))
	             : 0;
}

void cpus_deinit(struct cpus *cpus)
{
	for (size_t i = 0; i < cpus->count; i++)
		sentinel_close(&cpus->slots[i]);
	free(cpus->slots);
	uevents_deinit(&cpus->uevents);
	*cpus = (struct cpus){};
}
