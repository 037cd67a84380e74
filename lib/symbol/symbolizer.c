#include "lib/symbol/symbolizer.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/sort.h"
#include "lib/base/string-pool.h"
#include "lib/symbol/dso-errors.h"
#include "lib/symbol/result-reader.h"
#include "lib/symbol/stored-location.h"

enum {
	/* With stored names each file has a note of its own, so only this many are shown. */
	STORED_NOTES_MAX = 6
};

/* What is known of a location beyond its symbol. Each includes the one before. */
enum location_detail {
	DETAIL_NONE,
	DETAIL_INLINES,
	DETAIL_SRCLINE
};

/* The key is dso_offset_key() and the offset. */
struct location_slot {
	struct hash_key key;
	struct location location;
	enum location_detail wanted;
	enum location_detail tried;
};

/* The key is the DSO's index. */
struct elf_info_slot {
	struct hash_key key;
	struct elf_info info;
};

struct symbolizer {
	struct dso_finder finder;
	struct parser_client parser;
	struct string_pool strings;
	struct hashmap locations;
	struct symbol_set symbols;
	struct dso_errors errors;
	struct hashmap info;
	size_t n_stored_notes;
};

/* The locations in one DSO, or in the kernel and its modules, by rising offset. */
struct location_batch {
	const struct dso *dso;
	struct location_slot **entries;
	size_t count;
};

int symbolizer_new(struct record_source *source, const char *binary, struct symbolizer **ret)
{
	struct symbolizer *symbolizer = malloc(sizeof(*symbolizer));

	if (!symbolizer)
		return -ENOMEM;
	*symbolizer = (struct symbolizer){
		.finder = { source, binary, &symbolizer->parser },
		.locations = HASHMAP_OF(struct location_slot),
		.symbols = SYMBOL_SET_EMPTY,
		.info = HASHMAP_OF(struct elf_info_slot),
	};
	*ret = symbolizer;
	return 0;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	for (uint32_t i = 0; i < symbolizer->locations.count; i++)
		free((void *)symbolizer_location(symbolizer, i)->inlines);
	parser_client_deinit(&symbolizer->parser);
	string_pool_deinit(&symbolizer->strings);
	hashmap_deinit(&symbolizer->locations);
	symbol_set_deinit(&symbolizer->symbols);
	dso_errors_deinit(&symbolizer->errors);
	hashmap_deinit(&symbolizer->info);
	free(symbolizer);
}

static struct location_slot *slot_at(const struct symbolizer *symbolizer, size_t index)
{
	return (struct location_slot *)symbolizer->locations.entries + index;
}

int symbolizer_add(struct symbolizer *symbolizer, struct dso_offset position, uint32_t *ret_index)
{
	struct location_slot *slot =
		hashmap_ensure(&symbolizer->locations, dso_offset_key(position), position.offset);

	if (!slot)
		return -ENOMEM;
	slot->location.position = position;
	*ret_index = (uint32_t)(slot - slot_at(symbolizer, 0));
	return 0;
}

void symbolizer_want_srcline(struct symbolizer *symbolizer, uint32_t index)
{
	slot_at(symbolizer, index)->wanted = DETAIL_SRCLINE;
}

void symbolizer_want_inlines(struct symbolizer *symbolizer, uint32_t index)
{
	struct location_slot *slot = slot_at(symbolizer, index);

	slot->wanted = MAX(slot->wanted, DETAIL_INLINES);
}

const struct dso_finder *symbolizer_finder(const struct symbolizer *symbolizer)
{
	return &symbolizer->finder;
}

const struct location *symbolizer_location(const struct symbolizer *symbolizer, uint32_t index)
{
	return &slot_at(symbolizer, index)->location;
}

size_t symbolizer_n_locations(const struct symbolizer *symbolizer)
{
	return symbolizer->locations.count;
}

const struct symbol *symbolizer_symbol(const struct symbolizer *symbolizer, uint32_t index)
{
	return symbol_set_at(&symbolizer->symbols, index);
}

size_t symbolizer_n_symbols(const struct symbolizer *symbolizer)
{
	return symbolizer->symbols.by_signature.count;
}

const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbolizer,
                                           const struct dso *dso)
{
	const struct elf_info_slot *slot = hashmap_get(&symbolizer->info, dso->index, 0);

	return slot ? &slot->info : NULL;
}

