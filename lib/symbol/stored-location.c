#include "lib/symbol/stored-location.h"

static const struct symbol *add_symbol(struct symbol_set *symbols, const struct dso *dso,
                                       const struct stored_frame *frame, bool is_inlined)
{
	return symbol_set_add(symbols, (struct symbol){ .name = frame->name,
	                                                .signature = frame->signature,
	                                                .linkage_name = frame->linkage_name,
	                                                .start = frame->name ? 0 : frame->address,
	                                                .is_inlined = is_inlined,
	                                                .dso = dso });
}

static int set_inlines(struct location *location, const struct stored_location *stored,
                       struct symbol_set *symbols, bool with_srclines)
{
	const size_t count = stored->n_frames - 1;
	struct inline_frame *inlines = calloc(count, sizeof(*inlines));

	if (!inlines)
		return -ENOMEM;
	free((void *)location->inlines);
	location->inlines = inlines;
	location->n_inlines = (uint32_t)count;
	for (size_t i = 0; i < count; i++) {
		inlines[i].symbol =
			add_symbol(symbols, location->position.dso, &stored->frames[i + 1], true);
		if (!inlines[i].symbol)
			return -ENOMEM;
		if (with_srclines) {
			inlines[i].call_source = stored->frames[i].source;
			inlines[i].call_line = stored->frames[i].line;
		}
	}
	return 0;
}

int location_from_stored(struct location *location, const struct stored_location *stored,
                         struct symbol_set *symbols, bool with_inlines, bool with_srclines)
{
	location->address = stored->address;
	location->has_address = stored->has_address;
	location->is_entry = stored->is_entry;
	if (stored->n_frames == 0)
		return 0;

	location->symbol = add_symbol(symbols, location->position.dso, &stored->frames[0], false);
	location->symbol_address = stored->frames[0].address;
	if (!location->symbol)
		return -ENOMEM;
	if (with_srclines) {
		location->source = stored->frames[stored->n_frames - 1].source;
		location->line = stored->frames[stored->n_frames - 1].line;
	}
	return with_inlines && stored->n_frames > 1
	               ? set_inlines(location, stored, symbols, with_srclines)
	               : 0;
}
