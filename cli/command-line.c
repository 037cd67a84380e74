#include "cli/command-line.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/duration.h"
#include "lib/base/timestamp.h"
#include "lib/event/cpu-model.h"
#include "lib/report/report.h"

#include <getopt.h>

enum {
	INTERVAL_MS_MIN = 10,
	INTERVAL_MS_MAX = 3600 * 1000
};

/* An option's key is what getopt_long() returns: its letter, or KEY_LONG_ONLY plus its index. */
enum {
	/* For a word that is not an option. */
	KEY_WORD = 1,
	KEY_LONG_ONLY = 256
};

/*
 * Each parser stores an option's value in the field, and returns the exit status. option is the
 * option's name, for messages.
 */

static int parse_flag(const char *option, const char *text, void *field)
{
	*(bool *)field = true;
	return EXIT_SUCCESS;
}

static int parse_string(const char *option, const char *text, void *field)
{
	*(const char **)field = text;
	return EXIT_SUCCESS;
}

static int parse_repeated(const char *option, const char *text, void *field)
{
	struct option_values *values = field;
	const char **slot = ARRAY_APPEND(values->items, values->count);

	return slot ? parse_string(option, text, slot) : output_failure("out of memory");
}

static int parse_interval(const char *option, const char *text, void *field)
{
	struct pmud_error error;
	uint64_t ns = 0;

	if (duration_parse(text, &ns, &error) < 0)
		return output_misuse("--%s: %s", option, error.message);
	if (ns < INTERVAL_MS_MIN * NS_PER_MS || ns > INTERVAL_MS_MAX * NS_PER_MS)
		return output_misuse("--%s: '%s' is not between 10ms and 1h", option, text);
	*(uint32_t *)field = (uint32_t)(ns / NS_PER_MS);
	return EXIT_SUCCESS;
}

static int parse_span(const char *option, const char *text, void *field)
{
	struct pmud_error error;
	uint64_t *ns = field;

	if (duration_parse(text, ns, &error) < 0)
		return output_misuse("--%s: %s", option, error.message);
	return *ns > 0 ? EXIT_SUCCESS : output_misuse("--%s: the time is 0", option);
}

/* All the times on one command line are relative to the same present. */
static uint64_t present_ns(void)
{
	static uint64_t now_ns;

	if (now_ns == 0)
		now_ns = clock_now_ns(CLOCK_REALTIME);
	return now_ns;
}

static int parse_time(const char *option, const char *text, void *field)
{
	struct pmud_error error;

	if (timestamp_parse(text, present_ns(), field, &error) < 0)
		return output_misuse("--%s: %s", option, error.message);
	return EXIT_SUCCESS;
}

static int parse_since(const char *option, const char *text, void *field)
{
	struct time_window *window = field;

	if (duration_parse(text, &window->span_ns, NULL) < 0)
		window->span_ns = 0;
	return parse_time(option, text, &window->from_ns);
}

static int parse_range(const char *option, const char *text, void *field)
{
	struct time_window *window = field;
	struct pmud_error error;

	if (timestamp_parse_range(text, present_ns(), &window->from_ns, &window->to_ns, &error) < 0)
		return output_misuse("--%s: %s", option, error.message);
	return EXIT_SUCCESS;
}

static int parse_count(const char *option, const char *text, void *field)
{
	uint64_t *count = field;

	if (text_to_u64(text, 10, count) < 0 || *count == 0)
		return output_misuse("--%s: '%s' is not a whole number above 0", option, text);
	return EXIT_SUCCESS;
}

static int parse_limit(const char *option, const char *text, void *field)
{
	uint64_t *limit = field;

	if (text_to_u64(text, 10, limit) < 0 || *limit == 0 || *limit > REPORT_ROWS_MAX)
		return output_misuse("--%s: '%s' is not a whole number from 1 to %d", option, text,
		                     REPORT_ROWS_MAX);
	return EXIT_SUCCESS;
}