static bool lacks_detail(const struct location_slot *slot)
{
	return slot->wanted > slot->tried && slot->location.has_address;
}

static bool is_for(const struct location_slot *slot, enum parser_op op)
{
	if (op == PARSER_ELF_SRCLINES || op == PARSER_ELF_INLINES)
		return lacks_detail(slot) &&
		       (slot->wanted == DETAIL_SRCLINE) == (op == PARSER_ELF_SRCLINES);
	return !slot->location.symbol;
}

/* Sends the parser those of the batch's locations that lack what op gives, and stores the results.
 */
static int resolve_missing(struct symbolizer *symbolizer, const struct location_batch *all,
                           const struct dso_files *files, enum parser_op op,
                           struct pmud_error *error)
{
	struct parser_request request = { .op = op, .ref_address = all->dso->ref_address };
	_cleanup_free_ struct location_slot **entries =
		calloc(all->count + 1, sizeof(struct location_slot *));
	_cleanup_free_ uint64_t *offsets = calloc(all->count + 1, sizeof(*offsets));
	_cleanup_(buffer_deinit) struct buffer reply = {};

	if (!entries || !offsets)
		return -ENOMEM;
	for (size_t i = 0; i < all->count; i++) {
		struct location_slot *slot = all->entries[i];

		if (is_for(slot, op)) {
			entries[request.n_offsets] = slot;
			offsets[request.n_offsets++] =
				slot->location.position.offset +
				(op == PARSER_PERF_MAP ? all->dso->jit_bias : 0);
		}
	}
	if (request.n_offsets == 0)
		return 0;
	if (all->dso->ref_symbol)
		snprintf(request.ref_symbol, sizeof(request.ref_symbol), "%s",
		         all->dso->ref_symbol);

	const int fds[] = { files->fd, files->debug_fd, files->supplement_fd };
	int r = parser_client_call_with_files(&symbolizer->parser, &request, fds, offsets, &reply,
	                                      error);
	struct result_reader reader = { .reply = { (uint8_t *)reply.data, reply.length },
		                        .symbols = &symbolizer->symbols,
		                        .strings = &symbolizer->strings };

	for (size_t i = 0; r >= 0 && i < request.n_offsets; i++)
		r = result_reader_next(&reader, &entries[i]->location, error);
	return r;
}

static int resolve_or_note(struct symbolizer *symbolizer, const struct location_batch *batch,
                           const struct dso_files *files, enum parser_op op, enum dso_error kind)
{
	struct pmud_error error;
	const int r = resolve_missing(symbolizer, batch, files, op, &error);

	return r < 0 && r != -ENOMEM
	               ? dso_errors_add(&symbolizer->errors, batch->dso, kind, error.message)
	               : r;
}

/*
 * Tries perf's cached copy of kallsyms, because the kernel takes longer to generate /proc/kallsyms
 * than a large recording takes to read. The copy is right for the kernel image, but its modules may
 * be those of an earlier boot.
 */
static bool try_cached_kallsyms(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = DSO_FILES_EMPTY;

	for (size_t i = 0; i < batch->count; i++)
		if (batch->entries[i]->location.position.dso->kind != DSO_KERNEL)
			return false;
	if (batch->dso->ref_address != 0)
		files.fd = dso_finder_open_kallsyms_copy(&symbolizer->finder, batch->dso);
	return files.fd >= 0 &&
	       resolve_missing(symbolizer, batch, &files, PARSER_KALLSYMS, NULL) >= 0;
}

static int note_file_problems(struct symbolizer *symbolizer, const struct location_batch *batch,
                              const struct dso_files *files)
{
	const char *reason = symbolizer->finder.source->is_live
	                             ? "stripped, with no debug file under /usr/lib/debug/.build-id"
	                             : "stripped, with no debug file here";

	if (files->is_unverified)
		return dso_errors_add(&symbolizer->errors, batch->dso, DSO_UNVERIFIED,
		                      "changed after the recording began, perhaps after it ran");

	if (!files->is_stripped || batch->dso->kind != DSO_FILE)
		return 0;
	/* Offset 0 is the ELF header, which callers add only to have the file identified. */
	for (size_t i = 0; i < batch->count; i++) {
		const struct location *location = &batch->entries[i]->location;

		if ((!location->symbol || !location->symbol->name) && location->position.offset > 0)
			return dso_errors_add(&symbolizer->errors, batch->dso, DSO_SOME_SYMBOLS,
			                      reason);
	}
	return 0;
}

