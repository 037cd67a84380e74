/* Reads a block of samples, of which it trusts nothing: see sample-format.h. */
#include "lib/base/array.h"
#include "lib/history/block-fields.h"
#include "lib/history/sample-format.h"

#include <math.h>

/* Sums of any number of rows that fit into memory stay far below 2^64. */
#define ROW_COUNT_MAX (UINT64_C(1) << 40)

/* For what the block has defined, in that order: each one's index, or a string's address. */
struct definitions {
	uintptr_t *items;
	size_t count;
};

struct block_decoder {
	struct sample_block *block;
	struct sample_names *names;
	struct cursor in;
	struct cursor text;
	struct cursor columns[N_SAMPLE_COLUMNS];
	struct definitions strings;
	struct definitions sets;
	struct definitions events;
	struct definitions tasks;
	struct definitions functions;
	struct definitions windows;
	struct definitions locations;
	/* The index of each node in the low half, and its depth in the high half. */
	uint64_t *nodes;
	size_t n_nodes;
	uint32_t lines[STORED_FRAMES_MAX];
};

static void decoder_deinit(struct block_decoder *decoder)
{
	free(decoder->strings.items);
	free(decoder->sets.items);
	free(decoder->events.items);
	free(decoder->tasks.items);
	free(decoder->functions.items);
	free(decoder->windows.items);
	free(decoder->locations.items);
	free(decoder->nodes);
}

static void require(struct cursor *in, bool condition)
{
	if (!condition)
		*in = (struct cursor){ .failed = true };
}

static bool is_going(const struct block_decoder *decoder, const struct cursor *in)
{
	return !in->failed && !decoder->text.failed && !decoder->names->failed;
}

static uint64_t get_difference(struct cursor *in, uint64_t expected)
{
	return expected + zigzag_decode(varint_get(in));
}

static uintptr_t define(struct block_decoder *decoder, struct definitions *defined, uintptr_t value)
{
	uintptr_t *slot = ARRAY_APPEND(defined->items, defined->count);

	if (slot)
		*slot = value;
	else
		decoder->names->failed = true;
	return value;
}

/* Returns whether a definition follows. Otherwise it sets ret, unless the reference is to nothing.
 */
static bool get_reference(struct cursor *in, const struct definitions *defined, uintptr_t *ret)
{
	const uint64_t reference = varint_get_below(in, REFERENCE_LAST + defined->count);

	if (reference >= REFERENCE_LAST)
		*ret = defined->items[defined->count - 1 - (reference - REFERENCE_LAST)];
	return reference == REFERENCE_NEW;
}

static const char *get_string(struct block_decoder *decoder, struct cursor *in)
{
	uintptr_t text = 0;

	if (get_reference(in, &decoder->strings, &text))
		text = define(decoder, &decoder->strings,
		              (uintptr_t)sample_names_text(decoder->names,
		                                           varint_get_string(&decoder->text)));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer. */
	return (const char *)text;
}

/* A later version may add numbers to a list. */
static void get_list(struct cursor *in, uint64_t *numbers, size_t count)
{
	const size_t n_stored = varint_get_count(in);

	for (size_t i = 0; i < n_stored; i++) {
		const uint64_t number = varint_get(in);

		if (i < count)
			numbers[i] = number;
	}
}

static uint32_t get_set(struct block_decoder *decoder, struct cursor *in)
{
	uintptr_t index = KEPT_NONE;
	struct kept_set set = {};

	if (!get_reference(in, &decoder->sets, &index))
		return (uint32_t)index;
	set.name = get_string(decoder, in);
	set.description = get_string(decoder, in);
	set.profiles = get_string(decoder, in);
	set.subtree_length = varint_get(in);
	set.cpu = get_string(decoder, in);
	set.architecture = get_string(decoder, in);
	set.kernel_release = get_string(decoder, in);
	set.hostname = get_string(decoder, in);
	require(in, set.name && set.description && set.profiles);
	return (uint32_t)define(decoder, &decoder->sets,
	                        sample_names_add_set(decoder->names, &set));
}

