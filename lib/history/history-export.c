#include "lib/history/history-export.h"

#include "lib/base/error.h"
#include "lib/history/kinds.h"

/* They keep the dates that they have now, which may depend on later clocks. */
static int copy_clocks(const struct history_db *db, struct history_db *to)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < db->timeline.count; i++) {
		struct timeline_clock clock = db->timeline.clocks[i];

		clock.realtime_offset_ns = clock.date_offset_ns;
		r = history_db_save_clock(to, &clock);
	}
	return r < 0 ? r : history_db_load_timeline(to);
}

/* Returns 1 if there was any data. */
static int copy_all(struct history_db *db, const struct history_selection *selection,
                    struct history_db *to)
{
	bool has_data = false;
	int r = copy_clocks(db, to);

	for (size_t i = 0; r >= 0 && i < selection->count; i++) {
		struct history_cgroup cgroup = selection->cgroups[i];

		cgroup.readers = "";
		r = history_cgroups_put(to, &cgroup);
	}
	for (uint32_t kind = 0; r >= 0 && kind < HISTORY_KINDS_END; kind++) {
		const struct history_kind_ops *ops = history_kind_ops(kind);

		r = ops && ops->copy ? ops->copy(db, kind, selection, to) : 0;
		has_data |= r > 0;
	}
	return r < 0 ? r : has_data;
}

int history_export(struct history_db *db, const struct history_scope *scope, struct history_db *to,
                   const void **ret, size_t *ret_size)
{
	_cleanup_(history_selection_deinit) struct history_selection selection = {};
	sqlite3_int64 size = HISTORY_EXPORT_SIZE_MAX;
	int r = history_select(db, scope, &selection);

	if (r < 0)
		return r;
	sqlite3_file_control(to->sql, "main", SQLITE_FCNTL_SIZE_LIMIT, &size);
	/* In a transaction, SQLite would keep a second copy of the pages until the end. */
	r = copy_all(db, &selection, to);
	if (r == -ENOSPC)
		return error_set(
			&db->error, -EFBIG,
			"the file would be larger than %d MiB; choose fewer cgroups or less time",
			HISTORY_EXPORT_SIZE_MAX >> 20);
	if (r < 0 && to->error.message[0] != '\0')
		db->error = to->error;
	if (r < 0)
		return r;
	if (r == 0)
		return error_set(&db->error, -ENODATA,
		                 "nothing is kept of that cgroup in that time");

	*ret = sqlite3_serialize(to->sql, "main", &size, SQLITE_SERIALIZE_NOCOPY);
	*ret_size = (size_t)size;
	return *ret ? 0 : error_oom(&db->error);
}
