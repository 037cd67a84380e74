/* Preloaded, it fails one allocation: the program's, or any library's. */
#include "countdown.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <string.h>

#define REAL(function)                                                                 \
	({                                                                             \
		static __typeof__(&(function)) real;                                   \
		real ?: (real = (__typeof__(&(function)))dlsym(RTLD_NEXT, #function)); \
	})

static struct countdown *countdown;

__attribute__((constructor)) static void begin(void)
{
	countdown = countdown_map();
	countdown->active = true;
}

static bool must_fail(void)
{
	if (!countdown || !countdown->active || !COUNTDOWN_ENDS(countdown->allocations))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return must_fail() ? NULL : REAL(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return must_fail() ? NULL : REAL(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size > 0 && must_fail() ? NULL : REAL(realloc)(ptr, size);
}

/* glibc 2.36 crashes if it runs short while it reads nsswitch.conf, so this fails as a whole. */
struct group *getgrnam(const char *name)
{
	if (must_fail())
		return NULL;
	countdown->active = false;

	struct group *group = REAL(getgrnam)(name);

	countdown->active = true;
	return group;
}

/* A sanitizer replaces the following with versions that would not call the above. */

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	return realloc(ptr, nmemb * size);
}

char *strndup(const char *string, size_t n)
{
	const size_t length = strnlen(string, n);
	char *copy = malloc(length + 1);

	if (copy)
		*(char *)mempcpy(copy, string, length) = '\0';
	return copy;
}

char *strdup(const char *s)
{
	return strndup(s, strlen(s));
}
