#include "lib/history/upkeep.h"

#include "lib/base/array.h"
#include "lib/history/kinds.h"

#include <inttypes.h>

/* Listing the levels lets the index seek to a time within each. */
#define OF_KIND "kind = ?1 AND level IN (0, 1, 2, 3, 4, 5, 6, 7)"
_Static_assert(HISTORY_LEVELS == 8, "OF_KIND lists them");

/* What a block takes, with its row and its index entries. */
#define BLOCK_BYTES "(size + 120)"

enum {
	LOG_BYTES_MAX = 16 * 1024 * 1024,
	/* Above the limit, one part in this many is freed, so that it is seldom reached. */
	FREED_SHARE = 32,
	/* A cgroup with no more than one part in this many of DiskMax= does not take too much. */
	CGROUP_SHARE = 64,
	/* So many blocks are removed in a transaction at most. */
	REMOVED_MAX = 4096,
	/* So many free pages are given back in one. */
	VACUUM_PAGES_MAX = 4096,
};

uint64_t history_limits_log_bytes(const struct history_limits *limits)
{
	return MIN(limits->bytes_max / 4, LOG_BYTES_MAX);
}

int history_upkeep_set_limits(struct history_upkeep *upkeep, struct history_db *db,
                              const struct history_limits *limits)
{
	char pragmas[128];

	upkeep->limits = *limits;
	db->retention_ns = limits->retention_ns;
	snprintf(pragmas, sizeof(pragmas),
	         "PRAGMA wal_autocheckpoint = %" PRIu64 "; PRAGMA journal_size_limit = %" PRIu64,
	         history_limits_log_bytes(limits) / 4 / HISTORY_PAGE_SIZE,
	         history_limits_log_bytes(limits) / 3);
	return history_db_exec(db, pragmas);
}

/* Returns 1 if the statement has removed anything. */
static int note_removal(struct history_upkeep *upkeep, struct history_db *db, int r)
{
	if (r < 0 || sqlite3_changes(db->sql) == 0)
		return r;
	upkeep->has_removed = true;
	return 1;
}

static int expire(struct history_upkeep *upkeep, struct history_db *db, uint32_t kind,
                  uint64_t now_ns)
{
	if (now_ns <= upkeep->limits.retention_ns)
		return 0;
	return note_removal(
		upkeep, db,
		HISTORY_RUN(db, NULL,
	                    "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks INDEXED BY "
	                    "blocks_by_time WHERE " OF_KIND " AND to_ns <= ?2 LIMIT ?3)",
	                    kind, now_ns - upkeep->limits.retention_ns, REMOVED_MAX));
}

/* Removes the cgroups and clocks that are older than every block. */
static int forget_names(struct history_db *db, uint64_t now_ns)
{
	uint64_t oldest_ns = now_ns;
	int r = 0;

	for (uint32_t kind = 0; kind < HISTORY_KINDS_END; kind++) {
		const struct history_filter all = { kind, .cgroup = HISTORY_ANY_CGROUP };
		uint64_t from_ns = 0;
		uint64_t to_ns = 0;

		r = history_kind_ops(kind) ? history_blocks_bounds(db, &all, &from_ns, &to_ns)
		                           : -ENODATA;
		if (r >= 0)
			oldest_ns = MIN(oldest_ns, from_ns);
		else if (r != -ENODATA)
			return r;
	}
	r = HISTORY_RUN(db, NULL, "DELETE FROM cgroups WHERE until_ns < ?", oldest_ns);
	if (r >= 0)
		r = HISTORY_RUN(db, NULL, "DELETE FROM clocks WHERE to_ns < ?", oldest_ns);
	return r < 0 || sqlite3_changes(db->sql) == 0 ? r : history_db_load_timeline(db);
}

/* The oldest blocks of the rows that FROM_WHERE selects, until they have ?2 bytes. */
#define EVICT(FROM_WHERE)                                                                       \
	"DELETE FROM blocks WHERE id IN (SELECT id FROM (SELECT id, sum(bytes) OVER (ORDER BY " \
	"to_ns, id) - bytes AS before FROM (SELECT blocks.id, to_ns, " BLOCK_BYTES              \
	" AS bytes FROM " FROM_WHERE " ORDER BY to_ns, blocks.id LIMIT ?3)) WHERE before < ?2)"