/* Code that a fork has inherited belongs to the nearest process that has written a perf map. */
static int resolve_jit(struct symbolizer *symbolizer, struct location_batch batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = DSO_FILES_EMPTY;
	struct pmud_error error;

	while (dso_finder_open(&symbolizer->finder, batch.dso, &files, &error) < 0 &&
	       batch.dso->parent)
		batch.dso = batch.dso->parent;
	for (size_t i = 0; i < batch.count; i++)
		batch.entries[i]->location.position.dso = batch.dso;
	if (files.fd < 0)
		return dso_errors_add(&symbolizer->errors, batch.dso, DSO_NO_SYMBOLS,
		                      error.message);
	return resolve_or_note(symbolizer, &batch, &files, PARSER_PERF_MAP, DSO_NO_SYMBOLS);
}

/* The file is not an ELF file, or is gone, so the perf map of its process may name its code. */
static int resolve_jit_in_file(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = DSO_FILES_EMPTY;
	char path[32];
	const struct dso map = { .kind = DSO_JIT, .path = path, .pid = batch->dso->pid };
	struct pmud_error error;

	snprintf(path, sizeof(path), DSO_PERF_MAP_FORMAT, map.pid);
	if (dso_finder_open(&symbolizer->finder, &map, &files, &error) < 0)
		return dso_errors_add(&symbolizer->errors, batch->dso, DSO_NO_SYMBOLS,
		                      error.message);
	for (size_t i = 0; i < batch->count; i++) {
		struct location_slot *slot = batch->entries[i];

		slot->location.address = slot->location.position.offset + batch->dso->jit_bias;
		slot->location.has_address = true;
	}
	return resolve_or_note(symbolizer, batch, &files, PARSER_PERF_MAP, DSO_NO_SYMBOLS);
}

static int add_stored_dso(struct symbolizer *symbolizer, const struct dso *dso,
                          const struct stored_location *stored)
{
	struct record_source *source = symbolizer->finder.source;
	struct elf_info_slot *slot =
		stored->is_elf ? hashmap_ensure(&symbolizer->info, dso->index, 0) : NULL;

	if (stored->is_elf && !slot)
		return -ENOMEM;
	if (slot)
		slot->info = (struct elf_info){ .build_id = dso->build_id,
			                        .text_address = stored->text_address };
	if (symbol_set_add_build(&symbolizer->symbols, dso, &dso->build_id, 0) < 0)
		return -ENOMEM;
	if (!stored->note || text_list_contains(&source->notes, stored->note))
		return 0;
	if (symbolizer->n_stored_notes++ >= STORED_NOTES_MAX)
		return record_source_note(source, "More files lack some of their names.");
	return record_source_note(source, "%s", stored->note);
}

static int resolve_stored(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	const struct stored_names *names = symbolizer->finder.source->stored_names;
	const struct dso *last = NULL;
	struct stored_location stored;

	for (size_t i = 0; i < batch->count; i++) {
		struct location_slot *slot = batch->entries[i];
		const struct dso_offset position = slot->location.position;

		names->find(names, position.dso, position.offset, &stored);
		if ((position.dso != last &&
		     add_stored_dso(symbolizer, position.dso, &stored) < 0) ||
		    location_from_stored(&slot->location, &stored, &symbolizer->symbols,
		                         slot->wanted >= DETAIL_INLINES,
		                         slot->wanted >= DETAIL_SRCLINE) < 0)
			return -ENOMEM;
		last = position.dso;
	}
	return 0;
}

