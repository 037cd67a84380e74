#include "daemon/state/serialize.h"

#include "lib/base/array.h"
#include "lib/base/varint.h"
#include "lib/event/syntax.h"

void serialize_number(struct buffer *out, uint64_t number)
{
	varint_put(out, number);
}

void serialize_bytes(struct buffer *out, const char *bytes, size_t length)
{
	serialize_number(out, length);
	buffer_append(out, bytes, length);
	buffer_putc(out, '\0');
}

void serialize_string(struct buffer *out, const char *text)
{
	serialize_bytes(out, text, strlen(text));
}

uint64_t deserialize_number(struct deserializer *in)
{
	uint64_t number = 0;

	for (uint32_t shift = 0; !in->failed && in->next < in->end && shift < 64; shift += 7) {
		number |= (uint64_t)(*in->next & 0x7f) << shift;
		if (*in->next++ < 0x80)
			return number;
	}
	in->failed = true;
	return 0;
}

size_t deserialize_count(struct deserializer *in, size_t limit)
{
	const uint64_t count = deserialize_number(in);

	in->failed |= count > limit || count > (uint64_t)(in->end - in->next);
	return in->failed ? 0 : (size_t)count;
}

struct deserializer deserialize_bytes(struct deserializer *in)
{
	const size_t length = deserialize_count(in, SIZE_MAX);
	const uint8_t *start = in->next;

	if (in->failed || start + length == in->end || start[length] != '\0') {
		in->failed = true;
		return (struct deserializer){ .failed = true };
	}
	in->next += length + 1;
	return (struct deserializer){ start, start + length, false };
}

const char *deserialize_string(struct deserializer *in)
{
	const struct deserializer bytes = deserialize_bytes(in);

	return bytes.failed ? "" : (const char *)bytes.next;
}

/* Bits of an event's flags. Bits 0 to 7 are flags of perf_event_attr. */
enum {
	BIT_FAILED = 8,
	BIT_GROUP_TOO_LARGE,
	BIT_BREAKPOINT,
	BIT_MORE_PARTS,
	/* Two bits. */
	BIT_COVERAGE,
	BIT_GUESTS_LEFT_OUT = BIT_COVERAGE + 2,
};

static void put_part(struct buffer *out, const struct pmud_event *part)
{
	const struct perf_event_attr *attr = &part->attr;
	const bool flags[] = {
		attr->exclude_user,
		attr->exclude_kernel,
		attr->exclude_hv,
		attr->exclude_host,
		attr->exclude_guest,
		attr->exclude_idle,
		attr->pinned,
		attr->exclusive,
		[BIT_FAILED] = part->failure != 0,
		[BIT_GROUP_TOO_LARGE] = part->group_too_large,
		[BIT_BREAKPOINT] = attr->bp_type != 0,
		[BIT_MORE_PARTS] = part->next != NULL,
		[BIT_GUESTS_LEFT_OUT] = part->guests_left_out,
	};
	uint64_t bits = (uint64_t)part->coverage << BIT_COVERAGE;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		bits |= (uint64_t)flags[i] << i;
	serialize_number(out, attr->type);
	serialize_number(out, attr->config);
	serialize_number(out, attr->config1);
	serialize_number(out, attr->config2);
	serialize_number(out, bits);
	if (attr->bp_type != 0)
		serialize_number(out, attr->bp_type);
}

void serialize_events(struct buffer *out, const struct pmud_event_list *events)
{
	serialize_number(out, events->count);
	for (const struct pmud_event *event = events->events;
	     event < events->events + events->count; event++) {
		serialize_string(out, event->name);
		serialize_string(out, event->pmu);
		serialize_number(out, event->leader);
		put_part(out, event);
		for (const struct pmud_event *part = event->next; part; part = part->next) {
			serialize_string(out, part->pmu);
			put_part(out, part);
		}
	}
}

/* Reads one part, which is an event's encoding for one PMU. Returns whether another follows. */
static bool get_part(struct deserializer *in, const char *pmu, struct pmud_event *part)
{
	struct perf_event_attr *attr = &part->attr;

	event_set_pmu(part, pmu, (uint32_t)deserialize_number(in));
	attr->config = deserialize_number(in);
	attr->config1 = deserialize_number(in);
	attr->config2 = deserialize_number(in);

	const uint64_t bits = deserialize_number(in);

	attr->exclude_user = bits & 1;
	attr->exclude_kernel = bits >> 1 & 1;
	attr->exclude_hv = bits >> 2 & 1;
	attr->exclude_host = bits >> 3 & 1;
	attr->exclude_guest = bits >> 4 & 1;
	attr->exclude_idle = bits >> 5 & 1;
	attr->pinned = bits >> 6 & 1;
	attr->exclusive = bits >> 7 & 1;
	attr->bp_type = bits >> BIT_BREAKPOINT & 1 ? (uint32_t)deserialize_number(in) : 0;
	part->failure = bits >> BIT_FAILED & 1 ? -ENOENT : 0;
	part->group_too_large = bits >> BIT_GROUP_TOO_LARGE & 1;
	part->coverage = (enum event_coverage)MIN(bits >> BIT_COVERAGE & 3, EVENT_COVERS_FOUND);
	part->guests_left_out = bits >> BIT_GUESTS_LEFT_OUT & 1;
	return bits >> BIT_MORE_PARTS & 1;
}

void deserialize_events(struct deserializer *in, struct pmud_event_list *ret)
{
	const size_t count = deserialize_count(in, SYNTAX_EVENTS_MAX);

	for (size_t i = 0; i < count && !in->failed; i++) {
		struct pmud_event *event = ARRAY_APPEND(ret->events, ret->count);

		if (!event) {
			in->failed = true;
			return;
		}
		event->name = strdup(deserialize_string(in));

		const char *pmu = deserialize_string(in);

		event->leader = deserialize_number(in);
		for (struct pmud_event *part = event; part && get_part(in, pmu, part);
		     part = part->next) {
			pmu = deserialize_string(in);
			part->next = calloc(1, sizeof(*part));
			in->failed |= !part->next;
		}
		in->failed |= !event->name ||
		              (event->leader != i && (i == 0 || event->leader != event[-1].leader));
	}
}
