/*
 * The counters of a busy host: generate-counters DIRECTORY HOURS [OPENMETRICS-FILE]
 *
 * 200 services, /system.slice/service-N.service, keep 64 CPUs busy, with the default profile's
 * events at intervals of 10 s, up to now. Their shares follow Zipf's law, and each one's load has a
 * daily swing, a drift and noise. It prints how many values have changed. The file gets the same
 * data as totals, for promtool. Without a file, each service also has the causes of its waits.
 */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/batch.h"
#include "lib/history/counter-builder.h"
#include "lib/history/upkeep.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>

#define TICK_NS (10 * NS_PER_S)
#define FLAGS (STATUS_HAS_VALUE | STATUS_HAS_TIMES | STATUS_HAS_MISSED)

enum {
	N_CPUS = 64,
	N_SERVICES = 200,
	CHUNK_TICKS = 180,
	TICKS_PER_HOUR = 360,
	N_EVENTS = 6,
	N_NEIGHBOURS = 4,
};

/* Each event's count for a nanosecond of run time, and how much that varies between intervals. */
static const struct {
	const char *name;
	double rate;
	double noise;
} models[N_EVENTS] = {
	{ "cpu-clock", 1, 0 },        { "run-delay", 0.05, 0.3 }, { "context-switches", 5e-6, 0.1 },
	{ "page-faults", 2e-6, 0.4 }, { "cycles", 2.8, 0.01 },    { "instructions", 3.5, 0.05 },
};

struct service {
	char path[64];
	double share;
	double drift;
	double factors[N_EVENTS];
	uint64_t totals[N_EVENTS];
};

struct generator {
	struct history_db *db;
	struct history_upkeep upkeep;
	struct counter_builder builder;
	struct service services[N_SERVICES];
	struct buffer layout;
	struct buffer status;
	uint64_t start_ns;
	uint64_t n_changed;
	uint64_t seed;
	FILE *openmetrics;
};

/* About normal, with a deviation of 1: the sum of four parts of one SplitMix64. */
static double noise(struct generator *generator)
{
	uint64_t bits = generator->seed += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	bits ^= bits >> 31;

	const uint64_t sum =
		(bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);

	/* Without the last term, large counts would have few distinct values. */
	return ((double)sum - 131070 + (double)(bits % 1000003) / 1000003) / 37837;
}

static void check(const struct generator *generator, int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", strerror(-result), generator->db->error.message);
}

static void set_up(struct generator *generator, uint64_t n_ticks)
{
	struct pmud_event events[N_EVENTS] = {};
	struct expression_node nodes[] = { { .operation = EXPRESSION_INPUT, .input = 1 },
		                           { .operation = EXPRESSION_INPUT, .input = 0 },
		                           { .operation = EXPRESSION_DIVIDE,
		                             .operands = { 0, 1 } } };
	struct metric ipc = { (char *)"ipc", .scale = 1, .expression = { nodes, ARRAY_SIZE(nodes) },
		              .inputs = (size_t[]){ 4, 5 }, .n_inputs = 2 };
	const struct profile profile = { .name = (char *)"default",
		                         .events = { events, N_EVENTS },
		                         .metrics = &ipc,
		                         .n_metrics = 1 };
	double harmonic = 0;

	for (size_t i = 0; i < N_EVENTS; i++) {
		events[i] = (struct pmud_event){ .name = (char *)models[i].name, .scale = 1 };
		counter_status_put(&generator->status, &(struct counter_status){ FLAGS, "" });
	}
	counter_layout_encode(&profile, &generator->layout);

	for (size_t i = 0; i < N_SERVICES; i++)
		harmonic += 1 / (double)(i + 1);
	for (size_t i = 0; i < N_SERVICES; i++) {
		generator->services[i].share = N_CPUS * 0.8 / harmonic / (double)(i + 1);
		for (size_t k = 0; k < N_EVENTS; k++)
			generator->services[i].factors[k] =
				exp(3 * models[k].noise * noise(generator));
	}
	generator->start_ns = (clock_now_ns(CLOCK_REALTIME) / TICK_NS - n_ticks - 1) * TICK_NS;
}

/* The causes of run-delay. Neighbours come by Zipf's law too, so the busiest are seldom missing. */
static void add_waits(struct generator *generator, const struct series_row *row, double delay_ns)
{
	static const char *const causes[] = { "otherCGroups", "ownThreads", "wakeUp" };
	size_t behind = 0;

	for (size_t i = 0; i < ARRAY_SIZE(causes) + N_NEIGHBOURS; i++) {
		const double share = fabs(1 + 0.3 * noise(generator)) / (double)(2 + 3 * i);
		const uint64_t ns = (uint64_t)(delay_ns * share);

		if (i < ARRAY_SIZE(causes)) {
			counter_builder_add_wait(&generator->builder, row, causes[i], NULL, ns);
		} else {
			counter_builder_add_wait(&generator->builder, row, "otherCGroup",
			                         generator->services[behind].path, ns);
			behind +=
				1 + (size_t)(MIN(fabs(noise(generator)), 2) * (double)(behind + 1));
		}
		generator->n_changed += ns >= NS_PER_US / 2;
	}
}

static void add_service(struct generator *generator, size_t index, double swing,
                        struct series_row row, uint64_t date_ns)
{
	struct service *service = &generator->services[index];
	uint64_t fields[N_EVENTS * N_COUNTER_FIELDS] = {};

