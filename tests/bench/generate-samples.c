/*
 * Adds the stacks of a busy host to a store that generate-counters has made: generate-samples
 * DIRECTORY
 *
 * The same 200 services are sampled at 19 Hz on 64 CPUs, for the whole time of the store. Each has
 * 8 threads and 6,000 functions with lines and inlined calls. A stack is a random walk of 12 to 64
 * frames through its call graph. It prints the mean depth, and the most distinct stacks in a day.
 *
 * Taking a week's 700 million samples one by one would take hours. So a day is drawn as at most
 * DRAWS_MAX samples that each stand for several, which is what thinning leaves. Only the first
 * service has different days. The others repeat a few blocks, which take the same room as distinct
 * ones since blocks share nothing. Those are thinned to an even share of DiskMax=, as upkeep would.
 */
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-thinning.h"
#include "lib/history/sample-upkeep.h"
#include "lib/history/upkeep.h"
#include "lib/sample/stack-end.h"

#include <err.h>
#include <inttypes.h>
#include <sys/param.h>

#define DAY_NS (86400 * NS_PER_S)
#define PERIOD_NS (NS_PER_S / 19)
#define DISK_MAX (UINT64_C(1) << 30)
/* The sum of 1/n over the services. */
#define HARMONIC 5.878

enum {
	N_CPUS = 64,
	N_SERVICES = 200,
	N_FUNCTIONS = 6000,
	/* The places in a function: the first half are calls, and the rest take samples. */
	N_PLACES = 16,
	N_THREADS = 8,
	DRAWS_MAX = 200000
};

/* Each block serves the services from that number up to the next. */
static const size_t classes[] = { 0, 1, 20, 80, N_SERVICES };

struct sample_generator {
	struct history_db *db;
	struct sample_names names;
	uint32_t locations[N_FUNCTIONS][N_PLACES];
	uint32_t tasks[N_THREADS];
	uint32_t set;
	uint32_t event;
	uint64_t seed;
	uint64_t n_draws;
	uint64_t n_frames;
	size_t n_stacks;
	/* For each class: its last block, and the length and the windows' width of that one's day.
	 */
	struct buffer bytes[4];
	uint64_t shapes[4];
};

static void check(const struct sample_generator *generator, int r)
{
	if (r < 0)
		errx(EXIT_FAILURE, "%s: %s", strerror(-r), generator->db->error.message);
}

static uint64_t random_bits(struct sample_generator *generator)
{
	return hash_add(hash_add(0, ++generator->seed), 0);
}

static const char *word(uint64_t number)
{
	static const char *const words[] = { "Request", "Parse",  "Buffer", "Index", "Session",
		                             "Cache",   "Encode", "Filter", "Table", "Stream",
		                             "Commit",  "Route",  "Token",  "Merge", "Queue",
		                             "Shard",   "Lookup" };

	return words[hash_add(0, number) % (sizeof(words) / sizeof(words[0]))];
}

static uint32_t add_function(struct sample_names *names, uint64_t number, uint64_t address)
{
	const char *parts[] = { word(number / 100), word(number / 10 + 7000), word(number + 9000),
		                word(number + 20000) };
	struct kept_function function = { .address = address };
	char text[256];

	snprintf(text, sizeof(text), "server::%s%s::%s%s%" PRIu64, parts[0], parts[1], parts[2],
	         parts[3], number);
	function.name = sample_names_text(names, text);
	snprintf(text, sizeof(text), "%s(server::%s const&, unsigned long)", function.name,
	         parts[3]);
	function.signature = sample_names_text(names, text);
	snprintf(text, sizeof(text), "_ZN6server11%s%s14%s%s%" PRIu64 "ERKNS_6%sEm", parts[0],
	         parts[1], parts[2], parts[3], number, parts[3]);
	function.linkage_name = sample_names_text(names, text);
	return sample_names_add_function(names, &function);
}

static void add_locations(struct sample_generator *generator, uint32_t file, uint64_t number)
{
	struct sample_names *names = &generator->names;
	const uint64_t start = 0x10000 + number * 1024;
	const uint32_t function = add_function(names, number, start);
	char source[64];

	snprintf(source, sizeof(source), "src/%s/%s%" PRIu64 ".cc", word(number / 100),
	         word(number / 10 + 7000), number / 10);
	for (uint64_t place = 0; place < N_PLACES; place++) {
		const uint64_t bits = random_bits(generator);
		const uint64_t offset = start + place * 64 + bits % 64;
		struct kept_frame frame = { .source = sample_names_text(names, source),
			                    .line = (uint32_t)(number % 10 * 90 + place * 5 +
			                                       (bits >> 8) % 5),
			                    .function = function,
			                    .outer = KEPT_NONE,
			                    .depth = 1 };
		struct kept_location location = { .key = { file, offset },
			                          .address = offset,
			                          .frame = sample_names_add_frame(names, &frame),
			                          .flags = KEPT_LOCATION_HAS_ADDRESS };

		if ((bits >> 16) % 3 == 0) {
			frame.function = add_function(names, N_FUNCTIONS + (bits >> 24) % 500, 0);
			frame.outer = location.frame;
			frame.depth++;
			location.frame = sample_names_add_frame(names, &frame);
		}
		generator->locations[number][place] = sample_names_add_location(names, &location);
	}
}

