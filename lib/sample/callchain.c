#include "lib/sample/callchain.h"

enum cpumode record_cpumode(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return CPUMODE_ANY;
	case PERF_RECORD_MISC_KERNEL:
		return CPUMODE_KERNEL;
	case PERF_RECORD_MISC_USER:
		return CPUMODE_USER;
	default:
		return CPUMODE_GUEST;
	}
}

static enum cpumode mode_of_mark(uint64_t mark)
{
	if (mark == (uint64_t)PERF_CONTEXT_KERNEL)
		return CPUMODE_KERNEL;
	/* Where perf has joined a chain with its deferred part, it has left that mark. */
	if (mark == (uint64_t)PERF_CONTEXT_USER || mark == RECORD_CONTEXT_USER_DEFERRED)
		return CPUMODE_USER;
	return CPUMODE_GUEST;
}

/* A precise event's chain starts where the interrupt came, a little past the sample's ip. */
static bool repeats_ip(const struct record *record, const struct callchain_frame *frame)
{
	return frame->address == record->sample.ip ||
	       (record->event->attr.precise_ip > 0 && frame->mode == record_cpumode(record));
}

size_t callchain_from_sample(const struct record *record,
                             struct callchain_frame frames[static CALLCHAIN_FRAMES_MAX])
{
	const struct record_sample *sample = &record->sample;
	const bool has_lbr = sample->n_branches > 0 && (record->event->attr.branch_sample_type &
	                                                PERF_SAMPLE_BRANCH_CALL_STACK);
	enum cpumode mode = CPUMODE_ANY;
	bool is_caller = false;
	bool is_first = true;
	size_t count = 0;

	if (record->fields & PERF_SAMPLE_IP)
		frames[count++] = (struct callchain_frame){ sample->ip, record_cpumode(record) };
	for (size_t i = 0; i < sample->n_callchain; i++) {
		const uint64_t address = sample->callchain[i];

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			mode = mode_of_mark(address);
			is_caller = false;
			continue;
		}
		if (address == 0 || (has_lbr && is_caller && mode == CPUMODE_USER))
			continue;
		frames[count] = (struct callchain_frame){ address - is_caller, mode };
		if (!is_first || count == 0 || !repeats_ip(record, &frames[count]))
			count++;
		is_first = false;
		is_caller = true;
	}
	for (size_t i = 0; has_lbr && i < sample->n_branches; i++)
		frames[count++] =
			(struct callchain_frame){ record_branch(record, i).from, CPUMODE_ANY };
	if (count == 0)
		frames[count++] = (struct callchain_frame){ 0, CPUMODE_GUEST };
	return count;
}
