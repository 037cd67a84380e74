/*
 * Work with a known answer, on request: worker COMMANDS-FIFO ANSWERS-FIFO
 *
 * A command is the line "CPU INSTRUCTIONS BURSTS". The worker retires that many instructions in
 * user mode on that CPU, with a sleep after each burst, and answers with an empty line. It does
 * nothing until asked, so a scenario can first make sure that pmud has seen the cgroup.
 */
#include <err.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	/* Bursts must not fall into step with the kernel's 4 ms rotation. */
	SLEEP_US = 7300,
	INSTRUCTIONS_PER_TURN = 16,
};

/* The two instructions that end a turn. The second is the turn's only branch. */
#ifdef __x86_64__
#define COUNT_DOWN "sub $1, %0; ja 1b"
#else
#define COUNT_DOWN "subs %0, %0, #1; b.hi 1b"
#endif

/* A long turn is quicker to emulate than many short ones. */
__attribute__((noinline)) static void retire(uint64_t instructions)
{
	uint64_t turns = instructions / INSTRUCTIONS_PER_TURN;

	__asm__ volatile("1: .rept %c1; nop; .endr; " COUNT_DOWN
	                 : "+r"(turns)
	                 : "i"(INSTRUCTIONS_PER_TURN - 2)
	                 : "cc");
}

static void pin(uint64_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		err(EXIT_FAILURE, "sched_setaffinity");
}

static void run_command(char *command)
{
	const uint64_t cpu = strtoull(command, &command, 10);
	const uint64_t instructions = strtoull(command, &command, 10);
	const uint64_t bursts = strtoull(command, &command, 10);

	pin(cpu);
	for (uint64_t i = 0; i < bursts; i++) {
		retire(instructions / bursts);
		usleep(SLEEP_US);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: worker COMMANDS-FIFO ANSWERS-FIFO");

	/* Holding both ends of a FIFO keeps it open between one client and the next. */
	FILE *commands = fopen(argv[1], "r+");
	FILE *answers = fopen(argv[2], "r+");
	char command[128];

	if (!commands || !answers)
		err(EXIT_FAILURE, "fopen");
	while (fgets(command, sizeof(command), commands)) {
		run_command(command);
		if (fputc('\n', answers) == EOF || fflush(answers) == EOF)
			err(EXIT_FAILURE, "%s", argv[2]);
	}
	return EXIT_FAILURE;
}
