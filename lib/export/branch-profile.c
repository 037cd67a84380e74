#include "lib/export/branch-profile.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/symbol/build-id.h"
#include "lib/symbol/symbolizer.h"

#include <inttypes.h>

enum {
	OFFSET_BITS = 40,
	BRANCH_TYPE_FILTERS = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
	                      PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX |
	                      PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_COND |
	                      PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL
};

/*
 * Which DSOs are the program is known only after the replay, since a perf.data file has its
 * build-ids at the end. Until then, branches are summed for every DSO by packed address: the DSO's
 * index above OFFSET_BITS, and the file offset below. This value stands for an address that is in
 * no file.
 */
#define ADDRESS_NONE UINT64_MAX

/* The key is the index of the branch that enters the range, and the packed address of its end. */
struct raw_fallthrough {
	struct hash_key key;
	double count;
};

struct branch_collector {
	struct export_input *input;
	struct branch_profile *profile;
	struct maps *maps;
	struct symbolizer *symbolizer;
	/* Holds struct taken_branch, with packed addresses as the key. */
	struct hashmap branches;
	/* Holds struct raw_fallthrough. */
	struct hashmap fallthroughs;
	/*
	 * Indexed by DSO. find_program() first marks the DSOs that may be the program, and then
	 * keeps only those whose build-id matches.
	 */
	bool *is_program;
	uint64_t samples;
	uint64_t empty_entries;
	double events;
};

static void collector_deinit(struct branch_collector *collector)
{
	free(collector->is_program);
	hashmap_deinit(&collector->fallthroughs);
	hashmap_deinit(&collector->branches);
	symbolizer_freep(&collector->symbolizer);
	maps_freep(&collector->maps);
}

void branch_profile_deinit(struct branch_profile *profile)
{
	hashmap_deinit(&profile->branches);
	hashmap_deinit(&profile->fallthroughs);
}

uint64_t branch_profile_round(double count)
{
	if (count <= 0)
		return 0;
	return count < 1 ? 1 : (uint64_t)(count + 0.5);
}

/*
 * A branch stack that is filtered by type omits branches, so it gives no fall-through ranges. The
 * stacks that perf synthesizes from a hardware trace set no type bit, and have every branch.
 */
static bool records_every_branch(const struct evsel *event, const void *context)
{
	const uint64_t filter = event->attr.branch_sample_type;

	return evsel_has_branch_stack(event) &&
	       ((filter & PERF_SAMPLE_BRANCH_ANY) || !(filter & BRANCH_TYPE_FILTERS));
}

static uint64_t pack_address(struct maps *maps, uint32_t pid, uint64_t address)
{
	const struct dso_offset position = maps_resolve(maps, pid, address, CPUMODE_ANY);

	if (!position.dso || position.dso->kind != DSO_FILE || position.offset >> OFFSET_BITS ||
	    (position.dso->index + 1) >> (64 - OFFSET_BITS))
		return ADDRESS_NONE;
	return (uint64_t)position.dso->index << OFFSET_BITS | position.offset;
}

static size_t dso_index_of(uint64_t packed)
{
	return (size_t)(packed >> OFFSET_BITS);
}

/* NULL if memory runs out. */
static struct taken_branch *find_branch(struct branch_collector *collector, uint32_t pid,
                                        uint64_t from, uint64_t to)
{
	return hashmap_ensure(&collector->branches, pack_address(collector->maps, pid, from),
	                      pack_address(collector->maps, pid, to));
}

static struct taken_branch *add_branch(struct branch_collector *collector,
                                       const struct record *record, const struct branch *entry)
{
	const double weight = (double)MAX(record->sample.period, 1);
	struct taken_branch *branch = find_branch(collector, record->pid, entry->from, entry->to);

	if (entry->from == 0 && entry->to == 0)
		collector->empty_entries += record->sample.count;
	/* A transaction abort is not a branch instruction, so it does not count. */
	if (branch && !entry->aborted) {
		branch->count += weight;
		branch->mispredicted += entry->mispredicted ? weight : 0;
	}
	return branch;
}

/* The range from a branch's target to end, which is the source of the next branch that was taken.
 */
static int add_fallthrough(struct branch_collector *collector, const struct record *record,
                           const struct taken_branch *branch, uint64_t end)
{
	const uint64_t start = branch->key.b;

	if (end == ADDRESS_NONE || start > end || dso_index_of(start) != dso_index_of(end))
		return 0;

	struct raw_fallthrough *range = hashmap_ensure(
		&collector->fallthroughs, hashmap_index(&collector->branches, branch), end);

	if (!range)
		return -ENOMEM;
	range->count += (double)MAX(record->sample.period, 1);
	return 0;
}

