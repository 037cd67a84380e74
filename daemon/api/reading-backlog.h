/*
 * The readings of an answer that a client is not yet ready for. They have been worked out, so the
 * whole answer is of one moment however slowly it is read, and they take a tenth of their JSON.
 */
#pragma once

#include "daemon/api/packed-values.h"
#include "daemon/count/series-reading.h"

struct reading_backlog {
	struct packed_values values;
	/* A reference to the series of each reading. Those before next have been given up. */
	struct series **series;
	size_t count;
	/* The next reading to take, and where its values are. */
	size_t next;
	size_t offset;
};

void reading_backlog_deinit(struct reading_backlog *backlog);

int reading_backlog_add(struct reading_backlog *backlog, struct series *series,
                        const struct series_reading *reading);

/* The backlog must not be empty. The caller must pass the series to series_unref(). */
struct series *reading_backlog_take(struct reading_backlog *backlog, struct series_reading *ret);

static inline bool reading_backlog_is_empty(const struct reading_backlog *backlog)
{
	return backlog->next == backlog->count;
}

/* Bytes of memory. */
size_t reading_backlog_size(const struct reading_backlog *backlog);
