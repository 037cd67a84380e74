#include "daemon/sample/unwind/raw-stack.h"

#include "daemon/sample/walker/walker.h"
#include "lib/perf/event-selection.h"

#include <errno.h>
#include <sys/param.h>

_Static_assert((int)WALKER_USER_FRAMES_MAX == (int)UNWINDER_FRAMES_MAX, "both cut at one depth");

enum {
	/* With walker_output_attr(): the header, then the ip, the task, the time and the CPU. */
	RAW_OFFSET = 5 * sizeof(uint64_t)
};

static struct raw_stack without_frames(const struct record *record)
{
	return (struct raw_stack){
		.misc = record->misc,
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->cpu,
		.time_ns = record->time_ns,
		.ip = record->sample.ip,
		.period = record->sample.period,
		.cgroup_id = record->sample.cgroup_id,
	};
}

/* The walker's data follows a 32-bit size, so none of it is aligned. */
static int read_handover(struct raw_stack *stack, struct cursor *cursor)
{
	struct walker_handover handover;
	const uint8_t *bytes = cursor_take(cursor, 1, sizeof(handover));

	if (!bytes)
		return -EBADMSG;
	memcpy(&handover, bytes, sizeof(handover));
	stack->is_unfinished = true;
	stack->regs = handover.regs;
	stack->file = handover.file;
	stack->offset = handover.offset;
	stack->copy = (struct stack_copy){
		.start = handover.copy_start,
		.bytes = cursor_take(cursor, handover.copy_size, 1),
		.size = handover.copy_size,
		.registers = (const void *)(bytes + offsetof(struct walker_handover, registers)),
		.register_mask = (UINT64_C(1) << WALKER_REGISTERS) - 1,
	};
	return stack->copy.bytes ? 0 : -EBADMSG;
}

struct cursor raw_stack_data_of(const struct record *record)
{
	struct cursor cursor = { .at = (uint8_t *)record->bytes, .left = record->size };

	cursor_take(&cursor, 1, RAW_OFFSET + sizeof(uint32_t));
	return cursor;
}

int raw_stack_read_walk(struct raw_stack *stack, struct cursor *cursor)
{
	struct walker_header header;
	const void *bytes = cursor_take(cursor, 1, sizeof(header));

	if (!bytes)
		return -EBADMSG;
	memcpy(&header, bytes, sizeof(header));
	stack->period = header.period;
	stack->kernel_frames = cursor_take(cursor, header.n_kernel, sizeof(uint64_t));
	stack->n_kernel_frames = header.n_kernel;
	stack->user_frames = cursor_take(cursor, header.n_user, sizeof(uint64_t));
	stack->n_user_frames = header.n_user;
	stack->end = header.end;
	if (!stack->kernel_frames || !stack->user_frames ||
	    header.n_kernel > WALKER_KERNEL_FRAMES_MAX || header.n_user > UNWINDER_FRAMES_MAX)
		return -EBADMSG;
	return header.has_handover ? read_handover(stack, cursor) : 0;
}

int raw_stack_from_walker(struct raw_stack *stack, const struct record *record,
                          const struct perf_event_attr *attr)
{
	struct cursor cursor = raw_stack_data_of(record);

	*stack = without_frames(record);

	const int r = raw_stack_read_walk(stack, &cursor);

	if (!attr->freq)
		stack->period = attr->sample_period;
	return r;
}

