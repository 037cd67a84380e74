#include "lib/symbol/result-reader.h"

#include "lib/base/error.h"

#include <sys/param.h>

static const char *intern(struct result_reader *reader, const char *text)
{
	return string_pool_intern(reader->strings, text, strlen(text));
}

static struct symbol read_names(struct cursor *reply)
{
	struct symbol symbol = {};

	symbol.linkage_name = cursor_sized_string(reply);
	symbol.name = cursor_sized_string(reply);
	symbol.signature = cursor_sized_string(reply);
	return symbol;
}

static int read_inlines(struct result_reader *reader, struct location *location, uint32_t count)
{
	struct cursor *reply = &reader->reply;
	struct inline_frame *frames = calloc(count, sizeof(*frames));

	if (!frames)
		return -ENOMEM;
	free((void *)location->inlines);
	location->inlines = frames;
	for (location->n_inlines = 0; location->n_inlines < count; location->n_inlines++) {
		struct inline_frame *frame = &frames[location->n_inlines];
		struct symbol named = read_names(reply);
		const char *source = cursor_sized_string(reply);

		frame->call_line = cursor_u32(reply);
		if (reply->failed)
			break;
		named.dso = location->position.dso;
		named.is_inlined = true;
		frame->symbol = symbol_set_add(reader->symbols, named);
		frame->call_source = *source != '\0' ? intern(reader, source) : NULL;
		if (!frame->symbol || (*source != '\0' && !frame->call_source))
			return -ENOMEM;
	}
	return 0;
}

static int read_symbol(struct result_reader *reader, struct location *location,
                       const struct parser_result *result)
{
	const struct dso *dso = location->position.dso;

	if (result->flags & RESULT_NEW_SYMBOL)
		reader->named = read_names(&reader->reply);
	if (reader->reply.failed)
		return 0;
	if (result->flags & RESULT_STRIPPED_SYMBOL) {
		location->symbol = symbol_set_add(
			reader->symbols,
			(struct symbol){ .dso = dso, .start = result->symbol_address });
	} else if (result->flags & (RESULT_NEW_SYMBOL | RESULT_SAME_SYMBOL)) {
		/* The kernel's results are for its modules too. */
		if (reader->named.dso != dso) {
			reader->named.dso = dso;
			reader->symbol = symbol_set_add(reader->symbols, reader->named);
		}
		location->symbol = reader->symbol;
	} else {
		return 0;
	}
	location->symbol_address = result->symbol_address;
	location->is_entry = result->flags & RESULT_IS_ENTRY;
	return location->symbol ? 0 : -ENOMEM;
}

int result_reader_next(struct result_reader *reader, struct location *location,
                       struct pmud_error *error)
{
	struct parser_result result = {};

	cursor_number(&reader->reply, &result, sizeof(result));
	if (result.flags & RESULT_HAS_ADDRESS) {
		location->address = result.address;
		location->has_address = true;
	}
	if (read_symbol(reader, location, &result) < 0)
		return -ENOMEM;

	const char *source =
		result.flags & RESULT_HAS_SRCLINE ? cursor_sized_string(&reader->reply) : NULL;

	if (source && !reader->reply.failed) {
		location->source = intern(reader, source);
		location->line = result.line;
		if (!location->source)
			return -ENOMEM;
	}
	if (result.n_inlines > 0 &&
	    read_inlines(reader, location, MIN(result.n_inlines, PARSER_INLINES_MAX)) < 0)
		return -ENOMEM;
	return reader->reply.failed ? error_set(error, -EPIPE, "the parser crashed") : 0;
}