static void set_up(struct sample_generator *generator)
{
	struct sample_names *names = &generator->names;
	const struct evsel clock = { .name = "cpu-clock",
		                     .attr = { .type = PERF_TYPE_SOFTWARE,
		                               .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		                                              PERF_SAMPLE_CALLCHAIN } };

	sample_names_init(names);

	const struct kept_set set = { .name = sample_names_text(names, clock.name),
		                      .description = sample_names_text(names, "generated stacks"),
		                      .profiles = sample_names_text(names, "default/") };
	const struct kept_file program = { .path = sample_names_text(names, "/usr/bin/server"),
		                           .flags = KEPT_FILE_ELF | KEPT_FILE_HAS_CODE,
		                           .build_id = { 20, { 1 } } };
	const uint32_t file = sample_names_add_file(names, &program);

	generator->set = sample_names_add_set(names, &set);
	generator->event = sample_names_add_evsel(names, &clock);
	for (uint32_t i = 0; i < N_THREADS; i++) {
		const char *comm = sample_names_text(names, "server");

		generator->tasks[i] = sample_names_add_task(
			names, &(struct kept_task){ .pid = 900, .tid = 900 + i, comm, comm });
	}
	for (uint64_t i = 0; i < N_FUNCTIONS; i++)
		add_locations(generator, file, i);
}

/* Seven of eight walks take a function's first call, and each further one is half as likely. */
static uint32_t draw_stack(struct sample_generator *generator, struct sample_block *block)
{
	uint32_t node = KEPT_NONE;
	uint64_t function = 0;

	generator->n_draws++;
	for (uint32_t depth = 1;; depth++) {
		const uint64_t bits = random_bits(generator);
		const uint64_t rarity = (uint64_t)__builtin_ctzll(bits >> 8 | 1 << 6);
		const uint64_t place = bits % 8 != 0 || depth < 6 ? 0 : 1 + rarity;

		generator->n_frames++;
		if (depth == 64 || (depth >= 12 && (function % 20 == 0 || (bits >> 32) % 64 == 0)))
			return sample_block_add_node(
				block, node, generator->locations[function][N_PLACES / 2 + rarity]);
		node = sample_block_add_node(block, node, generator->locations[function][place]);
		function = hash_add(hash_add(depth, function), place) % N_FUNCTIONS;
	}
}

static void add_windows(struct sample_generator *generator, struct sample_block *block,
                        const struct history_block *day, uint64_t width_ns, double cpus)
{
	const uint64_t n_samples =
		(uint64_t)(cpus * (double)(day->to_ns - day->from_ns) / PERIOD_NS);
	const uint64_t count = n_samples / DRAWS_MAX + 1;

	for (uint64_t from_ns = day->from_ns; from_ns < day->to_ns;
	     from_ns += width_ns - from_ns % width_ns) {
		struct sample_window window = {
			.from_ns = from_ns,
			.to_ns = MIN(from_ns + width_ns - from_ns % width_ns, day->to_ns)
		};
		const uint64_t n_draws =
			(uint64_t)(cpus * (double)(window.to_ns - from_ns) / PERIOD_NS) / count;
		struct kept_row row = { .event = generator->event,
			                .data = KEPT_NONE,
			                .mode = CPUMODE_USER,
			                .end = STACK_WHOLE,
			                .count = count,
			                .events = count * PERIOD_NS };

		window.flags = count > 1 ? WINDOW_THINNED : 0;
		window.sums[WINDOW_SAMPLED_NS] = cpus > 0 ? 0 : window.to_ns - from_ns;
		row.window = sample_block_add_window(block, generator->set, from_ns, &window);
		row.squares = (double)row.events * (double)row.events;
		for (uint64_t i = 0; i < n_draws; i++) {
			row.task = generator->tasks[random_bits(generator) % N_THREADS];
			row.node = draw_stack(generator, block);
			sample_block_add_row(block, &row);
		}
	}
}

