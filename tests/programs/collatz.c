/*
 * A program to profile and to optimise: collatz ROUNDS PAGES [stop]
 *
 * Its time goes to count_steps(), and its page faults to touch_pages(). never_called() is as its
 * name says. With "stop" it sends itself SIGSTOP before and after the work, for the stepper.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile uint64_t odd_steps;

APART uint64_t never_called(uint64_t number)
{
	fprintf(stderr, "%llu is too large\n", (unsigned long long)number);
	return 1;
}

APART uint64_t count_steps(uint64_t number)
{
	uint64_t steps = 0;

	for (; number > 1; steps++) {
		if (number > UINT64_MAX / 4) {
			number = never_called(number);
		} else if (number % 2 == 0) {
			number /= 2;
		} else {
			odd_steps++;
			number = 3 * number + 1;
		}
	}
	return steps;
}

APART uint64_t run_rounds(uint64_t rounds)
{
	uint64_t steps = 0;

	for (uint64_t i = 1; i <= rounds; i++)
		steps += count_steps(i);
	return steps;
}

APART void touch_pages(size_t pages)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE,
	                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return;
	madvise((void *)memory, pages * page_size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * page_size] = 1;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	const uint64_t rounds = strtoull(argv[1], NULL, 10);

	touch_pages(strtoull(argv[2], NULL, 10));
	if (argc > 3)
		raise(SIGSTOP);

	const uint64_t steps = run_rounds(rounds);

	if (argc > 3)
		raise(SIGSTOP);
	printf("%llu\n", (unsigned long long)steps);
	return 0;
}
