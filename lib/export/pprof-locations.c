#include "lib/export/pprof-locations.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/export/stack-profile.h"
#include "lib/symbol/build-id.h"

int pprof_locations_add_mmap(struct hashmap *mappings, struct maps *maps,
                             const struct record *record)
{
	if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
	    !record->mmap.executable)
		return 0;

	const struct map *found =
		maps_find(maps, record->pid, record->mmap.start, record_cpumode(record));

	/* For the kinds of DSO after DSO_VDSO, an offset is already the address. */
	if (!found || found->dso->kind > DSO_VDSO || hashmap_get(mappings, found->dso->index, 0))
		return 0;

	struct pprof_mapping *mapping = hashmap_ensure(mappings, found->dso->index, 0);

	if (!mapping)
		return -ENOMEM;
	mapping->bias = found->start - found->offset;
	mapping->first = found->offset;
	mapping->last = found->end - 1 - mapping->bias;
	return 0;
}

static int extend_mapping(struct hashmap *mappings, const struct location *location)
{
	const size_t n_before = mappings->count;
	struct pprof_mapping *mapping = hashmap_ensure(mappings, location->position.dso->index, 0);

	if (!mapping)
		return -ENOMEM;
	mapping->first = mappings->count > n_before
	                         ? location->position.offset
	                         : MIN(mapping->first, location->position.offset);
	mapping->last = MAX(mapping->last, location->position.offset);
	mapping->dso = location->position.dso;
	if (location->symbol->name)
		mapping->has_functions = true;
	if (location->source)
		mapping->has_lines = true;
	return 0;
}

static int write_mapping(const struct pprof_mapping *mapping, const struct symbolizer *symbolizer,
                         struct pprof_encoder *encoder, struct pmud_error *error)
{
	const struct dso *dso = mapping->dso;
	const struct elf_info *elf = symbolizer_elf_info(symbolizer, dso);
	const struct build_id *id =
		dso->build_id.size == 0 && elf ? &elf->build_id : &dso->build_id;
	struct buffer *message = &encoder->message;

	protobuf_number(message, MAPPING_ID, mapping->id);
	protobuf_number(message, MAPPING_START, mapping->first + mapping->bias);
	protobuf_number(message, MAPPING_LIMIT, mapping->last + mapping->bias + 1);
	protobuf_number(message, MAPPING_OFFSET, dso->kind > DSO_VDSO ? 0 : mapping->first);
	protobuf_number(message, MAPPING_FILE, pprof_encoder_string(encoder, dso->path));
	protobuf_number(message, MAPPING_BUILD_ID,
	                pprof_encoder_string(encoder, build_id_text(id).text));
	/*
	 * If these are false, pprof looks the file up by its build-id, and may find symbols that
	 * pmud did not.
	 */
	protobuf_number(message, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
	protobuf_number(message, MAPPING_HAS_FILE_NAMES, mapping->has_lines);
	protobuf_number(message, MAPPING_HAS_LINES, mapping->has_lines);
	protobuf_number(message, MAPPING_HAS_INLINE_FRAMES, mapping->has_lines);
	return pprof_encoder_write(encoder, PROFILE_MAPPING, error);
}

/* pprof treats the first mapping as the main binary, so executables go before libraries. */
static int write_mappings(struct hashmap *mappings, const struct symbolizer *symbolizer,
                          struct pprof_encoder *encoder, struct pmud_error *error)
{
	uint32_t count = 0;
	int r = 0;

