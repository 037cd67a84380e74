#include "lib/perfdata/file-layout.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <endian.h>
#include <inttypes.h>

enum {
	PIPE_HEADER_SIZE = 16,
	/* Without the bitmap of features. */
	FILE_HEADER_SIZE_MIN = 72,
	SECTION_SIZE = 16
};

/* The magic of the first perf versions. It is the same in either byte order. */
#define OLD_MAGIC "PERFFILE"

struct file_section {
	uint64_t offset;
	uint64_t size;
};

static struct file_section read_section(struct cursor *cursor)
{
	const uint64_t offset = cursor_u64(cursor);

	return (struct file_section){ offset, cursor_u64(cursor) };
}

/* The caller frees *ret_bytes. -EBADMSG if the section is not inside the file. */
static int load_section(const struct perf_header *header, const struct input_file *input,
                        struct file_section section, void **ret_bytes, struct cursor *ret)
{
	if (section.size > MIN(input->size, FEATURE_SIZE_MAX) ||
	    section.offset > input->size - section.size)
		return -EBADMSG;
	*ret_bytes = malloc(section.size + 1);
	if (!*ret_bytes)
		return -ENOMEM;
	if (pread(input->fd, *ret_bytes, section.size, (off_t)section.offset) !=
	    (ssize_t)section.size)
		return -EBADMSG;
	*ret = (struct cursor){ *ret_bytes, section.size, .swap = header->swap };
	return 0;
}

static int read_evsel(struct perf_header *header, const struct input_file *input,
                      struct cursor *table, size_t attr_size)
{
	struct cursor attr = { cursor_take(table, attr_size, 1), attr_size, .swap = header->swap };
	_cleanup_free_ void *bytes = NULL;
	struct cursor ids = {};
	const int r = load_section(header, input, read_section(table), &bytes, &ids);

	return r < 0 ? r : perf_header_add_evsel(header, &attr, &ids);
}

static int read_evsels(struct perf_header *header, const struct input_file *input,
                       struct file_section section, uint64_t entry_size, struct pmud_error *error)
{
	_cleanup_free_ void *bytes = NULL;
	struct cursor table = {};
	uint64_t n_ids = 0;
	int r = -EBADMSG;

	if (entry_size >= PERF_ATTR_SIZE_VER0 + SECTION_SIZE && section.size >= entry_size)
		r = load_section(header, input, section, &bytes, &table);
	for (size_t i = 0; r >= 0 && table.left >= entry_size; i++) {
		r = read_evsel(header, input, &table, entry_size - SECTION_SIZE);
		/* Without this limit, many events could all claim one large section of IDs. */
		if (r >= 0 && (n_ids += header->source.events[i]->n_ids) > input->size / 8)
			r = -EBADMSG;
	}
	if (r == -EBADMSG)
		return error_set(error, r,
		                 "the table of events at offset %" PRIu64
		                 " is damaged or cut; the file has %" PRIu64 " bytes",
		                 section.offset, input->size);
	return r < 0 ? error_oom(error) : 0;
}

/*
 * Reads an entry of the table of features, which follows the records. -EBADMSG if the entry or its
 * section is not inside the file.
 */
static int locate_feature(const struct perf_header *header, const struct input_file *input,
                          uint64_t entry_offset, struct file_section *ret)
{
	_cleanup_free_ void *bytes = NULL;
	struct cursor cursor = {};

	*ret = (struct file_section){ entry_offset, SECTION_SIZE };

	const int r = load_section(header, input, *ret, &bytes, &cursor);

	if (r < 0)
		return r;
	*ret = read_section(&cursor);
	return ret->size > input->size || ret->offset > input->size - ret->size ? -EBADMSG : 0;
}

static int read_feature(struct perf_header *header, const struct input_file *input,
                        uint64_t feature, struct file_section section)
{
	_cleanup_free_ void *bytes = NULL;
	struct cursor content = {};

	if (section.size > FEATURE_SIZE_MAX) {
		header->source.sections[feature].size = (size_t)MIN(section.size, SIZE_MAX);
		return 0;
	}

	const int r = load_section(header, input, section, &bytes, &content);

	if (r < 0)
		return r;
	/* An empty section is kept too: some features are flags, and have no content. */
	return section.size == 0 ? perf_header_append_section(header, feature, bytes, 0)
	                         : perf_header_read_feature(header, feature, &content);
}

/*
 * When perf inject turns a pipe into a file, it puts the IDs and the table of attrs after the
 * records. perf 6.12 writes them over the first feature sections, and ignores those when it reads.
 */
static bool is_overwritten_by_attrs(const struct perf_header *header, struct file_section events,
                                    struct file_section section)
{
	const uint64_t ids_size = id_map_count(&header->evsels_by_id) * sizeof(uint64_t);

	return events.offset >= header->end && section.size > 0 &&
	       section.offset < events.offset + events.size &&
	       section.offset + section.size + ids_size > events.offset;
}

static int read_features(struct perf_header *header, const struct input_file *input,
                         const struct feature_bits *features, struct file_section events)
{
	uint64_t entry_offset = header->end;
	/* Without this limit, many features could all claim one large section. */
	uint64_t unclaimed = input->size;

	for (uint64_t feature = 0; feature < HEADER_FEAT_BITS; feature++) {
		struct file_section section;

		if (!feature_bits_has(features, feature))
			continue;

		int r = locate_feature(header, input, entry_offset, &section);

		entry_offset += SECTION_SIZE;
		if (r >= 0 && section.size > unclaimed)
			r = -EBADMSG;
		if (r >= 0 && is_overwritten_by_attrs(header, events, section)) {
			r = record_source_note(
				&header->source,
				"perf inject wrote over a part of this file's header, so it "
				"may lack build-ids.");
		} else if (r >= 0) {
			unclaimed -= section.size;
			r = read_feature(header, input, feature, section);
		}
		if (r == -EBADMSG && !header->feature_error)
			header->feature_error =
				text_format("the description of the recording at offset %" PRIu64
			                    " is damaged or cut; the file has %" PRIu64 " bytes",
			                    section.offset, input->size);
		if (r < 0 && (r != -EBADMSG || !header->feature_error))
			return -ENOMEM;
	}
	return 0;
}

