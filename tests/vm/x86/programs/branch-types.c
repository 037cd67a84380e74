/*
 * branch-types ROUNDS
 *
 * Each round takes one branch of each type that an LBR can filter: a direct call, an indirect call,
 * their two returns, an indirect jump and a conditional one. Now and then it enters the kernel.
 */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	ROUNDS_PER_SYSTEM_CALL = 64
};

__attribute__((noinline)) static void callee(void)
{
	__asm__ volatile("lea 1f(%%rip), %%rax\n jmp *%%rax\n nop\n 1:" : : : "rax");
}

int main(int argc, char **argv)
{
	void (*volatile pointer)(void) = callee;

	if (argc != 2)
		errx(2, "usage: branch-types ROUNDS");
	for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
		callee();
		pointer();
		if (rounds % ROUNDS_PER_SYSTEM_CALL == 0)
			getppid();
	}
	return EXIT_SUCCESS;
}
