#include "lib/perfdata/file-evsel.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

#include <endian.h>
#include <inttypes.h>

/* The sizes of the members of an attr, in order. The flags count as one. */
static const uint8_t member_sizes[] = {
	4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8, 8,
};

enum {
	FLAGS_OFFSET = 40,
	/* defer_callchain, which defer_output follows. */
	FLAG_DEFER_CALLCHAIN = 38
};

static const char *const generic_names[][12] = {
	[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references", "cache-misses",
	                         "branches", "branch-misses", "bus-cycles",
	                         "stalled-cycles-frontend", "stalled-cycles-backend",
	                         "ref-cycles" },
	[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults", "context-switches",
	                         "cpu-migrations", "minor-faults", "major-faults",
	                         "alignment-faults", "emulation-faults", "dummy", "bpf-output",
	                         "cgroup-switches" },
};

static void swap_attr(uint8_t *bytes, size_t size)
{
	struct cursor members = { .at = bytes, .left = size, .swap = true, .rewrite = true };
	uint64_t flags = 0;
	uint64_t mirrored = 0;

	for (size_t i = 0; i < ARRAY_SIZE(member_sizes); i++)
		cursor_number(&members, &flags, member_sizes[i]);

	/* The other byte order hands out bit-fields from the other end. */
	memcpy(&flags, bytes + FLAGS_OFFSET, sizeof(flags));
	for (int bit = 0; bit < 64; bit++)
		mirrored |= (flags >> bit & 1) << (63 - bit);
	memcpy(bytes + FLAGS_OFFSET, &mirrored, sizeof(mirrored));
}

/* A replay joins deferred chains with their samples, and older perfs refuse an attr with these. */
static void clear_deferral(uint8_t *bytes)
{
	const int shift =
		BYTE_ORDER == BIG_ENDIAN ? 62 - FLAG_DEFER_CALLCHAIN : FLAG_DEFER_CALLCHAIN;
	uint64_t flags = 0;

	memcpy(&flags, bytes + FLAGS_OFFSET, sizeof(flags));
	flags &= ~(UINT64_C(3) << shift);
	memcpy(bytes + FLAGS_OFFSET, &flags, sizeof(flags));
}

/* A size of 0 is the kernel's first, unless the attr is known to fill the cursor. */
static int take_attr(struct evsel *event, struct cursor *cursor, bool fills_cursor)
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
	memcpy(&event->attr, bytes, MIN(size, sizeof(event->attr)));
	/* The one flag of two bits, which mirroring has exchanged. */
	if (cursor->swap && (event->attr.precise_ip == 1 || event->attr.precise_ip == 2))
		event->attr.precise_ip ^= 3;

	if (size > sizeof(event->attr)) {
		event->attr_tail_size = size - sizeof(event->attr);
		memmove(bytes, bytes + sizeof(event->attr), event->attr_tail_size);
		event->attr_tail = TAKE(bytes);
	}
	return 0;
}

int data_event_add_id(struct evsel *event, uint64_t id)
{
	uint64_t *ids = (uint64_t *)event->ids;
	uint64_t *slot = ARRAY_APPEND(ids, event->n_ids);

	if (!slot)
		return -ENOMEM;
	*slot = id;
	event->ids = ids;
	return 0;
}

static int take_ids(struct evsel *event, struct cursor *cursor)
{
	int r = 0;

	while (r >= 0 && cursor->left >= sizeof(uint64_t))
		r = data_event_add_id(event, cursor_u64(cursor));
	return r;
}

static char *make_up_name(const struct perf_event_attr *attr)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	const uint64_t config = attr->config;
	/* On hybrid processors the upper half names the PMU. */
	const uint32_t code = (uint32_t)config;

	if (attr->type < ARRAY_SIZE(generic_names) && code < ARRAY_SIZE(*generic_names) &&
	    generic_names[attr->type][code])
		buffer_puts(&name, generic_names[attr->type][code]);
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

int data_event_new(struct cursor *attr, struct cursor *ids, struct evsel **ret)
{
	struct evsel *event = calloc(1, sizeof(*event));
	int r = event ? take_attr(event, attr, ids != NULL) : -ENOMEM;

	if (r >= 0)
		r = take_ids(event, ids ? ids : attr);
	if (r >= 0) {
		event->name = make_up_name(&event->attr);
		r = event->name ? 0 : -ENOMEM;
	}
	if (r < 0)
		data_event_free(event);
	else
		*ret = event;
	return r;
}

void data_event_free(struct evsel *event)
{
	if (!event)
		return;
	free((void *)event->attr_tail);
	free((void *)event->ids);
	free((void *)event->name);
	free(event);
}

int data_event_rename(struct evsel *event, const char *name)
{
	if (*name == '\0')
		return 0;

	char *copy = strdup(name);

	if (!copy)
		return -ENOMEM;
	free((void *)event->name);
	event->name = copy;
	return 0;
}
