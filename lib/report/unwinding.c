#include "lib/report/unwinding.h"

#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"

#include <sys/param.h>

#define LOW_SHARE 0.95

static const struct {
	const char *name;
	const char *text;
	const char *remedy;
} reasons[STACK_END_COUNT] = {
	[STACK_CUT_NO_RULE] = { "noUnwindInfo",
	                        "code has neither an unwind table nor a frame pointer",
	                        "For Java, use -XX:+PreserveFramePointer." },
	[STACK_CUT_UNSUPPORTED_RULE] = { "unsupportedRule",
	                                 "code has an unwind rule that pmud cannot follow" },
	[STACK_CUT_TABLE_NOT_LOADED] = { "tableNotLoaded",
	                                 "a file's unwind table was not loaded in time" },
	[STACK_CUT_TABLE_TOO_LARGE] = { "tableTooLarge",
	                                "a file's unwind table is over the limit" },
	[STACK_CUT_TABLE_DAMAGED] = { "tableDamaged", "a file's unwind table is damaged" },
	[STACK_CUT_FILE_NOT_FOUND] = { "fileNotFound", "a program or library was not found" },
	[STACK_CUT_COPY_TOO_SHORT] = { "copyTooShort",
	                               "the callers are outside the sample's copy of the stack",
	                               "perf copies more with --call-graph dwarf,65528, but never "
	                               "a second stack, as Go has." },
	[STACK_CUT_UNREADABLE] = { "stackUnreadable", "the stack's memory could not be read" },
	[STACK_CUT_TOO_DEEP] = { "tooDeep", "they have more frames than a sample may hold" },
	[STACK_CUT_UNMAPPED] = { "notMapped", "a return address is in no known code" },
	[STACK_CUT_NO_REGISTERS] = { "noUserStack",
	                             "the sample has nothing of the user stack that pmud can use" },
	[STACK_CUT_NO_FRAME_POINTER] = { "noFramePointer",
	                                 "the recorded chain ends early, as "
	                                 "where code has no frame pointer",
	                                 "Use CallGraph=auto, or perf record --call-graph dwarf." },
	[STACK_CUT_LBR] = { "lbrLostCallers",
	                    "the LBR holds few calls, and can lose them at a context switch" },
};

uint64_t unwinding_total(const struct unwinding *unwinding)
{
	uint64_t total = 0;

	for (enum stack_end end = STACK_WHOLE; end < STACK_END_COUNT; end++)
		total += unwinding->samples[end];
	return total;
}

static double whole_share(const struct unwinding *unwinding)
{
	const uint64_t total = unwinding_total(unwinding);

	return total > 0 ? (double)unwinding->samples[STACK_WHOLE] / (double)total : 1;
}

bool unwinding_is_low(const struct unwinding *unwinding)
{
	return whole_share(unwinding) < LOW_SHARE;
}

static bool comes_before(const struct unwinding *unwinding, enum stack_end a, enum stack_end b)
{
	return unwinding->samples[a] > unwinding->samples[b] ||
	       (unwinding->samples[a] == unwinding->samples[b] && a < b);
}

enum stack_end unwinding_next_cut(const struct unwinding *unwinding, enum stack_end previous)
{
	enum stack_end next = STACK_END_NONE;

	for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
		if (unwinding->samples[end] > 0 &&
		    (previous == STACK_END_NONE || comes_before(unwinding, previous, end)) &&
		    (next == STACK_END_NONE || comes_before(unwinding, end, next)))
			next = end;
	return next;
}

const char *unwinding_reason_text(enum stack_end reason)
{
	return reasons[reason].text;
}

/* It rounds down, so that 100% means all. */
void unwinding_describe(const struct unwinding *unwinding, struct buffer *out)
{
	const unsigned tenths = (unsigned)(whole_share(unwinding) * 1000);

	buffer_printf(out, "%u.%u%% of the stacks are whole", tenths / 10, tenths % 10);
}

int unwinding_note(const struct unwinding *unwinding, struct record_source *source)
{
	_cleanup_(buffer_deinit) struct buffer share = {};

	if (!unwinding_is_low(unwinding))
		return 0;
	unwinding_describe(unwinding, &share);

	const enum stack_end reason = unwinding_next_cut(unwinding, STACK_END_NONE);
	const char *remedy = reasons[reason].remedy;

	return record_source_note(
		source,
		"Only %s, so totals are lower bounds. Most often, stacks are cut because %s.%s%s",
		buffer_text(&share), reasons[reason].text, remedy ? " " : "", remedy ?: "");
}

void unwinding_write(const struct unwinding *unwinding, struct buffer *out)
{
	if (unwinding_total(unwinding) == 0)
		return;
	json_begin_object(out, "unwinding");
	json_write_float(out, "wholeShare", whole_share(unwinding));
	json_write_count(out, "whole", unwinding->samples[STACK_WHOLE]);
	json_begin_array(out, "cut");
	for (enum stack_end end = STACK_END_NONE; (end = unwinding_next_cut(unwinding, end));) {
		json_begin_object(out, NULL);
		json_write_string(out, "reason", reasons[end].name);
		json_write_count(out, "samples", unwinding->samples[end]);
		json_write_string(out, "text", reasons[end].text);
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

static uint64_t count_of(const json_t *object, const char *key)
{
	return (uint64_t)MAX(json_integer_value(json_object_get(object, key)), 0);
}

/* A reason from a newer daemon counts as the most general one. */
static enum stack_end reason_named(const char *name)
{
	for (enum stack_end end = STACK_WHOLE + 1; name && end < STACK_END_COUNT; end++)
		if (text_equal(reasons[end].name, name))
			return end;
	return STACK_CUT_NO_FRAME_POINTER;
}

struct unwinding unwinding_read(const json_t *object)
{
	const json_t *member = json_object_get(object, "unwinding");
	const json_t *cuts = json_object_get(member, "cut");
	struct unwinding unwinding = { .samples[STACK_WHOLE] = count_of(member, "whole") };

	for (size_t i = 0; i < json_array_size(cuts); i++) {
		const json_t *cut = json_array_get(cuts, i);

		unwinding
			.samples[reason_named(json_string_value(json_object_get(cut, "reason")))] +=
			count_of(cut, "samples");
	}
	return unwinding;
}
