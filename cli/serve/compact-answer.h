/*
 * The replies of one call of ReadCompact or GetTotalsCompact: the numbers, and the layout that says
 * what they are. The two methods differ in their details, which the caller decodes.
 */
#pragma once

#include "cli/serve/series-layout.h"

struct compact_value {
	/* Or PMUD_UNKNOWN. */
	int64_t number;
	/* One more than an index into the caller's details, or 0 if it has none. */
	uint32_t detail;
};

struct compact_answer {
	/* A reference to the layout that the call names, or NULL. Then one to the answer's own. */
	struct series_layout *layout;
	/* Whether the daemon has said that the named layout holds. */
	bool is_layout_kept;
	bool is_layout_new;
	size_t values_per_column;
	struct compact_value *values;
	size_t n_values;
	size_t capacity;
};

/* known is the layout of an earlier answer, or NULL. */
void compact_answer_init(struct compact_answer *answer, size_t values_per_column,
                         struct series_layout *known);
void compact_answer_deinit(struct compact_answer *answer);

/* Writes the call's parameters. */
void compact_answer_write_parameters(const struct compact_answer *answer, struct buffer *out);

/* Reads a number, for which the daemon writes -1 if it is PMUD_UNKNOWN. */
static inline int64_t compact_read_number(struct json_reader *reader)
{
	uint64_t count = 0;

	if (*reader->cursor == '-') {
		json_skip_value(reader);
		return PMUD_UNKNOWN;
	}
	return json_read_count(reader, &count) ? (int64_t)count : PMUD_UNKNOWN;
}

/* Reads a member that both methods' replies have, and skips any other. */
void compact_answer_read_member(struct compact_answer *answer, struct json_reader *reader);

/* Gives the value at that index a detail, and returns it. If there is none, the reader fails. */
struct compact_value *compact_answer_attach_detail(struct compact_answer *answer,
                                                   struct json_reader *reader, int64_t index,
                                                   size_t detail);

/*
 * After the last reply. seed is for series_layout_finish(). Fails with -ENOMEM, or with -EBADMSG if
 * the numbers do not fit.
 */
int compact_answer_finish(struct compact_answer *answer, uint64_t seed);

/* A hash of which of the group's values are 0, and of whether those have details. 0 if none is. */
uint64_t compact_answer_hash_zeros(const struct compact_answer *answer,
                                   const struct set_group *group);