static int add_sample(struct branch_collector *collector, const struct record *record)
{
	uint64_t end = ADDRESS_NONE;

	collector->samples += record->sample.count;
	collector->events += (double)MAX(record->sample.period, 1);
	/* The stack is newest first. */
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch entry = record_branch(record, i);

		if (branch_is_wrong_path(&entry))
			continue;

		const struct taken_branch *branch = add_branch(collector, record, &entry);

		if (!branch || add_fallthrough(collector, record, branch, end) < 0)
			return -ENOMEM;
		end = branch->key.a;
	}
	return 0;
}

static int add_branch_sum(struct branch_collector *collector, const struct record *record)
{
	const struct record_branch_sum *sum = &record->sample.kept->branches;

	if (branch_is_wrong_path(&sum->branch))
		return 0;

	const struct taken_branch *branch = add_branch(collector, record, &sum->branch);

	if (!branch || sum->older_to == 0)
		return branch ? 0 : -ENOMEM;

	const uint64_t end = branch->key.a;

	branch = find_branch(collector, record->pid, sum->older_from, sum->older_to);
	return branch ? add_fallthrough(collector, record, branch, end) : -ENOMEM;
}

static int process_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct branch_collector *collector = context;
	int r = 0;

	if (record->type == PERF_RECORD_SAMPLE)
		r = add_sample(collector, record);
	else if (record->type == RECORD_BRANCH_SUM)
		r = add_branch_sum(collector, record);
	else
		r = maps_update(collector->maps, record);
	return r < 0 ? error_oom(error) : 0;
}

static bool has_program_name(const struct branch_collector *collector, const struct dso *dso)
{
	const char *name = collector->input->options->binary.file_name;

	return name && text_equal(basename(dso->path), name);
}

/*
 * With a live source, a DSO whose record has no build-id is a candidate whatever its name.
 * find_program() then reads the build-id from the file.
 */
static bool may_be_program(const struct branch_collector *collector, const struct dso *dso)
{
	const struct build_id *wanted = &collector->input->options->binary.build_id;

	if (dso->kind != DSO_FILE)
		return false;
	if (dso->build_id.size > 0 && wanted->size > 0)
		return build_id_equal(&dso->build_id, wanted);
	return has_program_name(collector, dso) ||
	       (wanted->size > 0 && collector->input->source.is_live);
}

/* Adds the address to the symbolizer. Returns 1, or 0 if it is outside the program, or -ENOMEM. */
static int add_location(struct branch_collector *collector, uint64_t packed, uint32_t *ret)
{
	if (packed == ADDRESS_NONE || !collector->is_program[dso_index_of(packed)])
		return 0;

	const struct dso_offset position = { maps_dso(collector->maps, dso_index_of(packed)),
		                             packed & ((UINT64_C(1) << OFFSET_BITS) - 1) };

	return symbolizer_add(collector->symbolizer, position, ret) < 0 ? -ENOMEM : 1;
}

static bool is_plt_stub(const struct location *location)
{
	return location->symbol->name && text_ends_with(location->symbol->name, "@plt");
}

/* Only after symbolizer_resolve(). Returns NULL for an address outside the program. */
static const struct location *find_location(struct branch_collector *collector, uint64_t packed)
{
	uint32_t number = 0;

	if (add_location(collector, packed, &number) != 1)
		return NULL;

	const struct location *location = symbolizer_location(collector->symbolizer, number);

	if (!location->has_address || (collector->profile->excludes_plt && is_plt_stub(location)))
		return NULL;
	return location;
}

