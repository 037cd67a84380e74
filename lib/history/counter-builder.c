#include "lib/history/counter-builder.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/history/columns.h"

enum {
	/* Fewer bytes of one cgroup are not worth a row of the database, with its index entries. */
	APART_SIZE_MIN = 256
};

struct growing_run {
	struct counter_run run;
	size_t n_columns;
	/* The tick after that of its last row. */
	uint32_t next_tick;
	bool has_idle_tick;
	/* Row by row, as varints. In the end, as columns. */
	struct buffer rows;
};

/* The key is the cgroup, and the layout with a wait's name. */
struct latest_run {
	struct hash_key key;
	size_t number;
};

void counter_builder_deinit(struct counter_builder *builder)
{
	for (size_t i = 0; i < builder->n_runs; i++)
		buffer_deinit(&builder->runs[i].rows);
	free(builder->runs);
	free(builder->ticks);
	bytes_table_deinit(&builder->texts);
	hashmap_deinit(&builder->latest);
	*builder = (struct counter_builder){};
}

void counter_builder_add_tick(struct counter_builder *builder, const struct counter_tick *tick)
{
	struct counter_tick *added = ARRAY_APPEND(builder->ticks, builder->n_ticks);

	if (added)
		*added = *tick;
	builder->failed |= !added;
	builder->latest.entry_size = sizeof(struct latest_run);
	builder->latest.min_slots = 256;
}

uint32_t counter_builder_add_text(struct counter_builder *builder, struct cursor text)
{
	const int number = bytes_table_add(&builder->texts, text.at, text.left);

	builder->failed |= number < 0;
	return (uint32_t)MAX(number, 0);
}

static uint32_t current_tick(const struct counter_builder *builder)
{
	return (uint32_t)builder->n_ticks - 1;
}

static bool can_extend(const struct counter_builder *builder, const struct growing_run *growing,
                       uint32_t status, bool idle)
{
	const struct counter_run *run = &growing->run;

	if (run->flags & RUN_WAIT)
		return growing->next_tick <= current_tick(builder);
	return !(run->flags & RUN_GONE) &&
	       run->first_tick + run->n_ticks == current_tick(builder) &&
	       !(idle && growing->has_idle_tick && run->status != status);
}

/* The run like start that now reaches to the current tick, or NULL without memory. */
static struct growing_run *extend_run(struct counter_builder *builder, struct counter_run start,
                                      bool idle)
{
	const uint64_t name = start.flags & RUN_WAIT ? start.status + UINT64_C(1) : 0;
	struct latest_run *latest = builder->failed ? NULL
	                                            : hashmap_ensure(&builder->latest, start.cgroup,
	                                                             name << 32 | start.layout);
	struct growing_run *growing = NULL;

	if (latest && latest->number > 0)
		growing = &builder->runs[latest->number - 1];
	if (latest && !(growing && can_extend(builder, growing, start.status, idle))) {
		growing = ARRAY_APPEND(builder->runs, builder->n_runs);
		latest->number = builder->n_runs;
		start.first_tick = current_tick(builder);
		if (growing)
			*growing =
				(struct growing_run){ .run = start, .next_tick = start.first_tick };
		builder->size += sizeof(*growing);
	}
	if (growing)
		growing->run.n_ticks = current_tick(builder) + 1 - growing->run.first_tick;
	builder->failed |= !growing;
	return growing;
}

static void append_row(struct counter_builder *builder, struct growing_run *growing,
                       uint64_t second, const uint64_t *fields, size_t n_fields)
{
	char *const start =
		buffer_room(&growing->rows, (COLUMN_FIELDS + n_fields) * VARINT_SIZE_MAX);

	if (!start) {
		builder->failed = true;
		return;
	}

	char *at = varint_encode(start, current_tick(builder) - growing->next_tick);

	at = varint_encode(at, second);
	for (size_t i = 0; i < n_fields; i++)
		at = varint_encode(at, fields[i]);
	buffer_commit(&growing->rows, at);
	builder->size += (size_t)(at - start);
	growing->n_columns = COLUMN_FIELDS + n_fields;
	growing->next_tick = current_tick(builder) + 1;
	growing->run.n_rows++;
}

void counter_builder_add_row(struct counter_builder *builder, const struct series_row *row)
{
	const size_t n_fields = row->n_events * N_COUNTER_FIELDS;
	const struct counter_run start = { row->cgroup, .layout = row->layout,
		                           .status = row->status };
	bool idle = true;

	for (size_t i = 0; idle && i < n_fields; i++)
		idle = row->fields[i] == 0;

	struct growing_run *growing = extend_run(builder, start, idle);

	if (!growing)
		return;
	if (row->gone)
		growing->run.flags |= RUN_GONE;
	if (idle) {
		growing->run.status = row->status;
		growing->has_idle_tick = true;
	} else {
		append_row(builder, growing, row->status, row->fields, n_fields);
	}
}

void counter_builder_add_wait(struct counter_builder *builder, const struct series_row *row,
                              const char *cause, const char *behind, uint64_t ns)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	struct counter_run start = { row->cgroup, RUN_WAIT, .layout = row->layout };
	const uint64_t us = (ns + NS_PER_US / 2) / NS_PER_US;

	if (us == 0)
		return;
	varint_put_string(&name, cause);
	varint_put_string(&name, behind ? behind : "");
	builder->failed |= name.failed;
	start.status = counter_builder_add_text(builder, cursor_of_buffer(&name));

	struct growing_run *growing = extend_run(builder, start, false);

	if (growing)
		append_row(builder, growing, us, NULL, 0);
}

