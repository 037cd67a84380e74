/*
 * An open history: the daemon's store, or a file that `pmuctl export history` wrote. Both are
 * SQLite databases with the schema of history-db.c, which docs/history-format.md describes.
 *
 * Whatever is read from one is untrusted. A reader sees the database as of one moment, together
 * with the batches that the daemon has recorded and not yet written. Everything here may block.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/history/timeline.h"

#include <pmud/error.h>
#include <sqlite3.h>

#define HISTORY_FILE_NAME "history.db"

/* PRAGMA user_version. A file with a higher one is neither read nor changed. */
enum {
	HISTORY_VERSION = 1
};

/* Most blocks have a few KiB, and would leave a quarter of SQLite's usual pages empty. */
enum {
	HISTORY_PAGE_SIZE = 1024
};

/* For a worker of the daemon, which has samples in memory too. All zero otherwise. */
struct history_sample_view {
	/* Store time. Earlier windows have expired, even if their blocks have not. */
	uint64_t oldest_ns;
	/* Later windows in the database were written after the fork, and are in memory too. */
	uint64_t written_ns;
	/* Is asked for a file's symbols before the database is. Returns a descriptor or -errno. */
	int (*open_extract)(const void *userdata, uint64_t key);
	const void *userdata;
};

struct history_db {
	sqlite3 *sql;
	struct timeline timeline;
	/* Batches that are not in the database, oldest first. See history_db_add_unwritten(). */
	struct history_batch *unwritten;
	size_t n_unwritten;
	struct history_sample_view samples;
	/* Retention=, in the writer. */
	uint64_t retention_ns;
	/* How many blocks have been skipped, because they could not be decoded. */
	uint64_t n_damaged;
	/* SQLite has found the file itself damaged. */
	bool corrupt;
	/* Why there is no more than the unwritten batches, if that is so. Otherwise empty. */
	struct pmud_error unavailable;
	/* The cause of the last failure of any function that takes this object. */
	struct pmud_error error;
	/* These belong to blocks.c, which makes each when it is first needed. */
	sqlite3_stmt *read_block;
	sqlite3_stmt *find_block;
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

enum history_access {
	/* A file from anywhere, or the store beside its writer. */
	HISTORY_READ_FILE,
	/* The store, which is created if it is missing. */
	HISTORY_WRITE_STORE,
};

/* Whether the path is a regular file that starts as a history does, of any version. */
bool history_db_is_file(const char *path);

/* Fails with -EPROTONOSUPPORT for a newer version, and with -EBADMSG for a damaged file. */
int history_db_open(const char *path, enum history_access access, struct history_db **ret,
                    struct pmud_error *error);

/* An empty history in memory. */
int history_db_new(struct history_db **ret, struct pmud_error *error);
void history_db_free(struct history_db *db);

/*
 * These return a negative errno and fill in db->error. A full disk is -ENOSPC, and damage is
 * -EBADMSG. history_db_step() returns 1 for a row, and 0 at the end.
 */
int history_db_exec(struct history_db *db, const char *sql);
int history_db_step(struct history_db *db, sqlite3_stmt *statement);

/* Commits the transaction, or rolls it back if result is negative. Returns result, or a failure. */
int history_db_end(struct history_db *db, int result);

/* Binds the first n_numbers parameters. HISTORY_PREPARE() counts them. */
int history_db_prepare(struct history_db *db, const char *sql, const uint64_t *numbers,
                       size_t n_numbers, sqlite3_stmt **ret);

/* Runs a statement. ret, which may be NULL, gets the first column of its first row, or else 0. */
int history_db_run(struct history_db *db, const char *sql, const uint64_t *numbers,
                   size_t n_numbers, uint64_t *ret);

#define HISTORY_NUMBERS(...) \
	(const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t)
#define HISTORY_PREPARE(db, ret, sql, ...) \
	history_db_prepare(db, sql, HISTORY_NUMBERS(__VA_ARGS__), ret)
#define HISTORY_RUN(db, ret, sql, ...) history_db_run(db, sql, HISTORY_NUMBERS(__VA_ARGS__), ret)

static inline uint64_t history_column(sqlite3_stmt *statement, int column)
{
	return (uint64_t)sqlite3_column_int64(statement, column);
}

/* "" for NULL. */
static inline const char *history_column_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return text ? text : "";
}

/* Adds a sentence to a JSON array for each reason why an answer may lack something. */
void history_db_write_notes(const struct history_db *db, struct buffer *out);

/* Reads db->timeline from the database again, as after a rollback. */
int history_db_load_timeline(struct history_db *db);
int history_db_save_clock(struct history_db *db, const struct timeline_clock *clock);

DEFINE_CLEANUP(struct history_db *, history_db_free)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
