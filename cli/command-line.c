#include "cli/command-line.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/duration.h"
#include "lib/base/suggestion.h"
#include "lib/event/cpu-model.h"
#include "lib/report/report.h"

#include <getopt.h>

enum {
	INTERVAL_MS_MIN = 10,
	INTERVAL_MS_MAX = 3600 * 1000
};

/* Options with no short form. The others' key is their letter. */
enum {
	/* What getopt_long() calls a word that is no option. */
	KEY_WORD = 1,
	KEY_LONG_ONLY = 256,
	KEY_PER_CPU,
	KEY_CPU,
	KEY_SYSFS,
	KEY_TABLES,
	KEY_INPUT,
	KEY_SINCE,
	KEY_BINARY,
	KEY_PRESET,
	KEY_METRIC,
	KEY_FOR,
	KEY_LIMIT,
	KEY_SORT,
	KEY_LISTEN,
	KEY_TOKEN_FILE,
	KEY_CADVISOR,
	KEY_PPROF,
	KEY_SOCKET
};

static const struct option_row {
	const char *name;
	const char *argument;
	int key;
	/* 0 for those that go with every verb. */
	uint32_t set;
	const char *help;
} option_rows[] = {
	{ "profile", "NAME", 'p', OPTION_PROFILE, "only this profile" },
	{ "per-cpu", NULL, KEY_PER_CPU, OPTION_PER_CPU,
	  "a reading for each CPU, in place of their sum" },
	{ "interval", "TIME", 'i', OPTION_INTERVAL, "such as 200ms or 5s; the default is 1s" },
	{ "count", "N", 'n', OPTION_COUNT, "stop after N intervals" },
	{ "cpu", "MODEL", KEY_CPU, OPTION_CPU, "for this processor, such as GenuineIntel-6-8F" },
	{ "sysfs", "DIR", KEY_SYSFS, OPTION_SYSFS, "read PMUs from this tree, in place of /sys" },
	{ "tables", "DIR", KEY_TABLES, OPTION_TABLES, "a checkout of Intel's event tables" },
	{ "input", "FILE", KEY_INPUT, OPTION_INPUT, "a perf.data file, in place of a cgroup" },
	{ "since", "TIME", KEY_SINCE, OPTION_SINCE, "only the last TIME, such as 30s or 5min" },
	{ "output", "FILE", 'o', OPTION_OUTPUT, "the file to write" },
	{ "binary", "FILE", KEY_BINARY, OPTION_BINARY, "the program that the profile is for" },
	{ "event", "NAME", 'e', OPTION_EVENT, "only the samples of this event" },
	{ "event", "EVENTS", 'e', OPTION_EVENTS, "as perf takes them; may be repeated" },
	{ "preset", "NAME", KEY_PRESET, OPTION_EVENTS, "basic, cache, branch, tlb or topdown" },
	{ "metric", "METRIC", KEY_METRIC, OPTION_EVENTS, "'NAME = EXPRESSION', or one of Intel's" },
	{ "for", "TIME", KEY_FOR, OPTION_FOR, "measure the next TIME, with no profile" },
	{ "limit", "N", KEY_LIMIT, OPTION_LIMIT, "at most N rows in each table" },
	{ "sort", "NAME", KEY_SORT, OPTION_SORT, "list the cgroups by this event or metric" },
	{ "listen", "ADDRESS", KEY_LISTEN, OPTION_LISTEN, "HOST:PORT; the default is on loopback" },
	{ "token-file", "FILE", KEY_TOKEN_FILE, OPTION_TOKEN_FILE,
	  "the bearer token that other hosts must send" },
	{ "cadvisor", NULL, KEY_CADVISOR, OPTION_CADVISOR, "also serve cAdvisor's names" },
	{ "pprof", NULL, KEY_PPROF, OPTION_PPROF, "also serve samples to continuous profilers" },
	{ "socket", "PATH", KEY_SOCKET, 0,
	  "the daemon's socket; the default is $PMUD_SOCKET, or /run/pmud/io.pmud" },
	{ "json", NULL, 'j', 0, "print JSON" },
	{ "help", NULL, 'h', 0, "show this" },
	{ "version", NULL, 'V', 0, "show the version" },
};

_Static_assert(ARRAY_SIZE(option_rows) <= 64, "command_line.given has too few bits");

void command_line_deinit(struct command_line *line)
{
	free(line->words);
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
		if (row->key < KEY_LONG_ONLY)
			printf("  -%c, %-19s%s\n", row->key, form, row->help);
		else
			printf("      %-19s%s\n", form, row->help);
	}
}

static int take_interval(struct invocation *invocation, const char *text)
{
	struct pmud_error error;
	uint64_t ns = 0;

	if (duration_parse(text, &ns, &error) < 0)
		return output_misuse("--interval: %s", error.message);
	if (ns < INTERVAL_MS_MIN * NS_PER_MS || ns > INTERVAL_MS_MAX * NS_PER_MS)
		return output_misuse("--interval: '%s' is not between 10ms and 1h", text);
	invocation->interval_ms = (uint32_t)(ns / NS_PER_MS);
	return EXIT_SUCCESS;
}

static int take_span(const char *option, const char *text, uint64_t *ret_ns)
{
	struct pmud_error error;

	if (duration_parse(text, ret_ns, &error) < 0)
		return output_misuse("%s: %s", option, error.message);
	return *ret_ns > 0 ? EXIT_SUCCESS : output_misuse("%s: the time is 0", option);
}

static int take_repeated(struct repeated *values, const char *text)
{
	const char **slot = ARRAY_APPEND(values->items, values->count);

	if (!slot)
		return output_failure("out of memory");
	*slot = text;
	return EXIT_SUCCESS;
}

