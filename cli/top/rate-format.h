/* The cells of a rate table as text. The text itself shows the state, so colour is never needed. */
#pragma once

#include "cli/common/number.h"
#include "cli/top/rate-table.h"
#include "lib/base/buffer.h"

/* How far a cell can be trusted. It chooses the colour. */
enum rate_trust {
	TRUST_EXACT,
	TRUST_ESTIMATE,
	/* There is no value, for an ordinary reason such as a host that lacks the event. */
	TRUST_ABSENT,
	TRUST_FAULT,
};

struct sparkline {
	/* A block character takes three bytes of UTF-8. */
	char text[3 * HISTORY_LENGTH + 1];
};

/*
 * "1.23M", "~1.23M", ">1.23M", or the name of a state that has no rate. now is the current tick.
 * cell may be NULL, which gives "".
 */
struct number_text rate_format_value(const struct rate_cell *cell, uint64_t now);
enum rate_trust rate_format_trust(const struct rate_cell *cell, uint64_t now);

/* The width that the column's values need in this tick. */
int rate_format_width(const struct rate_column *column);

/* The state in words, with its reason. */
void rate_format_state(struct buffer *out, const struct rate_cell *cell, uint64_t now);

/* The last ticks as blocks, the newest at the right, on a scale from 0 to the highest of them. */
struct sparkline rate_format_history(const struct rate_cell *cell, uint64_t now, int length);
