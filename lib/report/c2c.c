#include "lib/report/c2c.h"

#include "lib/base/array.h"
#include "lib/base/json-writer.h"

enum {
	LINE_SIZE = 64,
	/* 256 MiB. */
	LOGGED_MAX = 8 * 1024 * 1024,
	LOG_STEP = LOGGED_MAX / 16,
	LATENCY_BITS = 24
};

/* A space says whose addresses these are. Otherwise it is a process's run. */
#define SPACE_KERNEL UINT32_MAX
#define SPACE_OF_FILE (UINT32_C(1) << 31)

struct logged_access {
	/* The address, or in a shared mapping the offset. */
	uint64_t position;
	uint64_t period;
	uint32_t space;
	uint32_t thread;
	uint32_t site;
	uint32_t latency : LATENCY_BITS;
	uint32_t tables : MEMORY_TABLES_BITS;
	bool hitm : 1;
	bool remote : 1;
	bool peer : 1;
};

/* Of one event and operation. */
struct operation_sums {
	struct share share;
	uint64_t hitm;
	uint64_t remote_hitm;
	uint64_t peer;
	uint64_t contended_events;
};

struct access_sums {
	struct operation_sums loads;
	struct operation_sums stores;
};

/* By line, tables and offset; thread and site. */
struct booked_row {
	struct hash_key key;
	struct operation_sums sums;
	uint32_t line;
	uint32_t tables;
	uint32_t offset;
};

/* By space, and position divided by LINE_SIZE. */
struct line_row {
	struct hash_key key;
	struct access_sums sums;
	uint64_t address;
	const struct dso *file;
	/* One more than its place among the top lines, or 0. */
	uint32_t place;
	uint32_t n_threads;
};

/* By line and offset, thread and site. */
struct access_row {
	struct hash_key key;
	struct access_sums sums;
	uint32_t line;
	uint32_t offset;
	uint32_t thread;
	uint32_t site;
	/* That of its line. */
	uint32_t place;
	/* Its largest share of the line's loads, of its stores, or of the contended ones of either.
	 */
	double score;
};

/* By run and TID. */
struct thread_row {
	struct hash_key key;
	uint32_t pid;
	const char *comm;
};

void contention_init(struct contention *contention)
{
	*contention = (struct contention){ .lines = HASHMAP_OF(struct line_row),
		                           .booked = HASHMAP_OF(struct booked_row),
		                           .accesses = HASHMAP_OF(struct access_row),
		                           .threads = HASHMAP_OF(struct thread_row) };
}

void contention_deinit(struct contention *contention)
{
	hashmap_deinit(&contention->lines);
	hashmap_deinit(&contention->booked);
	hashmap_deinit(&contention->accesses);
	hashmap_deinit(&contention->threads);
	ranking_deinit(&contention->top_lines);
	free(contention->log);
	free(contention->shown);
}

static void sums_merge(struct operation_sums *sums, const struct operation_sums *other)
{
	share_merge(&sums->share, &other->share);
	sums->hitm += other->hitm;
	sums->remote_hitm += other->remote_hitm;
	sums->peer += other->peer;
	sums->contended_events += other->contended_events;
}

static int book(struct contention *contention, const struct line_row *line,
                const struct logged_access *access)
{
	const uint32_t index = hashmap_index(&contention->lines, line);
	const uint32_t offset = access->position % LINE_SIZE;
	struct booked_row *row = hashmap_ensure(
		&contention->booked,
		(uint64_t)index << 32 | ((uint64_t)access->tables * LINE_SIZE + offset),
		(uint64_t)access->thread << 32 | access->site);

	if (!row)
		return -ENOMEM;
	row->line = index;
	row->tables = access->tables;
	row->offset = offset;
	share_add(&row->sums.share, access->period, access->latency);
	row->sums.hitm += access->hitm;
	row->sums.remote_hitm += access->hitm && access->remote;
	row->sums.peer += access->peer;
	row->sums.contended_events += access->hitm || access->peer ? access->period : 0;
	return 0;
}

static int keep_for_later(struct contention *contention, const struct logged_access *access)
{
	if (contention->n_logged == LOGGED_MAX) {
		contention->log_overflowed = true;
		return 0;
	}

	/* Only the pages that are written to take memory. */
	if (contention->n_logged % LOG_STEP == 0) {
		void *grown = reallocarray(contention->log, contention->n_logged + LOG_STEP,
		                           sizeof(*access));

		if (!grown)
			return -ENOMEM;
		contention->log = grown;
	}
	contention->log[contention->n_logged++] = *access;
	return 0;
}

