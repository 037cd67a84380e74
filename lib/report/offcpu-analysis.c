/*
 * The off-CPU report: a stacks report of the time blocked, and that time by kind of wait and by
 * site. A stack's site is the function of the program that asked for the wait.
 */
#include "lib/base/array.h"
#include "lib/report/stacks-analysis.h"
#include "lib/sample/wait-kind.h"

struct offcpu_report {
	struct stacks_report stacks;
	/* A struct hist_entry by a callchain's last node and by kind of wait. */
	struct hashmap chains;
};

/* Every wait goes through these, so they do not tell one wait from another. */
static const char *const runtime_files[] = {
	"libc.so",   "libc-",  "libc.musl", "ld-",      "libpthread",
	"libstdc++", "libc++", "libaio",    "liburing",
};
static const char *const runtime_functions[] = {
	"std::",     "<std::",     "core::",     "runtime.",     "runtime/", "syscall.",
	"internal/", "sync.",      "__gthread_", "__libc_",      "__GI_",    "__lll_",
	"__futex_",  "__pthread_", "pthread_",   "os::Platform", "Parker::",
};

static int offcpu_score_evsel(const struct evsel *evsel)
{
	return evsel_is_offcpu(evsel);
}

static void offcpu_init(void *state)
{
	struct offcpu_report *offcpu = state;

	stacks_analysis.init(&offcpu->stacks);
	offcpu->chains = (struct hashmap)HASHMAP_OF(struct hist_entry);
}

static void offcpu_deinit(void *state)
{
	struct offcpu_report *offcpu = state;

	stacks_analysis.deinit(&offcpu->stacks);
	hashmap_deinit(&offcpu->chains);
}

static int offcpu_add(void *state, struct analysis *analysis, const struct record *record,
                      uint32_t location)
{
	struct offcpu_report *offcpu = state;
	const int r = stacks_analysis.add(&offcpu->stacks, analysis, record, location);

	if (r < 0)
		return r;

	struct hist_entry *chain = hashmap_ensure(&offcpu->chains, offcpu->stacks.last_leaf,
	                                          wait_kind_of_sample(record));

	if (!chain)
		return -ENOMEM;
	hist_stat_add(&chain->stat, &record->sample, 0);
	return 0;
}

static int offcpu_rank(void *state, struct analysis *analysis)
{
	return stacks_analysis.rank(&((struct offcpu_report *)state)->stacks, analysis);
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		if (text_after(text, prefixes[i]))
			return true;
	return false;
}

static bool is_in_user_space(const struct symbol *symbol)
{
	return symbol->dso && symbol->dso->kind < DSO_KERNEL;
}

static bool is_in_runtime(const struct symbol *symbol)
{
	return starts_with_any(basename(symbol->dso->path), runtime_files,
	                       ARRAY_SIZE(runtime_files)) ||
	       starts_with_any(symbol->name, runtime_functions, ARRAY_SIZE(runtime_functions));
}

/* Without a frame of the program, it is the innermost in user space, or else the innermost. */
static const struct symbol *site_of(const struct call_tree *calls,
                                    const struct symbolizer *symbolizer, uint32_t leaf)
{
	const struct symbol *fallback = NULL;

	for (uint32_t at = leaf; at != CALL_NODE_NONE; at = call_tree_node(calls, at)->parent) {
		const struct location *location =
			symbolizer_location(symbolizer, call_tree_node(calls, at)->location);

		for (uint32_t frame = location_n_frames(location); frame-- > 0;) {
			const struct symbol *symbol = location_frame_symbol(location, frame);

			if (is_in_user_space(symbol) && !is_in_runtime(symbol))
				return symbol;
			if (!fallback || (!is_in_user_space(fallback) && is_in_user_space(symbol)))
				fallback = symbol;
		}
	}
	return fallback;
}

static int add_to_row(struct hashmap *rows, uint64_t symbol, const struct hist_entry *chain)
{
	struct hist_entry *row = hashmap_ensure(rows, symbol, chain->key.b);

	if (!row)
		return -ENOMEM;
	hist_stat_merge(&row->stat, &chain->stat);
	return 0;
}

/* The key of a row is the index of its symbol, if the table has symbols, and its kind of wait. */
static int write_table(struct analysis *analysis, const char *key, const struct hashmap *rows,
                       bool has_symbols, struct buffer *out)
{
	_cleanup_(ranking_deinit) struct ranking ranking = {};

	if (ranking_init(&ranking, rows, hist_entry_events,
	                 has_symbols ? analysis->limits.others : N_WAIT_KINDS) < 0)
		return -ENOMEM;
	analysis_begin_table(analysis, out, key, &ranking);
	for (size_t i = 0; i < ranking.count; i++) {
		const struct hist_entry *row = ranking_at(&ranking, i);

		json_begin_object(out, NULL);
		json_write_string(out, "kind", wait_kind_name((enum wait_kind)row->key.b));
		if (has_symbols)
			analysis_write_symbol(
				symbolizer_symbol(analysis->symbolizer, (uint32_t)row->key.a), out);
		hist_stat_write(&row->stat, out);
		json_end_object(out);
	}
	json_end_array(out);
	return 0;
}

static int offcpu_write(void *state, struct analysis *analysis, struct buffer *out)
{
	struct offcpu_report *offcpu = state;
	_cleanup_(hashmap_deinit) struct hashmap waits = HASHMAP_OF(struct hist_entry);
	_cleanup_(hashmap_deinit) struct hashmap sites = HASHMAP_OF(struct hist_entry);

	for (size_t i = 0; i < offcpu->chains.count; i++) {
		const struct hist_entry *chain = hashmap_at(&offcpu->chains, i);
		const struct symbol *site = site_of(&offcpu->stacks.calls, analysis->symbolizer,
		                                    (uint32_t)chain->key.a);

		if (add_to_row(&waits, 0, chain) < 0 || add_to_row(&sites, site->index, chain) < 0)
			return -ENOMEM;
	}
	if (write_table(analysis, "waits", &waits, false, out) < 0 ||
	    write_table(analysis, "sites", &sites, true, out) < 0)
		return -ENOMEM;
	return stacks_analysis.write(&offcpu->stacks, analysis, out);
}

const struct analysis_kind offcpu_analysis = {
	.score_evsel = offcpu_score_evsel,
	.state_size = sizeof(struct offcpu_report),
	.init = offcpu_init,
	.deinit = offcpu_deinit,
	.add = offcpu_add,
	.rank = offcpu_rank,
	.write = offcpu_write,
};
