#include "daemon/sample/collect/dso-jobs.h"

#include "daemon/sample/collect/cgroup-filter.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

/* Before the daemon tries again what has failed. A worker always tries. */
#define RETRY_NS (30 * NS_PER_S)

struct binary_job {
	struct read_job job;
	struct inspector *inspector;
	/* Mappings of one file. There are several only where their processes have exited. */
	struct region **regions;
	size_t n_regions;
	/* In the inspector's open_searches, or 0. */
	uint64_t search_key;
	/* The one whose extract this job is making. */
	struct binary *reading;
};

static void close_search(struct read_job *job)
{
	struct binary_job *own = (struct binary_job *)job;

	if (own->search_key != 0)
		id_map_remove(&own->inspector->open_searches, own->search_key);
	own->search_key = 0;
}

static bool is_being_read(const struct inspector *inspector, const struct binary *binary)
{
	return binary->failure == -EINPROGRESS && inspector_owns_job(inspector, binary->tried_ns);
}

static bool is_due(const struct inspector *inspector, uint64_t tried_ns)
{
	return !inspector_owns_job(inspector, tried_ns) ||
	       clock_now_ns(CLOCK_MONOTONIC) > tried_ns + RETRY_NS;
}

static bool needs_reading(const struct inspector *inspector, const struct binary *binary)
{
	const int failure = binary_failure(binary);

	if (failure == 0 || failure == -ENOEXEC || is_being_read(inspector, binary))
		return false;
	return failure == -ENOSPC || failure == -ECANCELED || is_due(inspector, binary->tried_ns);
}