/* A service has a new cgroup each time that it starts, so cgroups are told apart by their paths. */
static int evict(struct history_upkeep *upkeep, struct history_db *db, uint32_t kind,
                 uint64_t excess)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *largest = NULL;
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *removal = NULL;
	int r = HISTORY_PREPARE(
		db, &largest,
		"SELECT path, sum(bytes) FROM (SELECT boot, cgroup AS id, "
		"sum" BLOCK_BYTES " AS bytes FROM blocks INDEXED BY blocks_by_cgroup "
		"WHERE kind = ? GROUP BY cgroup, boot) LEFT JOIN cgroups USING (boot, id) "
		"GROUP BY path ORDER BY 2 DESC LIMIT 1",
		kind);

	if (r >= 0)
		r = history_db_step(db, largest);
	if (r <= 0)
		return r;

	const uint64_t bytes = history_column(largest, 1);

	if (sqlite3_column_type(largest, 0) == SQLITE_NULL ||
	    bytes <= upkeep->limits.bytes_max / CGROUP_SHARE)
		return note_removal(upkeep, db,
		                    HISTORY_RUN(db, NULL, EVICT("blocks WHERE kind = ?1"), kind,
		                                excess, REMOVED_MAX));

	r = HISTORY_PREPARE(
		db, &removal,
		EVICT("cgroups CROSS JOIN blocks ON kind = ?1 AND cgroup = cgroups.id AND "
	              "blocks.boot = cgroups.boot WHERE path = ?4"),
		kind, MIN(excess, bytes / 8), REMOVED_MAX);
	if (r < 0)
		return r;
	sqlite3_bind_value(removal, 4, sqlite3_column_value(largest, 0));
	return note_removal(upkeep, db, history_db_step(db, removal));
}

static int shrink(struct history_upkeep *upkeep, struct history_db *db, uint64_t excess,
                  uint64_t now_ns)
{
	uint64_t kind = 0;
	int r = history_db_run(db,
	                       "SELECT kind FROM blocks INDEXED BY blocks_by_cgroup GROUP BY kind "
	                       "ORDER BY sum" BLOCK_BYTES " DESC LIMIT 1",
	                       NULL, 0, &kind);

	if (r < 0 || kind >= HISTORY_KINDS_END)
		return r;

	const struct history_kind_ops *ops = history_kind_ops((uint32_t)kind);

	r = ops && ops->coarsen ? ops->coarsen(db, (uint32_t)kind, now_ns) : 0;
	upkeep->has_removed |= r > 0;
	return r != 0 ? r : evict(upkeep, db, (uint32_t)kind, excess);
}

static int keep_size(struct history_upkeep *upkeep, struct history_db *db, uint64_t now_ns)
{
	const uint64_t most = upkeep->limits.bytes_max - history_limits_log_bytes(&upkeep->limits);
	const uint64_t wanted = most - most / FREED_SHARE;
	uint64_t page_size = 0;
	uint64_t n_pages = 0;
	uint64_t n_free = 0;
	uint64_t n_left = 0;
	char vacuum[64];
	int r = history_db_run(db, "PRAGMA page_size", NULL, 0, &page_size);

	if (r >= 0)
		r = history_db_run(db, "PRAGMA page_count", NULL, 0, &n_pages);
	if (r >= 0)
		r = history_db_run(db, "PRAGMA freelist_count", NULL, 0, &n_free);
	if (r < 0)
		return r;

	const uint64_t used = (n_pages - n_free) * page_size;

	upkeep->shrinking = used > (upkeep->shrinking ? wanted : most);
	r = upkeep->shrinking ? shrink(upkeep, db, used - wanted, now_ns) : 0;
	if (r != 0)
		return r;

	/* Free pages are soon used again, unless the file is too large or has lost much. */
	if (n_free == 0 || (n_pages * page_size <= most && n_free < n_pages / 4 + VACUUM_PAGES_MAX))
		return 0;
	snprintf(vacuum, sizeof(vacuum), "PRAGMA incremental_vacuum(%d)", VACUUM_PAGES_MAX);
	r = history_db_exec(db, vacuum);
	if (r >= 0)
		r = history_db_run(db, "PRAGMA page_count", NULL, 0, &n_left);
	return r < 0 ? r : n_left < n_pages;
}

static int do_next(struct history_upkeep *upkeep, struct history_db *db, uint64_t now_ns)
{
	int r = 0;

	for (uint32_t kind = 0; r == 0 && kind < HISTORY_KINDS_END; kind++) {
		const struct history_kind_ops *ops = history_kind_ops(kind);

		r = ops ? expire(upkeep, db, kind, now_ns) : 0;
		if (r == 0 && ops && ops->compact)
			r = ops->compact(db, kind, now_ns);
	}
	if (r == 0 && upkeep->has_removed) {
		upkeep->has_removed = false;
		r = forget_names(db, now_ns);
	}
	return r != 0 ? r : keep_size(upkeep, db, now_ns);
}

int history_upkeep_step(struct history_upkeep *upkeep, struct history_db *db)
{
	const struct timeline_clock *last = timeline_last(&db->timeline);

	if (!last)
		return 0;

	const int r = history_db_exec(db, "BEGIN IMMEDIATE");

	return r < 0 ? r : history_db_end(db, do_next(upkeep, db, last->to_ns));
}