static int take_limit(struct invocation *invocation, const char *text)
{
	if (text_to_u64(text, 10, &invocation->limit) < 0 || invocation->limit == 0 ||
	    invocation->limit > REPORT_ROWS_MAX)
		return output_misuse("--limit: '%s' is not a whole number from 1 to %d", text,
		                     REPORT_ROWS_MAX);
	return EXIT_SUCCESS;
}

static int take_cpu(struct invocation *invocation, const char *text)
{
	struct pmud_error error;
	struct cpu_model cpu;

	if (cpu_model_parse(text, &cpu, &error) < 0)
		return output_misuse("--cpu: %s", error.message);
	invocation->cpu = text;
	return EXIT_SUCCESS;
}

static int take_option(struct command_line *line, int key, char *text)
{
	struct invocation *invocation = &line->invocation;

	switch (key) {
	case KEY_WORD:
		line->words[line->n_words++] = text;
		break;
	case 'p':
		invocation->profile = text;
		break;
	case KEY_PER_CPU:
		invocation->per_cpu = true;
		break;
	case 'i':
		return take_interval(invocation, text);
	case 'n':
		if (text_to_u64(text, 10, &invocation->count) < 0 || invocation->count == 0)
			return output_misuse("--count: '%s' is not a whole number above 0", text);
		break;
	case KEY_CPU:
		return take_cpu(invocation, text);
	case KEY_SYSFS:
		invocation->sysfs = text;
		break;
	case KEY_TABLES:
		invocation->tables = text;
		break;
	case KEY_INPUT:
		invocation->input = text;
		break;
	case KEY_SINCE:
		return take_span("--since", text, &invocation->since_ns);
	case KEY_FOR:
		return take_span("--for", text, &invocation->for_ns);
	case 'o':
		invocation->output = text;
		break;
	case KEY_BINARY:
		invocation->binary = text;
		break;
	case 'e':
		invocation->event = text;
		return take_repeated(&invocation->events, text);
	case KEY_PRESET:
		return take_repeated(&invocation->presets, text);
	case KEY_METRIC:
		return take_repeated(&invocation->metrics, text);
	case KEY_LIMIT:
		return take_limit(invocation, text);
	case KEY_SORT:
		invocation->sort = text;
		break;
	case KEY_LISTEN:
		invocation->listen = text;
		break;
	case KEY_TOKEN_FILE:
		invocation->token_file = text;
		break;
	case KEY_CADVISOR:
		invocation->cadvisor = true;
		break;
	case KEY_PPROF:
		invocation->pprof = true;
		break;
	case KEY_SOCKET:
		invocation->socket = text;
		break;
	case 'j':
		invocation->json = true;
		break;
	case 'h':
		line->help = true;
		break;
	default:
		line->version = true;
	}
	return EXIT_SUCCESS;
}

static int bad_option(int key, char *word)
{
	struct suggestion suggestion = { .typed = word };

	if (key == ':')
		return output_misuse("%s needs a value", word);
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if (option_rows[i].key == optopt)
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
	                     suggestion.hint[0] != '\0' ? suggestion.hint
	                                                : "; see 'pmuctl --help'");
}

int command_line_parse(struct command_line *line, int argc, char **argv)
{
	struct option options[ARRAY_SIZE(option_rows) + 1] = {};

	line->words = calloc((size_t)argc + 1, sizeof(*line->words));
	if (!line->words)
		return output_failure("out of memory");
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		options[i] =
			(struct option){ option_rows[i].name,
			                 option_rows[i].argument ? required_argument : no_argument,
			                 NULL, option_rows[i].key };

	/* The leading dash keeps POSIXLY_CORRECT from ending the options at the verb. */
	for (int key = 0; (key = getopt_long(argc, argv, "-:p:i:n:o:e:jhV", options, NULL)) >= 0;) {
		const int status = key == '?' || key == ':' ? bad_option(key, argv[optind - 1])
		                                            : take_option(line, key, optarg);

		if (status != EXIT_SUCCESS)
			return status;
		for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
			line->given |= (uint64_t)(option_rows[i].key == key) << i;
	}
	/* The verb itself may stand after the dashes. */
	line->invocation.n_after_dashes =
		(size_t)(argc - optind) - (optind < argc && line->n_words == 0);
	while (optind < argc)
		line->words[line->n_words++] = argv[optind++];
	line->invocation.arguments = line->words + 1;
	line->invocation.n_arguments = MAX(line->n_words, 1) - 1;
	return EXIT_SUCCESS;
}

/* One key may have a row for each of its meanings. */
static bool verb_takes(const struct verb *verb, int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if (option_rows[i].key == key &&
		    (option_rows[i].set == 0 || (option_rows[i].set & verb->options)))
			return true;
	return false;
}

int command_line_check(const struct command_line *line, const struct verb *verb)
{
	const size_t n_arguments = line->invocation.n_arguments;

	for (size_t i = 0; i < ARRAY_SIZE(option_rows); i++)
		if ((line->given >> i & 1) && !verb_takes(verb, option_rows[i].key))
			return output_misuse("%s takes no --%s", verb->name, option_rows[i].name);
	if (line->invocation.events.count > 1 && !(verb->options & OPTION_EVENTS))
		return output_misuse("%s takes one --event", verb->name);
	if (n_arguments < verb->arguments_min || n_arguments > verb->arguments_max)
		return output_misuse("too %s arguments; usage: pmuctl %s %s",
		                     n_arguments < verb->arguments_min ? "few" : "many", verb->name,
		                     verb->synopsis);
	return EXIT_SUCCESS;
}