static int parse_cpu(const char *option, const char *text, void *field)
{
	struct pmud_error error;
	struct cpu_model cpu;

	if (cpu_model_parse(text, &cpu, &error) < 0)
		return output_misuse("--%s: %s", option, error.message);
	return parse_string(option, text, field);
}

#define FIELD(member) offsetof(struct invocation, member)

static const struct option_row {
	const char *name;
	/* The placeholder in --help, or NULL if the option takes no value. */
	const char *argument;
	/* 0 if it has no short form. */
	int letter;
	/* Its bit of enum option_set, or 0 if it goes with every verb. */
	uint32_t set;
	int (*parse)(const char *option, const char *text, void *field);
	size_t offset;
	const char *help;
} option_rows[] = {
	{ "profile", "NAME", 'p', OPTION_PROFILE, parse_string, FIELD(profile),
	  "only this profile" },
	{ "per-cpu", NULL, 0, OPTION_PER_CPU, parse_flag, FIELD(per_cpu),
	  "a reading for each CPU, in place of their sum" },
	{ "interval", "TIME", 'i', OPTION_INTERVAL, parse_interval, FIELD(interval_ms),
	  "such as 200ms or 5s; the default is 1s" },
	{ "count", "N", 'n', OPTION_COUNT, parse_count, FIELD(count), "stop after N intervals" },
	{ "cpu", "MODEL", 0, OPTION_CPU, parse_cpu, FIELD(cpu),
	  "for this processor, such as GenuineIntel-6-8F" },
	{ "sysfs", "DIR", 0, OPTION_SYSFS, parse_string, FIELD(sysfs),
	  "read PMUs from this tree, in place of /sys" },
	{ "tables", "DIR", 0, OPTION_TABLES, parse_string, FIELD(tables),
	  "a checkout of Intel's event tables" },
	{ "input", "FILE", 0, OPTION_INPUT, parse_repeated, FIELD(inputs),
	  "read this recording, in place of the daemon" },
	{ "since", "TIME", 0, OPTION_SINCE, parse_since, FIELD(window),
	  "from then on: 5min, 14:30, yesterday, 2024-03-09" },
	{ "until", "TIME", 0, OPTION_SINCE, parse_time, FIELD(window.to_ns),
	  "up to then; the default is now" },
	{ "before", "RANGE", 0, OPTION_SIDES, parse_range, FIELD(before),
	  "TIME..TIME to compare with, such as 2h..1h" },
	{ "after", "RANGE", 0, OPTION_SIDES, parse_range, FIELD(after),
	  "TIME..TIME to look at; 10min.. ends now" },
	{ "at", "TIME", 0, OPTION_AT, parse_time, FIELD(at_ns), "as it was then, such as 03:15" },
	{ "step", "SPAN", 0, OPTION_STEP, parse_span, FIELD(step_ns),
	  "add intervals up to this length, such as 5min" },
	{ "output", "FILE", 'o', OPTION_OUTPUT, parse_string, FIELD(output), "the file to write" },
	{ "binary", "FILE", 0, OPTION_BINARY, parse_string, FIELD(binary),
	  "the program that the profile is for" },
	{ "event", "NAME", 'e', OPTION_EVENT, parse_repeated, FIELD(events),
	  "only the samples of this event" },
	{ "event", "EVENTS", 'e', OPTION_EVENTS, parse_repeated, FIELD(events),
	  "as perf takes them; may be repeated" },
	{ "event", "NAME", 'e', OPTION_SERIES, parse_repeated, FIELD(events),
	  "only this event or metric; may be repeated" },
	{ "preset", "NAME", 0, OPTION_EVENTS, parse_repeated, FIELD(presets),
	  "such as basic or topdown-l2; see 'pmuctl list preset'" },
	{ "metric", "METRIC", 0, OPTION_EVENTS, parse_repeated, FIELD(metrics),
	  "'NAME = EXPRESSION', or one of Intel's" },
	{ "for", "TIME", 0, OPTION_FOR, parse_span, FIELD(for_ns),
	  "measure the next TIME, with no profile" },
	{ "limit", "N", 0, OPTION_LIMIT, parse_limit, FIELD(limit),
	  "at most N rows in each table" },
	{ "level", "N", 0, OPTION_LEVEL, parse_count, FIELD(level),
	  "descend no further than level N" },
	{ "tree", NULL, 0, OPTION_TREE, parse_flag, FIELD(tree),
	  "with stacks: trees of callees and of callers" },
	{ "by", "OWNER", 0, OPTION_BY, parse_string, FIELD(by),
	  "divide functions by cgroup, process or thread" },
	{ "sort", "NAME", 0, OPTION_SORT, parse_string, FIELD(sort),
	  "list the cgroups by this event or metric" },
	{ "listen", "ADDRESS", 0, OPTION_LISTEN, parse_string, FIELD(listen),
	  "HOST:PORT; the default is on loopback" },
	{ "token-file", "FILE", 0, OPTION_TOKEN_FILE, parse_string, FIELD(token_file),
	  "the bearer token that other hosts must send" },
	{ "cadvisor", NULL, 0, OPTION_CADVISOR, parse_flag, FIELD(cadvisor),
	  "also serve cAdvisor's names" },
	{ "pprof", NULL, 0, OPTION_PPROF, parse_flag, FIELD(pprof),
	  "also serve samples to continuous profilers" },
	{ "repeat", "N", 'r', OPTION_REPEAT, parse_count, FIELD(repeat),
	  "run it N times, for the mean and the spread" },
	{ "csv", NULL, 0, OPTION_CSV, parse_flag, FIELD(csv), "print comma-separated values" },
	{ "socket", "PATH", 0, 0, parse_string, FIELD(socket),
	  "the daemon's socket; the default is $PMUD_SOCKET, or /run/pmud/io.pmud" },
	{ "json", NULL, 'j', 0, parse_flag, FIELD(json), "print JSON" },
	{ "help", NULL, 'h', 0, parse_flag, FIELD(help), "show this" },
	{ "version", NULL, 'V', 0, parse_flag, FIELD(version), "show the version" },
};

