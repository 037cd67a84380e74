#include "lib/history/sample-resolver.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/history/blocks.h"
#include "lib/symbol/symbolizer.h"

#include <fcntl.h>
#include <sys/mman.h>

/* A source that has no records. It opens the symbols whose key is a DSO's inode. */
struct symbols_source {
	struct record_source source;
	struct history_db *db;
	/* For the visitor. */
	bool is_kernel;
	int fd;
};

struct name_resolver {
	struct sample_names *names;
	struct record_source *source;
	const struct resolver_options *options;
	struct symbolizer *symbolizer;
	/* One for each file, since the symbolizer keeps pointers to them. */
	struct dso *dsos;
	/* The locations to name, by file. */
	uint32_t *locations;
	size_t count;
};

uint64_t symbols_key_of_kernel(void)
{
	_cleanup_free_ char *id = NULL;

	file_read_attributef(&id, "/proc/sys/kernel/random/%s", "boot_id");
	return symbols_key(id ? hash_add_text(0, id, strlen(id)) : 0);
}

/* The kernel's symbols were compressed before they were stored. An extract is used as it is. */
static int copy_to_memory_file(void *userdata, const struct history_block *block)
{
	struct symbols_source *symbols = userdata;
	_cleanup_(buffer_deinit) struct buffer text = {};
	const int r = symbols->is_kernel
	                      ? history_decompress(symbols->db, block->data, block->size, &text)
	                      : 0;

	if (r < 0)
		return r;

	const void *bytes = symbols->is_kernel ? text.data : block->data;
	const size_t size = symbols->is_kernel ? text.length : block->size;

	closep(&symbols->fd);
	symbols->fd = memfd_create("symbols", MFD_CLOEXEC);
	return symbols->fd >= 0 && pwrite(symbols->fd, bytes, size, 0) == (ssize_t)size ? 0
	                                                                                : -ENOMEM;
}

static int open_symbols(struct record_source *source, const struct dso *dso)
{
	struct symbols_source *symbols = (struct symbols_source *)source;
	const struct history_sample_view *view = &symbols->db->samples;
	const struct history_filter filter = { .kind = HISTORY_SAMPLES, .cgroup = dso->inode };
	int fd = -ESTALE;

	symbols->is_kernel = dso->kind == DSO_KERNEL;
	/* Modules and BPF programs come and go, so the running kernel knows better than its copy.
	 */
	if (symbols->is_kernel && dso->inode == symbols_key_of_kernel())
		fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	if (!symbols->is_kernel && view->open_extract)
		fd = view->open_extract(view->userdata, dso->inode);
	if (fd >= 0)
		return fd;

	const int r = history_blocks_visit(symbols->db, &filter, copy_to_memory_file, symbols);

	if (r < 0)
		closep(&symbols->fd);
	return symbols->fd >= 0 ? take_fd(&symbols->fd) : fd;
}

static uint32_t add_function(struct sample_names *names, const struct symbol *symbol,
                             uint64_t address)
{
	/* The short name of an overload has been replaced, but the signature tells them apart. */
	const struct kept_function function = {
		.name = sample_names_text(names, symbol->name),
		.signature = sample_names_text(names, symbol->signature),
		.linkage_name = sample_names_text(names, symbol->linkage_name),
		.address = symbol->name ? address : symbol->start,
	};

	return symbol->name || symbol->start != 0 ? sample_names_add_function(names, &function)
	                                          : KEPT_NONE;
}

static uint32_t add_frames(struct sample_names *names, const struct location *location)
{
	const uint32_t count = MIN(location_n_frames(location), STORED_FRAMES_MAX);
	const struct symbol *symbol = location->symbol;
	uint32_t outer = KEPT_NONE;

	for (uint32_t i = 0; i < count; i++) {
		const struct inline_frame *call =
			i < location->n_inlines ? &location->inlines[i] : NULL;
		const char *source = call ? call->call_source : location->source;
		struct kept_frame frame = {
			.source = sample_names_text(names, source),
			.function =
				add_function(names, symbol, i == 0 ? location->symbol_address : 0),
			.outer = outer,
			.depth = i + 1,
		};

		if (source)
			frame.line = call ? call->call_line : location->line;
		if (count > 1 || source || frame.function != KEPT_NONE)
			outer = sample_names_add_frame(names, &frame);
		if (!call)
			break;
		symbol = call->symbol;
	}
	return outer;
}

/* A fork's JIT code may have turned out to be its parent's, so dso need not be the file's own. */
static uint32_t add_named_file(struct name_resolver *resolver, struct kept_file file,
                               const struct dso *dso)
{
	const struct elf_info *elf = symbolizer_elf_info(resolver->symbolizer, dso);
	const struct text_list *notes = &resolver->source->notes;

	file.path = sample_names_text(resolver->names, dso->path);
	file.note = sample_names_text(resolver->names, notes->count > 0 ? notes->items[0] : NULL);
	file.symbols = 0;
	file.generation = 0;
	file.origin = NULL;
	if (elf) {
		file.flags |= KEPT_FILE_ELF;
		file.build_id = elf->build_id;
		file.text_address = elf->text_address;
	}
	if (file.build_id.size > 0 || file.kind != DSO_FILE)
		file.version = 0;
	return sample_names_add_file(resolver->names, &file);
}