int contention_add(struct contention *contention, struct analysis *analysis,
                   const struct record *record, const struct memory_access *access,
                   const struct map *mapping, uint32_t site, uint32_t tables)
{
	const uint32_t run = maps_exec_id(analysis->maps, record->pid);
	struct thread_row *thread = hashmap_ensure(&contention->threads, run, record->tid);

	if (!thread)
		return -ENOMEM;
	thread->pid = record->pid;
	thread->comm = maps_comm(analysis->maps, record->tid);

	struct logged_access logged = {
		.position = record->sample.address,
		.period = record->sample.period,
		/* Processes that the recording says nothing of must still be told apart. */
		.space = run != 0 ? run : (SPACE_OF_FILE - 1) & ~record->pid,
		.thread = hashmap_index(&contention->threads, thread),
		.site = site,
		.latency = MIN(record->sample.weight, (1 << LATENCY_BITS) - 1) &
		           ((1 << LATENCY_BITS) - 1),
		.tables = tables % MEMORY_TABLES_MAX,
		.hitm = access->hitm,
		.remote = access->remote,
		.peer = access->peer,
	};

	if (mapping && mapping->file->kind >= DSO_KERNEL) {
		logged.space = SPACE_KERNEL;
	} else if (mapping && mapping->shared) {
		logged.space = SPACE_OF_FILE | mapping->file->index;
		logged.position = map_resolve(mapping, logged.position).offset;
	}

	const uint64_t number = logged.position / LINE_SIZE;
	struct line_row *line = hashmap_get(&contention->lines, logged.space, number);

	if (!line && !access->hitm && !access->peer)
		return keep_for_later(contention, &logged);
	if (!line) {
		line = hashmap_ensure(&contention->lines, logged.space, number);
		if (!line)
			return -ENOMEM;
		line->address = record->sample.address / LINE_SIZE * LINE_SIZE;
		line->file = mapping ? mapping->file : NULL;
	}
	return book(contention, line, &logged);
}

static int book_log(struct contention *contention)
{
	for (size_t i = 0; i < contention->n_logged; i++) {
		const struct logged_access *access = &contention->log[i];
		struct line_row *line = hashmap_get(&contention->lines, access->space,
		                                    access->position / LINE_SIZE);

		if (line && book(contention, line, access) < 0)
			return -ENOMEM;
	}
	free(TAKE(contention->log));
	contention->n_logged = 0;
	return 0;
}

/* Fills accesses, and the lines' sums, from what was booked for the two tables. */
static int pair_up(struct contention *contention, uint32_t load_tables, uint32_t store_tables)
{
	for (size_t i = 0; i < contention->booked.count; i++) {
		const struct booked_row *booked = hashmap_at(&contention->booked, i);
		struct line_row *line = hashmap_at(&contention->lines, booked->line);
		const bool is_store = booked->tables == store_tables;

		if (!is_store && booked->tables != load_tables)
			continue;

		struct access_row *row = hashmap_ensure(
			&contention->accesses, (uint64_t)booked->line << 32 | booked->offset,
			booked->key.b);

		if (!row)
			return -ENOMEM;
		row->line = booked->line;
		row->offset = booked->offset;
		row->thread = (uint32_t)(booked->key.b >> 32);
		row->site = (uint32_t)booked->key.b;
		sums_merge(is_store ? &row->sums.stores : &row->sums.loads, &booked->sums);
		sums_merge(is_store ? &line->sums.stores : &line->sums.loads, &booked->sums);
	}
	hashmap_deinit(&contention->booked);
	return 0;
}

/* By the contended loads. Lines that only stores found contended score below 1, and so follow. */
static double line_score(const void *row)
{
	const struct access_sums *sums = &((const struct line_row *)row)->sums;

	if (sums->loads.hitm + sums->loads.peer > 0)
		return 1 + (double)sums->loads.contended_events;
	return sums->stores.hitm + sums->stores.peer > 0
	               ? (double)sums->stores.contended_events / 0x1p65
	               : -1;
}

static double largest_share(const struct operation_sums *part, const struct operation_sums *whole)
{
	return MAX((double)part->share.events / (double)MAX(whole->share.events, 1),
	           (double)part->contended_events / (double)MAX(whole->contended_events, 1));
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct access_row *a = left;
	const struct access_row *b = right;

	return compare_numbers(a->place, b->place)
	               ?: (a->score < b->score) - (a->score > b->score)
	               ?: compare_numbers(a->offset, b->offset)
	               ?: compare_numbers(a->key.b, b->key.b);
}

static int compare_by_offset(const void *left, const void *right)
{
	const struct access_row *a = left;
	const struct access_row *b = right;

	return compare_numbers(a->place, b->place)
	               ?: compare_numbers(a->offset, b->offset) ?: compare_busiest_first(a, b);
}

