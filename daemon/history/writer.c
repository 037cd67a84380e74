#include "daemon/history/writer.h"

#include "daemon/base/privileges.h"
#include "daemon/history/store-directory.h"
#include "daemon/history/writer-protocol.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/history/batch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
	/* How long readers may delay the emptying of the log. */
	LOG_WAIT_MS = 200
};

struct store_writer {
	struct store_directory directory;
	struct history_upkeep upkeep;
	struct history_limits limits;
	/* The last failure of the upkeep, which lasts until a round of it has succeeded. */
	struct pmud_error upkeep_error;
};

static bool receive(void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t n =
			recv(WRITER_SOCKET, (char *)bytes + done, size - done, MSG_WAITALL);

		if (n <= 0)
			return false;
		done += (size_t)n;
	}
	return true;
}

static bool receive_buffer(struct buffer *buffer, size_t size)
{
	char *room = buffer_room(buffer, size);

	if (!room || !receive(room, size))
		return false;
	buffer_commit(buffer, room + size);
	return true;
}

/* Returns false if a reader has prevented it. */
static bool empty_log(struct history_db *db)
{
	sqlite3_busy_timeout(db->sql, LOG_WAIT_MS);
	return sqlite3_wal_checkpoint_v2(db->sql, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) !=
	       SQLITE_BUSY;
}

static void send_report(struct store_writer *writer, struct writer_report *report)
{
	const struct history_filter chunks = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST };
	struct store_directory *directory = &writer->directory;
	struct history_db *db = directory->db;
	uint64_t from_ns = 0;
	uint64_t to_ns = 0;

	if (db &&
	    store_directory_size(directory, "-wal") > history_limits_log_bytes(&writer->limits) / 2)
		report->log_held = !empty_log(db);
	if (db && history_blocks_bounds(db, &chunks, &from_ns, &to_ns) == 0)
		report->oldest_ns = timeline_date_of_start(&db->timeline, from_ns);
	if (directory->fd >= 0) {
		store_directory_find_damaged(directory);
		report->set_aside = directory->set_aside;
		report->bytes = store_directory_size(directory, "") +
		                store_directory_size(directory, "-wal") +
		                store_directory_size(directory, "-shm");
	}
	report->upkeep_error = writer->upkeep_error;
	report->replaced = directory->created;
	directory->created = false;
	send(WRITER_SOCKET, report, sizeof(*report), MSG_NOSIGNAL);
}

/* Nothing that was in memory is trusted after a failure, so the store is opened anew. */
static void give_up(struct store_writer *writer, struct pmud_error *error)
{
	struct history_db *db = writer->directory.db;

	error_format(error, "%s/" HISTORY_FILE_NAME ": %s", writer->directory.path,
	             db->error.message);
	/* On a full disk this may free the room that the next try needs. */
	if (!db->corrupt)
		empty_log(db);
	store_directory_close(&writer->directory);
}

static int write_batch(struct store_writer *writer, const struct history_batch *batch, bool check,
                       struct pmud_error *error)
{
	int r = store_directory_open(&writer->directory, error);

	if (r < 0)
		return r;

	struct history_db *db = writer->directory.db;

	r = check ? store_directory_check(&writer->directory) : 0;
	if (r >= 0)
		r = history_upkeep_set_limits(&writer->upkeep, db, &writer->limits);
	if (r >= 0)
		r = history_db_exec(db, "BEGIN IMMEDIATE");
	if (r >= 0)
		r = history_db_end(db, history_batch_write(batch, db));
	if (r < 0)
		give_up(writer, error);
	return r;
}

/* Returns false once the daemon has gone. */
static bool serve_request(struct store_writer *writer)
{
	_cleanup_(history_batch_deinit) struct history_batch batch = {};
	struct writer_report report = { .is_answer = true };
	struct writer_request request;

	if (!receive(&request, sizeof(request)) ||
	    !receive_buffer(&batch.cgroups, request.cgroups_size) ||
	    !receive_buffer(&batch.blocks, request.blocks_size))
		return false;
	batch.interval = request.interval;
	writer->limits = request.limits;

	report.result = write_batch(writer, &batch, request.check, &report.error);
	if (report.result == -EBADMSG)
		report.result = write_batch(writer, &batch, false, &report.error);
	/* What has expired must go even if nothing can be added, and may make room. */
	if (report.result == -ENOSPC)
		store_directory_open(&writer->directory, NULL);
	send_report(writer, &report);
	return true;
}

/* It does at least one step, so that a stream of batches cannot starve it. */
static void keep_up(struct store_writer *writer)
{
	struct pollfd daemon = { WRITER_SOCKET, POLLIN | POLLRDHUP, 0 };
	bool has_worked = false;
	int r = 0;

	if (poll(&daemon, 1, 0) > 0 && (daemon.revents & POLLRDHUP))
		return;
	while ((r = history_upkeep_step(&writer->upkeep, writer->directory.db)) > 0) {
		has_worked = true;
		if (poll(&daemon, 1, 0) != 0)
			break;
	}

	const bool had_failed = writer->upkeep_error.message[0] != '\0';

	writer->upkeep_error = (struct pmud_error){};
	if (r < 0)
		give_up(writer, &writer->upkeep_error);
	if (has_worked || had_failed || r < 0)
		send_report(writer, &(struct writer_report){});
}

void writer_enter(int argc, char **argv)
{
	if (argc != 2 || !text_equal(argv[0], WRITER_NAME))
		return;

	struct store_writer writer = { .directory = { .path = argv[1], .fd = -1 } };

	umask(0077);
	signal(SIGXFSZ, SIG_IGN);
	if (prctl(PR_SET_NAME, WRITER_NAME, 0, 0, 0) < 0 ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0 ||
	    fcntl(WRITER_SOCKET, F_SETFD, FD_CLOEXEC) < 0 || privileges_drop_perf() < 0)
		_exit(EXIT_FAILURE);

	while (serve_request(&writer))
		if (writer.directory.db)
			keep_up(&writer);

	/* The main file is then complete by itself. */
	if (writer.directory.db)
		empty_log(writer.directory.db);
	store_directory_deinit(&writer.directory);
	_exit(EXIT_SUCCESS);
}
