/*
 * Splits the text of an event list into events, groups and terms. It does not look up event names.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	/* The most events in a profile, once repeats have been left out. */
	SYNTAX_EVENTS_MAX = 256,
	/* The most events in the text, repeats included. Each costs a look-up. */
	SYNTAX_LISTED_MAX = 4 * SYNTAX_EVENTS_MAX,
	SYNTAX_EVENT_LENGTH_MAX = 1024,
	SYNTAX_TERMS_MAX = 32
};

#define SYNTAX_TOO_LONG "more than %d events are listed, repeats included"

struct syntax_item {
	/* One event, without the white space that it may have had between its slashes. */
	char *text;
	/* What followed the closing brace and its colon, or NULL. */
	char *group_modifiers;
	size_t offset;
	size_t leader;
	/* It stood between braces. */
	bool in_group;
};

struct syntax_list {
	struct syntax_item *items;
	size_t count;
	/* Where splitting failed. */
	size_t error_offset;
};

void syntax_list_deinit(struct syntax_list *list);
int syntax_list_split(struct syntax_list *list, const char *text, struct pmud_error *error);

struct syntax_term {
	const char *key;
	/* NULL for a term without "=". */
	const char *value;
};

struct syntax_terms {
	struct syntax_term items[SYNTAX_TERMS_MAX];
	size_t count;
};

/* Splits "a=1,b,c='x,y'" in place. */
int syntax_terms_split(char *text, struct syntax_terms *ret, struct pmud_error *error);

/* HEAD/TERMS/MODIFIERS, where HEAD may stand alone. */
struct syntax_event {
	char *head;
	struct syntax_terms terms;
	/* NULL for an event without slashes. */
	const char *modifiers;
	/* The name= term, which is not among the others. */
	const char *name;
};

/* Splits an item's text in place. */
int syntax_event_split(char *text, struct syntax_event *ret, struct pmud_error *error);