_Static_assert(ARRAY_SIZE(option_rows) <= 64, "command_line.given has too few bits");

void command_line_deinit(struct command_line *line)
{
	free(line->words);
	free(line->invocation.inputs.items);
	free(line->invocation.events.items);
	free(line->invocation.presets.items);
	free(line->invocation.metrics.items);
}

void command_line_print_options(uint32_t sets)
{
	puts("\nOptions:");
	for (const struct option_row *row = option_rows;
	     row < option_rows + ARRAY_SIZE(option_rows); row++) {
		char form[32];

		if (row->set != 0 && !(row->set & sets))
			continue;
		snprintf(form, sizeof(form), "--%s %s", row->name,
		         row->argument ? row->argument : "");
		if (row->letter != 0)
			printf("  -%c, %-19s%s\n", row->letter, form, row->help);
		else
			printf("      %-19s%s\n", form, row->help);
	}
}

static int key_of(size_t index)
{
	return option_rows[index].letter ?: KEY_LONG_ONLY + (int)index;
}

static int parse_option(struct command_line *line, int key, char *text)
{
	if (key == KEY_WORD) {
		line->words[line->n_words++] = text;
		return EXIT_SUCCESS;
	}

	size_t index = 0;

	while (key_of(index) != key)
		index++;

	const struct option_row *row = &option_rows[index];

	line->given |= UINT64_C(1) << index;
	return row->parse(row->name, text, (char *)&line->invocation + row->offset);
}

