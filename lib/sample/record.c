#include "lib/sample/record.h"

#include "lib/base/error.h"
#include "lib/sample/cursor.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	/* PERF_SAMPLE_BRANCH_COUNTERS, which Debian 12's headers lack. */
	BRANCH_SAMPLE_COUNTERS = 1 << 19,
	FORMAT_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
	                 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
	/* Types from this one up are written by perf, not by the kernel, and have no trailer. */
	USER_TYPE_START = 64,
	/* In the body of a PERF_RECORD_MMAP2: after the task, the range and the inode. */
	MMAP2_PROT_OFFSET = 56
};

/* Not __builtin_popcount(), which is a library call on plain x86-64. */
static size_t count_bits(uint64_t bits)
{
	size_t count = 0;

	for (; bits != 0; bits &= bits - 1)
		count++;
	return count;
}

static inline uint64_t read_u64_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

static const record_word *read_words(struct cursor *cursor, uint64_t count)
{
	struct cursor words = *cursor;
	const record_word *first = cursor_take(cursor, count, sizeof(*first));

	for (uint64_t i = 0; first && cursor->swap && i < count; i++)
		cursor_u64(&words);
	return first;
}

static inline void read_task(struct cursor *cursor, struct record *record)
{
	record->pid = cursor_u32(cursor);
	record->tid = cursor_u32(cursor);
}

/* These fields are in the same order in samples and in trailers. */
static inline void read_id_and_cpu(struct cursor *cursor, struct record *record)
{
	if (record->fields & PERF_SAMPLE_ID)
		record->id = cursor_u64(cursor);
	read_u64_if(cursor, record->fields & PERF_SAMPLE_STREAM_ID);
	if (record->fields & PERF_SAMPLE_CPU) {
		record->cpu = cursor_u32(cursor);
		cursor_u32(cursor);
	}
}

static size_t words_per_value(uint64_t format)
{
	const uint64_t own = format & PERF_FORMAT_GROUP ? 0 : FORMAT_TIMES;

	return 1 + count_bits(format & (own | PERF_FORMAT_ID | RECORD_FORMAT_LOST));
}

static void read_counter_values(struct cursor *cursor, uint64_t format,
                                struct record_sample *sample)
{
	uint64_t count = 1;

	if (format & PERF_FORMAT_GROUP) {
		count = cursor_u64(cursor);
		read_words(cursor, count_bits(format & FORMAT_TIMES));
	}
	sample->n_reads = (size_t)MIN(count, RECORD_SIZE_MAX);
	sample->reads = read_words(cursor, sample->n_reads * words_per_value(format));
}

uint64_t record_read(const struct record *record, size_t index, uint64_t *ret_id)
{
	const uint64_t format = record->event->attr.read_format;
	const size_t n_words = words_per_value(format);
	const record_word *words = record->sample.reads + index * n_words;

	*ret_id = format & PERF_FORMAT_ID ? words[n_words - (format & RECORD_FORMAT_LOST ? 2 : 1)]
	                                  : 0;
	return words[0];
}

static void read_branches(struct cursor *cursor, uint64_t type, struct record_sample *sample)
{
	const uint64_t stored = cursor_u64(cursor);
	const size_t count = (size_t)MIN(stored, RECORD_SIZE_MAX);

	read_u64_if(cursor, type & PERF_SAMPLE_BRANCH_HW_INDEX);

	record_word *words = (record_word *)read_words(cursor, count * 3);

	for (size_t i = 2; words && cursor->swap && i < count * 3; i += 3)
		words[i] = BYTE_ORDER == BIG_ENDIAN ? pmud_branch_to_big_endian(words[i])
		                                    : pmud_branch_from_big_endian(words[i]);
	if (type & BRANCH_SAMPLE_COUNTERS)
		read_words(cursor, count);
	sample->branches = (const uint8_t *)words;
	sample->n_branches = count;
}

/* NULL, with an ABI of PERF_SAMPLE_REGS_ABI_NONE, if the sample has none. */
static const record_word *read_registers(struct cursor *cursor, uint64_t mask, uint16_t *ret_abi)
{
	const uint64_t abi = cursor_u64(cursor);

	*ret_abi = (uint16_t)MIN(abi, UINT16_MAX);
	return abi == PERF_SAMPLE_REGS_ABI_NONE ? NULL : read_words(cursor, count_bits(mask));
}

/* A recorder that has unwound the copy leaves it empty. */
static void read_user_stack(struct cursor *cursor, struct record_sample *sample)
{
	const uint64_t size = cursor_u64(cursor);

	sample->stack = cursor_take(cursor, size, 1);

	const uint64_t copied = read_u64_if(cursor, size);

	sample->stack_size = (size_t)MIN(copied, size);
}

