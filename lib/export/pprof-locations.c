#include "lib/export/pprof-locations.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/export/stack-profile.h"
#include "lib/symbol/build-id.h"

int pprof_locations_observe(struct hashmap *mappings, struct maps *maps,
                            const struct record *record)
{
	if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
	    !record->mmap.executable)
		return 0;

	const struct map *found =
		maps_find(maps, record->pid, record->mmap.start, record_cpumode(record));

	/* Of the other kinds, an offset is the address already. */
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

static int cover_site(struct hashmap *mappings, const struct location *site)
{
	const size_t known = mappings->count;
	struct pprof_mapping *mapping = hashmap_ensure(mappings, site->position.dso->index, 0);

	if (!mapping)
		return -ENOMEM;
	mapping->first = mappings->count > known ? site->position.offset
	                                         : MIN(mapping->first, site->position.offset);
	mapping->last = MAX(mapping->last, site->position.offset);
	mapping->file = site->position.dso;
	mapping->has_functions |= site->symbol->name != NULL;
	mapping->has_lines |= site->source != NULL;
	return 0;
}

static int write_mapping(const struct pprof_mapping *mapping, const struct symbolizer *symbols,
                         struct pprof_encoder *encoder, struct pmud_error *error)
{
	const struct dso *file = mapping->file;
	const struct elf_info *elf = symbolizer_elf_info(symbols, file);
	const struct build_id *id =
		file->build_id.size == 0 && elf ? &elf->build_id : &file->build_id;
	struct buffer *message = &encoder->message;

	protobuf_number(message, MAPPING_ID, mapping->id);
	protobuf_number(message, MAPPING_START, mapping->first + mapping->bias);
	protobuf_number(message, MAPPING_LIMIT, mapping->last + mapping->bias + 1);
	protobuf_number(message, MAPPING_OFFSET, file->kind > DSO_VDSO ? 0 : mapping->first);
	protobuf_number(message, MAPPING_FILE, pprof_encoder_string(encoder, file->path));
	protobuf_number(message, MAPPING_BUILD_ID,
	                pprof_encoder_string(encoder, build_id_text(id).text));
	/* Without these, pprof looks for the file by its build-id, and may find what we did not. */
	protobuf_number(message, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
	protobuf_number(message, MAPPING_HAS_FILE_NAMES, mapping->has_lines);
	protobuf_number(message, MAPPING_HAS_LINES, mapping->has_lines);
	return pprof_encoder_write(encoder, PROFILE_MAPPING, error);
}

/* pprof takes the first for the program that the profile is of, so libraries come after. */
static int write_mappings(struct hashmap *mappings, const struct symbolizer *symbols,
                          struct pprof_encoder *encoder, struct pmud_error *error)
{
	uint32_t count = 0;
	int r = 0;

	for (uint32_t round = 0; round < 2; round++) {
		for (size_t i = 0; r == 0 && i < mappings->count; i++) {
			struct pprof_mapping *mapping = hashmap_at(mappings, i);

			if (!mapping->file ||
			    stack_profile_is_executable(mapping->file) != (round == 0))
				continue;
			mapping->id = ++count;
			r = write_mapping(mapping, symbols, encoder, error);
		}
	}
	return r;
}

/* The source file belongs to pprof's function, so inlined code makes another of the same name. */
static int write_function(struct hashmap *functions, const struct location *site,
                          struct pprof_encoder *encoder, uint32_t *ret_id, struct pmud_error *error)
{
	const struct symbol *function = site->symbol;
	const uint32_t source = pprof_encoder_string(encoder, site->source);
	const size_t known = functions->count;
	const struct hash_key *row = hashmap_ensure(functions, function->index, source);
	struct buffer *message = &encoder->message;

	if (!row)
		return error_oom(error);
	*ret_id = hashmap_index(functions, row) + 1;
	if (functions->count == known)
		return 0;

	protobuf_number(message, FUNCTION_ID, *ret_id);
	protobuf_number(message, FUNCTION_NAME, pprof_encoder_string(encoder, function->name));
	/* Where the two are equal pprof takes the name for C++, and cuts out what is in brackets.
	 */
	if (function->linkage_name && !text_equal(function->linkage_name, function->name))
		protobuf_number(message, FUNCTION_SYSTEM_NAME,
		                pprof_encoder_string(encoder, function->linkage_name));
	protobuf_number(message, FUNCTION_FILE, source);
	return pprof_encoder_write(encoder, PROFILE_FUNCTION, error);
}

static int write_location(const struct hashmap *mappings, uint32_t number,
                          const struct location *site, uint32_t function_id,
                          struct pprof_encoder *encoder, struct pmud_error *error)
{
	const struct pprof_mapping *mapping =
		site->position.dso ? hashmap_get(mappings, site->position.dso->index, 0) : NULL;
	struct buffer *message = &encoder->message;

	protobuf_number(message, LOCATION_ID, (uint64_t)number + 1);
	protobuf_number(message, LOCATION_MAPPING, mapping ? mapping->id : 0);
	protobuf_number(message, LOCATION_ADDRESS,
	                site->position.offset + (mapping ? mapping->bias : 0));
	if (function_id != 0) {
		protobuf_number(&encoder->submessage, LINE_FUNCTION, function_id);
		protobuf_number(&encoder->submessage, LINE_NUMBER, site->line);
		protobuf_move(message, LOCATION_LINE, &encoder->submessage);
	}
	return pprof_encoder_write(encoder, PROFILE_LOCATION, error);
}

int pprof_locations_write(struct hashmap *mappings, const struct symbolizer *symbols,
                          struct pprof_encoder *encoder, struct pmud_error *error)
{
	_cleanup_(hashmap_deinit) struct hashmap functions = HASHMAP_OF(struct hash_key);
	const size_t n_sites = symbolizer_n_locations(symbols);

	for (uint32_t i = 0; i < n_sites; i++)
		if (symbolizer_location(symbols, i)->position.dso &&
		    cover_site(mappings, symbolizer_location(symbols, i)) < 0)
			return error_oom(error);

	int r = write_mappings(mappings, symbols, encoder, error);

	for (uint32_t i = 0; r == 0 && i < n_sites; i++) {
		const struct location *site = symbolizer_location(symbols, i);
		uint32_t function_id = 0;

		if (site->symbol->name)
			r = write_function(&functions, site, encoder, &function_id, error);
		if (r == 0)
			r = write_location(mappings, i, site, function_id, encoder, error);
	}
	return r;
}
