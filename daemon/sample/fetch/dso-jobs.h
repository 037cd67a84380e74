/*
 * The jobs that find the file of each executable mapping, and put its extract (its symbols and
 * source lines: see lib/symbol/parser/extract.h) into the symbol cache.
 */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"

/*
 * Gives the process's cgroup a claim on the DSOs that are cached, and submits jobs for the others.
 */
void dso_jobs_submit(struct symbol_fetcher *fetcher, struct process *process);

/* A job that says where to look for the file of a mapping, and not yet what to do with it. */
struct read_job dso_jobs_search_for(const struct symbol_fetcher *fetcher,
                                    const struct process *process, const struct vma *vma);

/* A file that may be secret is used only if the cgroup already has a claim on its symbols. */
static inline bool dso_jobs_may_use(const struct dso_version *dso, const struct found_dso *found,
                                    uint64_t cgroup_id)
{
	return !found->may_be_secret ||
	       (dso->entry && symbol_entry_is_claimed_by(dso->entry, cgroup_id));
}
