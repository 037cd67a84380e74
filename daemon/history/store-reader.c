#include "daemon/history/store-reader.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/time.h>

enum {
	/* Any reader has this long. */
	GRACE_SECONDS = 60
};

/* For the signal handler. */
static const struct reader_flags *shared_flags;

/* The log cannot start again while a reader has an old view, so a slow client could fill the disk.
 */
static void on_alarm(int number)
{
	if (shared_flags->log_held)
		_exit(EXIT_FAILURE);
}

static void watch_log(const struct reader_flags *flags)
{
	const struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };
	const struct itimerval timer = { { GRACE_SECONDS, 0 }, { GRACE_SECONDS, 0 } };

	shared_flags = flags;
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

/* Returns 0 and no store if the writer has yet to create it. */
static int open_store(const struct write_queue *queue, struct history_db **ret,
                      struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/" HISTORY_FILE_NAME, queue->directory);

	if (!path)
		return error_oom(error);
	if (queue->hangs)
		return error_set(error, -ETIMEDOUT, "the disk of %s does not answer",
		                 queue->directory);
	if (queue->report.result == -EWOULDBLOCK)
		return error_set(error, -EWOULDBLOCK, "%s", queue->report.error.message);

	watch_log(queue->flags);

	const int r = history_db_open(path, HISTORY_READ_FILE, ret, error);

	if (r == -EBADMSG && queue->has_written)
		queue->flags->met_damage = true;
	return (r == -ENOENT || r == -EBADMSG) && !queue->has_answered ? 0 : r;
}

int store_reader_open(const struct write_queue *queue, const struct timeline_interval *last,
                      const struct history_batch *preview, struct history_db **ret,
                      struct pmud_error *error)
{
	_cleanup_(history_db_freep) struct history_db *db = NULL;
	const struct queued_batch *queued = NULL;
	struct history_batch present = { .interval = *last };
	struct pmud_error cause;
	const int opened = open_store(queue, &db, &cause);
	int r = db ? 0 : history_db_new(&db, error);

	if (r < 0)
		return r;
	if (opened < 0)
		error_format(&db->unavailable,
		             "only the time that is still in memory can be shown: %s",
		             cause.message);

	TAILQ_FOREACH(queued, &queue->batches, link)
		if (r >= 0)
			r = history_db_add_unwritten(db, &queued->batch);
	/* So that the newest clock is of this boot, even if nothing else is. */
	present.interval.from_ns = last->to_ns;
	present.interval.extra = UINT32_MAX;
	if (r >= 0)
		r = history_db_add_unwritten(db, &present);
	if (r >= 0 && preview)
		r = history_db_add_unwritten(db, preview);
	if (r < 0)
		return error_oom(error);
	*ret = TAKE(db);
	return 0;
}
