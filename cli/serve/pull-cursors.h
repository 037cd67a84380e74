/*
 * Remembers where each scraper's last profile of each target ended, so that its next one can begin
 * there. The table has a fixed size, and the cursor that has waited longest makes room for a new
 * one. Times are CLOCK_MONOTONIC.
 *
 * The table is a mapped file in $RUNTIME_DIRECTORY if that is set, and so outlives the exporter.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One request for a profile. */
struct pull {
	/* A hash of who asks, and for what. */
	uint64_t key;
	/* How far back it asks. */
	uint64_t span_ns;
	/*
	 * The scraper has given a name, so all pulls with this key are its own. Otherwise they may
	 * be of several scrapers or of a person, and only their timing links them.
	 */
	bool is_named;
};

struct pull_cursors;

/* Returns NULL if memory runs out. If the file cannot be used, it says so and does without. */
struct pull_cursors *pull_cursors_new(void);
void pull_cursors_free(struct pull_cursors *cursors);

/* Where the pull that this one follows ended, or 0 if it follows none. */
uint64_t pull_cursors_find(const struct pull_cursors *cursors, const struct pull *pull,
                           uint64_t now_ns);

/* Moves a cursor on, once the reply is sent. found_ns is what pull_cursors_find() returned. */
void pull_cursors_advance(struct pull_cursors *cursors, const struct pull *pull, uint64_t found_ns,
                          uint64_t end_ns);
