#include "lib/sample/frames.h"

enum address_mode record_mode(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return ADDRESS_ANY;
	case PERF_RECORD_MISC_KERNEL:
		return ADDRESS_KERNEL;
	case PERF_RECORD_MISC_USER:
		return ADDRESS_USER;
	default:
		return ADDRESS_FOREIGN;
	}
}

static enum address_mode mode_of_mark(uint64_t mark)
{
	if (mark == (uint64_t)PERF_CONTEXT_KERNEL)
		return ADDRESS_KERNEL;
	/* Where perf has joined a chain with its deferred part, it has left that mark. */
	if (mark == (uint64_t)PERF_CONTEXT_USER || mark == RECORD_CONTEXT_USER_DEFERRED)
		return ADDRESS_USER;
	return ADDRESS_FOREIGN;
}

/* A precise event's chain starts where the interrupt came, a little past the sample's ip. */
static bool repeats_ip(const struct record *record, const struct frame *frame)
{
	return frame->address == record->sample.ip ||
	       (record->event->attr.precise_ip > 0 && frame->mode == record_mode(record));
}

size_t record_frames(const struct record *record, struct frame frames[static FRAMES_MAX])
{
	const struct record_sample *sample = &record->sample;
	const bool has_lbr = sample->n_branches > 0 && (record->event->attr.branch_sample_type &
	                                                PERF_SAMPLE_BRANCH_CALL_STACK);
	enum address_mode mode = ADDRESS_ANY;
	bool is_caller = false;
	bool is_first = true;
	size_t count = 0;

	if (record->fields & PERF_SAMPLE_IP)
		frames[count++] = (struct frame){ sample->ip, record_mode(record) };
	for (size_t i = 0; i < sample->n_callchain; i++) {
		const uint64_t address = sample->callchain[i];

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			mode = mode_of_mark(address);
			is_caller = false;
			continue;
		}
		if (address == 0 || (has_lbr && is_caller && mode == ADDRESS_USER))
			continue;
		frames[count] = (struct frame){ address - is_caller, mode };
		if (!is_first || count == 0 || !repeats_ip(record, &frames[count]))
			count++;
		is_first = false;
		is_caller = true;
	}
	for (size_t i = 0; has_lbr && i < sample->n_branches; i++)
		frames[count++] = (struct frame){ record_branch(record, i).from, ADDRESS_ANY };
	if (count == 0)
		frames[count++] = (struct frame){ 0, ADDRESS_FOREIGN };
	return count;
}
