#include "daemon/sample/fetch/table-jobs.h"

#include "daemon/sample/fetch/dso-jobs.h"
#include "lib/base/cleanup.h"

struct table_job {
	struct read_job job;
	const struct table_jobs *jobs;
	struct vma *vma;
	uint32_t pid;
	uint32_t window;
	/* The mapping's file has been found, and whether this job is making its table. */
	bool is_found;
	bool is_making;
};

DEFINE_CLEANUP(struct dso_version *, dso_version_unref)

/* It exists once the file has been found. */
static struct unwind_part *part_of(const struct table_job *own)
{
	return table_cache_part(&own->jobs->unwinder->tables, own->vma->table_dso, own->window);
}

/* Returns whether the table is to be made, which another job may have done meanwhile. */
static bool begin_making(struct table_job *own)
{
	struct unwind_part *part = part_of(own);

	own->is_found = part;
	own->is_making = part && table_cache_wants(part);
	if (own->is_making)
		part->failure = -EINPROGRESS;
	return own->is_making;
}

/* Whether the file has been overwritten since it was mapped. */
static bool is_stale(const struct vma *vma, const struct found_dso *found)
{
	const struct dso_version *known = vma->table_dso ? vma->table_dso : vma->dso;

	return vma->time_ns < found->unchanged_ns ||
	       (known &&
	        (known->id.size != found->id.size || known->id.mtime_ns != found->id.mtime_ns));
}

static bool on_found(struct read_job *job, const struct found_dso *found)
{
	struct table_job *own = (struct table_job *)job;

	if (vma_is_vdso(own->vma))
		return begin_making(own);

	_cleanup_(dso_version_unrefp) struct dso_version *dso =
		dso_table_get(&own->jobs->fetcher->dsos, &found->id, job->cgroup.id);

	if (!dso || !dso_jobs_may_use(dso, found, job->cgroup.id) || is_stale(own->vma, found))
		return false;
	dso_version_unref(own->vma->table_dso);
	own->vma->table_dso = TAKE(dso);
	return begin_making(own);
}

/* Returns whether the outcome, good or bad, is due to the file's content. Others share that. */
static bool end_making(const struct table_job *own, struct read_result *result)
{
	struct live_unwinder *unwinder = own->jobs->unwinder;
	struct unwind_part *part = part_of(own);
	int r = result->message.code;

	if (r >= 0) {
		r = table_cache_add(&unwinder->tables, part, TAKE(result->bytes), &result->message,
		                    own->job.cgroup);
		bindings_drop_evicted(&unwinder->bindings);
	}

	const bool is_shared = r >= 0 || r == -ENOEXEC || r == -EBADMSG || r == -EFBIG ||
	                       r == -ENOSPC || r == -ETIME;

	part->failure = r;
	part->tried_ns = is_shared ? clock_now_ns(CLOCK_MONOTONIC) : 0;
	return is_shared;
}

static void on_finish(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct table_job *own = (struct table_job *)job;
	struct vma *vma = own->vma;

	if (!own->is_found || (own->is_making && !end_making(own, result))) {
		vma->table_failed_pid = own->pid;
		vma->table_failed_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	vma->is_table_requested = false;
	vma_unref(vma);
	live_unwinder_retry(own->jobs->unwinder);
}

static int request(void *userdata, struct process *process, struct vma *vma, uint32_t window)
{
	static const struct read_job_ops ops = { .found = on_found, .finish = on_finish };
	const struct table_jobs *jobs = userdata;
	struct table_job *own = malloc(sizeof(*own));

	if (!own)
		return -ENOMEM;
	*own = (struct table_job){
		.job = dso_jobs_search_for(jobs->fetcher, process, vma),
		.jobs = jobs,
		.vma = vma,
		.pid = process->pid,
		.window = window,
	};
	own->job.ops = &ops;
	own->job.request.job = vma_is_vdso(vma) ? READER_VDSO_TABLE : READER_UNWIND_TABLE;
	own->job.request.size_max = table_cache_size_max(&jobs->unwinder->tables);
	own->job.request.dso.table_start = (uint64_t)window << WALKER_WINDOW_BITS;
	own->job.request.dso.table_end = ((uint64_t)window + 1) << WALKER_WINDOW_BITS;

	const int r = reader_pool_submit(&jobs->fetcher->readers, &own->job);

	if (r < 0)
		free(own);
	else
		vma->references++;
	return r;
}

void table_jobs_init(struct table_jobs *jobs, struct symbol_fetcher *fetcher,
                     struct live_unwinder *unwinder)
{
	*jobs = (struct table_jobs){ fetcher, unwinder };
	unwinder->tables.request = request;
	unwinder->tables.userdata = jobs;
}
