#include "lib/symbol/symbolizer.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/string-pool.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/dso-errors.h"

/* The key is dso_offset_key() and the offset. */
struct location_slot {
	struct hash_key key;
	struct location location;
	bool wants_srcline;
	bool tried_srcline;
};

/*
 * The key is the DSO and an interned name. The symbol is allocated separately, so it never moves.
 */
struct symbol_slot {
	struct hash_key key;
	struct symbol *symbol;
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
	/* Every symbol, by signature, in index order. */
	struct hashmap symbols;
	/* The first symbol with each name, to detect overloads. */
	struct hashmap by_name;
	struct dso_errors errors;
	struct hashmap info;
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
		.symbols = HASHMAP_OF(struct symbol_slot),
		.by_name = HASHMAP_OF(struct symbol_slot),
		.info = HASHMAP_OF(struct elf_info_slot),
	};
	*ret = symbolizer;
	return 0;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	for (uint32_t i = 0; i < symbolizer->symbols.count; i++)
		free((void *)symbolizer_symbol(symbolizer, i));
	parser_client_deinit(&symbolizer->parser);
	string_pool_deinit(&symbolizer->strings);
	hashmap_deinit(&symbolizer->locations);
	hashmap_deinit(&symbolizer->symbols);
	hashmap_deinit(&symbolizer->by_name);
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
	slot_at(symbolizer, index)->wants_srcline = true;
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
	return ((const struct symbol_slot *)symbolizer->symbols.entries)[index].symbol;
}

size_t symbolizer_n_symbols(const struct symbolizer *symbolizer)
{
	return symbolizer->symbols.count;
}

const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbolizer,
                                           const struct dso *dso)
{
	const struct elf_info_slot *slot = hashmap_get(&symbolizer->info, dso->index, 0);

	return slot ? &slot->info : NULL;
}

static const char *intern(struct symbolizer *symbolizer, const char *text)
{
	return string_pool_intern(&symbolizer->strings, text, strlen(text));
}

/* If another symbol of the DSO has the same name, both are named with their parameters. */
static int name_overloads(struct symbolizer *symbolizer, struct symbol *symbol)
{
	struct symbol_slot *first = hashmap_ensure(&symbolizer->by_name, (uintptr_t)symbol->dso,
	                                           (uintptr_t)symbol->name);

	if (!first)
		return -ENOMEM;
	if (first->symbol) {
		first->symbol->name = first->symbol->signature;
		symbol->name = symbol->signature;
	} else {
		first->symbol = symbol;
	}
	return 0;
}

/* Finds the equal symbol, or adds one with copies of the strings. NULL if out of memory. */
static const struct symbol *find_or_add_symbol(struct symbolizer *symbolizer, struct symbol wanted)
{
	if (wanted.name) {
		wanted.name = intern(symbolizer, wanted.name);
		wanted.signature = intern(symbolizer, wanted.signature);
		wanted.linkage_name = intern(symbolizer, wanted.linkage_name);
		if (!wanted.name || !wanted.signature || !wanted.linkage_name)
			return NULL;
	}

	const struct hash_key key = { (uintptr_t)wanted.dso, (uintptr_t)wanted.signature };
	struct symbol_slot *slot = hashmap_get(&symbolizer->symbols, key.a, key.b);

	if (slot)
		return slot->symbol;
	wanted.index = (uint32_t)symbolizer->symbols.count;

	_cleanup_free_ struct symbol *symbol = malloc(sizeof(*symbol));

	slot = symbol ? hashmap_ensure(&symbolizer->symbols, key.a, key.b) : NULL;
	if (!slot)
		return NULL;
	*symbol = wanted;
	slot->symbol = TAKE(symbol);
	return name_overloads(symbolizer, slot->symbol) < 0 ? NULL : slot->symbol;
}

static int read_results(struct symbolizer *symbolizer, struct location_slot **entries, size_t count,
                        struct cursor reply, struct pmud_error *error)
{
	const struct symbol *symbol = NULL;
	struct symbol named = {};

