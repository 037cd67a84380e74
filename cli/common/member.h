/*
 * Reads the members of a JSON object. The object may have come over a socket, so any member may be
 * missing or of another type, and the object may be NULL. Unless noted, each function then gives
 * "", 0 or false.
 */
#pragma once

#include "cli/common/number.h"
#include "lib/base/text.h"

#include <jansson.h>
#include <math.h>

/* Declares item, and runs the body for each item of the array that the member holds. */
#define MEMBER_FOREACH(item, object, key)                                                \
	for (size_t index_##item = 0, once_##item = 1; once_##item; once_##item = 0)     \
		for (json_t * (item); ((item) = member_item(object, key, index_##item)); \
		     index_##item++)

static inline const char *member_string(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static inline int64_t member_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline bool member_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* NAN if the member is missing or is no number. */
static inline double member_number(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	return json_is_number(number) ? json_number_value(number) : (double)NAN;
}

/* Whether the member is a string equal to text. */
static inline bool member_is(const json_t *object, const char *key, const char *text)
{
	return text_equal(member_string(object, key), text);
}

/* An integer member, formatted by number_exact() and by number_of(). */
static inline struct number_text member_exact(const json_t *object, const char *key)
{
	return number_exact((uint64_t)member_integer(object, key));
}

static inline struct number_text member_count_of(const json_t *object, const char *key,
                                                 const char *noun)
{
	return number_of((uint64_t)member_integer(object, key), noun);
}

/* For a member that is an array: its length, and the item at index or NULL. */
static inline size_t member_size(const json_t *object, const char *key)
{
	return json_array_size(json_object_get(object, key));
}

static inline json_t *member_item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}
