/*
 * Calls that take long, each answered by a forked process.
 *
 * The fork is a snapshot of the history, which costs nothing to take and needs no lock. A worker
 * keeps none of the daemon's sockets, events or capabilities over events, and only its perf maps.
 * It replies through the daemon, waits while the client is behind, and is killed when the client
 * leaves. Each level of access leaves a worker free for the one above.
 *
 * A worker that has waited for its client for a second in all is called slow. It goes on, but no
 * longer counts against WORKERS_MAX, so a client cannot keep others waiting by not reading.
 */
#pragma once

#include "daemon/sample/sampling.h"
#include "daemon/varlink/call.h"

enum {
	WORKERS_MAX = 4,
	/* With the slow ones. When all are taken, a slow one ends to make room. */
	WORKERS_PROCESSES_MAX = 8,
	/* Calls that wait for a worker, of each level and of each user but root. */
	WORKERS_WAITING_MAX = 32,
	WORKERS_USER_WAITING_MAX = 8
};

/* For a worker that cannot answer. Its one parameter is reason. */
#define WORKERS_ERROR_FAILED "io.pmud.reports.Failed"

struct workers;

/*
 * Runs in the worker, as a method's handler would in the daemon, but may block. It answers with
 * call_reply() and call_error(), which wait, and must not log. A negative result becomes Failed.
 */
typedef int (*worker_handler)(const struct call *call, void *userdata);

int workers_new(struct event_base *base, struct sampling *sampling, void *userdata,
                struct workers **ret);

/* The connections must have gone first. */
void workers_free(struct workers *workers);

/* For a handler to return. The history is brought up to date just before the fork. */
int workers_run(struct workers *workers, const struct call *call, worker_handler handler);
