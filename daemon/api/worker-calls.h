/*
 * Calls that take long. Each waits in a queue, and is then answered by a worker process.
 *
 * The worker writes its replies to the daemon, which relays them. The worker waits while the client
 * has unread replies, and is killed when the client disconnects. The callers of each access level
 * may use one worker fewer than those of the level above.
 *
 * A worker that has waited for its client for a second in all is called slow. It goes on, but no
 * longer counts as active, so a client cannot keep others waiting by not reading.
 */
#pragma once

#include "daemon/base/workers.h"
#include "daemon/varlink/call.h"

/* For a worker that cannot answer. Its one parameter is reason. */
#define WORKER_CALLS_ERROR_FAILED "io.pmud.reports.Failed"

struct worker_calls;

int worker_calls_new(struct event_base *base, struct worker_calls **ret);

/* The connections must have been freed first. */
void worker_calls_free(struct worker_calls *workers);

/*
 * Queues the call, or answers it with an error. The handler runs in the worker, with the userdata
 * of the hooks. It may block, as call_reply() and call_error() do there, and it must not log. A
 * negative result becomes WORKER_CALLS_ERROR_FAILED.
 */
int worker_calls_submit(struct worker_calls *workers, const struct call *call,
                        const struct worker_hooks *hooks, call_handler handler);
