#include "lib/export/stack-profile.h"

#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/sample/evsel.h"

void stack_profile_deinit(struct stack_profile *stacks)
{
	string_pool_deinit(&stacks->cgroups);
	hashmap_deinit(&stacks->sums);
	hashmap_deinit(&stacks->owners);
	hashmap_deinit(&stacks->tasks);
	call_tree_deinit(&stacks->tree);
	symbolizer_freep(&stacks->symbols);
	maps_freep(&stacks->maps);
}

/* NULL without memory. */
static const char *keep_escaped(struct stack_profile *stacks, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	escape_path(&text, path);
	return text.failed ? NULL
	                   : string_pool_intern(&stacks->cgroups, buffer_text(&text), text.length);
}

static int find_owner(struct stack_profile *stacks, const struct record *record, uint32_t *ret)
{
	const char *command = maps_comm(stacks->maps, record->tid);
	const char *cgroup = record->cgroup ? string_pool_intern(&stacks->cgroups, record->cgroup,
	                                                         strlen(record->cgroup))
	                                    : NULL;
	const struct hash_key *task =
		hashmap_ensure(&stacks->tasks, (uintptr_t)cgroup, (uintptr_t)command);
	struct stack_labels *owner =
		task ? hashmap_ensure(&stacks->owners, hashmap_index(&stacks->tasks, task),
	                              record->event->index)
		     : NULL;

	if (owner && cgroup && !owner->cgroup)
		owner->cgroup = keep_escaped(stacks, cgroup);
	if (!owner || (record->cgroup && !owner->cgroup))
		return -ENOMEM;
	owner->command = command;
	owner->event_index = record->event->index;
	*ret = hashmap_index(&stacks->owners, owner);
	return 0;
}

static int add_sample(struct stack_profile *stacks, const struct record *record,
                      uint32_t *ret_owner)
{
	uint32_t leaf = 0;

	if (find_owner(stacks, record, ret_owner) < 0 ||
	    call_tree_add(&stacks->tree, stacks->maps, stacks->symbols, record, &leaf) < 0)
		return -ENOMEM;

	struct stack_sum *sum = hashmap_ensure(&stacks->sums, leaf, *ret_owner);

	if (!sum)
		return -ENOMEM;
	sum->leaf = leaf;
	sum->owner = *ret_owner;
	sum->samples++;
	sum->events += record->sample.period;
	/* Nothing waits for a store. */
	if (record->sample.weight > 0 && !evsel_samples_stores(record->event) &&
	    evsel_classify_access(record->event, record->sample.data_src).operation != MEMORY_STORE)
		sum->latency += (double)record->sample.weight * (double)record->sample.period;
	return 0;
}

static int take_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct stack_profile *stacks = context;
	uint32_t owner = 0;
	int r = record->type == PERF_RECORD_SAMPLE ? add_sample(stacks, record, &owner)
	                                           : maps_update(stacks->maps, record);

	if (r == 0 && stacks->observe)
		r = stacks->observe(stacks, record, owner);
	return r < 0 ? error_oom(error) : 0;
}

int stack_profile_collect(struct stack_profile *stacks, struct export_input *input,
                          const struct export_options *options, bool with_lines,
                          struct pmud_error *error)
{
	if (maps_new(&stacks->maps) < 0 ||
	    symbolizer_new(&input->source, options->binary.path, &stacks->symbols) < 0)
		return error_oom(error);

	const int r = export_input_replay(input, take_record, stacks, error);

	if (r < 0)
		return r;
	if (sample_warnings_note_stacks(&input->warnings, &input->source) < 0)
		return error_oom(error);
	maps_apply_build_ids(stacks->maps, &input->source);
	for (uint32_t i = 0; with_lines && i < symbolizer_n_locations(stacks->symbols); i++)
		symbolizer_want_srcline(stacks->symbols, i);
	return symbolizer_resolve(stacks->symbols) < 0 ? error_oom(error) : 0;
}

bool stack_profile_is_executable(const struct dso *file)
{
	return file->kind == DSO_FILE && !text_ends_with(file->path, ".so") &&
	       !strstr(file->path, ".so.");
}
