#include "lib/report/owners.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"

/*
 * The key of a cgroup is its interned path. That of a task is its PID and TID, and the starts of
 * both. All samples that do not say who owns them have the key of 0 and UINT64_MAX.
 */
struct owner {
	struct hash_key key;
	/* The cgroup's path, or the comm at the latest sample. NULL if it is unknown. */
	const char *name;
	/* Of a cgroup's pod and container, or NULL. */
	const struct container_names *names;
	uint32_t pid;
	uint32_t tid;
	/* Numbers the owners that have this TID, from 1. 0 if the task is unknown. */
	uint32_t instance;
};

struct task_counts {
	struct hash_key key;
	/* How many forks and execs have given this TID to a task or a program. */
	uint32_t starts;
	/* How many owners have had it. */
	uint32_t instances;
};

const char *const owner_kind_names[N_OWNER_KINDS] = {
	[OWNER_CGROUP] = "cgroup",
	[OWNER_PROCESS] = "process",
	[OWNER_THREAD] = "thread",
};

enum owner_kind owner_kind_from_name(const char *name)
{
	for (enum owner_kind kind = OWNER_CGROUP; name && kind < N_OWNER_KINDS; kind++)
		if (text_equal(owner_kind_names[kind], name))
			return kind;
	return OWNER_NONE;
}

void owners_init(struct owners *owners, enum owner_kind kind)
{
	*owners = (struct owners){ .kind = kind,
		                   .entries = HASHMAP_OF(struct owner),
		                   .tasks = HASHMAP_OF(struct task_counts) };
}

void owners_deinit(struct owners *owners)
{
	hashmap_deinit(&owners->entries);
	hashmap_deinit(&owners->tasks);
	string_pool_deinit(&owners->cgroup_paths);
}

static bool starts_task(const struct record *record)
{
	/* perf sets this flag in the forks that it synthesizes for tasks that existed before it. */
	if (record->type == PERF_RECORD_FORK)
		return !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
	return record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
}

int owners_update(struct owners *owners, const struct record *record)
{
	const bool is_kept = record->type == RECORD_TASK;

	if (owners->kind == OWNER_NONE || (!is_kept && !starts_task(record)))
		return 0;

	struct task_counts *task =
		hashmap_ensure(&owners->tasks, is_kept ? record->pid : record->tid, 0);

	if (!task)
		return -ENOMEM;
	task->starts = is_kept ? record->task.exec_id : task->starts + 1;
	return 0;
}

static uint64_t starts_of(const struct owners *owners, uint32_t tid)
{
	const struct task_counts *task = hashmap_get(&owners->tasks, tid, 0);

	return task ? task->starts : 0;
}

static struct owner *ensure_unknown(struct owners *owners)
{
	return hashmap_ensure(&owners->entries, 0, UINT64_MAX);
}

static struct owner *ensure_cgroup(struct owners *owners, const struct record *record)
{
	owners->is_recorded |= record->cgroup || (record->fields & PERF_SAMPLE_CGROUP);
	if (!record->cgroup)
		return ensure_unknown(owners);

	const char *path =
		string_pool_intern(&owners->cgroup_paths, record->cgroup, strlen(record->cgroup));
	struct owner *owner = path ? hashmap_ensure(&owners->entries, (uintptr_t)path, 0) : NULL;

	if (owner) {
		owner->name = path;
		owner->names = record->names;
	}
	return owner;
}

static struct owner *ensure_task(struct owners *owners, const struct maps *maps,
                                 const struct record *record)
{
	const uint32_t pid = record->pid;
	const uint32_t tid = owners->kind == OWNER_THREAD ? record->tid : pid;

	owners->is_recorded |= (record->fields & PERF_SAMPLE_TID) != 0;
	/* The kernel also reports -1 for a task that has nearly finished its exit. */
	if (pid == UINT32_MAX || tid == UINT32_MAX)
		return ensure_unknown(owners);

	struct owner *owner = hashmap_ensure(&owners->entries, (uint64_t)pid << 32 | tid,
	                                     starts_of(owners, pid) << 32 | starts_of(owners, tid));

	if (!owner)
		return NULL;
	if (owner->instance == 0) {
		struct task_counts *task = hashmap_ensure(&owners->tasks, tid, 0);

		if (!task)
			return NULL;
		owner->pid = pid;
		owner->tid = tid;
		owner->instance = ++task->instances;
	}
	/* No record names the idle task. */
	owner->name = maps_comm(maps, tid) ?: (tid == 0 ? "swapper" : NULL);
	return owner;
}

int owners_add(struct owners *owners, const struct maps *maps, const struct record *record,
               uint32_t *ret_index)
{
	const struct owner *owner = owners->kind == OWNER_CGROUP
	                                    ? ensure_cgroup(owners, record)
	                                    : ensure_task(owners, maps, record);

	if (!owner)
		return -ENOMEM;
	*ret_index = hashmap_index(&owners->entries, owner);
	return 0;
}

int owners_check(const struct owners *owners, struct pmud_error *error)
{
	if (owners->is_recorded || owners->entries.count == 0)
		return 0;
	return error_set(error, -ENODATA, "the samples do not say which %s they are from; %s",
	                 owner_kind_names[owners->kind],
	                 owners->kind == OWNER_CGROUP
	                         ? "'perf record --all-cgroups' records that"
	                         : "they were recorded without PERF_SAMPLE_TID");
}

void owners_write(const struct owners *owners, uint32_t index, struct buffer *out)
{
	const struct owner *owner = hashmap_at(&owners->entries, index);

	if (owners->kind == OWNER_CGROUP && owner->name)
		json_write_path(out, "cgroup", owner->name);
	container_names_write_brief_json(out, owner->names);
	if (owner->instance == 0)
		return;
	json_write_count(out, "pid", owner->pid);
	if (owners->kind == OWNER_THREAD)
		json_write_count(out, "tid", owner->tid);
	json_write_count(out, "instance", owner->instance);
	json_write_string(out, "comm", owner->name);
}