static void get_windows(struct block_decoder *decoder, const struct history_block *stored)
{
	struct cursor *in = &decoder->in;
	const size_t count = varint_get_count(in);
	uint64_t start_ns = stored->from_ns;

	require(in, count > 0);
	for (size_t i = 0; i < count && is_going(decoder, in); i++) {
		const uint32_t set = get_set(decoder, in);
		struct sample_window window = {};

		window.from_ns = get_difference(in, start_ns);
		window.to_ns = start_ns = window.from_ns + varint_get(in);
		window.flags = (uint32_t)varint_get(in);
		window.slowdown = (uint32_t)varint_get(in);
		window.problem = get_string(decoder, in);
		get_list(in, window.sums, N_WINDOW_SUMS);
		require(in, set != KEPT_NONE && window.from_ns >= stored->from_ns &&
		                    window.from_ns < window.to_ns && window.to_ns <= stored->to_ns);
		require(in, window.sums[WINDOW_PART_NS] < window.to_ns - window.from_ns);
		if (is_going(decoder, in))
			define(decoder, &decoder->windows,
			       sample_block_add_window(decoder->block, set,
			                               sample_window_part_middle(&window),
			                               &window));
	}
}

static struct kept_file get_file(struct block_decoder *decoder)
{
	struct cursor *in = &decoder->in;
	struct kept_file file = {};

	file.kind = (uint8_t)varint_get_below(in, DSO_KSYMBOL + 1);
	file.flags = (uint8_t)varint_get(in);
	file.path = get_string(decoder, in);
	file.note = get_string(decoder, in);
	file.symbols = varint_get(in);
	file.version = varint_get(in);
	file.text_address = varint_get(in);

	const struct cursor id = varint_get_bytes(in);

	require(in, id.left <= BUILD_ID_SIZE_MAX && file.symbols != KEPT_SYMBOLS_NOW);
	require(in, file.flags & KEPT_FILE_UNMAPPED ? file.symbols == 0 : file.path != NULL);
	require(in, file.symbols == 0 || file.kind == DSO_FILE || file.kind == DSO_KERNEL);
	if (!in->failed && id.left > 0) {
		file.build_id.size = (uint8_t)id.left;
		memcpy(file.build_id.bytes, id.at, id.left);
	}
	return file;
}

static uint32_t get_function(struct block_decoder *decoder, uint64_t address)
{
	struct cursor *in = &decoder->in;
	struct kept_function function = {};
	uintptr_t index = KEPT_NONE;

	if (!get_reference(in, &decoder->functions, &index))
		return (uint32_t)index;
	function.name = get_string(decoder, in);
	function.signature = get_string(decoder, in);
	function.linkage_name = get_string(decoder, in);
	if (varint_get(in) != 0)
		function.address = address - get_difference(in, 0);
	require(in,
	        !function.name == !function.signature && !function.name == !function.linkage_name);
	return (uint32_t)define(decoder, &decoder->functions,
	                        sample_names_add_function(decoder->names, &function));
}

static void get_names(struct block_decoder *decoder, struct kept_location *location, uint64_t *bias)
{
	struct cursor *in = &decoder->in;
	const uint64_t form = varint_get_below(in, (STORED_FRAMES_MAX + 1) << 4);

	location->flags = form & 0xf;
	if (location->flags & KEPT_LOCATION_HAS_ADDRESS) {
		location->address = get_difference(in, location->key.b + *bias);
		*bias = location->address - location->key.b;
	}
	for (uint32_t i = 0; i < form >> 4 && is_going(decoder, in); i++) {
		struct kept_frame frame = { .outer = location->frame, .depth = i + 1 };

		frame.function = get_function(decoder, location->key.b + *bias);
		frame.source = get_string(decoder, in);
		if (frame.source)
			frame.line = decoder->lines[i] =
				(uint32_t)get_difference(in, decoder->lines[i]);
		location->frame = sample_names_add_frame(decoder->names, &frame);
	}
}