static size_t count_stacks(const struct sample_block *block)
{
	_cleanup_(hashmap_deinit) struct hashmap stacks = HASHMAP_OF(struct hash_key);

	for (size_t i = 0; i < block->rows.count; i++)
		hashmap_ensure(&stacks,
		               ((const struct kept_row *)hashmap_at(&block->rows, i))->node, 0);
	return stacks.count;
}

static void make_day(struct sample_generator *generator, size_t class, struct history_block day,
                     uint64_t width_ns, size_t size_max)
{
	_cleanup_(sample_block_deinit) struct sample_block block = {};
	_cleanup_(buffer_deinit) struct buffer packed = {};

	sample_block_init(&block, &generator->names);
	add_windows(generator, &block, &day, width_ns,
	            N_CPUS / HARMONIC / (double)(classes[class] + 1));
	generator->n_stacks = MAX(generator->n_stacks, count_stacks(&block));
	for (;;) {
		check(generator, sample_block_encode(&block, &generator->bytes[class], &day));
		check(generator, history_compress(generator->db, day.data, day.size, &packed));
		if (packed.length <= size_max)
			return;
		check(generator, sample_block_shrink(&block, block.rows.count * size_max /
		                                                     packed.length * 9 / 10));
	}
}

static void add_day(struct sample_generator *generator, struct history_block day, uint64_t age_ns,
                    size_t size_max)
{
	_cleanup_(sample_block_deinit) struct sample_block host = {};
	const uint64_t width_ns = sample_width_at_age(age_ns);
	const uint64_t shape = hash_add(width_ns, day.to_ns - day.from_ns);

	day.level = age_ns >= 2 * DAY_NS ? SAMPLE_LEVEL_OLD_DAY : SAMPLE_LEVEL_DAY;
	sample_block_init(&host, &generator->names);
	add_windows(generator, &host, &day, width_ns, 0);
	check(generator, sample_blocks_add(generator->db, &host, &day));
	for (size_t class = 0; classes[class] < N_SERVICES; class ++) {
		if (class == 0 || generator->shapes[class] != shape)
			make_day(generator, class, day, width_ns, size_max);
		generator->shapes[class] = shape;
		day.data = generator->bytes[class].data;
		day.size = generator->bytes[class].length;
		for (day.cgroup = 100 + classes[class]; day.cgroup < 100 + classes[class + 1];
		     day.cgroup++)
			check(generator, history_blocks_add(generator->db, &day));
	}
}

int main(int argc, char **argv)
{
	static struct sample_generator generator;
	struct history_upkeep upkeep = {};
	struct pmud_error error;
	uint64_t size = 0;

	if (argc != 2 || chdir(argv[1]) < 0)
		errx(EXIT_FAILURE, "usage: generate-samples DIRECTORY");
	if (history_db_open(HISTORY_FILE_NAME, HISTORY_WRITE_STORE, &generator.db, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);
	if (generator.db->timeline.count == 0)
		errx(EXIT_FAILURE, "run generate-counters first");

	const struct timeline_clock clock = generator.db->timeline.clocks[0];

	set_up(&generator);
	check(&generator, history_db_exec(generator.db, "PRAGMA synchronous = OFF"));
	check(&generator,
	      history_db_run(
		      generator.db,
		      "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
		      NULL, 0, &size));

	/* What a week's counters leave, for a week's blocks, whatever the length of this store. */
	const double week_share = (double)(clock.to_ns - clock.from_ns) / (double)(7 * DAY_NS);
	const double room = 0.92 * DISK_MAX - (double)size / week_share;

	for (uint64_t from_ns = clock.from_ns; from_ns < clock.to_ns;
	     from_ns += DAY_NS - from_ns % DAY_NS) {
		const struct history_block day = { .kind = sample_history_kind(SAMPLE_STACKS),
			                           .boot = clock.boot,
			                           .from_ns = from_ns,
			                           .to_ns = MIN(from_ns + DAY_NS - from_ns % DAY_NS,
			                                        clock.to_ns) };

		add_day(&generator, day, clock.to_ns - day.to_ns,
		        (size_t)MAX(room / 8 / N_SERVICES, 65536));
	}
	check(&generator,
	      history_upkeep_set_limits(&upkeep, generator.db,
	                                &(struct history_limits){ 365 * DAY_NS, DISK_MAX }));
	for (int r = 1; r > 0; check(&generator, r))
		r = history_upkeep_step(&upkeep, generator.db);
	check(&generator, history_db_exec(generator.db, "PRAGMA wal_checkpoint(TRUNCATE)"));
	history_db_free(generator.db);
	printf("%.1f %zu\n", (double)generator.n_frames / (double)generator.n_draws,
	       generator.n_stacks);
	return EXIT_SUCCESS;
}
