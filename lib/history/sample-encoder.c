/* Writes a block of samples: see sample-format.h. */
#include "lib/base/array.h"
#include "lib/base/id-map.h"
#include "lib/base/sort.h"
#include "lib/base/text.h"
#include "lib/history/block-fields.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-thinning.h"

#include <math.h>

struct block_encoder {
	const struct sample_block *block;
	const struct sample_names *names;
	/* Each has a struct hash_key for what has been defined, in that order. */
	struct hashmap strings;
	struct hashmap sets;
	struct hashmap events;
	struct hashmap tasks;
	struct hashmap functions;
	/* The same for the locations, by their index in the names. */
	struct hashmap locations;
	/* See sample_block_rank_nodes(). */
	uint32_t *ranks;
	uint32_t n_nodes;
	/* The line of the frame that was written last, at each depth. */
	uint32_t lines[STORED_FRAMES_MAX];
	bool is_unnamed;

	struct buffer text;
	struct buffer body;
	struct buffer columns[N_SAMPLE_COLUMNS];
};

uint32_t sample_history_kind(enum sample_kind kind)
{
	/* Only ever add to the end. */
	static const char *const stored[] = { "stacks", "memory", "branches", "offcpu" };
	uint32_t i = 0;

	while (i < ARRAY_SIZE(stored) && !text_equal(stored[i], sample_kinds[kind].name))
		i++;
	return HISTORY_SAMPLES + 1 + i;
}

static void encoder_deinit(struct block_encoder *encoder)
{
	hashmap_deinit(&encoder->strings);
	hashmap_deinit(&encoder->sets);
	hashmap_deinit(&encoder->events);
	hashmap_deinit(&encoder->tasks);
	hashmap_deinit(&encoder->functions);
	hashmap_deinit(&encoder->locations);
	free(encoder->ranks);
	buffer_deinit(&encoder->text);
	buffer_deinit(&encoder->body);
	for (size_t i = 0; i < N_SAMPLE_COLUMNS; i++)
		buffer_deinit(&encoder->columns[i]);
}

static void put_difference(struct buffer *out, uint64_t value, uint64_t expected)
{
	varint_put(out, zigzag_encode(value - expected));
}

/* Returns whether the definition must follow. */
static bool put_reference(struct buffer *out, struct hashmap *defined, uint64_t id)
{
	const size_t count = defined->count;
	const struct hash_key *entry = hashmap_ensure(defined, id, 0);

	if (!entry) {
		out->failed = true;
		return false;
	}
	varint_put(out, defined->count > count
	                        ? REFERENCE_NEW
	                        : REFERENCE_LAST + count - 1 - hashmap_index(defined, entry));
	return defined->count > count;
}

static void put_string(struct block_encoder *encoder, struct buffer *out, const char *text)
{
	if (!text)
		varint_put(out, REFERENCE_NONE);
	else if (put_reference(out, &encoder->strings, (uintptr_t)text))
		varint_put_string(&encoder->text, text);
}

static void put_set(struct block_encoder *encoder, struct buffer *out, uint64_t index)
{
	const struct kept_set *set = hashmap_at(&encoder->names->sets, index);

	if (!put_reference(out, &encoder->sets, index))
		return;
	put_string(encoder, out, set->name);
	put_string(encoder, out, set->description);
	put_string(encoder, out, set->profiles);
	varint_put(out, set->subtree_length);
	put_string(encoder, out, set->cpu);
	put_string(encoder, out, set->architecture);
	put_string(encoder, out, set->kernel_release);
	put_string(encoder, out, set->hostname);
}

static void put_list(struct buffer *out, const uint64_t *numbers, size_t count)
{
	while (count > 0 && numbers[count - 1] == 0)
		count--;
	varint_put(out, count);
	for (size_t i = 0; i < count; i++)
		varint_put(out, numbers[i]);
}

static void put_windows(struct block_encoder *encoder, uint64_t start_ns)
{
	struct buffer *out = &encoder->body;

	varint_put(out, encoder->block->windows.count);
	for (size_t i = 0; i < encoder->block->windows.count; i++) {
		const struct sample_window *window = sample_block_window(encoder->block, i);

		put_set(encoder, out, window->key.a);
		put_difference(out, window->from_ns, start_ns);
		varint_put(out, window->to_ns - window->from_ns);
		varint_put(out, window->flags);
		varint_put(out, window->slowdown);
		put_string(encoder, out, window->problem);
		put_list(out, window->sums, N_WINDOW_SUMS);
		start_ns = window->to_ns;
	}
}