	for (uint32_t pass = 0; pass < 2; pass++) {
		for (size_t i = 0; r == 0 && i < mappings->count; i++) {
			struct pprof_mapping *mapping = hashmap_at(mappings, i);

			if (!mapping->dso ||
			    stack_profile_is_executable(mapping->dso) != (pass == 0))
				continue;
			mapping->id = ++count;
			r = write_mapping(mapping, symbolizer, encoder, error);
		}
	}
	return r;
}

/*
 * In pprof a Function has one source file, so code from an included file needs a second Function
 * of the same name.
 */
static int write_function(struct hashmap *functions, const struct symbol *symbol, const char *file,
                          struct pprof_encoder *encoder, uint32_t *ret_id, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer stripped = {};
	const uint32_t source = pprof_encoder_string(encoder, file);
	const size_t n_before = functions->count;
	const struct hash_key *entry = hashmap_ensure(functions, symbol->index, source);
	struct buffer *message = &encoder->message;

	if (!entry)
		return error_oom(error);
	*ret_id = hashmap_index(functions, entry) + 1;
	if (functions->count == n_before)
		return 0;

	if (!symbol->name)
		stack_profile_name_stripped(&stripped, symbol);

	const char *name = symbol->name ?: buffer_text(&stripped);

	protobuf_number(message, FUNCTION_ID, *ret_id);
	protobuf_number(message, FUNCTION_NAME, pprof_encoder_string(encoder, name));
	/*
	 * If the two names are equal, pprof simplifies the name as C++ and removes what is in
	 * brackets.
	 */
	if (symbol->linkage_name && !text_equal(symbol->linkage_name, name))
		protobuf_number(message, FUNCTION_SYSTEM_NAME,
		                pprof_encoder_string(encoder, symbol->linkage_name));
	protobuf_number(message, FUNCTION_FILE, source);
	return pprof_encoder_write(encoder, PROFILE_FUNCTION, error);
}

/* A frame's line is that of the call that was inlined next, or in the last frame the location's. */
static struct inline_frame place_in_frame(const struct location *location, uint32_t frame)
{
	if (frame < location->n_inlines)
		return location->inlines[frame];
	return (struct inline_frame){ .call_source = location->source,
		                      .call_line = location->line };
}

static int write_location(const struct hashmap *mappings, struct hashmap *functions,
                          uint32_t number, const struct location *location,
                          struct pprof_encoder *encoder, struct pmud_error *error)
{
	const struct pprof_mapping *mapping =
		location->position.dso ? hashmap_get(mappings, location->position.dso->index, 0)
				       : NULL;
	const bool has_function = location->symbol->name || location->symbol->start != 0;
	const uint32_t n_frames = has_function ? location_n_frames(location) : 0;
	struct buffer *message = &encoder->message;
	uint32_t function_ids[1 + PARSER_INLINES_MAX];

	for (uint32_t frame = 0; frame < n_frames; frame++) {
		const int r = write_function(functions, location_frame_symbol(location, frame),
		                             place_in_frame(location, frame).call_source, encoder,
		                             &function_ids[frame], error);

		if (r < 0)
			return r;
	}
	protobuf_number(message, LOCATION_ID, (uint64_t)number + 1);
	protobuf_number(message, LOCATION_MAPPING, mapping ? mapping->id : 0);
	protobuf_number(message, LOCATION_ADDRESS,
	                location->position.offset + (mapping ? mapping->bias : 0));
	for (uint32_t frame = n_frames; frame-- > 0;) {
		protobuf_number(&encoder->submessage, LINE_FUNCTION, function_ids[frame]);
		protobuf_number(&encoder->submessage, LINE_NUMBER,
		                place_in_frame(location, frame).call_line);
		protobuf_move(message, LOCATION_LINE, &encoder->submessage);
	}
	return pprof_encoder_write(encoder, PROFILE_LOCATION, error);
}

int pprof_locations_write(struct hashmap *mappings, const struct symbolizer *symbolizer,
                          const bool *is_used, struct pprof_encoder *encoder,
                          struct pmud_error *error)
{
	_cleanup_(hashmap_deinit) struct hashmap functions = HASHMAP_OF(struct hash_key);
	const size_t n_locations = symbolizer_n_locations(symbolizer);

	for (uint32_t i = 0; i < n_locations; i++)
		if (symbolizer_location(symbolizer, i)->position.dso &&
		    extend_mapping(mappings, symbolizer_location(symbolizer, i)) < 0)
			return error_oom(error);

	int r = write_mappings(mappings, symbolizer, encoder, error);

	for (uint32_t i = 0; r == 0 && i < n_locations; i++)
		if (is_used[i])
			r = write_location(mappings, &functions, i,
			                   symbolizer_location(symbolizer, i), encoder, error);
	return r;
}
