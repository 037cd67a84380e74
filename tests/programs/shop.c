/*
 * The workload of ./dev run: shop WEB-CGROUP BACKUP-CGROUP
 *
 * A web service spends most of its time in one function, which it reaches through two callers. A
 * backup shares its CPU, and takes most of it. Both end with their parent, or after a minute.
 */
#include "placement.h"

#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
	LIFETIME_S = 60,
	BACKUP_PROCESSES = 2,
	NICENESS = -10
};

#define OWN_FRAME static __attribute__((noinline, used))

static volatile uint32_t result;

/* A macro, since even an inlined function would show in the stacks. */
#define WORK(rounds)                                    \
	do {                                            \
		for (uint32_t i = 0; i < (rounds); i++) \
			result = result * 31 + i;       \
	} while (0)

OWN_FRAME void escape_html(uint32_t length)
{
	WORK(length);
}

/* These two go on after their call, so that it does not become a jump and lose their frame. */
OWN_FRAME void render_products(void)
{
	escape_html(60000);
	result++;
}

OWN_FRAME void render_basket(void)
{
	escape_html(25000);
	result++;
}

OWN_FRAME void handle_request(void)
{
	render_products();
	render_basket();
	WORK(15000);
}

OWN_FRAME void compress_block(void)
{
	WORK(100000);
}

static void write_if_possible(const char *path, int number)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return;
	fprintf(file, "%d", number);
	fclose(file);
}

/*
 * On a busy host, the backup must still be what the service waits for most. Where the priority
 * cannot be raised, others are named beside it.
 */
static void take_one_cpu(void)
{
	char cpu[16];

	snprintf(cpu, sizeof(cpu), "%d", sched_getcpu());
	pin(cpu);
	setpriority(PRIO_PROCESS, 0, NICENESS);
	if (setsid() > 0)
		write_if_possible("/proc/self/autogroup", NICENESS);
}

static void limit_life(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(LIFETIME_S);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: shop WEB-CGROUP BACKUP-CGROUP");
	limit_life();
	take_one_cpu();

	for (int i = 0; i < BACKUP_PROCESSES; i++) {
		const pid_t pid = fork();

		if (pid < 0)
			err(EXIT_FAILURE, "fork");
		if (pid > 0)
			continue;
		limit_life();
		join(argv[2]);
		for (;;)
			compress_block();
	}
	join(argv[1]);
	for (;;)
		handle_request();
}
