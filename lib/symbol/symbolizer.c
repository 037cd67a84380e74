#include "lib/symbol/symbolizer.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/string-pool.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/dso-errors.h"
#include "lib/symbol/dso-finder.h"

struct site_row {
	struct hash_key key;
	struct location site;
	bool wants_line;
	bool line_was_sought;
};

struct function_row {
	struct hash_key key;
	struct symbol *function;
};

struct facts_row {
	struct hash_key key;
	struct elf_info facts;
};

struct symbolizer {
	struct finder finder;
	struct parser_client child;
	struct string_pool names;
	struct hashmap sites;
	struct hashmap functions;
	/* The first function of each file and name. */
	struct hashmap namesakes;
	struct failures failures;
	struct hashmap facts;
};

/* Sites in one file, or in the kernel and its modules, by rising offset. */
struct batch {
	const struct dso *file;
	struct site_row **rows;
	size_t count;
};

int symbolizer_new(struct record_source *source, const char *binary, struct symbolizer **ret)
{
	struct symbolizer *symbols = malloc(sizeof(*symbols));

	if (!symbols)
		return -ENOMEM;
	*symbols = (struct symbolizer){
		.finder = { source, binary, &symbols->child },
		.sites = HASHMAP_OF(struct site_row),
		.functions = HASHMAP_OF(struct function_row),
		.namesakes = HASHMAP_OF(struct function_row),
		.facts = HASHMAP_OF(struct facts_row),
	};
	*ret = symbols;
	return 0;
}

void symbolizer_free(struct symbolizer *symbols)
{
	if (!symbols)
		return;
	for (uint32_t i = 0; i < symbols->functions.count; i++)
		free((void *)symbolizer_symbol(symbols, i));
	parser_client_deinit(&symbols->child);
	string_pool_deinit(&symbols->names);
	hashmap_deinit(&symbols->sites);
	hashmap_deinit(&symbols->functions);
	hashmap_deinit(&symbols->namesakes);
	failures_deinit(&symbols->failures);
	hashmap_deinit(&symbols->facts);
	free(symbols);
}

static struct site_row *row_of(const struct symbolizer *symbols, size_t site)
{
	return (struct site_row *)symbols->sites.entries + site;
}

int symbolizer_add(struct symbolizer *symbols, struct dso_offset place, uint32_t *ret_site)
{
	struct site_row *row = hashmap_ensure(&symbols->sites, dso_offset_key(place), place.offset);

	if (!row)
		return -ENOMEM;
	row->site.place = place;
	*ret_site = (uint32_t)(row - row_of(symbols, 0));
	return 0;
}

void symbolizer_want_srcline(struct symbolizer *symbols, uint32_t site)
{
	row_of(symbols, site)->wants_line = true;
}

const struct location *symbolizer_location(const struct symbolizer *symbols, uint32_t site)
{
	return &row_of(symbols, site)->site;
}

size_t symbolizer_n_locations(const struct symbolizer *symbols)
{
	return symbols->sites.count;
}

const struct symbol *symbolizer_symbol(const struct symbolizer *symbols, uint32_t index)
{
	return ((const struct function_row *)symbols->functions.entries)[index].function;
}

size_t symbolizer_n_symbols(const struct symbolizer *symbols)
{
	return symbols->functions.count;
}

const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbols, const struct dso *file)
{
	const struct facts_row *row = hashmap_get(&symbols->facts, file->index, 0);

	return row ? &row->facts : NULL;
}

static const char *keep(struct symbolizer *symbols, const char *text)
{
	return string_pool_intern(&symbols->names, text, strlen(text));
}

/* Overloads get their parameters. */
static int tell_apart(struct symbolizer *symbols, struct symbol *function)
{
	struct function_row *first = hashmap_ensure(&symbols->namesakes, (uintptr_t)function->file,
	                                            (uintptr_t)function->name);

	if (!first)
		return -ENOMEM;
	if (first->function) {
		first->function->name = first->function->signature;
		function->name = function->signature;
	} else {
		first->function = function;
	}
	return 0;
}

/* wanted's strings need not last. NULL without memory. */
static const struct symbol *keep_function(struct symbolizer *symbols, struct symbol wanted)
{
	if (wanted.name) {
		wanted.name = keep(symbols, wanted.name);
		wanted.signature = keep(symbols, wanted.signature);
		wanted.linkage_name = keep(symbols, wanted.linkage_name);
		if (!wanted.name || !wanted.signature || !wanted.linkage_name)
			return NULL;
	}

	const struct hash_key key = { (uintptr_t)wanted.file, (uintptr_t)wanted.signature };
	struct function_row *row = hashmap_get(&symbols->functions, key.a, key.b);

	if (row)
		return row->function;
	wanted.index = (uint32_t)symbols->functions.count;

	_cleanup_free_ struct symbol *function = malloc(sizeof(*function));

	row = function ? hashmap_ensure(&symbols->functions, key.a, key.b) : NULL;
	if (!row)
		return NULL;
	*function = wanted;
	row->function = TAKE(function);
	return tell_apart(symbols, row->function) < 0 ? NULL : row->function;
}