static void put_file(struct block_encoder *encoder, const struct kept_file *file)
{
	struct buffer *out = &encoder->body;

	varint_put(out, file->kind);
	varint_put(out, file->flags);
	put_string(encoder, out, file->path);
	put_string(encoder, out, file->note);
	varint_put(out, file->symbols);
	varint_put(out, file->version);
	varint_put(out, file->text_address);
	varint_put_bytes(out, file->build_id.bytes, file->build_id.size);
	encoder->is_unnamed |= file->symbols != 0;
}

static void put_function(struct block_encoder *encoder, uint32_t index, uint64_t address)
{
	struct buffer *out = &encoder->body;

	if (index == KEPT_NONE)
		varint_put(out, REFERENCE_NONE);
	if (index == KEPT_NONE || !put_reference(out, &encoder->functions, index))
		return;

	const struct kept_function *function = hashmap_at(&encoder->names->functions, index);

	put_string(encoder, out, function->name);
	put_string(encoder, out, function->signature);
	put_string(encoder, out, function->linkage_name);
	varint_put(out, function->address != 0);
	if (function->address != 0)
		put_difference(out, address, function->address);
}

/* bias is the address less the offset, which is the same for most of a file. */
static void put_names(struct block_encoder *encoder, const struct kept_location *location,
                      uint64_t *bias)
{
	const struct kept_frame *frames[STORED_FRAMES_MAX];
	const size_t count = sample_names_list_frames(encoder->names, location, frames);
	struct buffer *out = &encoder->body;

	varint_put(out, count << 4 | location->flags);
	if (location->flags & KEPT_LOCATION_HAS_ADDRESS) {
		put_difference(out, location->address, location->key.b + *bias);
		*bias = location->address - location->key.b;
	}
	for (size_t i = 0; i < count; i++) {
		put_function(encoder, frames[i]->function, location->key.b + *bias);
		put_string(encoder, out, frames[i]->source);
		if (!frames[i]->source)
			continue;
		put_difference(out, frames[i]->line, encoder->lines[i]);
		encoder->lines[i] = frames[i]->line;
	}
}

static void put_file_locations(struct block_encoder *encoder, const struct hash_key *keys,
                               size_t count)
{
	const struct sample_names *names = encoder->names;
	const struct kept_file *file = hashmap_at(&names->files, keys->a);
	uint64_t bias = 0;

	varint_put(&encoder->body, count);
	put_file(encoder, file);
	for (size_t i = 0; i < count; i++)
		varint_put(&encoder->body, keys[i].b - (i > 0 ? keys[i - 1].b : 0));
	for (size_t i = 0; i < count; i++) {
		const struct kept_location *location =
			hashmap_get(&names->locations, keys[i].a, keys[i].b);

		if (!hashmap_ensure(&encoder->locations, hashmap_index(&names->locations, location),
		                    0))
			encoder->body.failed = true;
		if (file->symbols == 0)
			put_names(encoder, location, &bias);
	}
}

static int compare_keys(const void *left, const void *right)
{
	const struct hash_key *a = left;
	const struct hash_key *b = right;

	return compare_numbers(a->a, b->a) ?: compare_numbers(a->b, b->b);
}

static bool use_location(const struct block_encoder *encoder, struct hashmap *used, uint64_t index)
{
	const struct hash_key key = sample_names_location(encoder->names, (uint32_t)index)->key;

	return hashmap_ensure(used, key.a, key.b);
}

/* By file and offset, so that offsets and lines differ little, and functions come in turn. */
static int put_locations(struct block_encoder *encoder)
{
	const struct sample_block *block = encoder->block;
	_cleanup_(hashmap_deinit) struct hashmap used = HASHMAP_OF(struct hash_key);

	for (uint32_t i = 0; i < block->nodes.count; i++)
		if (encoder->ranks[i] != KEPT_NONE &&
		    !use_location(encoder, &used, sample_block_node(block, i)->key.b))
			return -ENOMEM;
	for (size_t i = 0; i < block->rows.count; i++) {
		const struct kept_row *row = hashmap_at(&block->rows, i);

		if (row->data != KEPT_NONE && !use_location(encoder, &used, row->data))
			return -ENOMEM;
	}

	struct hash_key *keys = (struct hash_key *)used.entries;

	if (used.count > 0)
		qsort(keys, used.count, sizeof(*keys), compare_keys);
	for (size_t first = 0, end = 0; first < used.count; first = end) {
		while (end < used.count && keys[end].a == keys[first].a)
			end++;
		put_file_locations(encoder, keys + first, end - first);
	}
	varint_put(&encoder->body, 0);
	return buffer_status(&encoder->body);
}

