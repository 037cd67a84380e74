#include "daemon/sample/setup/stack-method.h"

#include "lib/base/error.h"
#include "lib/perf/sampling-ops.h"
#include "lib/unwind/unwinder.h"

#include <string.h>

enum {
	/* Most of the walker's samples are far smaller, but a new program's come with copies. */
	WALKER_SAMPLE_SIZE = 4 * 1024
};

static int probe_events(const struct event_selection *selection, const struct walker *walker,
                        const struct cpus *cpus, struct pmud_error *error)
{
	for (size_t i = 0; i < selection->n_events; i++) {
		const struct selected_event *event = &selection->events[i];
		const struct cpu *cpu = cpus->slots;
		const struct cpu *const end = cpu + cpus->count;

		while (cpu < end && !(cpu->online && bitmap_has(&event->cpus, cpu->id)))
			cpu++;

		const int r = cpu < end ? walker_probe(walker, &event->spec, (int)cpu->id) : 0;

		if (r < 0)
			return error_set(error, r, "the kernel does not attach it to %.100s (%s)",
			                 event->name, strerrorname_np(-r));
	}
	return 0;
}

static void load_walker(struct walker_state *state)
{
	if (!state->walker && (state->failure == 0 || error_is_shortage(state->failure)))
		state->failure = walker_new(&state->walker, &state->reason);
}

int stack_method_load_offcpu(struct walker_state *state, struct pmud_error *error)
{
	load_walker(state);

	struct pmud_error reason = state->reason;
	int r = state->failure;

	if (state->walker && !state->offcpu)
		r = offcpu_hook_new(state->walker, &state->offcpu, &reason);
	if (state->offcpu)
		return 0;
	return error_set(error, r, "blocked tasks can be sampled only with BPF: %s",
	                 reason.message);
}

void stack_method_choose(struct event_selection *selection, struct walker_state *state,
                         const struct cpus *cpus)
{
	if (selection->stack_method != STACKS_BY_WALKER)
		return;
	load_walker(state);

	struct pmud_error reason = state->reason;

	if (state->walker && probe_events(selection, state->walker, cpus, &reason) == 0)
		return;
	selection->stack_method = STACKS_BY_COPIES;
	selection->description = stacks_sampling_ops.describe(selection);
	event_selection_note(selection,
	                     "stacks are copied, and cut at %d KiB, for lack of the BPF walker: %s",
	                     STACK_COPY_SIZE / 1024, reason.message);
}

struct perf_event_attr stack_method_attr(enum stack_method method, struct perf_event_attr attr)
{
	if (method == STACKS_OFF_CPU)
		return walker_output_attr();
	if (method != STACKS_BY_COPIES)
		return attr;
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = unwinder_register_mask(UNWIND_HOST_MACHINE);
	attr.sample_stack_user = STACK_COPY_SIZE;
	return attr;
}

size_t stack_method_sample_size(enum stack_method method)
{
	if (method == STACKS_BY_WALKER || method == STACKS_OFF_CPU)
		return WALKER_SAMPLE_SIZE;
	return method == STACKS_BY_COPIES ? STACK_COPY_SIZE : 0;
}