static void add_twin(struct sample_names *names, uint32_t index, uint32_t file,
                     const struct location *location)
{
	struct kept_location twin = {
		.key = { file, location->position.offset },
		.address = location->has_address ? location->address : 0,
		.frame = add_frames(names, location),
	};

	if (location->has_address)
		twin.flags |= KEPT_LOCATION_HAS_ADDRESS;
	if (location->is_entry)
		twin.flags |= KEPT_LOCATION_ENTRY;

	const uint32_t added = sample_names_add_location(names, &twin);

	((struct kept_location *)hashmap_at(&names->locations, index))->twin = added;
}

static const struct dso *dso_of(struct name_resolver *resolver, const struct kept_file *file)
{
	const uint32_t index = hashmap_index(&resolver->names->files, file);

	if (file->symbols == KEPT_SYMBOLS_NOW)
		return file->origin;
	resolver->dsos[index] = (struct dso){ .kind = file->kind,
		                              .path = file->path,
		                              .inode = file->symbols,
		                              .has_code = true,
		                              .index = index };
	return &resolver->dsos[index];
}

/* One file at a time, so that the source's notes are about that file. */
static int resolve_file(struct name_resolver *resolver, const uint32_t *locations, size_t count)
{
	struct sample_names *names = resolver->names;
	struct record_source *source = resolver->source;
	const struct kept_file *file = sample_names_file_of(names, locations[0]);
	const struct dso *dso = dso_of(resolver, file);
	_cleanup_free_ uint32_t *indices = calloc(count + 1, sizeof(*indices));

	if (!indices)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct dso_offset position = {
			dso, sample_names_location(names, locations[i])->key.b
		};

		if (symbolizer_add(resolver->symbolizer, position, &indices[i]) < 0)
			return -ENOMEM;
		symbolizer_want_srcline(resolver->symbolizer, indices[i]);
	}

	/* A live source would fall back on the running kernel, which may be another. */
	source->is_live = dso->kind != DSO_KERNEL || file->symbols == KEPT_SYMBOLS_NOW;
	source->hides_kernel = resolver->options->is_public && dso->kind != DSO_KERNEL;
	text_list_deinit(&source->notes);
	if (symbolizer_resolve(resolver->symbolizer) < 0)
		return -ENOMEM;

	const uint32_t named =
		add_named_file(resolver, *file,
	                       symbolizer_location(resolver->symbolizer, indices[0])->position.dso);

	for (size_t i = 0; i < count; i++)
		add_twin(names, locations[i], named,
		         symbolizer_location(resolver->symbolizer, indices[i]));
	return names->failed ? -ENOMEM : 0;
}

static int compare_by_file(const void *left, const void *right, void *names)
{
	const uint64_t a = sample_names_location(names, *(const uint32_t *)left)->key.a;
	const uint64_t b = sample_names_location(names, *(const uint32_t *)right)->key.a;

	return (a > b) - (a < b);
}

static int list_locations(struct name_resolver *resolver, bool of_now)
{
	struct sample_names *names = resolver->names;

	for (uint32_t i = 0; i < names->locations.count; i++) {
		const struct kept_file *file = sample_names_file_of(names, i);

		if (file->symbols == 0 || (file->symbols == KEPT_SYMBOLS_NOW) != of_now ||
		    sample_names_location(names, i)->twin != i ||
		    (file->kind == DSO_KERNEL && resolver->options->skips_kernel))
			continue;
		if (!ARRAY_APPEND(resolver->locations, resolver->count))
			return -ENOMEM;
		resolver->locations[resolver->count - 1] = i;
	}
	if (resolver->count > 0)
		qsort_r(resolver->locations, resolver->count, sizeof(uint32_t), compare_by_file,
		        names);
	return 0;
}

static void resolver_deinit(struct name_resolver *resolver)
{
	text_list_deinit(&resolver->source->notes);
	symbolizer_free(resolver->symbolizer);
	free(resolver->dsos);
	free(resolver->locations);
}

static int resolve(struct sample_names *names, struct record_source *source,
                   const struct resolver_options *options, bool of_now)
{
	_cleanup_(resolver_deinit) struct name_resolver resolver = {
		.names = names,
		.source = source,
		.options = options,
		.dsos = calloc(names->files.count + 1, sizeof(struct dso)),
	};

	if (names->failed || !resolver.dsos || list_locations(&resolver, of_now) < 0 ||
	    symbolizer_new(source, NULL, &resolver.symbolizer) < 0)
		return -ENOMEM;
	for (size_t first = 0, end = 0; first < resolver.count; first = end) {
		while (end < resolver.count &&
		       compare_by_file(&resolver.locations[first], &resolver.locations[end],
		                       names) == 0)
			end++;
		if (resolve_file(&resolver, resolver.locations + first, end - first) < 0)
			return -ENOMEM;
	}
	return 0;
}

int sample_names_resolve_stored(struct sample_names *names, struct history_db *db,
                                const struct resolver_options *options)
{
	struct symbols_source symbols = {
		.source = { .open_file = open_symbols, .paths_are_foreign = true },
		.db = db,
		.fd = -1,
	};

	return resolve(names, &symbols.source, options, false);
}

int sample_names_resolve_now(struct sample_names *names, struct record_source *source,
                             const struct resolver_options *options)
{
	return resolve(names, source, options, true);
}