static uint32_t number_of_location(const struct block_encoder *encoder, uint64_t index)
{
	return hashmap_index(&encoder->locations, hashmap_get(&encoder->locations, index, 0));
}

/* Depth first. Each node says how many callers up from the node before it its own caller is. */
static int put_nodes(struct block_encoder *encoder)
{
	const struct sample_block *block = encoder->block;
	_cleanup_free_ uint32_t *order = calloc(encoder->n_nodes + 1, sizeof(*order));
	_cleanup_(buffer_deinit) struct buffer steps = {};
	_cleanup_(buffer_deinit) struct buffer locations = {};
	uint32_t last = KEPT_NONE;

	if (!order)
		return -ENOMEM;
	for (uint32_t i = 0; i < block->nodes.count; i++)
		if (encoder->ranks[i] != KEPT_NONE)
			order[encoder->ranks[i]] = i;
	for (uint32_t i = 0; i < encoder->n_nodes; i++) {
		const struct hash_key node = sample_block_node(block, order[i])->key;
		uint64_t n_steps = 0;

		for (; last != node.a; n_steps++)
			last = (uint32_t)sample_block_node(block, last)->key.a;
		varint_put(&steps, n_steps);
		varint_put(&locations, number_of_location(encoder, node.b));
		last = order[i];
	}
	varint_put_bytes(&encoder->body, buffer_text(&steps), steps.length);
	varint_put_bytes(&encoder->body, buffer_text(&locations), locations.length);
	return steps.failed || locations.failed ? -ENOMEM : 0;
}

static void put_event(struct block_encoder *encoder, struct buffer *out, uint32_t index)
{
	const struct kept_event *event = hashmap_at(&encoder->names->events, index);

	if (!put_reference(out, &encoder->events, index))
		return;
	put_string(encoder, out, event->name);
	put_string(encoder, out, event->fallback);
	put_list(out, event->attr, N_KEPT_ATTRS);
}

static void put_task(struct block_encoder *encoder, struct buffer *out, uint32_t index)
{
	const struct kept_task *task = hashmap_at(&encoder->names->tasks, index);

	if (!put_reference(out, &encoder->tasks, index))
		return;
	varint_put(out, task->pid);
	put_difference(out, task->tid, task->pid);
	put_string(encoder, out, task->comm);
	put_string(encoder, out, task->process_comm);
}

/* How much more than those of equal periods its squares are, as a logarithm. */
static uint64_t code_of_squares(const struct kept_row *row)
{
	const double events = (double)row->events;
	const double ratio = events > 0 ? row->squares * (double)row->count / (events * events) : 1;

	return ratio > 1 ? (uint64_t)lround(SAMPLE_SQUARES_SCALE * log2(fmin(ratio, 0x1p60))) : 0;
}

static uint64_t code_of_latency(const struct kept_row *row)
{
	const double scale = row->type == ROW_SAMPLES ? 1 : SAMPLE_LATENCY_SCALE;

	return (uint64_t)fmin(kept_row_latency(row) * scale + 0.5, 0x1p62);
}

