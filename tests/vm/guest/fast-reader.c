/*
 * fast-reader CGROUP STOP-FILE
 *
 * Reads a cgroup several times in each rotation of the counters, which a pmuctl for each read is
 * too slow to do. Prints a line of totals for each read, until the file exists.
 */
#include <err.h>
#include <inttypes.h>
#include <pmud/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	PAUSE_US = 1000
};

static void print_totals(const struct pmud_reading *reading)
{
	for (size_t i = 0; pmud_reading_counter(reading, i); i++)
		printf(" %" PRId64, pmud_reading_counter(reading, i)->value);
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct pmud_client *client = NULL;
	struct pmud_error error;

	if (argc != 3)
		errx(2, "usage: fast-reader CGROUP STOP-FILE");
	if (pmud_client_new(NULL, &client, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);

	while (access(argv[2], F_OK) < 0) {
		struct pmud_snapshot *snapshot = NULL;

		if (pmud_client_read(client, argv[1], NULL, 0, &snapshot, &error) < 0)
			errx(EXIT_FAILURE, "%s", error.message);
		if (!pmud_snapshot_reading(snapshot, 0))
			errx(EXIT_FAILURE, "%s is not counted", argv[1]);
		print_totals(pmud_snapshot_reading(snapshot, 0));
		pmud_snapshot_free(snapshot);
		usleep(PAUSE_US);
	}
	pmud_client_free(client);
	return EXIT_SUCCESS;
}
