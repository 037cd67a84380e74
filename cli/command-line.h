/* pmuctl's options. They may stand anywhere, and the first other word is the verb. */
#pragma once

#include "cli/common/verb.h"

struct command_line {
	struct invocation invocation;
	/* The verb and its arguments. */
	char **words;
	size_t n_words;
	/* A bit for each option. */
	uint64_t given;
	bool help;
	bool version;
};

/* Both return the exit status, having said what is wrong. The line starts zeroed. */
int command_line_parse(struct command_line *line, int argc, char **argv);
int command_line_check(const struct command_line *line, const struct verb *verb);

void command_line_deinit(struct command_line *line);

/* For --help: those of these enum option_set bits, and those that go with every verb. */
void command_line_print_options(uint32_t sets);