static struct feature_bits read_feature_bits(struct cursor *fixed)
{
	const bool is_big_endian = fixed->swap != (BYTE_ORDER == BIG_ENDIAN);
	struct feature_bits features = {};

	for (size_t i = 0; i < ARRAY_SIZE(features.words); i++)
		features.words[i] = cursor_u64(fixed);

	/*
	 * A 32-bit big-endian perf stores the halves of each word the other way round. Every file
	 * has HEADER_HOSTNAME, so the position of that bit shows the order.
	 */
	if (is_big_endian && !feature_bits_has(&features, HEADER_HOSTNAME) &&
	    feature_bits_has(&features, 32 + HEADER_HOSTNAME))
		for (size_t i = 0; i < ARRAY_SIZE(features.words); i++)
			features.words[i] = features.words[i] << 32 | features.words[i] >> 32;
	return features;
}

/*
 * A recorder fills in the size of the data section when it exits. If that size is 0, either the
 * recorder was killed, or it wrote no records and the table of features follows at once. No record
 * looks like a valid entry of that table.
 */
static bool is_unfinished(const struct perf_header *header, const struct input_file *input,
                          struct file_section data)
{
	struct file_section first;

	return data.size == 0 && data.offset < input->size &&
	       (locate_feature(header, input, data.offset, &first) < 0 ||
	        first.offset <= data.offset);
}

static int read_file_header(struct perf_header *header, struct input_file *input,
                            struct cursor *fixed, struct pmud_error *error)
{
	const uint64_t entry_size = cursor_u64(fixed);
	const struct file_section events = read_section(fixed);
	const struct file_section data = read_section(fixed);

	/* event_types, which perf no longer uses. */
	read_section(fixed);

	const struct feature_bits features = read_feature_bits(fixed);
	int r = input->seekable ? 0 : input_file_make_seekable(input, error);

	if (r >= 0)
		r = read_evsels(header, input, events, entry_size, error);
	if (r < 0)
		return r;
	if (data.offset < FILE_HEADER_SIZE_MIN || data.offset > input->size)
		return error_set(error, -EBADMSG,
		                 "the records should start at offset %" PRIu64
		                 ", but the file has %" PRIu64 " bytes",
		                 data.offset, input->size);

	header->start = data.offset;
	header->is_dir_format = feature_bits_has(&features, HEADER_DIR_FORMAT);
	if (is_unfinished(header, input, data)) {
		r = text_list_add(
			&header->source.notes,
			"The recorder did not finish this file, so it lacks build-ids and "
			"the names of its events, and perhaps the last samples.");
	} else {
		header->end = data.offset + MIN(data.size, INT64_MAX);
		r = read_features(header, input, &features, events);
	}
	return r < 0 ? error_oom(error) : 0;
}

bool file_layout_is_magic(const void *bytes)
{
	uint64_t magic = 0;

	memcpy(&magic, bytes, sizeof(magic));
	return magic == PERF_MAGIC || magic == bswap_64(PERF_MAGIC) ||
	       memcmp(bytes, OLD_MAGIC, sizeof(magic)) == 0;
}

int file_layout_read(struct perf_header *header, struct input_file *input, struct pmud_error *error)
{
	const uint8_t *bytes = NULL;
	const ssize_t n = input_file_read(input, 0, PERF_FILE_HEADER_SIZE, &bytes);

	if (n <= 0)
		return n < 0 ? error_set(error, (int)n, "%s", strerror((int)-n))
		             : error_set(error, -ENODATA, "is empty: it ends at offset 0");

	struct cursor fixed = { .at = bytes, .left = (size_t)n };
	const uint64_t magic = cursor_u64(&fixed);
	const bool is_old = memcmp(&magic, OLD_MAGIC, sizeof(magic)) == 0;

	if (!file_layout_is_magic(&magic))
		return error_set(error, -EBADMSG,
		                 "is not a perf.data file: there is no PERFILE2 at offset 0");

	uint64_t size = cursor_u64(&fixed);

	/* The old magic does not show the byte order. The header's size does, since it is small. */
	header->swap = fixed.swap = is_old ? size > UINT32_MAX : magic != PERF_MAGIC;
	if (header->swap)
		size = bswap_64(size);
	header->start = PIPE_HEADER_SIZE;
	header->end = UINT64_MAX;
	if (size == PIPE_HEADER_SIZE)
		return 0;
	if (fixed.failed || (uint64_t)n < MIN(size, PERF_FILE_HEADER_SIZE))
		return error_set(error, -EBADMSG, "is cut inside its header, at offset %zd", n);
	if (size < FILE_HEADER_SIZE_MIN)
		return error_set(error, -EBADMSG,
		                 "the header's size at offset 8 is %" PRIu64 ", which is too small",
		                 size);
	fixed.left = MIN(size, PERF_FILE_HEADER_SIZE) - PIPE_HEADER_SIZE;
	return read_file_header(header, input, &fixed, error);
}
