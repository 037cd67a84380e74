/* Scope-bound ownership, so that an early return leaks nothing. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Defines FUNCTIONp, which _cleanup_ can call on a variable of that pointer type. */
#define DEFINE_CLEANUP(type, function)                            \
	static inline void function##p(__typeof__(type) *pointer) \
	{                                                         \
		if (*pointer)                                     \
			function(*pointer);                       \
	}

/* Moves ownership out of a variable. */
#define TAKE(variable)                                    \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)
