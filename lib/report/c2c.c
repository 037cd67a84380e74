#include "lib/report/c2c.h"

#include "lib/base/array.h"
#include "lib/base/sort.h"

enum {
	LINE_SIZE = 64,
	/* The most entries in the log, which then takes 320 MiB. */
	LOGGED_MAX = 8 * 1024 * 1024,
	/* The same for a source that can be replayed, and so 10 MiB. */
	LOG_STEP = LOGGED_MAX / 32,
	/* The same for as long as no line is contended. Most often none will be. */
	LOGGED_UNCONTENDED_MAX = LOG_STEP / 64,
	LATENCY_BITS = 24
};

/*
 * In a struct logged_access, space identifies the address space that position belongs to: the
 * kernel, a DSO that is mapped shared, or otherwise a process's maps_exec_id().
 */
#define SPACE_KERNEL UINT32_MAX
#define SPACE_OF_FILE (UINT32_C(1) << 31)

struct logged_access {
	/* The address, or in a shared map the offset in the DSO. */
	uint64_t position;
	uint64_t period;
	uint32_t count;
	uint32_t space;
	uint32_t thread;
	uint32_t location;
	uint32_t latency : LATENCY_BITS;
	uint32_t tables : MEMORY_TABLES_BITS;
	bool hitm : 1;
	bool remote : 1;
	bool peer : 1;
};

/* The sums for one event and operation. */
struct operation_sums {
	struct hist_stat stat;
	uint64_t hitm;
	uint64_t remote_hitm;
	uint64_t peer;
	uint64_t contended_events;
};

struct access_sums {
	struct operation_sums loads;
	struct operation_sums stores;
};

/*
 * An entry of by_tables. key.a packs the line's index, the index of the memory_tables and the
 * offset in the line. key.b packs the thread's index and the location.
 */
struct c2c_partial_sums {
	struct hash_key key;
	struct operation_sums sums;
	uint32_t line;
	uint32_t tables;
	uint32_t offset;
};

/* The key is the space, and the position divided by LINE_SIZE. */
struct c2c_line {
	struct hash_key key;
	struct access_sums sums;
	/* Where its first contended access found it, once there has been one. */
	bool has_address;
	uint64_t address;
	const struct dso *dso;
	/* Its rank among the top lines, counted from 1. 0 if it is not one of them. */
	uint32_t rank;
	uint32_t n_threads;
};

/* key.a packs the line's index and the offset in it, key.b the thread's index and the location. */
struct c2c_access {
	struct hash_key key;
	struct access_sums sums;
	uint32_t line;
	uint32_t offset;
	uint32_t thread;
	uint32_t location;
	/* The rank of its line. */
	uint32_t rank;
	/* Its largest share of the line's loads, stores, contended loads or contended stores. */
	double score;
};

/* The key is maps_exec_id() and the TID. */
struct c2c_thread {
	struct hash_key key;
	uint32_t pid;
	const char *comm;
};

void c2c_init(struct c2c *c2c)
{
	*c2c = (struct c2c){ .lines = HASHMAP_OF(struct c2c_line),
		             .by_tables = HASHMAP_OF(struct c2c_partial_sums),
		             .accesses = HASHMAP_OF(struct c2c_access),
		             .threads = HASHMAP_OF(struct c2c_thread) };
}

void c2c_deinit(struct c2c *c2c)
{
	hashmap_deinit(&c2c->lines);
	hashmap_deinit(&c2c->by_tables);
	hashmap_deinit(&c2c->accesses);
	hashmap_deinit(&c2c->threads);
	ranking_deinit(&c2c->top_lines);
	free(c2c->log);
	free(c2c->shown);
}

int c2c_prepare_repeat(const struct c2c *c2c, struct c2c *next)
{
	for (size_t i = 0; c2c->only_finds_lines && i < c2c->lines.count; i++) {
		const struct hash_key *line = hashmap_at(&c2c->lines, i);

		if (!hashmap_ensure(&next->lines, line->a, line->b))
			return -ENOMEM;
	}
	next->is_second_pass = true;
	return next->lines.count > 0;
}

static void sums_merge(struct operation_sums *sums, const struct operation_sums *other)
{
	hist_stat_merge(&sums->stat, &other->stat);
	sums->hitm += other->hitm;
	sums->remote_hitm += other->remote_hitm;
	sums->peer += other->peer;
	sums->contended_events += other->contended_events;
}