static const char *take_text(struct cursor *reply)
{
	return cursor_string(reply, cursor_u32(reply));
}

static int take_answers(struct symbolizer *symbols, const struct batch *batch, struct cursor reply,
                        struct pmud_error *error)
{
	const struct symbol *function = NULL;
	struct symbol named = {};

	for (size_t i = 0; i < batch->count; i++) {
		struct location *site = &batch->rows[i]->site;
		struct helper_answer answer = {};

		cursor_number(&reply, &answer, sizeof(answer));
		if (answer.flags & ANSWER_NEW_FUNCTION) {
			named.linkage_name = take_text(&reply);
			named.name = take_text(&reply);
			named.signature = take_text(&reply);
			function = NULL;
		}

		const char *source = answer.flags & ANSWER_HAS_LINE ? take_text(&reply) : NULL;

		if (reply.failed)
			return error_set(error, -EPIPE, "the parser crashed");
		if (answer.flags & ANSWER_HAS_ADDRESS) {
			site->address = answer.address;
			site->has_address = true;
		}
		if (answer.flags & (ANSWER_NEW_FUNCTION | ANSWER_SAME_FUNCTION)) {
			named.file = site->place.file;
			if (!function || function->file != named.file)
				function = keep_function(symbols, named);
			if (!function)
				return -ENOMEM;
			site->function = function;
			site->function_address = answer.function_address;
		}
		if (source) {
			site->source = keep(symbols, source);
			site->line = answer.line;
			if (!site->source)
				return -ENOMEM;
		}
	}
	return 0;
}

static int ask(struct symbolizer *symbols, const struct batch *batch,
               const struct found_files *found, enum helper_job job, struct pmud_error *error)
{
	struct parser_request request = { .job = job,
		                          .n_offsets = (uint32_t)batch->count,
		                          .anchor_address = batch->file->anchor_address };
	_cleanup_free_ uint64_t *offsets = calloc(batch->count + 1, sizeof(*offsets));
	_cleanup_(buffer_deinit) struct buffer reply = {};

	if (!offsets || batch->count == 0)
		return offsets ? 0 : -ENOMEM;
	for (size_t i = 0; i < batch->count; i++)
		offsets[i] = batch->rows[i]->site.place.offset;
	if (batch->file->anchor)
		snprintf(request.anchor, sizeof(request.anchor), "%s", batch->file->anchor);

	const int r = parser_client_call(&symbols->child, &request, found->fd, found->debug_fd,
	                                 offsets, &reply, error);
	const struct cursor answers = { .at = (uint8_t *)reply.data, .left = reply.length };

	return r < 0 ? r : take_answers(symbols, batch, answers, error);
}

static int ask_or_note(struct symbolizer *symbols, const struct batch *batch,
                       const struct found_files *found, enum helper_job job)
{
	struct pmud_error error;
	const int r = ask(symbols, batch, found, job, &error);

	if (r < 0 && r != -ENOMEM)
		return failures_add(&symbols->failures, batch->file,
		                    job == HELPER_ELF_LINES ? FAILURE_LINES : FAILURE_NAMES,
		                    error.message);
	return r;
}

/*
 * The kernel takes longer to write kallsyms than a large recording takes to read. A copy will do
 * for the image, but the modules in it may be those of an earlier day.
 */
static bool ask_kallsyms_copy(struct symbolizer *symbols, const struct batch *batch)
{
	_cleanup_(found_files_deinit) struct found_files found = FOUND_FILES_EMPTY;

	for (size_t i = 0; i < batch->count; i++)
		if (batch->rows[i]->site.place.file->kind != DSO_KERNEL)
			return false;
	if (batch->file->anchor_address != 0)
		found.fd = finder_open_kallsyms_copy(&symbols->finder, batch->file);
	return found.fd >= 0 && ask(symbols, batch, &found, HELPER_KALLSYMS, NULL) >= 0;
}

static bool lacks_line(const struct site_row *row)
{
	return row->wants_line && !row->line_was_sought && row->site.has_address;
}

static bool lacks_function(const struct site_row *row)
{
	return !row->site.function;
}

static int ask_for_some(struct symbolizer *symbols, const struct batch *all,
                        const struct found_files *found, enum helper_job job)
{
	_cleanup_free_ struct site_row **rows = calloc(all->count, sizeof(struct site_row *));
	struct batch some = { all->file, rows, 0 };

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < all->count; i++)
		if (job == HELPER_ELF_LINES ? lacks_line(all->rows[i])
		                            : lacks_function(all->rows[i]))
			rows[some.count++] = all->rows[i];
	return ask_or_note(symbols, &some, found, job);
}

