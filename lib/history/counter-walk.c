#include "lib/history/counter-walk.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/history/columns.h"

#define LACK_EVICTED "part of this interval is no longer kept, for lack of room under DiskMax="
#define LACK_ENDED "counting ended during this interval"

/* Ticks come a little after round times, and so barely reach into a window that starts on one. */
#define SLACK_MAX_NS (50 * NS_PER_MS)

enum {
	/* The numbers that one chunk may decode to. The writer stays far below it. */
	CELLS_MAX = 32 * 1024 * 1024
};

/* A selected run, and how far it has been read. */
struct open_run {
	const struct counter_run *run;
	const struct history_cgroup *cgroup;
	const struct counter_layout *layout;
	/* With the cgroup's ID, the key of its sum. */
	uint64_t series_hash;
	struct decoded_columns rows;
	/* The columns COLUMN_SKIPPED and COLUMN_STATUS, or NULL where they are zero. */
	const uint64_t *skipped;
	const uint64_t *second;
	size_t first_field;
	bool lacks_rows;
	/* The next row, and the tick after that of the row before it. */
	size_t row;
	uint64_t next_tick;
};

struct open_chunk {
	const struct history_block *block;
	struct parsed_chunk chunk;
	/* For each of its texts, one more than its number in the walk's table, or 0 until needed.
	 */
	int *texts;
	struct open_run *runs;
	size_t n_runs;
	size_t n_cells;
	/* The block of the cgroup whose runs are being opened, and what is left of it. */
	struct buffer apart;
	uint64_t apart_cgroup;
	struct cursor apart_left;
};

static void open_chunk_deinit(struct open_chunk *open)
{
	for (size_t i = 0; i < open->n_runs; i++)
		decoded_columns_deinit(&open->runs[i].rows);
	free(open->runs);
	free(open->texts);
	buffer_deinit(&open->apart);
	counter_chunk_deinit(&open->chunk);
}

static void clear_sums(struct counter_walk *walk)
{
	for (size_t i = 0; i < walk->sums.count; i++)
		counter_sum_deinit(hashmap_at(&walk->sums, i));
	hashmap_deinit(&walk->sums);
}

void counter_walk_deinit(struct counter_walk *walk)
{
	clear_sums(walk);
	for (size_t i = 0; i < walk->texts.entries.count; i++)
		counter_layout_free(bytes_table_at(&walk->texts, i)->decoded);
	bytes_table_deinit(&walk->texts);
}

/* The walk's own copy of one of the chunk's texts, or NULL without memory. */
static struct bytes_entry *find_text(struct counter_walk *walk, struct open_chunk *open,
                                     size_t number)
{
	const struct cursor *text = &open->chunk.texts[number];

	if (open->texts[number] <= 0)
		open->texts[number] = bytes_table_add(&walk->texts, text->at, text->left) + 1;
	return open->texts[number] > 0
	               ? bytes_table_at(&walk->texts, (size_t)open->texts[number] - 1)
	               : NULL;
}

static struct cursor cursor_of_text(const struct bytes_entry *text)
{
	return (struct cursor){ .at = text->bytes, .left = text->size };
}

static int find_layout(struct counter_walk *walk, struct open_chunk *open, size_t number,
                       const struct counter_layout **ret)
{
	struct bytes_entry *text = find_text(walk, open, number);
	struct counter_layout *layout = text ? text->decoded : NULL;

	if (!text)
		return -ENOMEM;

	const int r = layout ? 0 : counter_layout_decode(cursor_of_text(text), &layout);

	*ret = text->decoded = layout;
	return r;
}

/* The encoded rows of a run. Call it for each run of a cgroup, in order. */
static int take_rows(struct counter_walk *walk, struct open_chunk *open,
                     const struct counter_run *run, struct cursor *ret)
{
	*ret = run->rows;
	if (!(run->flags & RUN_APART))
		return 0;
	if (open->apart_cgroup != run->cgroup) {
		struct history_block like = *open->block;

		like.cgroup = open->apart_cgroup = run->cgroup;

		const int r = history_blocks_find(walk->db, &like, &open->apart);

		if (r < 0 && r != -ENODATA && r != -EBADMSG)
			return r;
		walk->met_evicted |= r == -ENODATA;
		walk->db->n_damaged += r == -EBADMSG;
		open->apart_left = r < 0 ? (struct cursor){} : cursor_of_buffer(&open->apart);
	}
	if (open->apart_left.at)
		ret->at = cursor_take(&open->apart_left, run->rows.left, 1);
	return 0;
}

