/*
 * Encodes an event, then prints the totals of the cgroups that the argument names.
 *
 *     cc read-totals.c $(pkg-config --cflags --libs libpmud) -o read-totals
 *     ./read-totals nginx.service
 */
#include <inttypes.h>
#include <pmud/pmud.h>
#include <stdio.h>
#include <stdlib.h>

static int show_register(const char *cpu, const char *text, struct pmud_error *error)
{
	struct pmud_encoder *encoder = NULL;
	struct pmud_event_list *events = NULL;
	uint64_t reg = 0;
	uint64_t code = 0;
	int r = pmud_encoder_new(cpu, NULL, &encoder, error);

	if (r == 0)
		r = pmud_encoder_encode(encoder, text, &events, error);
	if (r == 0 && pmud_event_perfevtsel(pmud_event_list_get(events, 0), &reg) == 0) {
		pmud_perfevtsel_get(reg, PMUD_SEL_EVENT_SELECT, &code);
		printf("%s is %#" PRIx64 ", with event code %#" PRIx64 "\n", text, reg, code);
	}
	pmud_event_list_free(events);
	pmud_encoder_free(encoder);
	return r;
}

static void show_reading(const struct pmud_reading *reading)
{
	const struct pmud_counter *counter = NULL;

	for (size_t i = 0; (counter = pmud_reading_counter(reading, i)); i++) {
		printf("%s %s ", reading->cgroup ? reading->cgroup : reading->device,
		       counter->event);
		if (counter->value == PMUD_UNKNOWN)
			printf("unknown: %s\n", counter->reason);
		else
			printf("%" PRId64 " %s\n", counter->value, pmud_state_name(counter->state));
	}
}

static int show_totals(const char *cgroup, struct pmud_error *error)
{
	struct pmud_client *client = NULL;
	struct pmud_snapshot *snapshot = NULL;
	int r = pmud_client_new(NULL, &client, error);

	if (r == 0)
		r = pmud_client_read(client, cgroup, NULL, 0, &snapshot, error);
	for (size_t i = 0; r == 0 && pmud_snapshot_reading(snapshot, i); i++)
		show_reading(pmud_snapshot_reading(snapshot, i));
	pmud_snapshot_free(snapshot);
	pmud_client_free(client);
	return r;
}

int main(int argc, char **argv)
{
	struct pmud_error error;

	if (show_register("GenuineIntel-6-F", "INST_RETIRED:ANY_P:u", &error) < 0 ||
	    show_totals(argc > 1 ? argv[1] : NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