static int account_access(struct c2c *c2c, const struct c2c_line *line,
                          const struct logged_access *access)
{
	const uint32_t index = hashmap_index(&c2c->lines, line);
	const uint32_t offset = access->position % LINE_SIZE;
	struct c2c_partial_sums *row = hashmap_ensure(
		&c2c->by_tables,
		(uint64_t)index << 32 | ((uint64_t)access->tables * LINE_SIZE + offset),
		(uint64_t)access->thread << 32 | access->location);

	if (!row)
		return -ENOMEM;
	row->line = index;
	row->tables = access->tables;
	row->offset = offset;
	hist_stat_add(&row->sums.stat,
	              &(struct record_sample){ .period = access->period, .count = access->count },
	              access->latency);
	row->sums.hitm += access->hitm ? access->count : 0;
	row->sums.remote_hitm += access->hitm && access->remote ? access->count : 0;
	row->sums.peer += access->peer ? access->count : 0;
	row->sums.contended_events += access->hitm || access->peer ? access->period : 0;
	return 0;
}

static size_t log_limit(const struct c2c *c2c, bool can_repeat)
{
	if (!can_repeat)
		return LOGGED_MAX;
	return c2c->lines.count > 0 ? LOG_STEP : LOGGED_UNCONTENDED_MAX;
}

static int log_access(struct c2c *c2c, const struct logged_access *access, bool can_repeat)
{
	if (c2c->is_second_pass)
		return 0;
	if (c2c->n_logged == log_limit(c2c, can_repeat)) {
		c2c->log_overflowed = true;
		c2c->only_finds_lines = can_repeat;
		return 0;
	}

	/* Only the pages that are written to take memory. */
	if (c2c->n_logged % LOG_STEP == 0) {
		void *grown = reallocarray(c2c->log, c2c->n_logged + LOG_STEP, sizeof(*access));

		if (!grown)
			return -ENOMEM;
		c2c->log = grown;
	}
	c2c->log[c2c->n_logged++] = *access;
	return 0;
}

int c2c_add(struct c2c *c2c, struct analysis *analysis, const struct record *record,
            const struct memory_access *access, const struct map *map, uint32_t location,
            uint32_t tables)
{
	const uint32_t exec_id = maps_exec_id(analysis->maps, record->pid);
	struct c2c_thread *thread = hashmap_ensure(&c2c->threads, exec_id, record->tid);

	if (!thread)
		return -ENOMEM;
	thread->pid = record->pid;
	thread->comm = maps_comm(analysis->maps, record->tid);

	struct logged_access logged = {
		.position = record->sample.address,
		.period = record->sample.period,
		.count = (uint32_t)MIN(record->sample.count, UINT32_MAX),
		/* A process with no records of its own must still have a space of its own. */
		.space = exec_id != 0 ? exec_id : (SPACE_OF_FILE - 1) & ~record->pid,
		.thread = hashmap_index(&c2c->threads, thread),
		.location = location,
		.latency = MIN(record->sample.weight, (1 << LATENCY_BITS) - 1) &
		           ((1 << LATENCY_BITS) - 1),
		.tables = tables % MEMORY_TABLES_MAX,
		.hitm = access->hitm,
		.remote = access->remote,
		.peer = access->peer,
	};

	if (map && map->dso->kind >= DSO_KERNEL) {
		logged.space = SPACE_KERNEL;
	} else if (map && map->shared) {
		logged.space = SPACE_OF_FILE | map->dso->index;
		logged.position = map_resolve(map, logged.position).offset;
	}

	const uint64_t number = logged.position / LINE_SIZE;

	if (!access->hitm && !access->peer) {
		const struct c2c_line *known = hashmap_get(&c2c->lines, logged.space, number);

		return known ? account_access(c2c, known, &logged)
		             : log_access(c2c, &logged, analysis->source->repeatable);
	}

	struct c2c_line *line = hashmap_ensure(&c2c->lines, logged.space, number);

	if (!line)
		return -ENOMEM;
	if (!line->has_address) {
		line->has_address = true;
		line->address = record->sample.address / LINE_SIZE * LINE_SIZE;
		line->dso = map ? map->dso : NULL;
	}
	return account_access(c2c, line, &logged);
}