static int decode_rows(struct open_chunk *open, struct open_run *reading, struct cursor rows)
{
	const struct counter_run *run = reading->run;
	const bool is_wait = run->flags & RUN_WAIT;
	const size_t n_fields = is_wait ? 0 : reading->layout->n_events * N_COUNTER_FIELDS;
	const struct decoded_columns *decoded = &reading->rows;
	const int r = columns_decode(rows, COLUMN_FIELDS + n_fields, run->n_rows, &reading->rows);

	if (r < 0)
		return r;
	for (size_t i = 0; i < decoded->count && decoded->columns[i].number < COLUMN_FIELDS; i++) {
		const uint64_t *cells = decoded->cells + decoded->columns[i].start;

		if (decoded->columns[i].number == COLUMN_SKIPPED)
			reading->skipped = cells;
		else
			reading->second = cells;
		reading->first_field = i + 1;
	}
	for (size_t row = 0; !is_wait && reading->second && row < run->n_rows; row++)
		if (reading->second[row] >= open->chunk.n_texts)
			return -EBADMSG;
	open->n_cells += decoded->n_cells + n_fields;
	return open->n_cells > CELLS_MAX ? -EBADMSG : 0;
}

/* A tenant is not told behind whom it waited. */
static bool shows_wait(const struct counter_walk *walk, struct cursor name)
{
	varint_get_string(&name);
	return walk->with_waits && (!walk->selection || !walk->selection->scope.tenant ||
	                            *varint_get_string(&name) == '\0');
}

static int open_run(struct counter_walk *walk, struct open_chunk *open,
                    const struct counter_run *run)
{
	const struct history_selection *selection = walk->selection;
	struct open_run opened = { .run = run, .next_tick = run->first_tick };
	struct cursor rows;

	if (selection) {
		opened.cgroup = history_selection_find(selection, open->block->boot, run->cgroup);
		if (!opened.cgroup)
			return 0;
	}

	int r = take_rows(walk, open, run, &rows);

	if (r >= 0)
		r = find_layout(walk, open, run->layout, &opened.layout);
	if (r < 0)
		return r;

	const char *profile = opened.layout->profile;

	if ((selection && !history_selection_shows(selection, opened.cgroup, profile)) ||
	    ((run->flags & RUN_WAIT) && !shows_wait(walk, open->chunk.texts[run->status])))
		return 0;

	struct open_run *added = ARRAY_APPEND(open->runs, open->n_runs);

	if (!added)
		return -ENOMEM;
	*added = opened;
	added->series_hash = hash_add_text(open->block->boot, profile, strlen(profile));
	added->lacks_rows = run->n_rows > 0 && !rows.at;
	return run->n_rows > 0 && rows.at ? decode_rows(open, added, rows) : 0;
}

/* The run's row for a tick, or SIZE_MAX if it has none. Ticks must come in order. */
static size_t find_row(struct open_run *reading, size_t tick)
{
	while (reading->row < reading->run->n_rows) {
		const uint64_t skipped = reading->skipped ? reading->skipped[reading->row] : 0;
		const uint64_t row_tick = reading->next_tick + skipped;

		if (row_tick > tick)
			break;
		reading->next_tick = row_tick + 1;
		reading->row++;
		if (row_tick == tick)
			return reading->row - 1;
	}
	return SIZE_MAX;
}

static int add_to_sum(struct counter_walk *walk, struct open_chunk *open, struct open_run *reading,
                      size_t tick)
{
	const struct counter_run *run = reading->run;
	const struct decoded_columns *rows = &reading->rows;
	struct counter_sum *sum = hashmap_ensure(&walk->sums, run->cgroup, reading->series_hash);

	if (!sum)
		return -ENOMEM;
	sum->cgroup_id = run->cgroup;
	sum->cgroup = reading->cgroup;
	if (reading->lacks_rows) {
		sum->lack = LACK_EVICTED;
		return 0;
	}

	const size_t row = find_row(reading, tick);
	const uint64_t second = row != SIZE_MAX && reading->second ? reading->second[row] : 0;
	const bool is_wait = run->flags & RUN_WAIT;
	const struct bytes_entry *text =
		find_text(walk, open, is_wait || row == SIZE_MAX ? run->status : second);

	if (!text)
		return -ENOMEM;
	if (is_wait)
		return second > 0
		               ? counter_sum_add_wait(sum, cursor_of_text(text), second * NS_PER_US)
		               : 0;
	if (counter_sum_add_status(sum, reading->layout, cursor_of_text(text)) < 0)
		return -ENOMEM;

	for (size_t i = reading->first_field; row != SIZE_MAX && i < rows->count; i++)
		sum->fields[rows->columns[i].number - COLUMN_FIELDS] +=
			rows->cells[rows->columns[i].start + row];
	sum->to_ns = open->chunk.ticks[tick].to_ns;
	sum->covered_ns += sum->to_ns - open->chunk.ticks[tick].from_ns;
	sum->gone = (run->flags & RUN_GONE) && tick + 1 == run->first_tick + run->n_ticks;
	return 0;
}

/* Marks the series that stopped before the last tick, though their cgroups were not removed. */
static void mark_ended(struct counter_walk *walk)
{
	for (size_t i = 0; i < walk->sums.count; i++) {
		struct counter_sum *sum = hashmap_at(&walk->sums, i);

		if (sum->to_ns > 0 && sum->to_ns < walk->interval.bounds.to_ns && !sum->gone &&
		    !sum->lack)
			sum->lack = LACK_ENDED;
		sum->to_ns = 0;
	}
}

