#include "lib/base/suggestion-list.h"

#include "lib/base/array.h"

#include <ctype.h>
#include <stdio.h>

/* A slip of the fingers costs its edits. The other kinds of likeness come after every slip. */
enum {
	COST_PART = 100,
	COST_FAMILY = 1000,
	PART_LENGTH_MIN = 4
};

static bool is_separator(char c)
{
	return c == '.' || c == ':';
}

static size_t common_start(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] != '\0' && (tolower((uint8_t)a[length]) == tolower((uint8_t)b[length]) ||
	                             (is_separator(a[length]) && is_separator(b[length]))))
		length++;
	return length;
}

/* SIZE_MAX if the name is nothing like it. */
static size_t cost_of(const char *typed, const char *name)
{
	struct suggestion suggestion = { .typed = typed };
	const size_t family = strcspn(typed, ".:");
	const size_t common = common_start(typed, name);

	suggestion_offer(&suggestion, name);
	if (suggestion.hint[0] != '\0')
		return suggestion.distance;
	if (strlen(typed) >= PART_LENGTH_MIN && strcasestr(name, typed))
		return COST_PART + strlen(name);
	/* The event is right and its unit mask is not. */
	return common > family ? COST_FAMILY - common : SIZE_MAX;
}

void suggestion_list_offer(struct suggestion_list *nearest, const char *name)
{
	const size_t cost =
		strlen(name) <= SUGGESTION_LENGTH_MAX ? cost_of(nearest->typed, name) : SIZE_MAX;
	size_t place = 0;

	for (size_t i = 0; i < nearest->count; i++) {
		if (common_start(name, nearest->names[i].name) == strlen(name) &&
		    strlen(name) == strlen(nearest->names[i].name))
			return;
		place += nearest->names[i].cost <= cost;
	}
	if (cost == SIZE_MAX || place == SUGGESTION_LIST_MAX)
		return;

	nearest->count = MIN(nearest->count + 1, SUGGESTION_LIST_MAX);
	memmove(&nearest->names[place + 1], &nearest->names[place],
	        (nearest->count - 1 - place) * sizeof(nearest->names[0]));
	nearest->names[place].cost = cost;
	snprintf(nearest->names[place].name, sizeof(nearest->names[0].name), "%s", name);
}

const char *suggestion_list_hint(struct suggestion_list *nearest)
{
	size_t count = nearest->count;
	char *end = nearest->hint;

	/* One slip away is answer enough. */
	while (count > 1 && nearest->names[0].cost <= 1 &&
	       nearest->names[count - 1].cost > nearest->names[0].cost)
		count--;

	*end = '\0';
	for (size_t i = 0; i < count; i++) {
		end = stpcpy(end, i == 0 ? "; did you mean '" : i + 1 < count ? ", '" : " or '");
		end = stpcpy(stpcpy(end, nearest->names[i].name), i + 1 < count ? "'" : "'?");
	}
	return nearest->hint;
}
