#include "lib/history/history-db.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

/* PRAGMA application_id: "pmud". */
#define APPLICATION_ID 0x706d7564

enum {
	BUSY_TIMEOUT_MS = 5000,
	/* No value in a history is longer. It leaves room for a block that does not compress. */
	VALUE_SIZE_MAX = 65 * 1024 * 1024,
	CLOCKS_MAX = 1000000,
};

/* A history holds exactly these, so a file from elsewhere brings no view or trigger with it. */
static const char *const schema[] = {
	"CREATE TABLE clocks (from_ns INTEGER PRIMARY KEY, to_ns INTEGER NOT NULL, "
	"boot INTEGER NOT NULL, boot_id TEXT NOT NULL, monotonic_offset_ns INTEGER NOT NULL, "
	"realtime_offset_ns INTEGER NOT NULL, n_extra INTEGER NOT NULL) STRICT",

	"CREATE TABLE cgroups (boot INTEGER NOT NULL, id INTEGER NOT NULL, path TEXT NOT NULL, "
	"readers TEXT NOT NULL, labels TEXT NOT NULL, until_ns INTEGER NOT NULL, "
	"PRIMARY KEY (boot, id)) STRICT, WITHOUT ROWID",
	"CREATE INDEX cgroups_by_time ON cgroups (until_ns)",

	"CREATE TABLE blocks (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, "
	"boot INTEGER NOT NULL, cgroup INTEGER NOT NULL, level INTEGER NOT NULL, "
	"from_ns INTEGER NOT NULL, to_ns INTEGER NOT NULL, size INTEGER NOT NULL, "
	"data BLOB NOT NULL) STRICT",
	"CREATE INDEX blocks_by_cgroup ON blocks (kind, cgroup, level, to_ns, from_ns, boot, size)",
	"CREATE INDEX blocks_by_time ON blocks (kind, level, to_ns, from_ns)",
};

/* The start of an SQLite file. Its numbers are big-endian. */
struct sqlite_header {
	char magic[16];
	char unused[44];
	uint32_t user_version;
	uint32_t incremental_vacuum;
	uint32_t application_id;
};

static int fail(struct history_db *db, int result)
{
	const int system = sqlite3_system_errno(db->sql);

	switch (result & 0xff) {
	case SQLITE_NOMEM:
		return error_oom(&db->error);
	case SQLITE_FULL:
		return error_set(&db->error, -ENOSPC, "the disk is full");
	case SQLITE_READONLY:
		return error_set(&db->error, -EROFS, "it is read-only");
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_TOOBIG:
		db->corrupt = true;
		return error_set(&db->error, -EBADMSG, "it is damaged: %s", sqlite3_errstr(result));
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
		if (system == ENOSPC)
			return error_set(&db->error, -ENOSPC, "the disk is full");
		if (system > 0)
			return error_set(&db->error, -EIO, "%s", strerror(system));
		break;
	default:
		break;
	}
	return error_set(&db->error, -EIO, "%s", sqlite3_errmsg(db->sql));
}

int history_db_exec(struct history_db *db, const char *sql)
{
	const int result = sqlite3_exec(db->sql, sql, NULL, NULL, NULL);

	return result == SQLITE_OK ? 0 : fail(db, result);
}

int history_db_prepare(struct history_db *db, const char *sql, const uint64_t *numbers,
                       size_t n_numbers, sqlite3_stmt **ret)
{
	int result = sqlite3_prepare_v2(db->sql, sql, -1, ret, NULL);

	for (size_t i = 0; result == SQLITE_OK && i < n_numbers; i++)
		result = sqlite3_bind_int64(*ret, (int)i + 1, (int64_t)numbers[i]);
	return result == SQLITE_OK ? 0 : fail(db, result);
}

int history_db_step(struct history_db *db, sqlite3_stmt *statement)
{
	const int result = sqlite3_step(statement);

	if (result == SQLITE_ROW || result == SQLITE_DONE)
		return result == SQLITE_ROW;
	return fail(db, result);
}

int history_db_run(struct history_db *db, const char *sql, const uint64_t *numbers,
                   size_t n_numbers, uint64_t *ret)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = history_db_prepare(db, sql, numbers, n_numbers, &statement);

	if (r >= 0)
		r = history_db_step(db, statement);
	if (ret)
		*ret = r > 0 ? history_column(statement, 0) : 0;
	return MIN(r, 0);
}