static int explain_bad_option(int key, char *word)
{
	struct suggestion suggestion = { .typed = word };

	if (key == ':')
		return output_misuse("%s needs a value", word);
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if (key_of(i) == optopt)
			return output_misuse("--%s takes no value", option_rows[i].name);
	if (optopt != 0)
		return output_misuse(
			"unknown option -%c; see 'pmuctl --help', or put -- before a command",
			optopt);

	word[strcspn(word, "=")] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++) {
		char name[32];

		snprintf(name, sizeof(name), "--%s", option_rows[i].name);
		suggestion_offer(&suggestion, name);
	}
	return output_misuse("unknown option %s%s", word,
	                     output_hint(&suggestion, "; see 'pmuctl --help'"));
}

int command_line_parse(struct command_line *line, int argc, char **argv)
{
	struct option options[ARRAY_SIZE(option_rows) + 1] = {};
	const struct option_values *events = &line->invocation.events;
	const struct option_values *inputs = &line->invocation.inputs;

	line->words = calloc((size_t)argc + 1, sizeof(*line->words));
	if (!line->words)
		return output_failure("out of memory");
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		options[i] =
			(struct option){ option_rows[i].name,
			                 option_rows[i].argument ? required_argument : no_argument,
			                 NULL, key_of(i) };

	/* The leading dash keeps POSIXLY_CORRECT from ending the options at the verb. */
	for (int key = 0;
	     (key = getopt_long(argc, argv, "-:p:i:n:o:e:r:jhV", options, NULL)) >= 0;) {
		const int status = key == '?' || key == ':'
		                           ? explain_bad_option(key, argv[optind - 1])
		                           : parse_option(line, key, optarg);

		if (status != EXIT_SUCCESS)
			return status;
	}
	if (events->count > 0)
		line->invocation.event = events->items[events->count - 1];
	if (inputs->count > 0)
		line->invocation.input = inputs->items[inputs->count - 1];
	if (line->invocation.window.to_ns > 0)
		line->invocation.window.span_ns = 0;
	/* The verb itself may stand after the dashes. */
	line->invocation.n_after_dashes =
		(size_t)(argc - optind) - (optind < argc && line->n_words == 0);
	while (optind < argc)
		line->words[line->n_words++] = argv[optind++];
	line->invocation.arguments = line->words + 1;
	line->invocation.n_arguments = MAX(line->n_words, 1) - 1;
	return EXIT_SUCCESS;
}

/* -e has several rows, since it means one thing to stat and others to report and history. */
static bool verb_takes(const struct verb *verb, int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if (key_of(i) == key &&
		    (option_rows[i].set == 0 || (option_rows[i].set & verb->options)))
			return true;
	return false;
}

static int check_window(const struct time_window *window)
{
	const uint64_t to_ns = window->to_ns > 0 ? window->to_ns : present_ns();

	if (window->from_ns < to_ns)
		return EXIT_SUCCESS;
	if (window->from_ns == to_ns)
		return output_misuse("--since: the window is empty: it ends when it starts");
	return output_misuse("the range is reversed: --since, %s, is after --until, %s",
	                     timestamp_format(window->from_ns).text, timestamp_format(to_ns).text);
}

int command_line_check(const struct command_line *line, const struct verb *verb)
{
	const size_t n_arguments = line->invocation.n_arguments;

	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if ((line->given >> i & 1) && !verb_takes(verb, key_of(i)))
			return output_misuse("%s takes no --%s", verb->name, option_rows[i].name);
	if (line->invocation.events.count > 1 && !(verb->options & (OPTION_EVENTS | OPTION_SERIES)))
		return output_misuse("%s takes one --event", verb->name);
	if (line->invocation.inputs.count > 1 && !(verb->options & OPTION_SIDES))
		return output_misuse("%s takes one --input", verb->name);
	if (line->invocation.csv && line->invocation.json)
		return output_misuse("choose either --csv or --json");
	if (n_arguments < verb->arguments_min || n_arguments > verb->arguments_max)
		return output_misuse("too %s arguments; usage: pmuctl %s %s",
		                     n_arguments < verb->arguments_min ? "few" : "many", verb->name,
		                     verb->synopsis);
	return check_window(&line->invocation.window);
}