static int account_log(struct c2c *c2c)
{
	for (size_t i = 0; i < c2c->n_logged; i++) {
		const struct logged_access *access = &c2c->log[i];
		struct c2c_line *line =
			hashmap_get(&c2c->lines, access->space, access->position / LINE_SIZE);

		if (line && account_access(c2c, line, access) < 0)
			return -ENOMEM;
	}
	free(TAKE(c2c->log));
	return 0;
}

/*
 * Fills accesses, and the sums of the lines, from the entries of by_tables that belong to the two
 * chosen memory_tables.
 */
static int merge_loads_and_stores(struct c2c *c2c, uint32_t load_tables, uint32_t store_tables)
{
	for (size_t i = 0; i < c2c->by_tables.count; i++) {
		const struct c2c_partial_sums *part = hashmap_at(&c2c->by_tables, i);
		struct c2c_line *line = hashmap_at(&c2c->lines, part->line);
		const bool is_store = part->tables == store_tables;

		if (!is_store && part->tables != load_tables)
			continue;

		struct c2c_access *row = hashmap_ensure(
			&c2c->accesses, (uint64_t)part->line << 32 | part->offset, part->key.b);

		if (!row)
			return -ENOMEM;
		row->line = part->line;
		row->offset = part->offset;
		row->thread = (uint32_t)(part->key.b >> 32);
		row->location = (uint32_t)part->key.b;
		sums_merge(is_store ? &row->sums.stores : &row->sums.loads, &part->sums);
		sums_merge(is_store ? &line->sums.stores : &line->sums.loads, &part->sums);
	}
	hashmap_deinit(&c2c->by_tables);
	return 0;
}

/*
 * Ranks by contended loads. Lines with contended stores but no contended loads score below 1, and
 * come last.
 */
static double line_score(const void *row)
{
	const struct access_sums *sums = &((const struct c2c_line *)row)->sums;

	if (sums->loads.hitm + sums->loads.peer > 0)
		return 1 + (double)sums->loads.contended_events;
	if (sums->stores.hitm + sums->stores.peer > 0)
		return (double)sums->stores.contended_events / 0x1p65;
	return -1;
}

static double largest_share(const struct operation_sums *part, const struct operation_sums *whole)
{
	return MAX((double)part->stat.events / (double)MAX(whole->stat.events, 1),
	           (double)part->contended_events / (double)MAX(whole->contended_events, 1));
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct c2c_access *a = left;
	const struct c2c_access *b = right;

	if (a->rank != b->rank)
		return compare_numbers(a->rank, b->rank);
	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return compare_numbers(a->offset, b->offset) ?: compare_numbers(a->key.b, b->key.b);
}

static int compare_by_offset(const void *left, const void *right)
{
	const struct c2c_access *a = left;
	const struct c2c_access *b = right;

	if (a->rank == b->rank && a->offset != b->offset)
		return compare_numbers(a->offset, b->offset);
	return compare_busiest_first(a, b);
}

/* Copies the accesses of the top lines to shown, and counts each line's threads. */
static int gather_accesses(struct c2c *c2c)
{
	_cleanup_(hashmap_deinit) struct hashmap line_threads = HASHMAP_OF(struct hash_key);

	for (uint32_t i = 0; i < c2c->top_lines.count; i++)
		((struct c2c_line *)ranking_at(&c2c->top_lines, i))->rank = i + 1;
	for (size_t i = 0; i < c2c->accesses.count; i++) {
		const struct c2c_access *row = hashmap_at(&c2c->accesses, i);
		struct c2c_line *line = hashmap_at(&c2c->lines, row->line);
		const size_t known = line_threads.count;

		if (line->rank == 0)
			continue;

		struct c2c_access *copy = ARRAY_APPEND(c2c->shown, c2c->n_shown);

		if (!copy || !hashmap_ensure(&line_threads, row->line, row->thread))
			return -ENOMEM;
		line->n_threads += line_threads.count > known;
		*copy = *row;
		copy->rank = line->rank;
		copy->score = MAX(largest_share(&row->sums.loads, &line->sums.loads),
		                  largest_share(&row->sums.stores, &line->sums.stores));
	}
	return 0;
}