	for (size_t i = 0; i < count; i++) {
		struct location *location = &entries[i]->location;
		struct parser_result result = {};

		cursor_number(&reply, &result, sizeof(result));
		if (result.flags & RESULT_NEW_SYMBOL) {
			named.linkage_name = cursor_sized_string(&reply);
			named.name = cursor_sized_string(&reply);
			named.signature = cursor_sized_string(&reply);
			symbol = NULL;
		}

		const char *source =
			result.flags & RESULT_HAS_SRCLINE ? cursor_sized_string(&reply) : NULL;

		if (reply.failed)
			return error_set(error, -EPIPE, "the parser crashed");
		if (result.flags & RESULT_HAS_ADDRESS) {
			location->address = result.address;
			location->has_address = true;
		}
		if (result.flags & (RESULT_NEW_SYMBOL | RESULT_SAME_SYMBOL)) {
			named.dso = location->position.dso;
			if (!symbol || symbol->dso != named.dso)
				symbol = find_or_add_symbol(symbolizer, named);
			if (!symbol)
				return -ENOMEM;
			location->symbol = symbol;
			location->symbol_address = result.symbol_address;
		}
		if (source) {
			location->source = intern(symbolizer, source);
			location->line = result.line;
			if (!location->source)
				return -ENOMEM;
		}
	}
	return 0;
}

static bool lacks_srcline(const struct location_slot *slot)
{
	return slot->wants_srcline && !slot->tried_srcline && slot->location.has_address;
}

/*
 * Sends the parser the batch's locations that still lack a symbol or, for PARSER_ELF_SRCLINES, a
 * source line, and stores the results.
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

		if (op == PARSER_ELF_SRCLINES ? lacks_srcline(slot) : !slot->location.symbol) {
			entries[request.n_offsets] = slot;
			offsets[request.n_offsets++] = slot->location.position.offset;
		}
	}
	if (request.n_offsets == 0)
		return 0;
	if (all->dso->ref_symbol)
		snprintf(request.ref_symbol, sizeof(request.ref_symbol), "%s",
		         all->dso->ref_symbol);

	const int r = parser_client_call(&symbolizer->parser, &request, files->fd, files->debug_fd,
	                                 offsets, &reply, error);
	const struct cursor results = { .at = (uint8_t *)reply.data, .left = reply.length };

	return r < 0 ? r : read_results(symbolizer, entries, request.n_offsets, results, error);
}

static int resolve_or_note(struct symbolizer *symbolizer, const struct location_batch *batch,
                           const struct dso_files *files, enum parser_op op)
{
	struct pmud_error error;
	const int r = resolve_missing(symbolizer, batch, files, op, &error);

	if (r < 0 && r != -ENOMEM)
		return dso_errors_add(&symbolizer->errors, batch->dso,
		                      op == PARSER_ELF_SRCLINES ? DSO_NO_SRCLINES : DSO_NO_SYMBOLS,
		                      error.message);
	return r;
}

/*
 * Tries perf's cached copy of kallsyms, because the kernel takes longer to generate /proc/kallsyms
 * than a large recording takes to read. The copy is right for the kernel image, but its modules may
 * be those of an earlier boot.
 */
static bool try_cached_kallsyms(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = { .fd = -1, .debug_fd = -1 };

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
	for (size_t i = 0; i < batch->count; i++)
		if (!batch->entries[i]->location.symbol &&
		    batch->entries[i]->location.position.offset > 0)
			return dso_errors_add(&symbolizer->errors, batch->dso, DSO_SOME_SYMBOLS,
			                      reason);
	return 0;
}

/* Code that a fork has inherited belongs to the nearest process that has written a perf map. */
static int resolve_jit(struct symbolizer *symbolizer, struct location_batch batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = { .fd = -1, .debug_fd = -1 };
	struct pmud_error error;

	while (dso_finder_open(&symbolizer->finder, batch.dso, &files, &error) < 0 &&
	       batch.dso->parent)
		batch.dso = batch.dso->parent;
	for (size_t i = 0; i < batch.count; i++)
		batch.entries[i]->location.position.dso = batch.dso;
	if (files.fd < 0)
		return dso_errors_add(&symbolizer->errors, batch.dso, DSO_NO_SYMBOLS,
		                      error.message);
	return resolve_or_note(symbolizer, &batch, &files, PARSER_PERF_MAP);
}