static bool take_found(struct read_job *job, const struct found_binary *found)
{
	struct binary_job *own = (struct binary_job *)job;
	struct inspector *inspector = own->inspector;
	struct binary *binary = binaries_get(&inspector->binaries, &found->id, job->cgroup.id);

	/* A secret is none to a cgroup that is shown these symbols anyway. */
	const bool is_withheld =
		binary && found->may_be_secret &&
		!(binary->entry && symbol_entry_is_claimed_by(binary->entry, job->cgroup.id));
	const bool is_wanted = binary && !is_withheld && needs_reading(inspector, binary);

	if (is_wanted && !readers_admit(inspector->readers, job, found->id.size)) {
		binary_unref(binary);
		return false;
	}
	for (size_t i = 0; i < own->n_regions; i++) {
		struct region *region = own->regions[i];

		region->failure = !binary ? -ENOMEM : is_withheld ? -EKEYREJECTED : -ESTALE;
		if (!binary || is_withheld || region->time_ns < found->unchanged_ns ||
		    region_failure(region) == 0)
			continue;
		binary_unref(region->binary);
		region->binary = binary_ref(binary);
	}
	if (is_wanted) {
		own->reading = binary_ref(binary);
		binary->failure = -EINPROGRESS;
		binary->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	if (binary && !is_withheld)
		binary_claim(binary, job->cgroup);
	binary_unref(binary);
	return is_wanted;
}

static void finish(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct binary_job *own = (struct binary_job *)job;
	const int code = result->message.code;

	close_search(job);
	if (own->reading) {
		struct symbol_entry *entry = NULL;
		const int r = inspector_keep(own->inspector, job, result, &entry);

		binary_settle(own->reading, entry, r);
		binary_unref(own->reading);
	}
	for (size_t i = 0; i < own->n_regions; i++) {
		struct region *region = own->regions[i];

		/* The daemon may yet find a file that a worker is too late for. */
		if (code < 0 && !(code == -ENOENT && region->is_pending_in_daemon))
			region->failure = code;
		region->is_sought = false;
		region_unref(region);
	}
	free(own->regions);
}

/* A process that enters a container has its parent outside, but its neighbours have its root. */
static uint32_t neighbour_of(const struct inspector *inspector, const struct process *process)
{
	struct sampled_cgroup *member = id_map_get(&inspector->filter->by_id, process->cgroup_id);

	if (!member)
		return 0;
	if (!process_is_running(id_map_get(&inspector->processes->by_pid, member->living_pid)))
		member->living_pid = process_is_running(process) ? process->pid : 0;
	return member->living_pid;
}

static uint64_t device_of(const struct region *region)
{
	return (uint64_t)region->major << 32 | region->minor;
}

static uint64_t search_key_of(const struct region *region, uint64_t cgroup_id)
{
	const uint64_t file =
		hash_add(hash_add(device_of(region), region->inode), region->generation);

	return hash_add_text(hash_add(file, cgroup_id), region->path, strlen(region->path)) | 1;
}

static bool can_join(const struct binary_job *own, const struct region *region, uint64_t cgroup_id)
{
	const struct region *first = own->regions[0];

	return own->job.cgroup.id == cgroup_id && device_of(first) == device_of(region) &&
	       first->inode == region->inode && first->generation == region->generation &&
	       text_equal(first->path, region->path);
}

static int add_region(struct binary_job *own, struct region *region)
{
	struct region **slot = ARRAY_APPEND(own->regions, own->n_regions);
	struct binary_query *query = &own->job.request.binary;

	if (!slot)
		return -ENOMEM;
	*slot = region;
	region->references++;
	query->mapped_ns = MAX(query->mapped_ns, region->time_ns);
	return 0;
}

/* model has what the jobs of one process have in common. */
static int seek(struct inspector *inspector, const struct read_job *model, struct region *region)
{
	const uint32_t *tasks = model->request.tasks;
	const uint64_t key =
		tasks[0] || tasks[1] || tasks[2] ? 0 : search_key_of(region, model->cgroup.id);
	struct binary_job *open = key != 0 ? id_map_get(&inspector->open_searches, key) : NULL;

	/* The latest process's ancestor is the likeliest to be there still. */
	if (open && can_join(open, region, model->cgroup.id)) {
		open->job.request.binary.roots[0] = model->request.binary.roots[2];
		return add_region(open, region);
	}

	_cleanup_free_ struct binary_job *own = malloc(sizeof(*own));

	if (!own)
		return -ENOMEM;
	*own = (struct binary_job){ .job = *model, .inspector = inspector };

	struct binary_query *query = &own->job.request.binary;
	const struct binary *guess =
		binaries_guess(&inspector->binaries, region->inode, model->cgroup.id);

	if (guess)
		query->expected = guess->id;
	own->job.resource = hash_add(READER_BINARY, device_of(region));
	own->job.path = region->path;
	query->start = region->start;
	query->end = region->start + region->length;
	query->inode = region->inode;
	query->generation = region->generation;
	query->major = region->major;
	query->minor = region->minor;
	if (add_region(own, region) < 0)
		return -ENOMEM;

	const int r = readers_submit(inspector->readers, &own->job);

	if (r < 0) {
		region_unref(region);
		free(own->regions);
		return r;
	}
	if (key != 0 && !open && id_map_put(&inspector->open_searches, key, own) == 0)
		own->search_key = key;
	own = NULL;
	return 0;
}

static bool needs_seeking(const struct inspector *inspector, const struct process *process,
                          const struct region *region)
{
	const int failure = region_failure(region);

	if (failure == 0 || failure == -ENOEXEC ||
	    (region->binary && is_being_read(inspector, region->binary)))
		return false;
	if (!inspector_owns_job(inspector, region->sought_ns))
		return true;
	if (region->is_sought)
		return region->sought_cgroup_id != process->cgroup_id;

	/* Another process that has inherited the mapping may be alive, and so lead to the file. */
	return region->sought_pid != process->pid || is_due(inspector, region->sought_ns);
}

void binary_jobs_make(struct inspector *inspector, struct process *process)
{
	static const struct read_job_ops ops = { close_search, take_found, finish };
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct read_job model = {
		.ops = &ops,
		.cgroup = inspector_cgroup_of(inspector, process),
		.request = { .job = READER_BINARY, .size_max = inspector_size_max(inspector) },
	};
	uint32_t *roots = model.request.binary.roots;

	processes_list_tasks(inspector->processes, process, false, roots);
	roots[2] = processes_living_ancestor(inspector->processes, process);
	roots[3] = neighbour_of(inspector, process);

	for (size_t i = 0; i < process->n_regions; i++) {
		struct region *region = process->regions[i];

		if (!region_is_binary(region))
			continue;
		if (region->binary)
			binary_claim(region->binary, model.cgroup);
		if (!needs_seeking(inspector, process, region))
			continue;
		processes_list_tasks(inspector->processes, process,
		                     region->from_proc || region->time_ns <= process->born_ns,
		                     model.request.tasks);
		region->is_pending_in_daemon |=
			region->is_sought && !inspector_owns_job(inspector, region->sought_ns);

		const int r = seek(inspector, &model, region);

		region->failure = r < 0 ? r : -EINPROGRESS;
		region->is_sought = r >= 0;
		region->sought_ns = now_ns;
		region->sought_pid = process->pid;
		region->sought_cgroup_id = process->cgroup_id;
	}
}
