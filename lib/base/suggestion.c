#include "lib/base/suggestion.h"

#include "lib/base/array.h"

#include <ctype.h>
#include <stdio.h>

static bool same_letter(char a, char b)
{
	return tolower((uint8_t)a) == tolower((uint8_t)b);
}

/* Edits that turn a into b, where swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][SUGGESTION_LENGTH_MAX + 1] = {};

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;

	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		const size_t *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
	const size_t typed_length = strlen(suggestion->typed);
	const size_t length = strlen(name);
	const size_t longer = MAX(length, typed_length);
	const size_t limit = MIN(longer / 3, 4);

	if (longer > SUGGESTION_LENGTH_MAX || longer - MIN(length, typed_length) > limit)
		return;

	const size_t distance = edit_distance(suggestion->typed, typed_length, name, length);

	if (distance > limit)
		return;
	if (suggestion->hint[0] != '\0' && distance >= suggestion->distance)
		return;
	suggestion->distance = distance;
	snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean '%s'?", name);
}

void suggestion_offer_all(struct suggestion *suggestion, const struct text_list *names)
{
	for (size_t i = 0; i < names->count; i++)
		suggestion_offer(suggestion, names->items[i]);
}
