/* `export history`: a history of its own, with some cgroups of another in some window. */
#pragma once

#include "lib/history/cgroups.h"

enum {
	/* The file is made in memory. */
	HISTORY_EXPORT_SIZE_MAX = 512 * 1024 * 1024
};

/*
 * Copies into to, which must come from history_db_new(). *ret is the whole file, and belongs to
 * to. Fails with -ENODATA if nothing is selected, and with the cause in db->error.
 */
int history_export(struct history_db *db, const struct history_scope *scope, struct history_db *to,
                   const void **ret, size_t *ret_size);
