#include "lib/export/branch-profile.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/symbol/build-id.h"
#include "lib/symbol/symbolizer.h"

#include <inttypes.h>

enum {
	/* Of the spec field. AMD records branches that were then thrown away. */
	SPECULATED_WRONGLY = 1,
	OFFSET_BITS = 40,
	SOME_BRANCHES = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
	                PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX |
	                PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_COND |
	                PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL
};

/*
 * Which files are the program is known only at the end, since a recording keeps its build-ids
 * there. Until then branches are summed for every file, by spot: a file and an offset in one word.
 */
#define SPOT_NONE UINT64_MAX

/* By the index of the branch that leads in, and the last spot. */
struct seen_run {
	struct hash_key key;
	double count;
};

struct collector {
	struct export_input *input;
	const struct export_options *options;
	bool stubs_are_outside;
	struct maps *maps;
	struct symbolizer *symbols;
	/* Of struct taken_branch, by spots. */
	struct hashmap branches;
	/* Of struct seen_run. */
	struct hashmap runs;
	/* By file: whether it may be the program, and later whether it is. */
	bool *is_program;
	uint64_t samples;
	uint64_t empty_entries;
	double events;
};

static void collector_deinit(struct collector *collector)
{
	free(collector->is_program);
	hashmap_deinit(&collector->runs);
	hashmap_deinit(&collector->branches);
	symbolizer_freep(&collector->symbols);
	maps_freep(&collector->maps);
}

void branch_profile_deinit(struct branch_profile *profile)
{
	hashmap_deinit(&profile->branches);
	hashmap_deinit(&profile->runs);
}

uint64_t branch_profile_round(double count)
{
	if (count <= 0)
		return 0;
	return count < 1 ? 1 : (uint64_t)(count + 0.5);
}

/*
 * Between two entries of a filtered stack lie branches that it does not show. The stacks that perf
 * makes from a hardware trace name no kind at all, and have every one.
 */
static bool records_every_branch(const struct evsel *event, const void *context)
{
	const uint64_t filter = event->attr.branch_sample_type;

	return evsel_has_branch_stack(event) &&
	       ((filter & PERF_SAMPLE_BRANCH_ANY) || !(filter & SOME_BRANCHES));
}

static uint64_t spot_of(struct maps *maps, uint32_t pid, uint64_t address)
{
	const struct dso_offset place = maps_resolve(maps, pid, address, CPUMODE_ANY);

	if (!place.dso || place.dso->kind != DSO_FILE || place.offset >> OFFSET_BITS ||
	    (place.dso->index + 1) >> (64 - OFFSET_BITS))
		return SPOT_NONE;
	return (uint64_t)place.dso->index << OFFSET_BITS | place.offset;
}

static size_t file_of(uint64_t spot)
{
	return (size_t)(spot >> OFFSET_BITS);
}

static int add_sample(struct collector *collector, const struct record *record)
{
	const double weight = (double)MAX(record->sample.period, 1);
	/* Where the branch after this one, which comes first in the stack, was taken. */
	uint64_t end = SPOT_NONE;

	collector->samples++;
	collector->events += weight;
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch entry = record_branch(record, i);
		uint64_t speculation = 0;

		pmud_branch_get(entry.flags, PMUD_BRANCH_SPEC, &speculation);
		if (speculation == SPECULATED_WRONGLY)
			continue;
		collector->empty_entries += entry.from == 0 && entry.to == 0;

		const uint64_t from = spot_of(collector->maps, record->pid, entry.from);
		const uint64_t to = spot_of(collector->maps, record->pid, entry.to);
		struct taken_branch *branch = hashmap_ensure(&collector->branches, from, to);

		if (!branch)
			return -ENOMEM;
		/* An abort leaves a transaction from wherever it was, by no instruction. */
		branch->count += entry.aborted ? 0 : weight;
		branch->mispredicted += entry.mispredicted && !entry.aborted ? weight : 0;
		if (end != SPOT_NONE && to <= end && file_of(to) == file_of(end)) {
			struct seen_run *run = hashmap_ensure(
				&collector->runs, hashmap_index(&collector->branches, branch), end);

			if (!run)
				return -ENOMEM;
			run->count += weight;
		}
		end = from;
	}
	return 0;
}

static int take_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct collector *collector = context;
	const int r = record->type == PERF_RECORD_SAMPLE ? add_sample(collector, record)
	                                                 : maps_update(collector->maps, record);

	return r < 0 ? error_oom(error) : 0;
}

