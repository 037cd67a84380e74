/*
 * calls ROUNDS
 *
 * Work with known callers, branches and data: main() calls middle(), which calls leaf() twice,
 * which adds to one word of the table in a loop.
 */
#include <err.h>
#include <stdlib.h>

enum {
	WORDS_PER_LINE = 8,
	ADDITIONS = 20,
};

static _Alignas(64) volatile long table[2 * WORDS_PER_LINE];

__attribute__((noinline)) static void leaf(volatile long *word)
{
	for (int i = 0; i < ADDITIONS; i++)
		*word += i;
}

__attribute__((noinline)) static void middle(void)
{
	leaf(&table[0]);
	leaf(&table[WORDS_PER_LINE]);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: calls ROUNDS");
	for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--)
		middle();
	return EXIT_SUCCESS;
}
