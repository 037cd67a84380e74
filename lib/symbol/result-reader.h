/* Reads the symbol parser's results into locations, and trusts nothing in them. */
#pragma once

#include "lib/sample/cursor.h"
#include "lib/symbol/symbolizer.h"

struct result_reader {
	struct cursor reply;
	/* These get the symbols, and the paths of source files. */
	struct symbol_set *symbols;
	struct string_pool *strings;
	/* A result may refer to the last names, whose symbol this is. Both begin zeroed. */
	struct symbol named;
	const struct symbol *symbol;
};

/* Fails with -ENOMEM, or with -EPIPE and a message if the reply is malformed. */
int result_reader_next(struct result_reader *reader, struct location *location,
                       struct pmud_error *error);