static void put_row(struct block_encoder *encoder, const struct kept_row *row,
                    const struct kept_row *last, uint32_t last_rank)
{
	struct buffer *columns = encoder->columns;

	varint_put(&columns[ROW_COLUMN_WINDOW], row->window - last->window);
	varint_put(&columns[ROW_COLUMN_FORM],
	           (uint64_t)row->end << 4 | (uint64_t)row->type << 2 | row->mode);
	put_event(encoder, &columns[ROW_COLUMN_EVENT], row->event);
	put_task(encoder, &columns[ROW_COLUMN_TASK], row->task);
	put_difference(&columns[ROW_COLUMN_NODE], encoder->ranks[row->node], last_rank);
	varint_put(&columns[ROW_COLUMN_DETAIL], row->detail);
	varint_put(&columns[ROW_COLUMN_DATA],
	           row->data == KEPT_NONE ? 0
	                                  : 1 + (uint64_t)number_of_location(encoder, row->data));
	if (row->data != KEPT_NONE)
		varint_put(&columns[ROW_COLUMN_ADDRESS], row->address);
	varint_put(&columns[ROW_COLUMN_COUNT], row->count - 1);
	put_difference(&columns[ROW_COLUMN_EVENTS], row->events,
	               row->count * (last->events / last->count));
	varint_put(&columns[ROW_COLUMN_SQUARES], code_of_squares(row));
	varint_put(&columns[ROW_COLUMN_LATENCY], code_of_latency(row));
}

static int compare_rows(const void *left, const void *right, void *userdata)
{
	const struct kept_row *a = *(const struct kept_row *const *)left;
	const struct kept_row *b = *(const struct kept_row *const *)right;
	const uint32_t *ranks = userdata;

	if (a->window != b->window)
		return compare_numbers(a->window, b->window);
	if (a->event != b->event)
		return compare_numbers(a->event, b->event);
	if (a->type != b->type)
		return compare_numbers(a->type, b->type);
	return compare_numbers(ranks[a->node], ranks[b->node])
	               ?: compare_numbers(a->detail, b->detail);
}

static int put_rows(struct block_encoder *encoder)
{
	const struct hashmap *table = &encoder->block->rows;
	_cleanup_free_ const struct kept_row **rows =
		calloc(table->count + 1, sizeof(struct kept_row *));

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < table->count; i++)
		rows[i] = hashmap_at(table, i);
	qsort_r(rows, table->count, sizeof(struct kept_row *), compare_rows, encoder->ranks);
	if (table->count > 0)
		put_row(encoder, rows[0], &(struct kept_row){ .count = 1 }, 0);
	for (size_t i = 1; i < table->count; i++)
		put_row(encoder, rows[i], rows[i - 1], encoder->ranks[rows[i - 1]->node]);

	for (size_t i = 0; i < N_SAMPLE_COLUMNS; i++) {
		const struct buffer *column = &encoder->columns[i];

		if (column->failed)
			return -ENOMEM;
		varint_put_bytes(&encoder->body, buffer_text(column), column->length);
	}
	return 0;
}

static int encode(const struct sample_block *block, uint64_t start_ns, struct buffer *out)
{
	const struct hashmap keys = { .entry_size = sizeof(struct hash_key), .min_slots = 64 };
	_cleanup_(encoder_deinit) struct block_encoder encoder = {
		.block = block,
		.names = block->names,
		.strings = keys,
		.sets = keys,
		.events = keys,
		.tasks = keys,
		.functions = keys,
		.locations = keys,
	};

	encoder.ranks = sample_block_rank_nodes(block, &encoder.n_nodes);
	put_windows(&encoder, start_ns);
	if (!encoder.ranks || put_locations(&encoder) < 0 || put_nodes(&encoder) < 0 ||
	    put_rows(&encoder) < 0)
		return -ENOMEM;

	buffer_clear(out);
	varint_put(out, SAMPLE_FORMAT_VERSION);
	varint_put(out, encoder.is_unnamed ? SAMPLE_BLOCK_UNNAMED : 0);
	varint_put(out, block->rows.count);
	varint_put_bytes(out, buffer_text(&encoder.text), encoder.text.length);
	buffer_append(out, buffer_text(&encoder.body), encoder.body.length);
	return encoder.text.failed || encoder.body.failed ? -ENOMEM : buffer_status(out);
}

int sample_block_encode(struct sample_block *block, struct buffer *out, struct history_block *ret)
{
	sample_block_bounds(block, &ret->from_ns, &ret->to_ns);
	for (size_t rows_max = SAMPLE_BLOCK_ROWS_MAX; rows_max > 0; rows_max /= 2) {
		if (block->names->failed || sample_block_thin(block, rows_max) < 0 ||
		    encode(block, ret->from_ns, out) < 0)
			return -ENOMEM;
		ret->data = out->data;
		ret->size = out->length;
		if (out->length <= SAMPLE_BLOCK_SIZE_MAX)
			return 0;
		rows_max = MIN(rows_max, block->rows.count);
	}
	return -EFBIG;
}