void raw_stack_from_copy(struct raw_stack *stack, const struct record *record)
{
	const struct unwinder unwinder = { UNWIND_HOST_MACHINE, walker_address_mask(), NULL, NULL };
	const struct record_sample *sample = &record->sample;
	size_t n_kernel = 0;

	while (n_kernel < sample->n_callchain &&
	       sample->callchain[n_kernel] != (uint64_t)PERF_CONTEXT_USER)
		n_kernel++;
	*stack = without_frames(record);
	stack->kernel_frames = sample->callchain;
	stack->n_kernel_frames = MIN(n_kernel, WALKER_KERNEL_FRAMES_MAX);

	if (n_kernel == sample->n_callchain) {
		/* A kernel thread has no user stack, nor has a task that has released its memory.
		 */
		stack->end =
			record_cpumode(record) == CPUMODE_KERNEL ? STACK_WHOLE : STACK_END_NONE;
	} else if (sample->user_abi == PERF_SAMPLE_REGS_ABI_64) {
		stack->regs = unwinder_start(&unwinder, record, &stack->copy);
		stack->is_unfinished = true;
	} else {
		/* There are no tables for 32-bit code, so the kernel's walk of frame pointers
		 * stands. */
		stack->user_frames = sample->callchain + n_kernel + 1;
		stack->n_user_frames = MIN(sample->n_callchain - n_kernel - 1, UNWINDER_FRAMES_MAX);
	}
}

static size_t registers_size(const struct raw_stack *stack)
{
	return (size_t)__builtin_popcountll(stack->copy.register_mask) * sizeof(uint64_t);
}

size_t raw_stack_data_size(const struct raw_stack *stack)
{
	return (stack->n_kernel_frames + stack->n_user_frames) * sizeof(uint64_t) +
	       registers_size(stack) + stack->copy.size;
}

static const void *append(uint8_t **end, const void *bytes, size_t size)
{
	const void *start = *end;

	if (size > 0)
		*end = mempcpy(*end, bytes, size);
	return start;
}

struct raw_stack raw_stack_duplicate(const struct raw_stack *stack, uint8_t *data)
{
	struct raw_stack other = *stack;

	other.kernel_frames =
		append(&data, stack->kernel_frames, stack->n_kernel_frames * sizeof(uint64_t));
	other.user_frames =
		append(&data, stack->user_frames, stack->n_user_frames * sizeof(uint64_t));
	other.copy.registers = append(&data, stack->copy.registers, registers_size(stack));
	other.copy.bytes = append(&data, stack->copy.bytes, stack->copy.size);
	return other;
}

/* Returns the end of what it has written. */
static uint64_t *write_frames(uint64_t *word, uint64_t context, const record_word *frames,
                              size_t count)
{
	uint64_t *const marker = word++;

	*marker = context;
	for (size_t i = 0; i < count; i++)
		if (frames[i] < (uint64_t)PERF_CONTEXT_MAX)
			*word++ = frames[i];
	return word == marker + 1 ? marker : word;
}

int raw_stack_to_record(const struct raw_stack *stack, const struct evsel *event,
                        struct stack_record *room, struct record *ret)
{
	uint64_t *word = room->words + 1;

	*word++ = stack->ip;
	memcpy(word++, (uint32_t[]){ stack->pid, stack->tid }, sizeof(*word));
	*word++ = stack->time_ns;
	memcpy(word++, (uint32_t[]){ stack->cpu, 0 }, sizeof(*word));
	if (event->attr.sample_type & PERF_SAMPLE_PERIOD)
		*word++ = stack->period;

	uint64_t *const length = word++;

	word = write_frames(word, PERF_CONTEXT_KERNEL, stack->kernel_frames,
	                    stack->n_kernel_frames);
	word = write_frames(word, PERF_CONTEXT_USER, stack->user_frames, stack->n_user_frames);
	if (stack->end != STACK_END_NONE)
		*word++ = stack_end_marker(stack->end);
	*length = (uint64_t)(word - length - 1);
	if (event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		*word++ = stack->weight;
	if (event->attr.sample_type & PERF_SAMPLE_DATA_SRC)
		*word++ = stack->data_src;
	*word++ = stack->cgroup_id;

	const struct perf_event_header header = { PERF_RECORD_SAMPLE, stack->misc,
		                                  (uint16_t)((size_t)(word - room->words) *
		                                             sizeof(*word)) };

	memcpy(room->words, &header, sizeof(header));

	const int r = record_decode(event, room->words, header.size, ret, NULL);

	/* It may have been scaled. */
	ret->sample.period = stack->period;
	return r;
}