int history_db_end(struct history_db *db, int result)
{
	/* A walk goes on past what it cannot read, but nothing may be built on that. */
	if (db->corrupt && result >= 0)
		result = fail(db, SQLITE_CORRUPT);

	const int r = result < 0 ? result : history_db_exec(db, "COMMIT");

	if (r >= 0)
		return result;
	sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

void history_db_write_notes(const struct history_db *db, struct buffer *out)
{
	char note[128];

	if (db->unavailable.message[0] != '\0')
		json_write_string(out, NULL, db->unavailable.message);
	if (db->n_damaged == 0)
		return;
	snprintf(note, sizeof(note), "damaged blocks of the history were left out: %" PRIu64,
	         db->n_damaged);
	json_write_string(out, NULL, note);
}

static bool is_offset(int64_t ns)
{
	return ns > -(int64_t)HISTORY_TIME_MAX && ns < (int64_t)HISTORY_TIME_MAX;
}

int history_db_load_timeline(struct history_db *db)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	struct timeline *timeline = &db->timeline;
	uint64_t end_ns = 0;
	int r = history_db_prepare(db, "SELECT * FROM clocks ORDER BY from_ns", NULL, 0, &rows);

	timeline_deinit(timeline);
	while (r >= 0 && (r = history_db_step(db, rows)) > 0) {
		struct timeline_clock *clock = ARRAY_APPEND(timeline->clocks, timeline->count);

		if (!clock)
			return error_oom(&db->error);
		clock->from_ns = history_column(rows, 0);
		clock->to_ns = history_column(rows, 1);
		clock->boot = (uint32_t)history_column(rows, 2);
		snprintf(clock->boot_id, BOOT_ID_SIZE, "%s", history_column_text(rows, 3));
		clock->monotonic_offset_ns = sqlite3_column_int64(rows, 4);
		clock->realtime_offset_ns = sqlite3_column_int64(rows, 5);
		clock->n_extra = (uint32_t)history_column(rows, 6);

		if (clock->from_ns < end_ns || clock->to_ns < clock->from_ns ||
		    clock->to_ns >= HISTORY_TIME_MAX || !is_offset(clock->monotonic_offset_ns) ||
		    !is_offset(clock->realtime_offset_ns) || timeline->count > CLOCKS_MAX) {
			db->corrupt = true;
			return error_set(&db->error, -EBADMSG,
			                 "it is damaged: its clocks are wrong");
		}
		end_ns = clock->to_ns;
	}
	timeline_place(timeline);
	return r;
}

int history_db_save_clock(struct history_db *db, const struct timeline_clock *clock)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *insert = NULL;
	const int r = HISTORY_PREPARE(
		db, &insert, "REPLACE INTO clocks VALUES (?1, ?2, ?3, ?7, ?4, ?5, ?6)",
		clock->from_ns, clock->to_ns, clock->boot, (uint64_t)clock->monotonic_offset_ns,
		(uint64_t)clock->realtime_offset_ns, clock->n_extra);

	if (r < 0)
		return r;
	sqlite3_bind_text(insert, 7, clock->boot_id, -1, SQLITE_STATIC);
	return history_db_step(db, insert);
}

/* Returns the size of the header, which is less in a short file. */
static ssize_t read_header(const char *path, struct sqlite_header *ret)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno();
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EBADFD;

	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	const ssize_t size = fd < 0 ? -1 : read(fd, ret, sizeof(*ret));

	return size < 0 ? error_errno() : size;
}

static bool is_history(const struct sqlite_header *header)
{
	return memcmp(header->magic, "SQLite format 3", sizeof(header->magic)) == 0 &&
	       be32toh(header->application_id) == APPLICATION_ID;
}

bool history_db_is_file(const char *path)
{
	struct sqlite_header header = {};

	return read_header(path, &header) > 0 && is_history(&header);
}

static int check_version(struct history_db *db, uint64_t version)
{
	if (version <= HISTORY_VERSION)
		return 0;
	return error_set(&db->error, -EPROTONOSUPPORT,
	                 "it is from a newer pmud: its format is %u, and this one knows %d",
	                 (uint32_t)version, HISTORY_VERSION);
}

/* SQLite may change a file by opening it, so it is not shown one that is not for this version. */
static int check_header(struct history_db *db, const char *path, enum history_access access)
{
	struct sqlite_header header = {};
	const ssize_t size = read_header(path, &header);

	if (access == HISTORY_WRITE_STORE && (size == 0 || size == -ENOENT))
		return 0;
	if (size < 0)
		return error_set(&db->error, (int)size, "%s", strerror((int)-size));
	if (!is_history(&header))
		return error_set(&db->error, -EBADMSG, "it is damaged, or is not pmud's history");
	return check_version(db, be32toh(header.user_version));
}

static int create_schema(struct history_db *db)
{
	char pragmas[160];

	snprintf(pragmas, sizeof(pragmas),
	         "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; "
	         "PRAGMA application_id = %d; PRAGMA user_version = %d",
	         HISTORY_PAGE_SIZE, APPLICATION_ID, HISTORY_VERSION);

	int r = history_db_exec(db, pragmas);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(schema); i++)
		r = history_db_exec(db, schema[i]);
	return r < 0 ? r : history_db_exec(db, "COMMIT");
}

static bool is_in_schema(const char *sql)
{
	for (size_t i = 0; i < ARRAY_SIZE(schema); i++)
		if (text_equal(schema[i], sql))
			return true;
	return false;
}

