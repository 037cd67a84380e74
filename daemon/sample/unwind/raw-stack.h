/*
 * A sample as it comes from the BPF walker, or from the kernel with a copy of the stack: the frames
 * that are known, and what is needed to find the rest. raw_stack_to_record() makes an ordinary
 * sample of it, which has addresses only, and neither registers nor bytes of the stack.
 */
#pragma once

#include "daemon/sample/walker/layout.h"
#include "lib/sample/cursor.h"
#include "lib/unwind/unwinder.h"

/* It points into the bytes of the record that it was read from. */
struct raw_stack {
	uint16_t misc;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t ip;
	uint64_t period;
	uint64_t cgroup_id;
	/* Only for [OffCPU]: see lib/sample/wait-kind.h. */
	uint32_t weight;
	uint64_t data_src;

	/* They may include the kernel's context markers. */
	const record_word *kernel_frames;
	size_t n_kernel_frames;
	const record_word *user_frames;
	size_t n_user_frames;
	enum stack_end end;

	/* If it is unfinished, the walk goes on from regs. */
	bool is_unfinished;
	struct unwind_regs regs;
	struct stack_copy copy;
	/* From the walker: the file of that frame, and its offset there. Otherwise all zero. */
	struct walker_file file;
	uint64_t offset;
};

/* Room for a record that raw_stack_to_record() makes. */
struct stack_record {
	uint64_t words[16 + WALKER_KERNEL_FRAMES_MAX + UNWINDER_FRAMES_MAX];
};

/*
 * Reads a sample of the walker's output event. attr is that of the event that was sampled. Fails
 * only with -EBADMSG.
 */
int raw_stack_from_walker(struct raw_stack *stack, const struct record *record,
                          const struct perf_event_attr *attr);

/* The two halves of that: a cursor at the record's raw data, and reading a walker_header on. */
struct cursor raw_stack_data_of(const struct record *record);
int raw_stack_read_walk(struct raw_stack *stack, struct cursor *cursor);

/* Reads a sample that has PERF_SAMPLE_STACK_USER. */
void raw_stack_from_copy(struct raw_stack *stack, const struct record *record);

/* The size of what it points to, and a copy that points into that many bytes instead. */
size_t raw_stack_data_size(const struct raw_stack *stack);
struct raw_stack raw_stack_duplicate(const struct raw_stack *stack, uint8_t *data);

/* Makes the sample that the event would have written if the kernel knew these frames. */
int raw_stack_to_record(const struct raw_stack *stack, const struct evsel *event,
                        struct stack_record *room, struct record *ret);
