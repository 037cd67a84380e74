/* pmuctl's entry point: it finds the verb, and runs it or prints its help. */
#include "cli/command-line.h"
#include "cli/common/output.h"
#include "cli/verbs/verbs.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/symbol-parser.h"

#define VERB_ADDRESS(name) &name##_verb,

static const struct verb *const verbs[] = { FOR_EACH_VERB(VERB_ADDRESS) };

static int print_help(const struct verb *verb)
{
	if (!verb) {
		puts("Usage: pmuctl [OPTION]... VERB [ARGUMENT]...\n"
		     "Ask pmud where services spend their time, and why they are slow. Start with "
		     "top.\n"
		     "\nVerbs:");
		for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
			printf("  %-10s%s\n", verbs[i]->name, verbs[i]->summary);
		command_line_print_options(0);
		puts("\nSee 'pmuctl VERB --help' and pmuctl(1).");
		return EXIT_SUCCESS;
	}

	printf("Usage: pmuctl %s [OPTION]... %s\n  %s\n", verb->name, verb->synopsis,
	       verb->summary);
	command_line_print_options(verb->options);
	fputs("\nExamples:\n  ", stdout);
	for (const char *p = verb->examples; *p != '\0'; p++)
		printf("%c%s", *p, *p == '\n' ? "  " : "");
	putchar('\n');
	return EXIT_SUCCESS;
}

static int run_verb(const struct verb *verb, const struct command_line *line)
{
	if (line->invocation.help)
		return print_help(verb);

	const int status = command_line_check(line, verb);

	return status == EXIT_SUCCESS ? verb->run(&line->invocation) : status;
}

static int run_command_line(int argc, char **argv)
{
	_cleanup_(command_line_deinit) struct command_line line = {};
	const int status = command_line_parse(&line, argc, argv);

	if (status != EXIT_SUCCESS)
		return status;
	if (line.invocation.version) {
		puts("pmuctl " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	if (line.n_words == 0)
		return line.invocation.help ? print_help(NULL)
		                            : output_misuse("no verb given; see 'pmuctl --help'");

	struct suggestion suggestion = { .typed = line.words[0] };

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (text_equal(verbs[i]->name, suggestion.typed))
			return run_verb(verbs[i], &line);
		suggestion_offer(&suggestion, verbs[i]->name);
	}
	return output_misuse("unknown verb '%s'%s", suggestion.typed,
	                     output_hint(&suggestion, "; see 'pmuctl --help'"));
}

int main(int argc, char **argv)
{
	symbol_parser_enter(argc, argv);

	const int status = run_command_line(argc, argv);

	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return output_failure("cannot write the output: %m");
	return status;
}
