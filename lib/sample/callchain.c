#include "lib/sample/callchain.h"

static enum cpumode cpumode_of_context(uint64_t context)
{
	if (context == (uint64_t)PERF_CONTEXT_KERNEL)
		return CPUMODE_KERNEL;
	/* perf leaves the deferred marker in a callchain that it has merged with its user part. */
	if (context == (uint64_t)PERF_CONTEXT_USER || context == RECORD_CONTEXT_USER_DEFERRED)
		return CPUMODE_USER;
	return CPUMODE_GUEST;
}

/*
 * Whether the callchain's first frame is the sample's ip again. With a precise event that frame is
 * where the interrupt arrived, a little past the ip.
 */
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
			mode = cpumode_of_context(address);
			is_caller = false;
			continue;
		}
		/* An LBR call stack replaces the callchain's callers in user space. */
		if (address == 0 || (has_lbr && is_caller && mode == CPUMODE_USER))
			continue;
		frames[count] = (struct callchain_frame){ address - is_caller, mode };
		if (!is_first || count == 0 || !repeats_ip(record, &frames[count]))
			count++;
		is_first = false;
		is_caller = true;
	}
	for (size_t i = 0; has_lbr && i < sample->n_branches && count < CALLCHAIN_FRAMES_MAX; i++)
		frames[count++] =
			(struct callchain_frame){ record_branch(record, i).from, CPUMODE_ANY };
	if (count == 0)
		frames[count++] = (struct callchain_frame){ 0, CPUMODE_GUEST };
	return count;
}