static int resolve_batch(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = DSO_FILES_EMPTY;
	const struct dso *dso = batch->dso;
	struct pmud_error error;

	if (!dso || dso->kind == DSO_ANONYMOUS || dso->kind == DSO_KSYMBOL)
		return 0;
	if (symbolizer->finder.source->stored_names)
		return resolve_stored(symbolizer, batch);
	if (dso->kind == DSO_JIT)
		return resolve_jit(symbolizer, *batch);
	if (dso->kind == DSO_KERNEL && symbolizer->finder.source->hides_kernel)
		return dso_errors_add(&symbolizer->errors, dso, DSO_NO_SYMBOLS,
		                      "only root and the group pmud see the kernel's addresses");
	if (dso->kind == DSO_KERNEL && try_cached_kallsyms(symbolizer, batch))
		return 0;
	if (dso_finder_open(&symbolizer->finder, dso, &files, &error) < 0) {
		if (dso->may_be_jit && dso->build_id.size == 0)
			return resolve_jit_in_file(symbolizer, batch);
		if (dso->build_id.size > 0 &&
		    symbol_set_add_build(&symbolizer->symbols, dso, &dso->build_id, 0) < 0)
			return -ENOMEM;
		return dso_errors_add(&symbolizer->errors, dso, DSO_NO_SYMBOLS, error.message);
	}
	if (dso->kind == DSO_KERNEL)
		return resolve_or_note(symbolizer, batch, &files, PARSER_KALLSYMS, DSO_NO_SYMBOLS);

	struct elf_info_slot *slot = hashmap_ensure(&symbolizer->info, dso->index, 0);

	if (!slot || symbol_set_add_build(&symbolizer->symbols, dso, &files.info.build_id,
	                                  files.info.layout) < 0)
		return -ENOMEM;
	slot->info = files.info;

	int r = resolve_or_note(symbolizer, batch, &files, PARSER_ELF_SYMBOLS, DSO_NO_SYMBOLS);

	if (r >= 0)
		r = note_file_problems(symbolizer, batch, &files);
	if (r >= 0)
		r = resolve_or_note(symbolizer, batch, &files, PARSER_ELF_INLINES, DSO_NO_INLINES);
	if (r >= 0)
		r = resolve_or_note(symbolizer, batch, &files, PARSER_ELF_SRCLINES,
		                    DSO_NO_SRCLINES);
	return r;
}

/* Fills in what the parser did not resolve, so that every location has an address and a symbol. */
static int finish_location(struct symbolizer *symbolizer, struct location_slot *slot)
{
	struct location *location = &slot->location;
	const struct dso *dso = location->position.dso;
	const char *name = dso && dso->kind == DSO_KSYMBOL ? dso->path : NULL;

	slot->tried = slot->wanted;
	if (!location->has_address)
		location->address = location->position.offset;
	if (!location->symbol)
		location->symbol =
			symbol_set_add(&symbolizer->symbols, (struct symbol){ .name = name,
		                                                              .signature = name,
		                                                              .linkage_name = name,
		                                                              .dso = dso });
	return location->symbol ? 0 : -ENOMEM;
}

/* The DSO whose symbol table covers the location. For a module that is the kernel. */
static const struct dso *symtab_dso(const struct location_slot *slot)
{
	const struct dso *dso = slot->location.position.dso;

	return dso && dso->kernel ? dso->kernel : dso;
}

/* Sorts by symtab_dso(), and then by offset. */
static int sort_locations(struct location_slot **entries, size_t count)
{
	_cleanup_free_ struct keyed_slot {
		uint64_t key;
		struct location_slot *slot;
	} *keyed = calloc(count + 1, sizeof(*keyed));

	if (!keyed)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		keyed[i] = (struct keyed_slot){ entries[i]->key.b, entries[i] };
	if (sort_by_key(keyed, count, sizeof(*keyed)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		keyed[i].key =
			symtab_dso(keyed[i].slot) ? symtab_dso(keyed[i].slot)->index : UINT64_MAX;
	if (sort_by_key(keyed, count, sizeof(*keyed)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		entries[i] = keyed[i].slot;
	return 0;
}

int symbolizer_resolve(struct symbolizer *symbolizer)
{
	_cleanup_free_ struct location_slot **entries =
		calloc(symbolizer->locations.count + 1, sizeof(struct location_slot *));
	size_t count = 0;

	if (!entries)
		return -ENOMEM;
	for (size_t i = 0; i < symbolizer->locations.count; i++)
		if (!slot_at(symbolizer, i)->location.symbol ||
		    lacks_detail(slot_at(symbolizer, i)))
			entries[count++] = slot_at(symbolizer, i);

	int r = sort_locations(entries, count);

	for (size_t first = 0; r >= 0 && first < count;) {
		struct location_batch batch = { symtab_dso(entries[first]), &entries[first], 0 };

		while (first + batch.count < count &&
		       symtab_dso(batch.entries[batch.count]) == batch.dso)
			batch.count++;
		r = resolve_batch(symbolizer, &batch);
		first += batch.count;
	}
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = finish_location(symbolizer, entries[i]);
	symbol_set_number_builds(&symbolizer->symbols);
	return r < 0 ? r : dso_errors_note(&symbolizer->errors, symbolizer->finder.source);
}
