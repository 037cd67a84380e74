/*
 * Parses pmuctl's command line. Options may stand anywhere, and the first word that is no option is
 * the verb.
 */
#pragma once

#include "cli/common/verb.h"

struct command_line {
	struct invocation invocation;
	/* The verb and its arguments. */
	char **words;
	size_t n_words;
	/* A bit for each option that was given, by its index in the table of options. */
	uint64_t given;
};

/* Both return the exit status, and print the message of a failure. line must start zeroed. */
int command_line_parse(struct command_line *line, int argc, char **argv);
int command_line_check(const struct command_line *line, const struct verb *verb);

void command_line_deinit(struct command_line *line);

/*
 * Prints the help for the options in sets (enum option_set), and for the options that every verb
 * takes.
 */
void command_line_print_options(uint32_t sets);