static bool has_name(const struct collector *collector, const struct dso *file)
{
	const char *name = collector->options->binary.file_name;

	return name && text_equal(basename(file->path), name);
}

/* A live file without a build-id in its record is opened to learn it, whatever its name. */
static bool may_be_program(const struct collector *collector, const struct dso *file)
{
	const struct build_id *wanted = &collector->options->binary.build_id;

	if (file->kind != DSO_FILE)
		return false;
	if (file->build_id.size > 0 && wanted->size > 0)
		return build_id_equal(&file->build_id, wanted);
	return has_name(collector, file) || (wanted->size > 0 && collector->input->source.is_live);
}

/* Returns 1, or 0 for a spot outside the program. */
static int site_of(struct collector *collector, uint64_t spot, uint32_t *ret)
{
	if (spot == SPOT_NONE || !collector->is_program[file_of(spot)])
		return 0;

	const struct dso_offset place = { maps_dso(collector->maps, file_of(spot)),
		                          spot & ((UINT64_C(1) << OFFSET_BITS) - 1) };

	return symbolizer_add(collector->symbols, place, ret) < 0 ? -ENOMEM : 1;
}

static bool is_stub(const struct location *site)
{
	return site->symbol->name && text_ends_with(site->symbol->name, "@plt");
}

/* Once all are looked up. NULL for a spot outside the program. */
static const struct location *known_site(struct collector *collector, uint64_t spot)
{
	uint32_t number = 0;
	const struct location *site = site_of(collector, spot, &number) == 1
	                                      ? symbolizer_location(collector->symbols, number)
	                                      : NULL;

	if (!site || !site->has_address || (collector->stubs_are_outside && is_stub(site)))
		return NULL;
	return site;
}