	service->drift = 0.98 * service->drift + 0.03 * noise(generator);

	const double ran_ns =
		service->share * swing * exp(service->drift + 0.1 * noise(generator)) * TICK_NS;

	for (size_t k = 0; k < N_EVENTS; k++) {
		uint64_t *own = fields + k * N_COUNTER_FIELDS;
		const double jitter = k > 0 ? fabs(1 + models[k].noise * noise(generator)) : 1;

		own[FIELD_VALUE] = own[FIELD_RAW] =
			(uint64_t)(ran_ns * models[k].rate * service->factors[k] * jitter);
		own[FIELD_ENABLED_NS] = own[FIELD_RUNNING_NS] = (uint64_t)ran_ns;
		generator->n_changed += own[FIELD_VALUE] != 0;
		service->totals[k] += own[FIELD_VALUE];
		if (generator->openmetrics)
			fprintf(generator->openmetrics,
			        "events{service=\"%zu\",event=\"%s\"} %" PRIu64 " %" PRIu64 "\n",
			        index, models[k].name, service->totals[k], date_ns / NS_PER_S);
	}
	row.cgroup = 100 + index;
	row.fields = fields;
	counter_builder_add_row(&generator->builder, &row);
	if (!generator->openmetrics)
		add_waits(generator, &row, (double)fields[N_COUNTER_FIELDS + FIELD_VALUE]);
}

static void add_tick(struct generator *generator, uint64_t number)
{
	const double swing = 1 + 0.2 * sin((double)number * 2 * M_PI / (24 * TICKS_PER_HOUR));
	const uint64_t from_ns = generator->start_ns + number * TICK_NS;
	struct counter_builder *builder = &generator->builder;
	struct series_row row = { .n_events = N_EVENTS };

	counter_builder_add_tick(builder,
	                         &(struct counter_tick){ from_ns, from_ns + TICK_NS, N_CPUS });
	row.layout = counter_builder_add_text(builder, cursor_of_buffer(&generator->layout));
	row.status = counter_builder_add_text(builder, cursor_of_buffer(&generator->status));
	for (size_t i = 0; i < N_SERVICES; i++)
		add_service(generator, i, swing, row, from_ns + TICK_NS);
}

static int add_block(void *db, const struct history_block *block)
{
	return history_blocks_add(db, block);
}

static void write_names(struct generator *generator, uint64_t n_ticks)
{
	struct history_batch batch = { .interval = { "generated", 0, n_ticks * TICK_NS,
		                                     (int64_t)generator->start_ns, 0 } };

	for (size_t i = 0; i < N_SERVICES; i++) {
		char *path = generator->services[i].path;

		snprintf(path, sizeof(generator->services[i].path),
		         "/system.slice/service-%zu.service", i);
		history_batch_add_cgroup(
			&batch, &(struct history_cgroup){ 0, 100 + i, path, "", "",
		                                          .until_ns = batch.interval.to_ns });
	}
	check(generator, history_batch_write(&batch, generator->db));
	history_batch_deinit(&batch);
}

int main(int argc, char **argv)
{
	static struct generator generator = { .upkeep.limits = { NS_PER_S * 86400 * 365,
		                                                 1 << 30 } };
	struct pmud_error error;
	uint64_t hours = 0;

	if (argc < 3 || text_to_u64(argv[2], 10, &hours) < 0 || hours == 0)
		errx(EXIT_FAILURE, "usage: generate-counters DIRECTORY HOURS [OPENMETRICS-FILE]");
	if (argc > 3 && !(generator.openmetrics = fopen(argv[3], "we")))
		err(EXIT_FAILURE, "%s", argv[3]);
	if (chdir(argv[1]) < 0)
		err(EXIT_FAILURE, "%s", argv[1]);
	if (history_db_open(HISTORY_FILE_NAME, HISTORY_WRITE_STORE, &generator.db, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);

	const uint64_t n_ticks = hours * TICKS_PER_HOUR;

	set_up(&generator, n_ticks);
	check(&generator, history_db_exec(generator.db, "PRAGMA synchronous = OFF"));
	write_names(&generator, n_ticks);

	/* As the writer would have merged them, except for the last half hour, which it does merge.
	 */
	for (uint64_t number = 0; number < n_ticks; number++) {
		const bool is_recent = number >= n_ticks - CHUNK_TICKS;

		add_tick(&generator, number);
		if (!is_recent && generator.builder.n_ticks < CHUNK_TICKS)
			continue;
		check(&generator, history_db_exec(generator.db, "BEGIN"));
		check(&generator,
		      history_db_end(generator.db,
		                     counter_builder_finish(&generator.builder, 1, !is_recent,
		                                            add_block, generator.db)));
	}
	for (int r = 1; r > 0; check(&generator, r))
		r = history_upkeep_step(&generator.upkeep, generator.db);
	check(&generator,
	      history_db_exec(generator.db,
	                      "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)"));
	history_db_free(generator.db);

	if (generator.openmetrics &&
	    (fputs("# EOF\n", generator.openmetrics) < 0 || fclose(generator.openmetrics) != 0))
		err(EXIT_FAILURE, "%s", argv[3]);
	printf("%" PRIu64 "\n", generator.n_changed);
	return EXIT_SUCCESS;
}