static void read_weight(struct cursor *cursor, uint64_t fields, struct record_sample *sample)
{
	sample->weight =
		read_u64_if(cursor, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	sample->weight2 = sample->weight3 = 0;
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		sample->weight2 = (uint16_t)(sample->weight >> 32);
		sample->weight3 = (uint16_t)(sample->weight >> 48);
		sample->weight &= UINT32_MAX;
	}
}

/* The order is that of perf_output_sample(). The comment in perf_event.h has another. */
static void read_sample_payload(struct cursor *cursor, const struct perf_event_attr *attr,
                                struct record_sample *sample)
{
	const uint64_t fields = attr->sample_type;

	sample->callchain = sample->reads = sample->user_regs = NULL;
	sample->branches = sample->stack = NULL;
	sample->user_abi = PERF_SAMPLE_REGS_ABI_NONE;
	sample->stack_size = 0;
	sample->counters = NULL;
	sample->n_callchain = sample->n_reads = sample->n_branches = sample->n_counters = 0;

	if (fields & PERF_SAMPLE_READ)
		read_counter_values(cursor, attr->read_format, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		const uint64_t count = cursor_u64(cursor);

		sample->callchain = read_words(cursor, count);
		sample->n_callchain = (size_t)count;
	}
	if (fields & PERF_SAMPLE_RAW)
		cursor_take(cursor, cursor_u32(cursor), 1);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		read_branches(cursor, attr->branch_sample_type, sample);
	if (fields & PERF_SAMPLE_REGS_USER)
		sample->user_regs =
			read_registers(cursor, attr->sample_regs_user, &sample->user_abi);
	if (fields & PERF_SAMPLE_STACK_USER)
		read_user_stack(cursor, sample);
	read_weight(cursor, fields, sample);
	sample->data_src = read_u64_if(cursor, fields & PERF_SAMPLE_DATA_SRC);
	sample->transaction = read_u64_if(cursor, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		read_registers(cursor, attr->sample_regs_intr, &(uint16_t){ 0 });
	sample->physical_address = read_u64_if(cursor, fields & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = read_u64_if(cursor, fields & PERF_SAMPLE_CGROUP);
	sample->data_page_size = read_u64_if(cursor, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = read_u64_if(cursor, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PERF_SAMPLE_AUX)
		cursor_take(cursor, cursor_u64(cursor), 1);
}

static void read_sample(struct cursor *cursor, struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct record_sample *sample = &record->sample;
	const uint64_t fields = record->fields = attr->sample_type;

	record->id = read_u64_if(cursor, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = read_u64_if(cursor, fields & PERF_SAMPLE_IP);
	if (fields & PERF_SAMPLE_TID)
		read_task(cursor, record);
	record->time_ns = read_u64_if(cursor, fields & PERF_SAMPLE_TIME);
	sample->address = read_u64_if(cursor, fields & PERF_SAMPLE_ADDR);
	read_id_and_cpu(cursor, record);
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(cursor);
	else
		sample->period = attr->freq ? 1 : MAX(attr->sample_period, 1);
	sample->count = 1;
	sample->kept = NULL;
	read_sample_payload(cursor, attr, sample);
}

/*
 * Whether a PERF_RECORD_MMAP2 has its path where prot and flags should be, as on RHEL 7.0 and in
 * the first perf versions with that type. Neither a real prot nor the st_mode that perf inject puts
 * in its place looks like text.
 */
static bool mmap2_lacks_prot(const struct cursor *body)
{
	const uint8_t *at = body->at + MIN(body->left, MMAP2_PROT_OFFSET);

	return body->left >= MMAP2_PROT_OFFSET + 2 &&
	       (at[0] == '/' || (isascii(at[0] | at[1]) && isprint(at[0]) && isprint(at[1])));
}

static size_t size_with_string(const struct cursor *body, size_t fixed)
{
	const size_t start = MIN(fixed, body->left);

	return roundup(fixed + strnlen((const char *)body->at + start, body->left - start) + 1,
	               sizeof(uint64_t));
}

static size_t size_of_text_poke(struct cursor body)
{
	body.rewrite = false;
	cursor_u64(&body);

	const size_t old_length = cursor_u16(&body);

	return roundup(12 + old_length + cursor_u16(&body), sizeof(uint64_t));
}

/*
 * The size between the header and the trailer, worked out from the content, or 0 for a type that is
 * not decoded. Kernels and recorders differ in what they write, so the size in the header does not
 * always locate the trailer.
 */
static size_t expected_body_size(uint32_t type, const struct cursor *body)
{
	switch (type) {
	case PERF_RECORD_MMAP:
		return size_with_string(body, 32);
	case PERF_RECORD_MMAP2:
		return size_with_string(body, MMAP2_PROT_OFFSET + (mmap2_lacks_prot(body) ? 0 : 8));
	case PERF_RECORD_COMM:
	case PERF_RECORD_CGROUP:
		return size_with_string(body, 8);
	case PERF_RECORD_KSYMBOL:
		return size_with_string(body, 16);
	case PERF_RECORD_TEXT_POKE:
		return size_of_text_poke(*body);
	case PERF_RECORD_LOST_SAMPLES:
		return 8;
	case PERF_RECORD_LOST:
	case PERF_RECORD_BPF_EVENT:
		return 16;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return 24;
	default:
		return 0;
	}
}

/* If several events request these types, many kernels leave unwritten bytes after the trailer. */
static bool may_be_oversized(uint32_t type)
{
	return type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_BPF_EVENT ||
	       type == PERF_RECORD_TEXT_POKE;
}

/* Decodes the trailer, and shortens the cursor so that only the body is left. */
static void read_trailer(struct cursor *cursor, struct record *record)
{
	const uint64_t fields = record->event->attr.sample_type & TRAILER_FIELDS;
	const size_t size = count_bits(fields) * sizeof(uint64_t);
	const size_t body_size = expected_body_size(record->type, cursor);

	/* A recorder may omit the trailer from records that it synthesizes. perf accepts that. */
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
		read_task(&trailer, record);
	record->time_ns = read_u64_if(&trailer, fields & PERF_SAMPLE_TIME);
	read_id_and_cpu(&trailer, record);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		record->id = cursor_u64(&trailer);
}

static void read_file_id(struct cursor *cursor, struct record *record)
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

static void read_mmap(struct cursor *cursor, struct record *record)
{
	struct record_mmap *map = &record->mmap;
	const bool has_prot = record->type == PERF_RECORD_MMAP2 && !mmap2_lacks_prot(cursor);

	read_task(cursor, record);
	map->start = cursor_u64(cursor);
	map->length = cursor_u64(cursor);
	map->offset = cursor_u64(cursor);
	map->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2)
		read_file_id(cursor, record);
	if (has_prot) {
		map->writable = cursor_u32(cursor) & PROT_WRITE;
		map->shared = cursor_u32(cursor) & MAP_SHARED;
	}
	map->path = cursor_string(cursor, cursor->left);
}

static void read_deferred(struct cursor *cursor, struct record_deferred *deferred)
{
	deferred->cookie = cursor_u64(cursor);

	const uint64_t count = cursor_u64(cursor);

	deferred->frames = read_words(cursor, count);
	deferred->n_frames = (size_t)count;
}

static void read_body(struct cursor *cursor, struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(cursor, record);
		break;
	case PERF_RECORD_COMM:
		read_task(cursor, record);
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
		read_words(cursor, 3);
		break;
	case PERF_RECORD_KSYMBOL:
		record->ksymbol.start = cursor_u64(cursor);
		record->ksymbol.length = cursor_u32(cursor);
		cursor_u16(cursor);
		record->ksymbol.removed = cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		record->ksymbol.name = cursor_string(cursor, cursor->left);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		read_deferred(cursor, &record->deferred);
		break;
	case PERF_RECORD_CGROUP:
		record->new_cgroup.id = cursor_u64(cursor);
		record->new_cgroup.path = cursor_string(cursor, cursor->left);
		break;
	default:
		break;
	}
}

static int decode_record(const struct evsel *event, struct cursor *cursor, struct record *ret,
                         struct pmud_error *error)
{
	struct perf_event_header header = {};

	if (cursor->left >= sizeof(header))
		memcpy(&header, cursor->at, sizeof(header));
	if (header.size < sizeof(header) || header.size > cursor->left)
		return error_set(error, -EBADMSG, "a record claims %d bytes where there are %zu",
		                 header.size, cursor->left);

	/* Only the part before the union: clearing it all doubles the time to decode a sample. */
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
		read_sample(cursor, ret);
	} else {
		ret->sample = (struct record_sample){};
		if (header.type < USER_TYPE_START && event->attr.sample_id_all)
			read_trailer(cursor, ret);
		read_body(cursor, ret);
	}
	if (cursor->failed)
		return error_set(error, -EBADMSG,
		                 "the fields of a record of type %" PRIu32
		                 " do not fit in its %d bytes",
		                 header.type, header.size);
	return 0;
}

/* Inlining everything keeps the cursor in registers and removes the tests for swapping. */
__attribute__((flatten)) int record_decode(const struct evsel *event, const void *bytes,
                                           size_t size, struct record *ret,
                                           struct pmud_error *error)
{
	struct cursor cursor = { .at = bytes, .left = size };

	return decode_record(event, &cursor, ret, error);
}

int record_decode_foreign(const struct evsel *event, void *bytes, size_t size, struct record *ret,
                          struct pmud_error *error)
{
	struct cursor cursor = { .at = bytes, .left = size, .swap = true, .rewrite = true };

	return decode_record(event, &cursor, ret, error);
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
	return read_u64_if(&cursor, attr->sample_type & PERF_SAMPLE_TIME);
}
