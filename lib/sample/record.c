#include "lib/sample/record.h"

#include "lib/base/error.h"
#include "lib/sample/cursor.h"
#include "lib/sample/record-size.h"

#include <endian.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

/* Debian 12's headers lack the first. */
enum {
	BRANCH_SAMPLE_COUNTERS = 1 << 19,
	FORMAT_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
	                 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
	/* From here on, records are the recorder's own and have no trailer. */
	RECORDER_TYPE_FIRST = 64
};

/* Not __builtin_popcount(), which is a library call on plain x86-64. */
static size_t count_bits(uint64_t bits)
{
	size_t count = 0;

	for (; bits != 0; bits &= bits - 1)
		count++;
	return count;
}

static inline uint64_t take_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

static const record_word *take_words(struct cursor *cursor, uint64_t count)
{
	struct cursor words = *cursor;
	const record_word *first = cursor_take(cursor, count, sizeof(*first));

	for (uint64_t i = 0; first && cursor->swap && i < count; i++)
		cursor_u64(&words);
	return first;
}

static inline void take_task(struct cursor *cursor, struct record *record)
{
	record->pid = cursor_u32(cursor);
	record->tid = cursor_u32(cursor);
}

/* The run of fields that samples and trailers have in common. */
static inline void take_id_and_cpu(struct cursor *cursor, struct record *record)
{
	if (record->fields & PERF_SAMPLE_ID)
		record->id = cursor_u64(cursor);
	take_if(cursor, record->fields & PERF_SAMPLE_STREAM_ID);
	if (record->fields & PERF_SAMPLE_CPU) {
		record->cpu = cursor_u32(cursor);
		cursor_u32(cursor);
	}
}

static size_t words_per_read(uint64_t format)
{
	const uint64_t own = format & PERF_FORMAT_GROUP ? 0 : FORMAT_TIMES;

	return 1 + count_bits(format & (own | PERF_FORMAT_ID | RECORD_FORMAT_LOST));
}

static void take_reads(struct cursor *cursor, uint64_t format, struct record_sample *sample)
{
	uint64_t count = 1;

	if (format & PERF_FORMAT_GROUP) {
		count = cursor_u64(cursor);
		take_words(cursor, count_bits(format & FORMAT_TIMES));
	}
	sample->n_reads = (size_t)MIN(count, RECORD_SIZE_MAX);
	sample->reads = take_words(cursor, sample->n_reads * words_per_read(format));
}

uint64_t record_read(const struct record *record, size_t index, uint64_t *ret_id)
{
	const uint64_t format = record->event->attr.read_format;
	const size_t n_words = words_per_read(format);
	const record_word *words = record->sample.reads + index * n_words;

	*ret_id = format & PERF_FORMAT_ID ? words[n_words - (format & RECORD_FORMAT_LOST ? 2 : 1)]
	                                  : 0;
	return words[0];
}

static void take_branches(struct cursor *cursor, uint64_t type, struct record_sample *sample)
{
	const uint64_t stored = cursor_u64(cursor);
	const size_t count = (size_t)MIN(stored, RECORD_SIZE_MAX);

	take_if(cursor, type & PERF_SAMPLE_BRANCH_HW_INDEX);

	record_word *words = (record_word *)take_words(cursor, count * 3);

	for (size_t i = 2; words && cursor->swap && i < count * 3; i += 3)
		words[i] = BYTE_ORDER == BIG_ENDIAN ? pmud_branch_to_big_endian(words[i])
		                                    : pmud_branch_from_big_endian(words[i]);
	if (type & BRANCH_SAMPLE_COUNTERS)
		take_words(cursor, count);
	sample->branches = (const uint8_t *)words;
	sample->n_branches = count;
}

static void skip_registers(struct cursor *cursor, uint64_t mask)
{
	if (cursor_u64(cursor) != PERF_SAMPLE_REGS_ABI_NONE)
		take_words(cursor, count_bits(mask));
}

/* Returns whether there was any. A recorder that has unwound the copy leaves it empty. */
static bool skip_user_stack(struct cursor *cursor)
{
	const uint64_t size = cursor_u64(cursor);

	cursor_take(cursor, size, 1);
	return take_if(cursor, size) > 0;
}

static void take_weight(struct cursor *cursor, uint64_t fields, struct record_sample *sample)
{
	sample->weight = take_if(cursor, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	sample->weight2 = sample->weight3 = 0;
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		sample->weight2 = (uint16_t)(sample->weight >> 32);
		sample->weight3 = (uint16_t)(sample->weight >> 48);
		sample->weight &= UINT32_MAX;
	}
}

/* In the order of perf_output_sample(), which the comment in the kernel's header departs from. */
static void take_sample_payload(struct cursor *cursor, const struct perf_event_attr *attr,
                                struct record_sample *sample)
{
	const uint64_t fields = attr->sample_type;