static void get_file_locations(struct block_decoder *decoder, size_t count)
{
	struct cursor *in = &decoder->in;
	const struct kept_file file = get_file(decoder);
	struct cursor offsets = *in;
	uint64_t offset = 0;
	uint64_t bias = 0;

	for (size_t i = 0; i < count; i++)
		varint_get(in);
	if (!is_going(decoder, in))
		return;

	const uint32_t index = sample_names_add_file(decoder->names, &file);

	for (size_t i = 0; i < count && is_going(decoder, in); i++) {
		offset += varint_get(&offsets);

		struct kept_location location = { .key = { index, offset }, .frame = KEPT_NONE };

		if (file.symbols == 0)
			get_names(decoder, &location, &bias);
		if (is_going(decoder, in))
			define(decoder, &decoder->locations,
			       sample_names_add_location(decoder->names, &location));
	}
}

static uint32_t get_location(const struct block_decoder *decoder, struct cursor *in,
                             uint64_t number)
{
	require(in, number < decoder->locations.count);
	if (in->failed)
		return KEPT_NONE;
	return sample_names_location(decoder->names, (uint32_t)decoder->locations.items[number])
	        ->twin;
}

static void get_nodes(struct block_decoder *decoder)
{
	struct cursor steps = varint_get_bytes(&decoder->in);
	struct cursor locations = varint_get_bytes(&decoder->in);
	uint32_t path[SAMPLE_DEPTH_MAX];
	size_t depth = 0;

	if (decoder->in.failed)
		return;
	decoder->nodes = calloc(steps.left + 1, sizeof(*decoder->nodes));
	decoder->names->failed |= !decoder->nodes;
	while (steps.left > 0 && is_going(decoder, &decoder->in)) {
		depth -= varint_get_below(&steps, depth + 1);

		const uint32_t location = get_location(decoder, &locations, varint_get(&locations));

		require(&decoder->in,
		        !steps.failed && !locations.failed && depth < SAMPLE_DEPTH_MAX);
		if (decoder->in.failed)
			return;
		path[depth] = sample_block_add_node(
			decoder->block, depth > 0 ? path[depth - 1] : KEPT_NONE, location);
		decoder->nodes[decoder->n_nodes++] = (uint64_t)(depth + 1) << 32 | path[depth];
		depth++;
	}
}

static uint32_t get_event(struct block_decoder *decoder, struct cursor *in)
{
	uintptr_t index = KEPT_NONE;
	struct kept_event event = {};

	if (!get_reference(in, &decoder->events, &index))
		return (uint32_t)index;
	event.name = get_string(decoder, in);
	event.fallback = get_string(decoder, in);
	get_list(in, event.attr, N_KEPT_ATTRS);
	require(in, event.name);
	return (uint32_t)define(decoder, &decoder->events,
	                        sample_names_add_event(decoder->names, &event));
}

static uint32_t get_task(struct block_decoder *decoder, struct cursor *in)
{
	uintptr_t index = KEPT_NONE;
	struct kept_task task = {};

	if (!get_reference(in, &decoder->tasks, &index))
		return (uint32_t)index;
	task.pid = (uint32_t)varint_get(in);
	task.tid = (uint32_t)get_difference(in, task.pid);
	task.comm = get_string(decoder, in);
	task.process_comm = get_string(decoder, in);
	return (uint32_t)define(decoder, &decoder->tasks,
	                        sample_names_add_task(decoder->names, &task));
}

/* What a row's differences are from. */
struct last_row {
	uint64_t window;
	uint64_t node;
	uint64_t period;
};

static void get_sums(struct cursor *columns, struct kept_row *row, struct last_row *last)
{
	row->count = 1 + varint_get_below(&columns[ROW_COLUMN_COUNT], ROW_COUNT_MAX);
	row->events = get_difference(&columns[ROW_COLUMN_EVENTS], row->count * last->period);
	last->period = row->events / row->count;

	const double events = (double)row->events;
	const uint64_t squares = varint_get_below(&columns[ROW_COLUMN_SQUARES], 256);
	const double scale = row->type == ROW_SAMPLES ? 1 : SAMPLE_LATENCY_SCALE;

	row->squares = events * events / (double)row->count;
	if (squares > 0)
		row->squares *= exp2((double)squares / SAMPLE_SQUARES_SCALE);
	row->latency_sum = events * (double)varint_get(&columns[ROW_COLUMN_LATENCY]) / scale;
}

