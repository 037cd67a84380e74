/*
 * True branch stacks on a machine that records none: stepper PERIOD TRACE PROGRAM [ARGUMENT]...
 *
 * Runs the program one instruction at a time, from the SIGSTOP that it sends itself to its next
 * signal or its end, and writes its maps and then, every PERIOD taken branches, the last 32:
 *
 *	map LINE-OF-PROC-MAPS
 *	sample FROM/TO FROM/TO ...	newest first
 *
 * With a period of 32, each branch is in one sample: a shorter one at the end has the last few.
 *
 * A step is a taken branch if it does not lead to the next instruction. Where instructions differ
 * in length, the standard input says which is next: one address to a line, from a disassembler, for
 * the program's own code. Other code is told only by the jumps into and out of it.
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	DEPTH = 32,
	CODE_SIZE_MAX = 1 << 20
};

struct code {
	/* Where the file's first byte is mapped. */
	uint64_t base;
	/* By offset from there. */
	bool starts_instruction[CODE_SIZE_MAX];
	uint64_t first;
	uint64_t last;
};

struct branch_stack {
	uint64_t from[DEPTH];
	uint64_t to[DEPTH];
	uint64_t count;
};

static void read_instructions(struct code *code)
{
	char line[32];

	code->first = CODE_SIZE_MAX;
	while (fgets(line, sizeof(line), stdin)) {
		const uint64_t offset = strtoull(line, NULL, 16);

		if (offset >= CODE_SIZE_MAX)
			errx(EXIT_FAILURE, "the program is too large");
		code->starts_instruction[offset] = true;
		code->first = offset < code->first ? offset : code->first;
		code->last = offset > code->last ? offset : code->last;
	}
}

static void copy_maps(pid_t pid, struct code *code, FILE *trace)
{
	char line[4200];

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);

	FILE *maps = fopen(line, "re");

	if (!maps)
		err(EXIT_FAILURE, "%s", line);
	while (fgets(line, sizeof(line), maps)) {
		if (code->base == 0)
			code->base = strtoull(line, NULL, 16);
		fprintf(trace, "map %s", line);
	}
	fclose(maps);
}

static uint64_t program_counter(pid_t pid)
{
#ifdef __x86_64__
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) < 0)
		err(EXIT_FAILURE, "PTRACE_GETREGS");
	return registers.rip;
#else
	errx(EXIT_FAILURE, "this steps x86-64 programs only");
#endif
}

static bool is_own(const struct code *code, uint64_t address)
{
	return address - code->base >= code->first && address - code->base <= code->last;
}

static bool is_taken_branch(const struct code *code, uint64_t from, uint64_t to)
{
	if (!is_own(code, from) || !is_own(code, to))
		return is_own(code, from) || is_own(code, to);

	uint64_t next = from + 1;

	while (is_own(code, next) && !code->starts_instruction[next - code->base])
		next++;
	/* A repeated string instruction steps onto itself. */
	return to != next && to != from;
}

static void write_sample(const struct branch_stack *stack, uint64_t depth, FILE *trace)
{
	fputs("sample", trace);
	for (uint64_t i = stack->count; i > 0 && stack->count - i < depth; i--)
		fprintf(trace, " %" PRIx64 "/%" PRIx64, stack->from[(i - 1) % DEPTH],
		        stack->to[(i - 1) % DEPTH]);
	fputc('\n', trace);
}

/* The signal that stopped it, or 0 if it has ended. */
static int resume(pid_t pid, enum __ptrace_request request)
{
	int status = 0;

	if (ptrace(request, pid, NULL, NULL) < 0 || waitpid(pid, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot resume the program");
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static pid_t start(char **command)
{
	const pid_t pid = fork();

	if (pid == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execv(command[0], command);
		err(EXIT_FAILURE, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, NULL, 0) < 0 ||
	    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL) < 0)
		err(EXIT_FAILURE, "cannot trace %s", command[0]);
	if (resume(pid, PTRACE_CONT) != SIGSTOP)
		errx(EXIT_FAILURE, "%s did not stop itself", command[0]);
	return pid;
}

int main(int argc, char **argv)
{
	static struct code code;
	struct branch_stack stack = {};

	if (argc < 4)
		errx(2, "usage: stepper PERIOD TRACE PROGRAM [ARGUMENT]...");

	const uint64_t period = strtoull(argv[1], NULL, 10);
	FILE *trace = fopen(argv[2], "we");

	if (!trace || period == 0)
		errx(EXIT_FAILURE, "cannot write %s with a period of %s", argv[2], argv[1]);
	read_instructions(&code);

	const pid_t pid = start(argv + 3);

	copy_maps(pid, &code, trace);
	for (uint64_t from = program_counter(pid); resume(pid, PTRACE_SINGLESTEP) == SIGTRAP;) {
		const uint64_t to = program_counter(pid);

		if (is_taken_branch(&code, from, to)) {
			stack.from[stack.count % DEPTH] = from;
			stack.to[stack.count % DEPTH] = to;
			if (++stack.count % period == 0)
				write_sample(&stack, DEPTH, trace);
		}
		from = to;
	}
	if (stack.count % period > 0 && period <= DEPTH)
		write_sample(&stack, stack.count % period, trace);
	return fclose(trace) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