	sample->callchain = sample->reads = NULL;
	sample->branches = NULL;
	sample->counters = NULL;
	sample->n_callchain = sample->n_reads = sample->n_branches = sample->n_counters = 0;

	if (fields & PERF_SAMPLE_READ)
		take_reads(cursor, attr->read_format, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		const uint64_t count = cursor_u64(cursor);

		sample->callchain = take_words(cursor, count);
		sample->n_callchain = (size_t)count;
	}
	if (fields & PERF_SAMPLE_RAW)
		cursor_take(cursor, cursor_u32(cursor), 1);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		take_branches(cursor, attr->branch_sample_type, sample);
	if (fields & PERF_SAMPLE_REGS_USER)
		skip_registers(cursor, attr->sample_regs_user);
	sample->has_stack_copy = (fields & PERF_SAMPLE_STACK_USER) && skip_user_stack(cursor);
	take_weight(cursor, fields, sample);
	sample->data_src = take_if(cursor, fields & PERF_SAMPLE_DATA_SRC);
	sample->transaction = take_if(cursor, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		skip_registers(cursor, attr->sample_regs_intr);
	sample->physical_address = take_if(cursor, fields & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = take_if(cursor, fields & PERF_SAMPLE_CGROUP);
	sample->data_page_size = take_if(cursor, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = take_if(cursor, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PERF_SAMPLE_AUX)
		cursor_take(cursor, cursor_u64(cursor), 1);
}

static void take_sample(struct cursor *cursor, struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct record_sample *sample = &record->sample;
	const uint64_t fields = record->fields = attr->sample_type;

	record->id = take_if(cursor, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_if(cursor, fields & PERF_SAMPLE_IP);
	if (fields & PERF_SAMPLE_TID)
		take_task(cursor, record);
	record->time_ns = take_if(cursor, fields & PERF_SAMPLE_TIME);
	sample->address = take_if(cursor, fields & PERF_SAMPLE_ADDR);
	take_id_and_cpu(cursor, record);
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(cursor);
	else
		sample->period = attr->freq ? 1 : MAX(attr->sample_period, 1);
	take_sample_payload(cursor, attr, sample);
}

/* Where several events ask for these, many kernels leave unwritten room after the trailer. */
static bool may_be_oversized(uint32_t type)
{
	return type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_BPF_EVENT ||
	       type == PERF_RECORD_TEXT_POKE;
}

/* Takes the trailer off the end of what the cursor has left. */
static void take_trailer(struct cursor *cursor, struct record *record)
{
	const uint64_t fields = record->event->attr.sample_type & TRAILER_FIELDS;
	const size_t size = count_bits(fields) * sizeof(uint64_t);
	const size_t body_size = record_body_size(record->type, cursor);

	/* A recorder may leave it out of the records that it makes up, and perf reads those too. */
	if (body_size > 0 ? cursor->left == body_size : cursor->left < size)
		return;
	if (size > cursor->left) {
		cursor->failed = true;
		return;
	}
	if (may_be_oversized(record->type))
		cursor->left = MIN(cursor->left, body_size + size);

	struct cursor trailer = *cursor;

	record->fields = fields;
	cursor->left -= size;
	cursor_take(&trailer, cursor->left, 1);
	if (fields & PERF_SAMPLE_TID)
		take_task(&trailer, record);
	record->time_ns = take_if(&trailer, fields & PERF_SAMPLE_TIME);
	take_id_and_cpu(&trailer, record);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		record->id = cursor_u64(&trailer);
}

static void take_file_identity(struct cursor *cursor, struct record *record)
{
	struct record_mmap *map = &record->mmap;

	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *stored = cursor_take(cursor, 4 + BUILD_ID_SIZE_MAX, 1);

		if (stored && stored[0] <= BUILD_ID_SIZE_MAX) {
			map->build_id.size = stored[0];
			memcpy(map->build_id.bytes, stored + 4, stored[0]);
		}
		return;
	}
	map->major = cursor_u32(cursor);
	map->minor = cursor_u32(cursor);
	map->inode = cursor_u64(cursor);
	map->generation = cursor_u64(cursor);
}

static void take_mmap(struct cursor *cursor, struct record *record)
{
	struct record_mmap *map = &record->mmap;
	const bool has_prot = record->type == PERF_RECORD_MMAP2 && !record_lacks_prot(cursor);

	take_task(cursor, record);
	map->start = cursor_u64(cursor);
	map->length = cursor_u64(cursor);
	map->offset = cursor_u64(cursor);
	map->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2)
		take_file_identity(cursor, record);
	if (has_prot) {
		cursor_u32(cursor);
		map->shared = cursor_u32(cursor) & MAP_SHARED;
	}
	map->path = cursor_string(cursor, cursor->left);
}

static void take_deferred(struct cursor *cursor, struct record_deferred *deferred)
{
	deferred->cookie = cursor_u64(cursor);

	const uint64_t count = cursor_u64(cursor);

	deferred->frames = take_words(cursor, count);
	deferred->n_frames = (size_t)count;
}

static void take_body(struct cursor *cursor, struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(cursor, record);
		break;
	case PERF_RECORD_COMM:
		take_task(cursor, record);
		record->comm = cursor_string(cursor, cursor->left);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = cursor_u32(cursor);
		record->parent.pid = cursor_u32(cursor);
		record->tid = cursor_u32(cursor);
		record->parent.tid = cursor_u32(cursor);
		cursor_u64(cursor);
		break;
	case PERF_RECORD_LOST:
		record->id = cursor_u64(cursor);
		record->lost = cursor_u64(cursor);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost = cursor_u64(cursor);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		take_words(cursor, 3);
		break;
	case PERF_RECORD_KSYMBOL:
		record->ksymbol.start = cursor_u64(cursor);
		record->ksymbol.length = cursor_u32(cursor);
		cursor_u16(cursor);
		record->ksymbol.removed = cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		record->ksymbol.name = cursor_string(cursor, cursor->left);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		take_deferred(cursor, &record->deferred);
		break;
	case PERF_RECORD_CGROUP:
		record->new_cgroup.id = cursor_u64(cursor);
		record->new_cgroup.path = cursor_string(cursor, cursor->left);
		break;
	default:
		break;
	}
}

static int decode(const struct evsel *event, struct cursor *cursor, struct record *ret,
                  struct pmud_error *error)
{
	struct perf_event_header header = {};

