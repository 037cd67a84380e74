#include "daemon/sample/fetch/dso-jobs.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

/* How long the daemon waits before it retries a failed job. A worker does not wait. */
#define RETRY_NS (30 * NS_PER_S)

struct dso_job {
	struct read_job job;
	struct symbol_fetcher *fetcher;
	/* Mappings of one file. There are several only if their processes have exited. */
	struct vma **vmas;
	size_t n_vmas;
	/* Its key in the fetcher's open_searches, or 0. */
	uint64_t search_key;
	/* The version whose extract this job is making, or NULL. */
	struct dso_version *reading;
};

DEFINE_CLEANUP(struct dso_version *, dso_version_unref)

/* From now on no further mapping can join the job. */
static void close_search(struct read_job *job)
{
	struct dso_job *own = (struct dso_job *)job;

	if (own->search_key != 0)
		id_map_remove(&own->fetcher->open_searches, own->search_key);
	own->search_key = 0;
}

static bool is_being_read(const struct symbol_fetcher *fetcher, const struct dso_version *dso)
{
	return dso->failure == -EINPROGRESS && symbol_fetcher_owns_job(fetcher, dso->tried_ns);
}

static bool is_retry_due(const struct symbol_fetcher *fetcher, uint64_t tried_ns)
{
	return !symbol_fetcher_owns_job(fetcher, tried_ns) ||
	       clock_now_ns(CLOCK_MONOTONIC) > tried_ns + RETRY_NS;
}

static bool needs_reading(const struct symbol_fetcher *fetcher, const struct dso_version *dso)
{
	const int failure = dso_version_failure(dso);

	if (failure == 0 || failure == -ENOEXEC || is_being_read(fetcher, dso))
		return false;
	return failure == -ENOSPC || failure == -ECANCELED || is_retry_due(fetcher, dso->tried_ns);
}

/* Returns false, which tells the reader to make no extract. */
static bool fail_vmas(const struct dso_job *own, int code)
{
	for (size_t i = 0; i < own->n_vmas; i++)
		own->vmas[i]->failure = code;
	return false;
}