static int check_schema(struct history_db *db)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	uint64_t version = 0;
	size_t n_found = 0;
	int r = history_db_run(db, "PRAGMA user_version", NULL, 0, &version);

	if (r >= 0)
		r = check_version(db, (uint32_t)version);
	/* An index that SQLite makes by itself has no text, and ANALYZE adds tables. */
	if (r >= 0)
		r = history_db_prepare(db,
		                       "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND "
		                       "sql NOT GLOB 'CREATE TABLE sqlite_stat[14](*'",
		                       NULL, 0, &rows);
	while (r >= 0 && (r = history_db_step(db, rows)) > 0 &&
	       is_in_schema(history_column_text(rows, 0)))
		n_found++;
	if (r > 0 || (r == 0 && n_found != ARRAY_SIZE(schema)))
		return error_set(&db->error, -EBADMSG, "it is damaged: its tables are not pmud's");
	return r;
}

static int connect_to(struct history_db *db, const char *name, int flags)
{
	const int result = sqlite3_open_v2(name, &db->sql, flags | SQLITE_OPEN_NOMUTEX, NULL);

	if (result != SQLITE_OK)
		return fail(db, result);
	sqlite3_db_config(db->sql, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db->sql, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db->sql, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(db->sql, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_limit(db->sql, SQLITE_LIMIT_LENGTH, VALUE_SIZE_MAX);
	sqlite3_busy_timeout(db->sql, BUSY_TIMEOUT_MS);
	return history_db_exec(db, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY");
}

/* An immutable file is read without locks, and without making files beside it. */
static int connect_to_file(struct history_db *db, const char *path, int flags, bool immutable)
{
	_cleanup_(buffer_deinit) struct buffer uri = {};

	buffer_puts(&uri, *path == '/' ? "file://" : "file:./");
	for (const char *at = path; *at != '\0'; at++)
		buffer_printf(&uri, strchr("%?#", *at) ? "%%%02x" : "%c", *at);
	if (immutable)
		buffer_puts(&uri, "?immutable=1");
	return uri.failed ? error_oom(&db->error)
	                  : connect_to(db, uri.data, flags | SQLITE_OPEN_URI);
}

static int open_for_reading(struct history_db *db, const char *path, bool immutable)
{
	int r = connect_to_file(db, path, SQLITE_OPEN_READONLY, immutable);

	if (r >= 0)
		r = history_db_exec(db, "BEGIN");
	return r < 0 ? r : check_schema(db);
}

static int open_for_writing(struct history_db *db, const char *path)
{
	uint64_t n_pages = 0;
	int r = connect_to_file(db, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, false);

	if (r >= 0 && sqlite3_db_readonly(db->sql, "main") == 1)
		r = fail(db, SQLITE_READONLY);
	if (r >= 0)
		r = history_db_run(db, "PRAGMA page_count", NULL, 0, &n_pages);
	if (r >= 0 && n_pages == 0)
		r = create_schema(db);
	if (r >= 0)
		r = check_schema(db);
	/* Debian's SQLite would otherwise write zeros over every page that is freed. */
	return r < 0 ? r
	             : history_db_exec(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
	                                   "PRAGMA secure_delete = OFF");
}

/*
 * A store has its newest transactions in a log, which lies beside the file itself and not beside a
 * link to it. An exported file has none.
 */
static bool has_log(const char *path)
{
	_cleanup_free_ char *file = realpath(path, NULL);
	_cleanup_free_ char *log = file ? text_format("%s-wal", file) : NULL;

	return !log || access(log, F_OK) == 0;
}

int history_db_open(const char *path, enum history_access access, struct history_db **ret,
                    struct pmud_error *error)
{
	_cleanup_(history_db_freep) struct history_db *db = calloc(1, sizeof(*db));

	if (!db)
		return error_oom(error);

	int r = check_header(db, path, access);

	if (r >= 0 && access == HISTORY_WRITE_STORE)
		r = open_for_writing(db, path);
	else if (r >= 0)
		r = open_for_reading(db, path, !has_log(path));
	if (r >= 0)
		r = history_db_load_timeline(db);
	if (r < 0)
		return error_set(error, r, "%s: %s", path, db->error.message);
	*ret = TAKE(db);
	return 0;
}

int history_db_new(struct history_db **ret, struct pmud_error *error)
{
	_cleanup_(history_db_freep) struct history_db *db = calloc(1, sizeof(*db));

	if (!db)
		return error_oom(error);

	/* Unlike ":memory:", this one is in one piece, which sqlite3_serialize() need not copy. */
	int r = connect_to(db, "file:history?vfs=memdb", SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI);

	if (r >= 0)
		r = create_schema(db);
	if (r < 0)
		return error_set(error, r, "%s", db->error.message);
	*ret = TAKE(db);
	return 0;
}

void history_db_free(struct history_db *db)
{
	if (!db)
		return;
	sqlite3_finalize(db->read_block);
	sqlite3_finalize(db->find_block);
	sqlite3_close(db->sql);
	ZSTD_freeCCtx(db->compressor);
	ZSTD_freeDCtx(db->decompressor);
	timeline_deinit(&db->timeline);
	free(db->unwritten);
	free(db);
}
