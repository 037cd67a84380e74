/*
 * Reads the files behind the series' struct cgroup_stats. A few cgroups' are read at once. For
 * more, a thread reads those that have not been idle, while the event loop goes on and the callers
 * wait.
 */
#pragma once

#include "daemon/count/registry.h"

struct stats_reader {
	const struct backend_host *host;
	struct registry *registry;
	/* Is called in place of a request's done(), once the files have been read. */
	void (*done)(const struct backend_host *host, struct refresh_request *request);
	/* What the thread is reading, or NULL, and the requests that wait for that. */
	struct stats_job *job;
	struct event *job_event;
	struct refresh_queue waiting;
	/* The requests that came after the job had begun. */
	struct refresh_queue next;
};

void stats_reader_init(struct stats_reader *reader, const struct backend_host *host,
                       struct registry *registry,
                       void (*done)(const struct backend_host *host,
                                    struct refresh_request *request));
void stats_reader_deinit(struct stats_reader *reader);

/* Whether the selection has too many cgroups' files for stats_reader_read(). */
bool stats_reader_needs_thread(const struct selection *selection);

/* Reads the files now, unless that needs the thread. The meters have just been refreshed. */
void stats_reader_read(struct stats_reader *reader, const struct selection *selection);

/*
 * Has the thread read them. The meters have just been refreshed. request may be NULL. Returns
 * false, and does not queue the request, if there is nothing to wait for.
 */
bool stats_reader_start(struct stats_reader *reader, const struct selection *selection,
                        struct refresh_request *request);
