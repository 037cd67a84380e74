#include "lib/base/suggestion-list.h"

#include "lib/base/array.h"

#include <ctype.h>
#include <stdio.h>

/*
 * Names are ranked by cost. A typo costs its edit distance. After those come names that contain
 * what was typed, and then other unit masks of the same event.
 */
enum {
	COST_SUBSTRING = 100,
	COST_SAME_EVENT = 1000,
	SUBSTRING_LENGTH_MIN = 4
};

static bool is_separator(char c)
{
	return c == '.' || c == ':';
}

static size_t common_prefix_length(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] != '\0' && (tolower((uint8_t)a[length]) == tolower((uint8_t)b[length]) ||
	                             (is_separator(a[length]) && is_separator(b[length]))))
		length++;
	return length;
}

/* SIZE_MAX if the name does not resemble what was typed. */
static size_t cost_of(const char *typed, const char *name)
{
	struct suggestion suggestion = { .typed = typed };
	const size_t event_length = strcspn(typed, ".:");
	const size_t common = common_prefix_length(typed, name);

	suggestion_offer(&suggestion, name);
	if (suggestion.hint[0] != '\0')
		return suggestion.distance;
	if (strlen(typed) >= SUBSTRING_LENGTH_MIN && strcasestr(name, typed))
		return COST_SUBSTRING + strlen(name);
	/* The event is right and its unit mask is not. */
	return common > event_length ? COST_SAME_EVENT - common : SIZE_MAX;
}

void suggestion_list_offer(struct suggestion_list *list, const char *name)
{
	const size_t cost =
		strlen(name) <= SUGGESTION_LENGTH_MAX ? cost_of(list->typed, name) : SIZE_MAX;
	size_t place = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (common_prefix_length(name, list->names[i].name) == strlen(name) &&
		    strlen(name) == strlen(list->names[i].name))
			return;
		place += list->names[i].cost <= cost;
	}
	if (cost == SIZE_MAX || place == SUGGESTION_LIST_MAX)
		return;

	list->count = MIN(list->count + 1, SUGGESTION_LIST_MAX);
	memmove(&list->names[place + 1], &list->names[place],
	        (list->count - 1 - place) * sizeof(list->names[0]));
	list->names[place].cost = cost;
	snprintf(list->names[place].name, sizeof(list->names[0].name), "%s", name);
}

const char *suggestion_list_hint(struct suggestion_list *list)
{
	size_t count = list->count;
	char *end = list->hint;

	/* If the best name is one edit away, suggest only those that are as near. */
	while (count > 1 && list->names[0].cost <= 1 &&
	       list->names[count - 1].cost > list->names[0].cost)
		count--;

	*end = '\0';
	for (size_t i = 0; i < count; i++) {
		end = stpcpy(end, i == 0 ? "; did you mean '" : i + 1 < count ? ", '" : " or '");
		end = stpcpy(stpcpy(end, list->names[i].name), i + 1 < count ? "'" : "'?");
	}
	return list->hint;
}
