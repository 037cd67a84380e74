/* Cells as text. How far a value can be trusted is in the text itself, so colour is never needed.
 */
#pragma once

#include "cli/common/number.h"
#include "cli/top/sheet.h"
#include "lib/base/buffer.h"

enum trust {
	TRUST_EXACT,
	TRUST_ESTIMATE,
	/* Unknown for an ordinary reason, such as a host without the event. */
	TRUST_ABSENT,
	TRUST_FAULT,
};

struct spark {
	/* Three bytes to a block. */
	char text[3 * HISTORY_LENGTH + 1];
};

/* "1.23M", "~1.23M", ">1.23M", or a word. cell may be NULL, which gives "". */
struct number_text figure_text(const struct cell *cell, uint64_t now);
enum trust figure_trust(const struct cell *cell, uint64_t now);

/* The state in words, with its reason. */
void figure_explain(struct buffer *out, const struct cell *cell, uint64_t now);

/* The last ticks, the newest at the right, on a scale from 0 to the highest of them. */
struct spark figure_history(const struct cell *cell, uint64_t now, int length);

/* The column's name, with the unit if the figures do not show it. */
void figure_heading(struct buffer *out, const struct column *column);
