#include "daemon/sample/store/pull-ends.h"

#include "lib/base/escape.h"
#include "lib/base/list.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* Enough for one pull of each of some 10,000 containers. */
	BYTES_MAX = 2 * 1024 * 1024
};

struct pull_end {
	TAILQ_ENTRY(pull_end) link;
	uint64_t time_ns;
	/* Of the whole allocation. */
	size_t size;
	/* The start of path that is the top of the subtree. 0 is every cgroup. */
	size_t length;
	char path[];
};

void pull_ends_init(struct pull_ends *ends)
{
	TAILQ_INIT(&ends->items);
	ends->bytes = 0;
}

static void remove_end(struct pull_ends *ends, struct pull_end *end)
{
	TAILQ_REMOVE(&ends->items, end, link);
	ends->bytes -= end->size;
	free(end);
}

void pull_ends_deinit(struct pull_ends *ends)
{
	TAILQ_FOREACH_SAFE(end, &ends->items, link)
		remove_end(ends, end);
}

int pull_ends_add(struct pull_ends *ends, const char *cgroup, uint64_t time_ns, uint64_t summed_ns)
{
	const char *path = *cgroup == '/' && !strpbrk(cgroup, "*?[") ? cgroup : "";
	const size_t path_size = strlen(path) + 1;
	const size_t size = sizeof(struct pull_end) + path_size;
	struct pull_end *end = malloc(size);

	if (!end)
		return -ENOMEM;
	*end = (struct pull_end){ .time_ns = time_ns, .size = size };
	escape_undo(memcpy(end->path, path, path_size));
	end->length = strlen(end->path);
	while (end->length > 0 && end->path[end->length - 1] == '/')
		end->length--;

	TAILQ_FOREACH_SAFE(oldest, &ends->items, link) {
		if (oldest->time_ns > summed_ns && ends->bytes + size <= BYTES_MAX)
			break;
		remove_end(ends, oldest);
	}
	TAILQ_INSERT_TAIL(&ends->items, end, link);
	ends->bytes += size;
	return 0;
}

static bool holds_for(const struct pull_end *end, const char *path)
{
	return strncmp(path, end->path, end->length) == 0 &&
	       (path[end->length] == '\0' || path[end->length] == '/');
}

struct pull_span pull_ends_around(const struct pull_ends *ends, const char *path, uint64_t time_ns)
{
	struct pull_span span = { 0, UINT64_MAX };
	const struct pull_end *end = NULL;

	TAILQ_FOREACH(end, &ends->items, link) {
		if (!holds_for(end, path))
			continue;
		if (end->time_ns <= time_ns)
			span.from_ns = MAX(span.from_ns, end->time_ns);
		else
			span.to_ns = MIN(span.to_ns, end->time_ns);
	}
	return span;
}