static int note_doubts(struct symbolizer *symbols, const struct batch *batch,
                       const struct found_files *found)
{
	const bool is_live = symbols->finder.source->is_live;
	bool lacks_names = false;

	if (found->is_unverified)
		return failures_add(&symbols->failures, batch->file, FAILURE_PROOF,
		                    "changed after the recording began, perhaps after it ran");

	/* At offset 0 is the ELF header, which is asked for only to have the file identified. */
	for (size_t i = 0; i < batch->count; i++)
		lacks_names |=
			lacks_function(batch->rows[i]) && batch->rows[i]->site.place.offset > 0;
	if (!lacks_names || !found->is_stripped || batch->file->kind != DSO_FILE)
		return 0;
	return failures_add(&symbols->failures, batch->file, FAILURE_SOME_NAMES,
	                    is_live ? "stripped, with no debug file under /usr/lib/debug/.build-id"
	                            : "stripped, with no debug file here");
}

static int look_up(struct symbolizer *symbols, const struct batch *batch)
{
	_cleanup_(found_files_deinit) struct found_files found = FOUND_FILES_EMPTY;
	const struct dso *file = batch->file;
	struct pmud_error error;

	if (!file || file->kind == DSO_ANONYMOUS || file->kind == DSO_KSYMBOL)
		return 0;
	if (file->kind == DSO_KERNEL && symbols->finder.source->hides_kernel)
		return failures_add(&symbols->failures, file, FAILURE_NAMES,
		                    "only root and the group pmud see the kernel's addresses");
	if (file->kind == DSO_KERNEL && ask_kallsyms_copy(symbols, batch))
		return 0;
	if (finder_open(&symbols->finder, file, &found, &error) < 0)
		return failures_add(&symbols->failures, file, FAILURE_NAMES, error.message);
	if (file->kind == DSO_KERNEL || file->kind == DSO_JIT)
		return ask_or_note(symbols, batch, &found,
		                   file->kind == DSO_JIT ? HELPER_PERF_MAP : HELPER_KALLSYMS);

	struct facts_row *row = hashmap_ensure(&symbols->facts, file->index, 0);

	if (!row)
		return -ENOMEM;
	row->facts = found.facts;

	int r = ask_for_some(symbols, batch, &found, HELPER_ELF_NAMES);

	if (r >= 0)
		r = note_doubts(symbols, batch, &found);
	return r < 0 ? r : ask_for_some(symbols, batch, &found, HELPER_ELF_LINES);
}

static int settle(struct symbolizer *symbols, struct site_row *row)
{
	struct location *site = &row->site;
	const struct dso *file = site->place.file;
	const char *name = file && file->kind == DSO_KSYMBOL ? file->path : NULL;

	row->line_was_sought = row->wants_line;
	if (!site->has_address)
		site->address = site->place.offset;
	if (!site->function)
		site->function = keep_function(symbols, (struct symbol){ .name = name,
		                                                         .signature = name,
		                                                         .linkage_name = name,
		                                                         .file = file });
	return site->function ? 0 : -ENOMEM;
}

/* The file that has the site's symbols. */
static const struct dso *table_of(const struct site_row *row)
{
	const struct dso *file = row->site.place.file;

	return file && file->kernel ? file->kernel : file;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site_row *a = *(struct site_row *const *)left;
	const struct site_row *b = *(struct site_row *const *)right;
	const uint64_t file_a = table_of(a) ? table_of(a)->index : UINT64_MAX;
	const uint64_t file_b = table_of(b) ? table_of(b)->index : UINT64_MAX;

	if (file_a != file_b)
		return file_a < file_b ? -1 : 1;
	return (a->key.b > b->key.b) - (a->key.b < b->key.b);
}

int symbolizer_resolve(struct symbolizer *symbols)
{
	_cleanup_free_ struct site_row **rows =
		calloc(symbols->sites.count + 1, sizeof(struct site_row *));
	size_t count = 0;
	int r = 0;

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < symbols->sites.count; i++)
		if (lacks_function(row_of(symbols, i)) || lacks_line(row_of(symbols, i)))
			rows[count++] = row_of(symbols, i);
	qsort(rows, count, sizeof(struct site_row *), compare_sites);

	for (size_t first = 0; r >= 0 && first < count;) {
		struct batch batch = { table_of(rows[first]), &rows[first], 0 };

		while (first + batch.count < count &&
		       table_of(batch.rows[batch.count]) == batch.file)
			batch.count++;
		r = look_up(symbols, &batch);
		first += batch.count;
	}
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = settle(symbols, rows[i]);
	return r < 0 ? r : failures_note(&symbols->failures, symbols->finder.source);
}