static int resolve_batch(struct symbolizer *symbolizer, const struct location_batch *batch)
{
	_cleanup_(dso_files_deinit) struct dso_files files = { .fd = -1, .debug_fd = -1 };
	const struct dso *dso = batch->dso;
	struct pmud_error error;

	if (!dso || dso->kind == DSO_ANONYMOUS || dso->kind == DSO_KSYMBOL)
		return 0;
	if (dso->kind == DSO_JIT)
		return resolve_jit(symbolizer, *batch);
	if (dso->kind == DSO_KERNEL && symbolizer->finder.source->hides_kernel)
		return dso_errors_add(&symbolizer->errors, dso, DSO_NO_SYMBOLS,
		                      "only root and the group pmud see the kernel's addresses");
	if (dso->kind == DSO_KERNEL && try_cached_kallsyms(symbolizer, batch))
		return 0;
	if (dso_finder_open(&symbolizer->finder, dso, &files, &error) < 0)
		return dso_errors_add(&symbolizer->errors, dso, DSO_NO_SYMBOLS, error.message);
	if (dso->kind == DSO_KERNEL)
		return resolve_or_note(symbolizer, batch, &files, PARSER_KALLSYMS);

	struct elf_info_slot *slot = hashmap_ensure(&symbolizer->info, dso->index, 0);

	if (!slot)
		return -ENOMEM;
	slot->info = files.info;

	int r = resolve_or_note(symbolizer, batch, &files, PARSER_ELF_SYMBOLS);

	if (r >= 0)
		r = note_file_problems(symbolizer, batch, &files);
	return r < 0 ? r : resolve_or_note(symbolizer, batch, &files, PARSER_ELF_SRCLINES);
}

/* Fills in what the parser did not resolve, so that every location has an address and a symbol. */
static int finish_location(struct symbolizer *symbolizer, struct location_slot *slot)
{
	struct location *location = &slot->location;
	const struct dso *dso = location->position.dso;
	const char *name = dso && dso->kind == DSO_KSYMBOL ? dso->path : NULL;

	slot->tried_srcline = slot->wants_srcline;
	if (!location->has_address)
		location->address = location->position.offset;
	if (!location->symbol)
		location->symbol =
			find_or_add_symbol(symbolizer, (struct symbol){ .name = name,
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

static int compare_locations(const void *left, const void *right)
{
	const struct location_slot *a = *(struct location_slot *const *)left;
	const struct location_slot *b = *(struct location_slot *const *)right;
	const uint64_t dso_a = symtab_dso(a) ? symtab_dso(a)->index : UINT64_MAX;
	const uint64_t dso_b = symtab_dso(b) ? symtab_dso(b)->index : UINT64_MAX;

	if (dso_a != dso_b)
		return dso_a < dso_b ? -1 : 1;
	return (a->key.b > b->key.b) - (a->key.b < b->key.b);
}

int symbolizer_resolve(struct symbolizer *symbolizer)
{
	_cleanup_free_ struct location_slot **entries =
		calloc(symbolizer->locations.count + 1, sizeof(struct location_slot *));
	size_t count = 0;
	int r = 0;

	if (!entries)
		return -ENOMEM;
	for (size_t i = 0; i < symbolizer->locations.count; i++)
		if (!slot_at(symbolizer, i)->location.symbol ||
		    lacks_srcline(slot_at(symbolizer, i)))
			entries[count++] = slot_at(symbolizer, i);
	qsort(entries, count, sizeof(struct location_slot *), compare_locations);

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
	return r < 0 ? r : dso_errors_note(&symbolizer->errors, symbolizer->finder.source);
}