static void get_row(struct block_decoder *decoder, struct last_row *last)
{
	struct cursor *columns = decoder->columns;
	struct cursor *in = &decoder->in;
	const uint64_t form = varint_get(&columns[ROW_COLUMN_FORM]);
	const uint64_t data = varint_get(&columns[ROW_COLUMN_DATA]);
	struct kept_row row = { .mode = form & 3,
		                .type = form >> 2 & 3,
		                .end = (uint16_t)(form >> 4),
		                .data = KEPT_NONE };

	last->window += varint_get(&columns[ROW_COLUMN_WINDOW]);
	last->node = get_difference(&columns[ROW_COLUMN_NODE], last->node);
	row.event = get_event(decoder, &columns[ROW_COLUMN_EVENT]);
	row.task = get_task(decoder, &columns[ROW_COLUMN_TASK]);
	row.detail = varint_get(&columns[ROW_COLUMN_DETAIL]);
	if (data > 0) {
		row.data = get_location(decoder, in, data - 1);
		row.address = varint_get(&columns[ROW_COLUMN_ADDRESS]);
	}
	get_sums(columns, &row, last);

	for (size_t i = 0; i < N_SAMPLE_COLUMNS; i++)
		require(in, !columns[i].failed);
	require(in, row.event != KEPT_NONE && row.task != KEPT_NONE && row.type < N_ROW_TYPES &&
	                    last->window < decoder->windows.count && last->node < decoder->n_nodes);
	if (!is_going(decoder, in))
		return;

	const uint64_t depth = decoder->nodes[last->node] >> 32;

	row.window = (uint32_t)decoder->windows.items[last->window];
	row.node = (uint32_t)decoder->nodes[last->node];
	require(in, row.type != ROW_BRANCHES || depth == 2 || depth == 4);
	if (!in->failed)
		sample_block_add_row(decoder->block, &row);
}

static void get_rows(struct block_decoder *decoder, size_t count)
{
	struct last_row last = {};

	for (size_t i = 0; i < N_SAMPLE_COLUMNS; i++)
		decoder->columns[i] = varint_get_bytes(&decoder->in);
	for (size_t i = 0; i < count && is_going(decoder, &decoder->in); i++)
		get_row(decoder, &last);
}

int sample_block_decode(struct sample_block *block, const struct history_block *stored,
                        enum sample_part part, struct sample_header *ret)
{
	_cleanup_(decoder_deinit) struct block_decoder decoder = {
		.block = block,
		.names = block->names,
		.in = { .at = stored->data, .left = stored->size },
	};
	struct cursor *in = &decoder.in;
	struct sample_header header = {};

	require(in, stored->size <= SAMPLE_BLOCK_SIZE_MAX);
	require(in, varint_get(in) == SAMPLE_FORMAT_VERSION);
	header.is_unnamed = varint_get(in) & SAMPLE_BLOCK_UNNAMED;
	header.n_rows = varint_get_count(in);
	decoder.text = varint_get_bytes(in);
	get_windows(&decoder, stored);
	for (size_t count = 0; part >= SAMPLE_PART_LOCATIONS && is_going(&decoder, in) &&
	                       (count = varint_get_count(in)) > 0;)
		get_file_locations(&decoder, count);
	if (part == SAMPLE_PART_ROWS && is_going(&decoder, in)) {
		get_nodes(&decoder);
		get_rows(&decoder, header.n_rows);
	}
	if (ret)
		*ret = header;
	if (block->names->failed)
		return -ENOMEM;
	return is_going(&decoder, in) ? 0 : -EBADMSG;
}

int sample_block_add_stored(struct sample_block *sum, const struct history_block *stored,
                            const struct block_transform *transform)
{
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	sample_block_init(&block, sum->names);

	const int r = sample_block_decode(&block, stored, SAMPLE_PART_ROWS, NULL);

	return r < 0 ? r : sample_block_add(sum, &block, transform);
}
