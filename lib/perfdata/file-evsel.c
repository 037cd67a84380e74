#include "lib/perfdata/file-evsel.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/event/generic.h"

#include <endian.h>
#include <inttypes.h>

/* The sizes of the members of an attr, in order. The flags count as one. */
static const uint8_t member_sizes[] = {
	4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8, 8,
};

enum {
	FLAGS_OFFSET = 40,
	/* The bit of defer_callchain. defer_output is the next. */
	FLAG_DEFER_CALLCHAIN = 38
};

static void swap_attr(uint8_t *bytes, size_t size)
{
	struct cursor members = { .at = bytes, .left = size, .swap = true, .rewrite = true };
	record_word *flags = (record_word *)(bytes + FLAGS_OFFSET);
	uint64_t unused = 0;
	uint64_t mirrored = 0;

	for (size_t i = 0; i < ARRAY_SIZE(member_sizes); i++)
		cursor_number(&members, &unused, member_sizes[i]);

	/* In the other byte order, the compiler allocates bit-fields from the other end. */
	for (int bit = 0; bit < 64; bit++)
		mirrored |= (*flags >> bit & 1) << (63 - bit);
	*flags = mirrored;
}

/*
 * Clears the two flags for deferred callchains. A replay merges those into their samples, and older
 * perf versions refuse an exported attr that has the flags.
 */
static void clear_deferral(uint8_t *bytes)
{
	const int shift =
		BYTE_ORDER == BIG_ENDIAN ? 62 - FLAG_DEFER_CALLCHAIN : FLAG_DEFER_CALLCHAIN;

	*(record_word *)(bytes + FLAGS_OFFSET) &= ~(UINT64_C(3) << shift);
}

/* An attr.size of 0 means PERF_ATTR_SIZE_VER0, unless the attr is known to fill the cursor. */
static int read_attr(struct evsel *evsel, struct cursor *cursor, bool fills_cursor)
{
	struct cursor start = *cursor;

	cursor_u32(&start);

	const uint32_t stated = cursor_u32(&start);
	const size_t unstated = fills_cursor ? cursor->left : PERF_ATTR_SIZE_VER0;
	const size_t size = stated == 0 ? unstated : MIN(stated, cursor->left);
	const uint8_t *stored = cursor_take(cursor, size, 1);

	if (!stored || size < PERF_ATTR_SIZE_VER0)
		return -EBADMSG;

	_cleanup_free_ uint8_t *bytes = malloc(size);

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes, stored, size);
	if (cursor->swap)
		swap_attr(bytes, size);
	clear_deferral(bytes);
	memcpy(&evsel->attr, bytes, MIN(size, sizeof(evsel->attr)));
	/* precise_ip is the only flag of two bits, and mirroring has exchanged them. */
	if (cursor->swap && (evsel->attr.precise_ip == 1 || evsel->attr.precise_ip == 2))
		evsel->attr.precise_ip ^= 3;

	if (size > sizeof(evsel->attr)) {
		evsel->attr_tail_size = size - sizeof(evsel->attr);
		memmove(bytes, bytes + sizeof(evsel->attr), evsel->attr_tail_size);
		evsel->attr_tail = TAKE(bytes);
	}
	return 0;
}

int file_evsel_add_id(struct evsel *evsel, uint64_t id)
{
	uint64_t *ids = (uint64_t *)evsel->ids;
	uint64_t *slot = ARRAY_APPEND(ids, evsel->n_ids);

	if (!slot)
		return -ENOMEM;
	*slot = id;
	evsel->ids = ids;
	return 0;
}

static char *default_name(const struct perf_event_attr *attr)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	const uint64_t config = attr->config;
	/* On hybrid processors the upper half of config selects the PMU. */
	_cleanup_free_ char *generic = attr->type <= PERF_TYPE_SOFTWARE
	                                       ? generic_name_of(attr->type, (uint32_t)config)
	                                       : NULL;

	if (generic)
		buffer_puts(&name, generic);
	else if (attr->type == PERF_TYPE_RAW)
		buffer_printf(&name, "r%" PRIx64, config);
	else
		buffer_printf(&name, "type=%" PRIu32 ",config=%#" PRIx64, attr->type, config);

	if (attr->exclude_kernel != attr->exclude_user || attr->precise_ip > 0)
		buffer_putc(&name, ':');
	if (attr->exclude_kernel != attr->exclude_user)
		buffer_putc(&name, attr->exclude_kernel ? 'u' : 'k');
	buffer_append(&name, "ppp", attr->precise_ip);
	return buffer_take(&name);
}

int file_evsel_new(struct cursor *attr, struct cursor *ids, struct evsel **ret)
{
	struct evsel *evsel = calloc(1, sizeof(*evsel));
	int r = evsel ? read_attr(evsel, attr, ids != NULL) : -ENOMEM;

	if (!ids)
		ids = attr;
	while (r >= 0 && ids->left >= sizeof(uint64_t))
		r = file_evsel_add_id(evsel, cursor_u64(ids));
	if (r >= 0) {
		evsel->name = default_name(&evsel->attr);
		r = evsel->name ? 0 : -ENOMEM;
	}
	if (r < 0)
		file_evsel_free(evsel);
	else
		*ret = evsel;
	return r;
}

void file_evsel_free(struct evsel *evsel)
{
	if (!evsel)
		return;
	free((void *)evsel->attr_tail);
	free((void *)evsel->ids);
	free((void *)evsel->name);
	free(evsel);
}

int file_evsel_rename(struct evsel *evsel, const char *name)
{
	if (*name == '\0')
		return 0;

	char *copy = strdup(name);

	if (!copy)
		return -ENOMEM;
	free((void *)evsel->name);
	evsel->name = copy;
	return 0;
}
