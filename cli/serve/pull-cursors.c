#include "cli/serve/pull-cursors.h"

#include "cli/common/output.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

/*
 * How much earlier or later than its span a pull without a name may come, and still follow the
 * last. Parca asks for its whole interval, and Alloy for one second less.
 */
#define EARLY_MAX_NS (500 * NS_PER_MS)
#define LATE_MAX_NS (2 * NS_PER_S)

enum {
	CURSORS_MAX = 16384
};

struct pull_cursor {
	uint64_t key;
	/* 0 if it is not in use. */
	uint64_t end_ns;
};

struct pull_cursors {
	struct pull_cursor items[CURSORS_MAX];
};

/* Returns MAP_FAILED and sets errno if it fails. The lock lasts as long as the mapping. */
static void *map_file(const char *path)
{
	const size_t size = sizeof(struct pull_cursors);
	_cleanup_close_ int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
		return MAP_FAILED;
	/* On a full file system, a write to a hole would be SIGBUS. */
	errno = posix_fallocate(fd, 0, (off_t)size);
	return errno != 0 ? MAP_FAILED
	                  : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

struct pull_cursors *pull_cursors_new(void)
{
	const char *directory = getenv("RUNTIME_DIRECTORY");
	_cleanup_free_ char *path = directory ? text_format("%s/pull-cursors", directory) : NULL;
	struct pull_cursors *cursors = path ? map_file(path) : MAP_FAILED;

	if (path && cursors == MAP_FAILED)
		output_message("cannot use %s: %m; a restart will leave a gap in profiles", path);
	if (cursors == MAP_FAILED)
		cursors = mmap(NULL, sizeof(*cursors), PROT_READ | PROT_WRITE,
		               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (cursors == MAP_FAILED)
		return NULL;

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* A time in the future is from an earlier boot. */
	for (size_t i = 0; i < CURSORS_MAX; i++)
		if (cursors->items[i].end_ns > now_ns)
			cursors->items[i] = (struct pull_cursor){};
	return cursors;
}

void pull_cursors_free(struct pull_cursors *cursors)
{
	if (cursors)
		munmap(cursors, sizeof(*cursors));
}

static bool is_due(const struct pull *pull, uint64_t elapsed_ns)
{
	return pull->is_named || (elapsed_ns + EARLY_MAX_NS >= pull->span_ns &&
	                          elapsed_ns <= pull->span_ns + LATE_MAX_NS);
}

/* If two scrapers look alike, the one that pulled first will pull first again. */
uint64_t pull_cursors_find(const struct pull_cursors *cursors, const struct pull *pull,
                           uint64_t now_ns)
{
	uint64_t oldest_ns = 0;

	for (size_t i = 0; i < CURSORS_MAX; i++) {
		const struct pull_cursor *cursor = &cursors->items[i];

		if (cursor->key == pull->key && cursor->end_ns < now_ns &&
		    is_due(pull, now_ns - cursor->end_ns) &&
		    (oldest_ns == 0 || cursor->end_ns < oldest_ns))
			oldest_ns = cursor->end_ns;
	}
	return oldest_ns;
}

void pull_cursors_advance(struct pull_cursors *cursors, const struct pull *pull, uint64_t found_ns,
                          uint64_t end_ns)
{
	struct pull_cursor *chosen = cursors->items;

	for (size_t i = 0; i < CURSORS_MAX; i++) {
		struct pull_cursor *cursor = &cursors->items[i];

		if (cursor->key == pull->key && (pull->is_named || cursor->end_ns == found_ns)) {
			chosen = cursor;
			break;
		}
		if (cursor->end_ns < chosen->end_ns)
			chosen = cursor;
	}
	*chosen = (struct pull_cursor){ pull->key, end_ns };
}
