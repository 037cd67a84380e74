/*
 * mispredict ROUNDS
 *
 * Each round runs two conditional branches that are taken half of the time. One follows a random
 * bit, which no predictor can learn. The other alternates, which any predictor can.
 */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>

/* A compiler would do without a branch. */
#define SKIP_IF_ZERO(value) __asm__ volatile("test %0, %0\n jz 1f\n nop\n 1:" : : "r"(value) : "cc")

__attribute__((noinline)) static void branch_at_random(uint64_t bit)
{
	SKIP_IF_ZERO(bit);
}

__attribute__((noinline)) static void branch_by_turns(long round)
{
	SKIP_IF_ZERO(round & 1);
}

int main(int argc, char **argv)
{
	uint64_t state = 1;

	if (argc != 2)
		errx(2, "usage: mispredict ROUNDS");
	for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
		/* Marsaglia's xorshift. */
		state ^= state << 13;
		state ^= state >> 7;
		state ^= state << 17;
		branch_at_random(state >> 63);
		branch_by_turns(rounds);
	}
	return EXIT_SUCCESS;
}
