/* What every unit test needs: cmocka, repeatable randomness, and the check for leaks. */
#pragma once

#include "lib/base/array.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It needs the headers above, and does not include them. */
#include <cmocka.h>

/* Any directory will do that has no bus/event_source in it. */
#define SYSFS_WITHOUT_PMUS "/proc/self/fdinfo"

/* cmocka leaves a test with longjmp(), which the static analyser cannot see. */
#define require(condition, ...)                \
	do {                                   \
		if (!(condition)) {            \
			fail_msg(__VA_ARGS__); \
			abort();               \
		}                              \
	} while (0)

#define assert_contains(text, part) require(strstr(text, part), "'%s' lacks '%s'", text, part)

/* SplitMix64, so that a seed means the same with every C library. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}

static inline size_t count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	size_t count = 0;

	require(dir, "cannot list the descriptors");
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static size_t descriptors_at_start;

/* The setup of every group, whose last test is no_descriptor_is_leaked. */
static inline int remember_descriptors(void **state)
{
	descriptors_at_start = count_descriptors();
	return 0;
}

static inline void no_descriptor_is_leaked(void **state)
{
	assert_int_equal(count_descriptors(), descriptors_at_start);
}