/* Keeps each line's accesses with the highest scores, and orders them by offset. */
static void trim_accesses(struct c2c *c2c, size_t limit)
{
	struct c2c_access *shown = c2c->shown;
	size_t kept = 0;
	size_t in_line = 0;

	qsort(shown, c2c->n_shown, sizeof(*shown), compare_busiest_first);
	for (size_t i = 0; i < c2c->n_shown; i++) {
		in_line = kept > 0 && shown[kept - 1].rank == shown[i].rank ? in_line + 1 : 0;
		if (in_line < limit)
			shown[kept++] = shown[i];
	}
	c2c->n_omitted = c2c->n_shown - kept;
	c2c->n_shown = kept;
	qsort(shown, kept, sizeof(*shown), compare_by_offset);
}

int c2c_rank(struct c2c *c2c, struct analysis *analysis, uint32_t load_tables,
             uint32_t store_tables)
{
	if (account_log(c2c) < 0 || merge_loads_and_stores(c2c, load_tables, store_tables) < 0 ||
	    ranking_init(&c2c->top_lines, &c2c->lines, line_score, analysis->limits.others) < 0 ||
	    gather_accesses(c2c) < 0)
		return -ENOMEM;
	if (c2c->n_shown == 0)
		return 0;
	trim_accesses(c2c, analysis->limits.accesses);
	for (size_t i = 0; i < c2c->n_shown; i++)
		analysis_want_srcline(analysis, c2c->shown[i].rank - 1, c2c->shown[i].location);
	if (!c2c->log_overflowed)
		return 0;
	return record_source_note(
		analysis->source,
		"Past the first 8,388,608 accesses, a cache line lacks those from before "
		"its first HITM.");
}

static void write_sums(const struct access_sums *sums, struct buffer *out)
{
	struct hist_stat loads = sums->loads.stat;

	/* "samples" counts loads and stores. "events" and the latency cover only the loads. */
	loads.samples += sums->stores.stat.samples;
	hist_stat_write(&loads, out);
	json_write_count(out, "loads", sums->loads.stat.samples);
	json_write_count(out, "stores", sums->stores.stat.samples);
	json_write_count(out, "hitm", sums->loads.hitm);
	json_write_count(out, "remoteHitm", sums->loads.remote_hitm);
	json_write_count(out, "peer", sums->loads.peer);
	json_write_count(out, "storeEvents", sums->stores.stat.events);
	json_write_count(out, "contendedStores", sums->stores.hitm + sums->stores.peer);
}

static void write_access(const struct c2c *c2c, const struct analysis *analysis,
                         const struct c2c_access *access, struct buffer *out)
{
	const struct c2c_thread *thread = hashmap_at(&c2c->threads, access->thread);

	json_begin_object(out, NULL);
	json_write_count(out, "offset", access->offset);
	if (thread->pid != UINT32_MAX) {
		json_write_count(out, "pid", thread->pid);
		json_write_count(out, "tid", thread->key.b);
	}
	json_write_string(out, "comm", thread->comm);
	analysis_write_location(analysis, out, "code", access->location);
	write_sums(&access->sums, out);
	json_end_object(out);
}

void c2c_write(const struct c2c *c2c, struct analysis *analysis, struct buffer *out)
{
	size_t next = 0;

	analysis_begin_table(analysis, out, "cacheLines", &c2c->top_lines);
	analysis_note_omitted(analysis, "accesses", c2c->n_omitted);
	for (size_t i = 0; i < c2c->top_lines.count; i++) {
		const struct c2c_line *line = ranking_at(&c2c->top_lines, i);

		json_begin_object(out, NULL);
		json_write_hex(out, "address", line->address);
		json_write_string(out, "mapping", line->dso ? line->dso->path : NULL);
		write_sums(&line->sums, out);
		json_write_count(out, "contendedEvents", line->sums.loads.contended_events);
		json_write_count(out, "contendedStoreEvents", line->sums.stores.contended_events);
		json_write_count(out, "threads", line->n_threads);
		json_begin_array(out, "accesses");
		for (; next < c2c->n_shown && c2c->shown[next].rank == line->rank; next++)
			write_access(c2c, analysis, &c2c->shown[next], out);
		json_end_array(out);
		json_end_object(out);
	}
	json_end_array(out);
}