static int find_program(struct collector *collector, struct branch_profile *profile)
{
	const struct build_id *wanted = &collector->options->binary.build_id;
	size_t n_files = 0;
	uint32_t site = 0;

	maps_apply_build_ids(collector->maps, &collector->input->source);
	while (maps_dso(collector->maps, n_files))
		n_files++;
	collector->is_program = calloc(n_files + 1, sizeof(bool));
	if (!collector->is_program)
		return -ENOMEM;
	for (size_t i = 0; i < n_files; i++)
		collector->is_program[i] = may_be_program(collector, maps_dso(collector->maps, i));

	for (size_t i = 0; i < collector->branches.count; i++) {
		const struct hash_key *spots = hashmap_at(&collector->branches, i);

		if (site_of(collector, spots->a, &site) < 0 ||
		    site_of(collector, spots->b, &site) < 0)
			return -ENOMEM;
	}
	if (symbolizer_resolve(collector->symbols) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < n_files; i++) {
		const struct dso *file = maps_dso(collector->maps, i);
		const struct elf_info *elf = collector->is_program[i]
		                                     ? symbolizer_elf_info(collector->symbols, file)
		                                     : NULL;

		collector->is_program[i] = elf && build_id_equal(&elf->build_id, wanted);
		if (!collector->is_program[i])
			continue;
		profile->text_address = elf->text_address;
		if ((wanted->size == 0 ||
		     (file->build_id.size == 0 && !collector->input->source.is_live)) &&
		    record_source_note(
			    &collector->input->source,
			    "No build-id shows that %s is the given binary: only its name.",
			    file->path) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int keep_branches(struct collector *collector, double scale, struct branch_profile *profile)
{
	for (size_t i = 0; i < collector->branches.count; i++) {
		const struct taken_branch *seen = hashmap_at(&collector->branches, i);
		const struct location *from = known_site(collector, seen->key.a);
		const struct location *to = known_site(collector, seen->key.b);

		if ((!from && !to) || seen->count == 0)
			continue;

		struct taken_branch *branch = hashmap_ensure(
			&profile->branches, from ? from->address : BRANCH_PROFILE_OUTSIDE,
			to ? to->address : BRANCH_PROFILE_OUTSIDE);

		if (!branch)
			return -ENOMEM;
		branch->count += seen->count * scale;
		branch->mispredicted += seen->mispredicted * scale;
	}
	return 0;
}

static int keep_runs(struct collector *collector, double scale, struct branch_profile *profile)
{
	for (size_t i = 0; i < collector->runs.count; i++) {
		const struct seen_run *seen = hashmap_at(&collector->runs, i);
		const struct hash_key *entry =
			hashmap_at(&collector->branches, (size_t)seen->key.a);
		const struct location *origin = known_site(collector, entry->a);
		const struct location *start = known_site(collector, entry->b);
		const struct location *end = known_site(collector, seen->key.b);

		/* A stack with a gap in it seems to run from one function into another. */
		if (!start || !end || start->symbol != end->symbol || is_stub(start))
			continue;

		struct fallthrough *run =
			hashmap_ensure(&profile->runs, start->address, end->address);

		if (!run)
			return -ENOMEM;
		if (origin && origin->symbol == start->symbol)
			run->from_inside += seen->count * scale;
		else
			run->from_outside += seen->count * scale;
	}
	return 0;
}

static int compare_keys(const void *left, const void *right)
{
	const struct hash_key *a = left;
	const struct hash_key *b = right;

	if (a->a != b->a)
		return a->a < b->a ? -1 : 1;
	return (a->b > b->b) - (a->b < b->b);
}

static void sort_rows(struct hashmap *rows)
{
	if (rows->count > 0)
		qsort(rows->entries, rows->count, rows->entry_size, compare_keys);
}

static int explain_no_stacks(const struct export_input *input, struct pmud_error *error)
{
	const struct record_source *source = &input->source;
	bool is_filtered = false;

	for (size_t i = 0; i < source->n_events; i++)
		is_filtered |= export_input_stats(input, i).samples > 0 &&
		               (source->events[i]->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	return error_set(error, -ENODATA, "%s has %" PRIu64 " samples, but %s; %s", source->name,
	                 input->samples,
	                 is_filtered ? "their branch stacks leave some kinds of branch out"
	                             : "none has a branch stack",
	                 source->is_live ? "set Filter=any,u under [Branches]"
	                                 : "record with 'perf record -j any,u'");
}

static int explain_no_program(const struct collector *collector, struct pmud_error *error)
{
	const struct export_options *options = collector->options;
	const struct build_id *wanted = &options->binary.build_id;
	const char *name = options->binary.file_name ? options->binary.file_name : "the binary";
	const char *source = collector->input->source.name;
	const struct dso *other = NULL;
	const struct build_id *other_id = NULL;
	const struct dso *file = NULL;

	for (size_t i = 0; (file = maps_dso(collector->maps, i)); i++) {
		const struct elf_info *elf = symbolizer_elf_info(collector->symbols, file);
		const struct build_id *id = elf ? &elf->build_id : &file->build_id;

		if (id->size > 0 && build_id_equal(id, wanted))
			return error_set(error, -ENODATA,
			                 "%s ran in %s, but no branch that was sampled leads to "
			                 "code of it that could be read",
			                 name, source);
		if (id->size > 0 && has_name(collector, file)) {
			other = file;
			other_id = id;
		}
	}
	if (other)
		return error_set(
			error, -ENODATA,
			"%s ran another build of %s: %s has the build-id %s, and the given "
			"file %s",
			source, name, other->path, build_id_text(other_id).text,
			wanted->size > 0 ? build_id_text(wanted).text : "none");
	return error_set(error, -ENODATA, "none of the %" PRIu64 " branch stacks of %s is in %s",
	                 collector->samples, source, name);
}

int branch_profile_collect(struct branch_profile *profile, struct export_input *input,
                           const struct export_options *options, struct pmud_error *error)
{
	_cleanup_(collector_deinit) struct collector collector = {
		.input = input,
		.options = options,
		.stubs_are_outside = profile->stubs_are_outside,
		.branches = HASHMAP_OF(struct taken_branch),
		.runs = HASHMAP_OF(struct seen_run),
	};

	if (maps_new(&collector.maps) < 0 ||
	    symbolizer_new(&input->source, options->binary.path, &collector.symbols) < 0)
		return error_oom(error);
	input->wants = records_every_branch;

	const int r = export_input_replay(input, take_record, &collector, error);

	if (r < 0)
		return r;
	if (collector.samples == 0)
		return explain_no_stacks(input, error);
	input->used = collector.samples;

	const double scale = (double)collector.samples / collector.events;

	if (sample_warnings_note_empty_branches(collector.empty_entries, &input->source) < 0 ||
	    find_program(&collector, profile) < 0 ||
	    keep_branches(&collector, scale, profile) < 0 ||
	    keep_runs(&collector, scale, profile) < 0)
		return error_oom(error);
	if (profile->branches.count == 0)
		return explain_no_program(&collector, error);
	sort_rows(&profile->branches);
	sort_rows(&profile->runs);
	return 0;
}