static bool on_found(struct read_job *job, const struct found_dso *found)
{
	struct dso_job *own = (struct dso_job *)job;
	struct symbol_fetcher *fetcher = own->fetcher;
	_cleanup_(dso_version_unrefp) struct dso_version *dso =
		dso_table_get(&fetcher->dsos, &found->id, job->cgroup.id);

	if (!dso)
		return fail_vmas(own, -ENOMEM);
	if (!dso_jobs_may_use(dso, found, job->cgroup.id))
		return fail_vmas(own, -EKEYREJECTED);

	const bool is_wanted = needs_reading(fetcher, dso);

	if (is_wanted && !reader_pool_admit(&fetcher->readers, job, found->id.size))
		return false;
	for (size_t i = 0; i < own->n_vmas; i++) {
		struct vma *vma = own->vmas[i];

		/* This failure is used only if the mapping is left without a DSO. */
		vma->failure = -ESTALE;
		if (vma->time_ns < found->unchanged_ns || vma_failure(vma) == 0)
			continue;
		dso_version_unref(vma->dso);
		vma->dso = dso_version_ref(dso);
	}
	if (is_wanted) {
		own->reading = dso_version_ref(dso);
		dso->failure = -EINPROGRESS;
		dso->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	dso_version_claim(dso, job->cgroup);
	return is_wanted;
}

static void on_finish(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct dso_job *own = (struct dso_job *)job;
	const int code = result->message.code;

	close_search(job);
	if (own->reading) {
		struct symbol_entry *entry = NULL;
		const int r = symbol_fetcher_cache_result(own->fetcher, job, result, &entry);

		dso_version_end_read(own->reading, entry, r);
		dso_version_unref(own->reading);
	}
	for (size_t i = 0; i < own->n_vmas; i++) {
		struct vma *vma = own->vmas[i];

		/*
		 * The daemon's pending job may still find a file that was gone when the worker
		 * looked.
		 */
		if (code < 0 && !(code == -ENOENT && vma->is_pending_in_daemon))
			vma->failure = code;
		vma->is_requested = false;
		vma_unref(vma);
	}
	free(own->vmas);
}

/*
 * Returns a running process of the same cgroup, or 0, to look for files under its root directory.
 * The parent of a process that has entered a container is outside the container, but the other
 * processes of the cgroup have the container's root.
 */
static uint32_t living_pid_in_cgroup(const struct symbol_fetcher *fetcher,
                                     const struct process *process)
{
	struct sampled_cgroup *cgroup = cgroup_filter_find(fetcher->filter, process->cgroup_id);

	if (!cgroup)
		return 0;
	if (!process_is_running(id_map_get(&fetcher->processes->by_pid, cgroup->living_pid)))
		cgroup->living_pid = process_is_running(process) ? process->pid : 0;
	return cgroup->living_pid;
}

static uint64_t device_of(const struct vma *vma)
{
	return (uint64_t)vma->major << 32 | vma->minor;
}

static uint64_t search_key_of(const struct vma *vma, uint64_t cgroup_id)
{
	const uint64_t file = hash_add(hash_add(device_of(vma), vma->inode), vma->generation);

	return hash_add_text(hash_add(file, cgroup_id), vma->path, strlen(vma->path)) | 1;
}

static bool can_join(const struct dso_job *own, const struct vma *vma, uint64_t cgroup_id)
{
	const struct vma *first = own->vmas[0];

	return own->job.cgroup.id == cgroup_id && device_of(first) == device_of(vma) &&
	       first->inode == vma->inode && first->generation == vma->generation &&
	       text_equal(first->path, vma->path);
}

static int add_vma(struct dso_job *own, struct vma *vma)
{
	struct vma **slot = ARRAY_APPEND(own->vmas, own->n_vmas);
	struct dso_request *wanted = &own->job.request.dso;

	if (!slot)
		return -ENOMEM;
	*slot = vma;
	vma->references++;
	wanted->mapped_ns = MAX(wanted->mapped_ns, vma->time_ns);
	return 0;
}

struct read_job dso_jobs_search_for(const struct symbol_fetcher *fetcher,
                                    const struct process *process, const struct vma *vma)
{
	struct read_job job = {
		.cgroup = symbol_fetcher_key_of(fetcher, process),
		.resource = hash_add(READER_DSO, device_of(vma)),
		.path = vma->path,
		.request.dso = { .start = vma->start,
		                 .end = vma->start + vma->length,
		                 .mapped_ns = vma->time_ns,
		                 .inode = vma->inode,
		                 .generation = vma->generation,
		                 .major = vma->major,
		                 .minor = vma->minor },
	};
	uint32_t *roots = job.request.dso.roots;

	processes_list_tasks(fetcher->processes, process,
	                     vma->from_proc || vma->time_ns <= process->started_ns,
	                     job.request.tasks);

	/*
	 * The process's main thread and its last sampled thread, then an ancestor, then another
	 * process of its cgroup.
	 */
	processes_list_tasks(fetcher->processes, process, false, roots);
	roots[2] = processes_living_ancestor(fetcher->processes, process);
	roots[3] = living_pid_in_cgroup(fetcher, process);
	return job;
}

static int request_dso(struct symbol_fetcher *fetcher, const struct process *process,
                       struct vma *vma)
{
	static const struct read_job_ops ops = { close_search, on_found, on_finish };
	const struct read_job search = dso_jobs_search_for(fetcher, process, vma);
	const uint32_t *tasks = search.request.tasks;
	const uint64_t key =
		tasks[0] || tasks[1] || tasks[2] ? 0 : search_key_of(vma, search.cgroup.id);
	struct dso_job *open = key != 0 ? id_map_get(&fetcher->open_searches, key) : NULL;

	/*
	 * Of the processes that share the job, the latest is the likeliest to have a living
	 * ancestor.
	 */
	if (open && can_join(open, vma, search.cgroup.id)) {
		open->job.request.dso.roots[0] = search.request.dso.roots[2];
		return add_vma(open, vma);
	}

	_cleanup_free_ struct dso_job *own = malloc(sizeof(*own));

	if (!own)
		return -ENOMEM;
	*own = (struct dso_job){ .job = search, .fetcher = fetcher };

	const struct dso_version *guess =
		dso_table_guess(&fetcher->dsos, vma->inode, search.cgroup.id);

	own->job.ops = &ops;
	own->job.request.job = READER_DSO;
	own->job.request.size_max = symbol_fetcher_size_max(fetcher);
	if (guess)
		own->job.request.dso.expected = guess->id;
	if (add_vma(own, vma) < 0)
		return -ENOMEM;

	const int r = reader_pool_submit(&fetcher->readers, &own->job);

	if (r < 0) {
		vma_unref(vma);
		free(own->vmas);
		return r;
	}
	if (key != 0 && !open && id_map_put(&fetcher->open_searches, key, own) == 0)
		own->search_key = key;
	own = NULL;
	return 0;
}

static bool needs_request(const struct symbol_fetcher *fetcher, const struct process *process,
                          const struct vma *vma)
{
	const int failure = vma_failure(vma);

	if (failure == 0 || failure == -ENOEXEC || (vma->dso && is_being_read(fetcher, vma->dso)))
		return false;
	if (!symbol_fetcher_owns_job(fetcher, vma->requested_ns))
		return true;
	if (vma->is_requested)
		return vma->requested_cgroup_id != process->cgroup_id;

	/*
	 * Another process that has inherited the mapping may be alive, and the file may be found
	 * through its /proc entries.
	 */
	return vma->requested_pid != process->pid || is_retry_due(fetcher, vma->requested_ns);
}

void dso_jobs_submit(struct symbol_fetcher *fetcher, struct process *process)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct cgroup_key cgroup = symbol_fetcher_key_of(fetcher, process);

	/* Even a process that needs no job may be the one to look through for another's files. */
	living_pid_in_cgroup(fetcher, process);
	for (size_t i = 0; i < process->n_vmas; i++) {
		struct vma *vma = process->vmas[i];

		if (!vma_is_dso(vma))
			continue;
		if (vma->dso)
			dso_version_claim(vma->dso, cgroup);
		if (!needs_request(fetcher, process, vma))
			continue;
		if (vma->is_requested && !symbol_fetcher_owns_job(fetcher, vma->requested_ns))
			vma->is_pending_in_daemon = true;

		const int r = request_dso(fetcher, process, vma);

		vma->failure = r < 0 ? r : -EINPROGRESS;
		vma->is_requested = r >= 0;
		vma->requested_ns = now_ns;
		vma->requested_pid = process->pid;
		vma->requested_cgroup_id = process->cgroup_id;
	}
}
