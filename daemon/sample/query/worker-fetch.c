#include "daemon/sample/query/worker-fetch.h"

#include "daemon/sample/protocol/reader-socket.h"
#include "daemon/sample/query/moved-memory.h"
#include "lib/base/cleanup.h"

#include <sys/param.h>

/* A worker is short-lived, so its symbol cache may be this many times as large as the daemon's. */
#define CACHE_FACTOR 4

DEFINE_CLEANUP(struct event_base *, event_base_free)

/* Closes the worker's copies of the perf maps' descriptors, except those of the given processes. */
static void close_perf_maps(const struct symbol_fetcher *fetcher, const struct id_map *except)
{
	struct perf_map_watch *watch = NULL;

	LIST_FOREACH(watch, &fetcher->perf_maps.watches, link)
		if (!id_map_get(except, (uintptr_t)watch->process))
			reader_fds_close(watch->fds);
}

static void wait_for_jobs(const struct symbol_fetcher *fetcher, uint64_t wait_ns)
{
	while (reader_pool_count_jobs(&fetcher->readers) > 0 &&
	       clock_now_ns(CLOCK_MONOTONIC) < fetcher->worker_ns + wait_ns)
		if (event_base_loop(fetcher->readers.base, EVLOOP_ONCE) != 0)
			break;
}

int worker_fetch_run(struct symbol_fetcher *fetcher, const struct id_map *processes, bool with_data,
                     uint64_t wait_ns)
{
	_cleanup_(event_base_freep) struct event_base *base = event_base_new();
	const struct reader_pool daemon = fetcher->readers;
	struct symbol_cache *cache = &fetcher->cache;

	/* The copies of the daemon's readers and jobs are abandoned, with their memory. */
	if (!base || reader_pool_init(&fetcher->readers, base) < 0)
		return -ENOMEM;
	reader_pool_avoid_stuck(&fetcher->readers, &daemon);
	fetcher->worker_ns = clock_now_ns(CLOCK_MONOTONIC);
	fetcher->open_searches = (struct id_map){};
	cache->bytes_max = MIN(cache->bytes_max, SIZE_MAX / CACHE_FACTOR) * CACHE_FACTOR;
	reader_pool_set_limit(&fetcher->readers, READERS_MAX);
	close_perf_maps(fetcher, processes);

	for (size_t i = 0; i < id_map_count(processes); i++)
		symbol_fetcher_fetch(fetcher, id_map_at(processes, i));
	wait_for_jobs(fetcher, wait_ns);
	for (size_t i = 0; with_data && i < id_map_count(processes); i++)
		moved_memory_find(fetcher, id_map_at(processes, i));
	wait_for_jobs(fetcher, wait_ns);

	reader_pool_deinit(&fetcher->readers);
	close_perf_maps(fetcher, &(struct id_map){});
	return 0;
}