/* Turns the run's rows into columns. */
static int pack_run(struct growing_run *growing)
{
	const size_t n_rows = growing->run.n_rows;
	struct cursor in = cursor_of_buffer(&growing->rows);

	if (n_rows == 0)
		return 0;

	_cleanup_free_ uint64_t *cells =
		reallocarray(NULL, n_rows * growing->n_columns, sizeof(*cells));

	if (!cells)
		return -ENOMEM;
	for (size_t row = 0; row < n_rows; row++)
		for (size_t column = 0; column < growing->n_columns; column++)
			cells[column * n_rows + row] = varint_get(&in);
	buffer_clear(&growing->rows);
	columns_encode(cells, growing->n_columns, n_rows, &growing->rows);
	return buffer_status(&growing->rows);
}

static int compare_runs(const void *left, const void *right)
{
	const struct counter_run *a = left;
	const struct counter_run *b = right;

	if (a->cgroup != b->cgroup)
		return a->cgroup < b->cgroup ? -1 : 1;
	return (a->first_tick > b->first_tick) - (a->first_tick < b->first_tick);
}

static void put_ticks_and_texts(const struct counter_builder *builder, struct buffer *out)
{
	uint64_t ns = builder->ticks[0].from_ns;

	varint_put(out, builder->n_ticks);
	for (size_t i = 0; i < builder->n_ticks; i++) {
		const struct counter_tick *tick = &builder->ticks[i];

		varint_put(out, tick->from_ns - ns);
		varint_put(out, tick->to_ns - tick->from_ns);
		varint_put(out, tick->n_cpus);
		ns = tick->to_ns;
	}
	varint_put(out, builder->texts.entries.count);
	for (size_t i = 0; i < builder->texts.entries.count; i++)
		varint_put_bytes(out, bytes_table_at(&builder->texts, i)->bytes,
		                 bytes_table_at(&builder->texts, i)->size);
}

/* apart gets the rows, unless it is NULL. */
static void put_run(const struct growing_run *growing, uint64_t last_cgroup, struct buffer *out,
                    struct buffer *apart)
{
	const struct counter_run *run = &growing->run;
	const bool is_apart = apart && run->n_rows > 0;

	varint_put(out, run->cgroup - last_cgroup);
	varint_put(out, run->flags | (is_apart ? RUN_APART : 0U));
	varint_put(out, run->layout);
	varint_put(out, run->status);
	varint_put(out, run->first_tick);
	varint_put(out, run->n_ticks);
	varint_put(out, run->n_rows);
	if (run->n_rows == 0)
		return;
	varint_put(out, growing->rows.length);
	buffer_append(is_apart ? apart : out, growing->rows.data, growing->rows.length);
}

static int add_buffer(struct history_block block, const struct buffer *data,
                      history_block_visitor add, void *userdata)
{
	block.data = data->data;
	block.size = data->length;
	return data->failed ? -ENOMEM : add(userdata, &block);
}

static int put_blocks(struct counter_builder *builder, struct history_block block,
                      history_block_visitor add, void *userdata)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	_cleanup_(buffer_deinit) struct buffer apart = {};
	struct growing_run *const runs = builder->runs;
	int r = 0;

	put_ticks_and_texts(builder, &out);
	varint_put(&out, builder->n_runs);
	for (size_t first = 0, end = 0; r >= 0 && first < builder->n_runs; first = end) {
		size_t size = 0;

		block.cgroup = runs[first].run.cgroup;
		for (; end < builder->n_runs && runs[end].run.cgroup == block.cgroup; end++) {
			if (pack_run(&runs[end]) < 0)
				return -ENOMEM;
			size += runs[end].rows.length;
		}

		const bool is_apart = block.level > 0 && size >= APART_SIZE_MIN;

		buffer_clear(&apart);
		for (size_t i = first; i < end; i++)
			put_run(&runs[i], i > 0 ? runs[i - 1].run.cgroup : 0, &out,
			        is_apart ? &apart : NULL);
		if (is_apart)
			r = add_buffer(block, &apart, add, userdata);
	}
	block.cgroup = HISTORY_HOST;
	return r < 0 ? r : add_buffer(block, &out, add, userdata);
}

int counter_builder_finish(struct counter_builder *builder, uint32_t boot, uint32_t level,
                           history_block_visitor add, void *userdata)
{
	struct history_block block = { .kind = HISTORY_COUNTERS, .boot = boot, .level = level };
	int r = builder->failed ? -ENOMEM : 0;

	if (r == 0 && builder->n_ticks > 0) {
		block.from_ns = builder->ticks[0].from_ns;
		block.to_ns = builder->ticks[builder->n_ticks - 1].to_ns;
		if (builder->n_runs > 0)
			qsort(builder->runs, builder->n_runs, sizeof(*builder->runs), compare_runs);
		r = put_blocks(builder, block, add, userdata);
	}
	counter_builder_deinit(builder);
	return r;
}
