#include "lib/export/stack-profile.h"

#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/config/container-path.h"
#include "lib/sample/wait-kind.h"

#include <inttypes.h>

void stack_profile_deinit(struct stack_profile *profile)
{
	string_pool_deinit(&profile->cgroups);
	hashmap_deinit(&profile->sums);
	hashmap_deinit(&profile->labels);
	hashmap_deinit(&profile->tasks);
	call_tree_deinit(&profile->tree);
	symbolizer_freep(&profile->symbolizer);
	maps_freep(&profile->maps);
}

/* Returns NULL if memory runs out. */
static const char *intern_escaped(struct string_pool *pool, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	escape_path(&text, path);
	return text.failed ? NULL : string_pool_intern(pool, buffer_text(&text), text.length);
}

static int set_cgroup(struct stack_labels *labels, struct string_pool *pool, const char *path,
                      const struct container_names *names)
{
	_cleanup_(buffer_deinit) struct buffer label = {};

	for (size_t i = 0; names && i < N_CONTAINER_NAMES; i++) {
		labels->names.of[i] = names->of[i] ? intern_escaped(pool, names->of[i]) : NULL;
		if (names->of[i] && !labels->names.of[i])
			return -ENOMEM;
	}
	container_path_write_label(&label, path, names);
	labels->cgroup = intern_escaped(pool, path);
	labels->cgroup_label = label.failed ? NULL : intern_escaped(pool, buffer_text(&label));
	return labels->cgroup && labels->cgroup_label ? 0 : -ENOMEM;
}

static int find_labels(struct stack_profile *profile, const struct record *record, uint32_t *ret)
{
	const char *comm = maps_comm(profile->maps, record->tid);
	const char *path = record->cgroup;
	const char *cgroup =
		path ? string_pool_intern(&profile->cgroups, path, strlen(path)) : NULL;
	const struct hash_key *task =
		hashmap_ensure(&profile->tasks, (uintptr_t)cgroup, (uintptr_t)comm);

	if (!task || (path && !cgroup))
		return -ENOMEM;

	const enum wait_kind wait = wait_kind_of_sample(record);
	struct stack_labels *labels =
		hashmap_ensure(&profile->labels, hashmap_index(&profile->tasks, task),
	                       record->event->index * N_WAIT_KINDS + wait);

	if (!labels)
		return -ENOMEM;
	if (cgroup && !labels->cgroup &&
	    set_cgroup(labels, &profile->cgroups, cgroup, record->names) < 0)
		return -ENOMEM;
	labels->comm = comm;
	labels->wait = wait_kind_name(wait);
	labels->event = record->event;
	*ret = hashmap_index(&profile->labels, labels);
	return 0;
}

static int add_sample(struct stack_profile *profile, const struct record *record,
                      uint32_t *ret_labels)
{
	uint32_t leaf = 0;

	if (find_labels(profile, record, ret_labels) < 0 ||
	    call_tree_add(&profile->tree, profile->maps, profile->symbolizer, record, &leaf) < 0)
		return -ENOMEM;

	struct stack_sum *sum = hashmap_ensure(&profile->sums, leaf, *ret_labels);

	if (!sum)
		return -ENOMEM;
	profile->last_sum = hashmap_index(&profile->sums, sum);
	sum->leaf = leaf;
	sum->labels = *ret_labels;
	sum->samples += record->sample.count;
	sum->events += record->sample.period;
	/* A store does not stall the program, so its weight does not count as latency. */
	if (record->sample.weight > 0 && !evsel_is_offcpu(record->event) &&
	    !evsel_samples_stores(record->event) &&
	    evsel_classify_access(record->event, record->sample.data_src).operation != MEMORY_STORE)
		sum->latency += (double)record->sample.weight * (double)record->sample.period;
	return 0;
}

static int process_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct stack_profile *profile = context;
	uint32_t labels = 0;
	int r = 0;

	if (record->type == PERF_RECORD_SAMPLE)
		r = add_sample(profile, record, &labels);
	else if (record->type == RECORD_BRANCH_SUM)
		r = find_labels(profile, record, &labels);
	else
		r = maps_update(profile->maps, record);
	if (r == 0 && profile->on_record)
		r = profile->on_record(profile, record, labels);
	return r < 0 ? error_oom(error) : 0;
}

int stack_profile_collect(struct stack_profile *profile, struct export_input *input,
                          bool with_lines, struct pmud_error *error)
{
	profile->tree = (struct call_tree)CALL_TREE_EMPTY;
	profile->tasks = (struct hashmap)HASHMAP_OF(struct hash_key);
	profile->labels = (struct hashmap)HASHMAP_OF(struct stack_labels);
	profile->sums = (struct hashmap)HASHMAP_OF(struct stack_sum);
	if (maps_new(&profile->maps) < 0 ||
	    symbolizer_new(&input->source, input->options->binary.path, &profile->symbolizer) < 0)
		return error_oom(error);

	const int r = export_input_replay(input, process_record, profile, error);

	if (r < 0)
		return r;
	if (sample_warnings_note_stacks(&input->warnings, &input->source) < 0)
		return error_oom(error);
	maps_apply_build_ids(profile->maps, &input->source);
	for (uint32_t i = 0; with_lines && i < symbolizer_n_locations(profile->symbolizer); i++)
		symbolizer_want_srcline(profile->symbolizer, i);
	call_tree_want_inlines(&profile->tree, profile->symbolizer);
	if (symbolizer_resolve(profile->symbolizer) < 0)
		return error_oom(error);
	input->unwinding = call_tree_unwinding(&profile->tree, profile->symbolizer);
	return unwinding_note(&input->unwinding, &input->source) < 0 ? error_oom(error) : 0;
}

void stack_profile_name_stripped(struct buffer *out, const struct symbol *symbol)
{
	const char *file = basename(symbol->dso->path);

	if (symbol->dso->kind == DSO_VDSO)
		file = "vdso";
	buffer_printf(out, "[%s+0x%" PRIx64, file, symbol->start);
	if (symbol->build != 0)
		buffer_printf(out, ", build %" PRIu32, symbol->build);
	buffer_putc(out, ']');
}

bool stack_profile_is_executable(const struct dso *dso)
{
	return dso->kind == DSO_FILE && !text_ends_with(dso->path, ".so") &&
	       !strstr(dso->path, ".so.");
}