/* Copies the accesses of the top lines to shown, and counts each line's threads. */
static int gather_accesses(struct contention *contention)
{
	_cleanup_(hashmap_deinit) struct hashmap line_threads = HASHMAP_OF(struct hash_key);

	for (uint32_t i = 0; i < contention->top_lines.count; i++)
		((struct line_row *)ranking_at(&contention->top_lines, i))->place = i + 1;
	for (size_t i = 0; i < contention->accesses.count; i++) {
		const struct access_row *row = hashmap_at(&contention->accesses, i);
		struct line_row *line = hashmap_at(&contention->lines, row->line);
		const size_t known = line_threads.count;

		if (line->place == 0)
			continue;

		struct access_row *copy = ARRAY_APPEND(contention->shown, contention->n_shown);

		if (!copy || !hashmap_ensure(&line_threads, row->line, row->thread))
			return -ENOMEM;
		line->n_threads += line_threads.count > known;
		*copy = *row;
		copy->place = line->place;
		copy->score = MAX(largest_share(&row->sums.loads, &line->sums.loads),
		                  largest_share(&row->sums.stores, &line->sums.stores));
	}
	return 0;
}

/* Keeps the busiest of each line, in the order of their offsets. */
static void trim_accesses(struct contention *contention, size_t limit)
{
	struct access_row *shown = contention->shown;
	size_t kept = 0;
	size_t in_line = 0;

	qsort(shown, contention->n_shown, sizeof(*shown), compare_busiest_first);
	for (size_t i = 0; i < contention->n_shown; i++) {
		in_line = kept > 0 && shown[kept - 1].place == shown[i].place ? in_line + 1 : 0;
		if (in_line < limit)
			shown[kept++] = shown[i];
	}
	contention->n_omitted = contention->n_shown - kept;
	contention->n_shown = kept;
	qsort(shown, kept, sizeof(*shown), compare_by_offset);
}

int contention_rank(struct contention *contention, struct analysis *analysis, uint32_t load_tables,
                    uint32_t store_tables)
{
	if (book_log(contention) < 0 || pair_up(contention, load_tables, store_tables) < 0 ||
	    ranking_init(&contention->top_lines, &contention->lines, line_score,
	                 analysis->limits.others) < 0 ||
	    gather_accesses(contention) < 0)
		return -ENOMEM;
	if (contention->n_shown == 0)
		return 0;
	trim_accesses(contention, analysis->limits.accesses);
	for (size_t i = 0; i < contention->n_shown; i++)
		analysis_want_line(analysis, contention->shown[i].place - 1,
		                   contention->shown[i].site);
	if (!contention->log_overflowed)
		return 0;
	return record_source_note(
		analysis->source,
		"Past the first 8,388,608 accesses, a cache line lacks those from before "
		"its first HITM.");
}

static void write_sums(const struct access_sums *sums, struct buffer *out)
{
	struct share loads = sums->loads.share;

	/* Samples can be added up. The periods and the latency are the loads' alone. */
	loads.samples += sums->stores.share.samples;
	share_write(&loads, out);
	json_write_count(out, "loads", sums->loads.share.samples);
	json_write_count(out, "stores", sums->stores.share.samples);
	json_write_count(out, "hitm", sums->loads.hitm);
	json_write_count(out, "remoteHitm", sums->loads.remote_hitm);
	json_write_count(out, "peer", sums->loads.peer);
	json_write_count(out, "storeEvents", sums->stores.share.events);
	json_write_count(out, "contendedStores", sums->stores.hitm + sums->stores.peer);
}

static void write_access(const struct contention *contention, const struct analysis *analysis,
                         const struct access_row *access, struct buffer *out)
{
	const struct thread_row *thread = hashmap_at(&contention->threads, access->thread);

	json_begin_object(out, NULL);
	json_write_count(out, "offset", access->offset);
	if (thread->pid != UINT32_MAX) {
		json_write_count(out, "pid", thread->pid);
		json_write_count(out, "tid", thread->key.b);
	}
	json_write_string(out, "comm", thread->comm);
	analysis_write_code(analysis, out, "code", access->site);
	write_sums(&access->sums, out);
	json_end_object(out);
}

void contention_write(const struct contention *contention, struct analysis *analysis,
                      struct buffer *out)
{
	size_t next = 0;

	analysis_begin_table(analysis, out, "cacheLines", &contention->top_lines);
	analysis_note_omitted(analysis, "accesses", contention->n_omitted);
	for (size_t i = 0; i < contention->top_lines.count; i++) {
		const struct line_row *line = ranking_at(&contention->top_lines, i);

		json_begin_object(out, NULL);
		json_write_hex(out, "address", line->address);
		json_write_string(out, "mapping", line->file ? line->file->path : NULL);
		write_sums(&line->sums, out);
		json_write_count(out, "contendedEvents", line->sums.loads.contended_events);
		json_write_count(out, "contendedStoreEvents", line->sums.stores.contended_events);
		json_write_count(out, "threads", line->n_threads);
		json_begin_array(out, "accesses");
		for (; next < contention->n_shown && contention->shown[next].place == line->place;
		     next++)
			write_access(contention, analysis, &contention->shown[next], out);
		json_end_array(out);
		json_end_object(out);
	}
	json_end_array(out);
}