static int find_program(struct branch_collector *collector)
{
	struct record_source *source = &collector->input->source;
	const struct build_id *wanted = &collector->input->options->binary.build_id;
	size_t n_dsos = 0;
	uint32_t location = 0;

	maps_apply_build_ids(collector->maps, source);
	while (maps_dso(collector->maps, n_dsos))
		n_dsos++;
	collector->is_program = calloc(n_dsos + 1, sizeof(bool));
	if (!collector->is_program)
		return -ENOMEM;
	for (size_t i = 0; i < n_dsos; i++)
		collector->is_program[i] = may_be_program(collector, maps_dso(collector->maps, i));

	for (size_t i = 0; i < collector->branches.count; i++) {
		const struct hash_key *ends = hashmap_at(&collector->branches, i);

		if (add_location(collector, ends->a, &location) < 0 ||
		    add_location(collector, ends->b, &location) < 0)
			return -ENOMEM;
	}
	if (symbolizer_resolve(collector->symbolizer) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < n_dsos; i++) {
		const struct dso *dso = maps_dso(collector->maps, i);
		const struct elf_info *elf = symbolizer_elf_info(collector->symbolizer, dso);

		collector->is_program[i] =
			collector->is_program[i] && elf && build_id_equal(&elf->build_id, wanted);
		if (!collector->is_program[i])
			continue;
		collector->profile->text_address = elf->text_address;
		if ((wanted->size == 0 || (dso->build_id.size == 0 && !source->is_live)) &&
		    record_source_note(
			    source, "No build-id shows that %s is the given binary: only its name.",
			    dso->path) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int convert_branches(struct branch_collector *collector, double scale)
{
	for (size_t i = 0; i < collector->branches.count; i++) {
		const struct taken_branch *raw = hashmap_at(&collector->branches, i);
		const struct location *from = find_location(collector, raw->key.a);
		const struct location *to = find_location(collector, raw->key.b);

		if ((!from && !to) || raw->count == 0)
			continue;

		struct taken_branch *branch =
			hashmap_ensure(&collector->profile->branches,
		                       from ? from->address : BRANCH_PROFILE_OUTSIDE,
		                       to ? to->address : BRANCH_PROFILE_OUTSIDE);

		if (!branch)
			return -ENOMEM;
		branch->count += raw->count * scale;
		branch->mispredicted += raw->mispredicted * scale;
	}
	return 0;
}

static int convert_fallthroughs(struct branch_collector *collector, double scale)
{
	for (size_t i = 0; i < collector->fallthroughs.count; i++) {
		const struct raw_fallthrough *raw = hashmap_at(&collector->fallthroughs, i);
		const struct hash_key *entry = hashmap_at(&collector->branches, (size_t)raw->key.a);
		const struct location *origin = find_location(collector, entry->a);
		const struct location *start = find_location(collector, entry->b);
		const struct location *end = find_location(collector, raw->key.b);

		/* A range that spans two functions comes from a gap in the branch stack. */
		if (!start || !end || start->symbol != end->symbol || is_plt_stub(start))
			continue;

		struct fallthrough *range = hashmap_ensure(&collector->profile->fallthroughs,
		                                           start->address, end->address);

		if (!range)
			return -ENOMEM;
		if (origin && origin->symbol == start->symbol)
			range->from_inside += raw->count * scale;
		else
			range->from_outside += raw->count * scale;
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

static void sort_table(struct hashmap *table)
{
	if (table->count > 0)
		qsort(table->entries, table->count, table->entry_size, compare_keys);
}

static int explain_no_stacks(const struct export_input *input, struct pmud_error *error)
{
	const struct record_source *source = &input->source;
	bool is_filtered = false;

	for (size_t i = 0; i < source->n_events; i++)
		if (export_input_stats(input, i).samples > 0 &&
		    (source->events[i]->attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
			is_filtered = true;
	return error_set(error, -ENODATA, "%s has %" PRIu64 " sample%s, but %s; %s", source->name,
	                 input->samples, input->samples == 1 ? "" : "s",
	                 is_filtered ? "their branch stacks leave some kinds of branch out"
	                             : "none has a branch stack",
	                 source->is_live ? "set Filter=any,u under [Branches]"
	                                 : "record with 'perf record -j any,u'");
}

static int explain_no_program(const struct branch_collector *collector, struct pmud_error *error)
{
	const struct export_options *options = collector->input->options;
	const struct build_id *wanted = &options->binary.build_id;
	const char *name = options->binary.file_name ? options->binary.file_name : "the binary";
	const char *source = collector->input->source.name;
	const struct dso *other = NULL;
	const struct build_id *other_id = NULL;
	const struct dso *dso = NULL;

	for (size_t i = 0; (dso = maps_dso(collector->maps, i)); i++) {
		const struct elf_info *elf = symbolizer_elf_info(collector->symbolizer, dso);
		const struct build_id *id = elf ? &elf->build_id : &dso->build_id;

		if (id->size > 0 && build_id_equal(id, wanted))
			return error_set(error, -ENODATA,
			                 "%s ran in %s, but no branch that was sampled leads to "
			                 "code of it that could be read",
			                 name, source);
		if (id->size > 0 && has_program_name(collector, dso)) {
			other = dso;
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
                           struct pmud_error *error)
{
	_cleanup_(collector_deinit) struct branch_collector collector = {
		.input = input,
		.profile = profile,
		.branches = HASHMAP_OF(struct taken_branch),
		.fallthroughs = HASHMAP_OF(struct raw_fallthrough),
	};

	profile->branches = (struct hashmap)HASHMAP_OF(struct taken_branch);
	profile->fallthroughs = (struct hashmap)HASHMAP_OF(struct fallthrough);
	if (maps_new(&collector.maps) < 0 ||
	    symbolizer_new(&input->source, input->options->binary.path, &collector.symbolizer) < 0)
		return error_oom(error);
	input->is_selected = records_every_branch;

	const int r = export_input_replay(input, process_record, &collector, error);

	if (r < 0)
		return r;
	if (collector.samples == 0)
		return explain_no_stacks(input, error);
	input->exported_samples = collector.samples;

	const double scale = (double)collector.samples / collector.events;

	if (sample_warnings_note_empty_branches(collector.empty_entries, &input->source) < 0 ||
	    find_program(&collector) < 0 || convert_branches(&collector, scale) < 0 ||
	    convert_fallthroughs(&collector, scale) < 0)
		return error_oom(error);
	if (profile->branches.count == 0)
		return explain_no_program(&collector, error);
	sort_table(&profile->branches);
	sort_table(&profile->fallthroughs);
	return 0;
}