	if (cursor->left >= sizeof(header))
		memcpy(&header, cursor->at, sizeof(header));
	if (header.size < sizeof(header) || header.size > cursor->left)
		return error_set(error, -EBADMSG, "a record claims %d bytes where there are %zu",
		                 header.size, cursor->left);

	/* In pieces: clearing the whole struct at once makes decoding a sample twice as slow. */
	memset(ret, 0, offsetof(struct record, sample));
	ret->pid = ret->tid = UINT32_MAX;
	ret->bytes = cursor->at;
	ret->type = header.type;
	ret->misc = header.misc;
	ret->size = header.size;
	ret->event = event;
	cursor->left = header.size;
	cursor_take(cursor, 1, sizeof(header));

	if (header.type == PERF_RECORD_SAMPLE) {
		take_sample(cursor, ret);
	} else {
		ret->sample = (struct record_sample){};
		if (header.type < RECORDER_TYPE_FIRST && event->attr.sample_id_all)
			take_trailer(cursor, ret);
		take_body(cursor, ret);
	}
	if (cursor->failed)
		return error_set(error, -EBADMSG,
		                 "the fields of a record of type %" PRIu32
		                 " do not fit in its %d bytes",
		                 header.type, header.size);
	return 0;
}

/* Inlining everything keeps the cursor in registers and drops the swaps. */
__attribute__((flatten)) int record_decode(const struct evsel *event, const void *bytes,
                                           size_t size, struct record *ret,
                                           struct pmud_error *error)
{
	struct cursor cursor = { .at = bytes, .left = size };

	return decode(event, &cursor, ret, error);
}

int record_decode_foreign(const struct evsel *event, void *bytes, size_t size, struct record *ret,
                          struct pmud_error *error)
{
	struct cursor cursor = { .at = bytes, .left = size, .swap = true, .rewrite = true };

	return decode(event, &cursor, ret, error);
}

bool record_peek_id(const struct perf_event_attr *attr, const void *bytes, size_t size,
                    uint64_t *ret)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	const uint64_t fields = attr->sample_type;
	struct perf_event_header header;

	if (size < sizeof(header) || !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return false;
	memcpy(&header, bytes, sizeof(header));

	const bool is_sample = header.type == PERF_RECORD_SAMPLE;
	const size_t skipped = fields & PERF_SAMPLE_IDENTIFIER
	                               ? 0
	                               : count_bits(fields & (is_sample ? before : after));
	const size_t reach = (skipped + 1) * sizeof(*ret);

	size = MIN(size, header.size);
	if (sizeof(header) + reach > size || (!is_sample && !attr->sample_id_all))
		return false;
	memcpy(ret, (const uint8_t *)bytes + (is_sample ? reach : size - reach), sizeof(*ret));
	return true;
}

uint64_t record_peek_time(const struct perf_event_attr *attr, const void *bytes, size_t size)
{
	const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	struct cursor cursor = { .at = bytes, .left = size };

	cursor_take(&cursor, 1 + count_bits(attr->sample_type & before), sizeof(uint64_t));
	return take_if(&cursor, attr->sample_type & PERF_SAMPLE_TIME);
}