int counter_walk_finish(struct counter_walk *walk)
{
	struct counter_interval *interval = &walk->interval;

	if (interval->elapsed_ns == 0)
		return 0;

	_cleanup_free_ struct counter_sum **sums =
		calloc(walk->sums.count + 1, sizeof(struct counter_sum *));

	if (!sums)
		return error_oom(&walk->db->error);
	mark_ended(walk);
	interval->sums = sums;
	interval->n_sums = 0;
	for (size_t i = 0; i < walk->sums.count; i++) {
		struct counter_sum *sum = hashmap_at(&walk->sums, i);

		if (!sum->layout)
			continue;
		counter_sum_finish(sum);
		sums[interval->n_sums++] = sum;
	}

	const int r = walk->visit(walk->userdata, interval);

	clear_sums(walk);
	interval->elapsed_ns = 0;
	return r;
}

/* Puts the tick into the current interval, or ends that and starts another. */
static int enter_tick(struct counter_walk *walk, uint32_t boot, const struct counter_tick *tick)
{
	const struct timeline *timeline = &walk->db->timeline;
	struct counter_interval *interval = &walk->interval;
	const uint64_t length_ns = tick->to_ns - tick->from_ns;
	const uint64_t date_ns = timeline_date_of_start(timeline, tick->from_ns);
	const uint64_t step_number =
		walk->step_ns > 0 ? (date_ns + length_ns / 2) / walk->step_ns : 0;
	const bool follows = tick->from_ns == interval->bounds.to_ns && boot == interval->boot &&
	                     date_ns == timeline_date_of_end(timeline, tick->from_ns);
	int r = 0;

	if (walk->step_ns == COUNTER_STEP_WHOLE && !follows)
		mark_ended(walk);
	else if (walk->step_ns == 0 || !follows || step_number != walk->step_number)
		r = counter_walk_finish(walk);

	if (interval->elapsed_ns == 0)
		interval->bounds.from_ns = tick->from_ns;
	interval->boot = boot;
	interval->bounds.to_ns = tick->to_ns;
	interval->bounds.n_cpus = tick->n_cpus;
	interval->elapsed_ns += length_ns;
	walk->step_number = step_number;
	return r;
}

static bool is_wanted(const struct counter_walk *walk, const struct counter_tick *tick)
{
	const struct history_selection *selection = walk->selection;

	if (tick->from_ns == tick->to_ns || tick->from_ns < walk->interval.bounds.to_ns)
		return false;
	if (!selection)
		return true;

	const uint64_t from_ns = MAX(tick->from_ns, selection->from_ns);
	const uint64_t to_ns = MIN(tick->to_ns, selection->to_ns);
	const uint64_t shorter_ns =
		MIN(tick->to_ns - tick->from_ns, selection->to_ns - selection->from_ns);

	return to_ns > from_ns + MIN(shorter_ns / 200, SLACK_MAX_NS);
}

static int walk_chunk(struct counter_walk *walk, struct open_chunk *open)
{
	const struct parsed_chunk *chunk = &open->chunk;
	int r = 0;

	open->texts = calloc(chunk->n_texts + 1, sizeof(*open->texts));
	if (!open->texts)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < chunk->n_runs; i++)
		r = open_run(walk, open, &chunk->runs[i]);

	for (size_t tick = 0; r == 0 && tick < chunk->n_ticks; tick++) {
		if (!is_wanted(walk, &chunk->ticks[tick]))
			continue;
		r = enter_tick(walk, open->block->boot, &chunk->ticks[tick]);
		for (size_t i = 0; r == 0 && i < open->n_runs; i++) {
			const struct counter_run *run = open->runs[i].run;

			if (tick >= run->first_tick && tick < run->first_tick + run->n_ticks)
				r = add_to_sum(walk, open, &open->runs[i], tick);
		}
	}
	return r;
}

int counter_walk_block(void *userdata, const struct history_block *block)
{
	struct counter_walk *walk = userdata;
	_cleanup_(open_chunk_deinit) struct open_chunk open = { .block = block };
	int r = counter_chunk_parse(block, &open.chunk);

	walk->sums.entry_size = sizeof(struct counter_sum);
	walk->sums.min_slots = 16;
	if (r == 0)
		r = walk_chunk(walk, &open);
	return r == -ENOMEM ? error_oom(&walk->db->error) : r;
}

int counter_walk_selection(struct counter_walk *walk)
{
	const struct history_selection *selection = walk->selection;
	const struct history_filter filter = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST,
		                               .from_ns = selection->from_ns,
		                               .to_ns = selection->to_ns };

	if (selection->count == 0 || selection->from_ns >= selection->to_ns)
		return 0;

	const int r = history_blocks_visit(walk->db, &filter, counter_walk_block, walk);

	return r != 0 ? r : counter_walk_finish(walk);
}

uint64_t counter_round_step(uint64_t least_ns)
{
	static const uint32_t seconds[] = { 1,   2,   5,    10,   15,   30,    60,    120,  300,
		                            600, 900, 1800, 3600, 7200, 10800, 21600, 43200 };
	const uint64_t day_ns = 86400 * NS_PER_S;

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * NS_PER_S >= least_ns)
			return seconds[i] * NS_PER_S;
	return howmany(least_ns, day_ns) * day_ns;
}
