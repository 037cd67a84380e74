/* pmuctl dump: prints every sample of a perf.data file, as text or as lines of JSON. */
#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/json-writer.h"
#include "lib/perfdata/recording.h"

#include <inttypes.h>

#define SAMPLE_WEIGHTS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

struct dump {
	bool json;
	struct buffer line;
};

/* A numeric field of a sample. is_recorded says whether the sample has it. */
struct dump_value {
	const char *key;
	uint64_t number;
	bool is_recorded;
	bool is_hex;
};

static void write_values(struct dump *dump, const struct dump_value *values, size_t count)
{
	for (const struct dump_value *value = values; value < values + count; value++) {
		if (!value->is_recorded)
			continue;
		if (!dump->json)
			buffer_printf(&dump->line,
			              value->is_hex ? " %s=0x%" PRIx64 : " %s=%" PRIu64, value->key,
			              value->number);
		else if (value->is_hex)
			json_write_hex(&dump->line, value->key, value->number);
		else
			json_write_count(&dump->line, value->key, value->number);
	}
}

static void write_task(struct dump *dump, const struct record *record)
{
	/* The kernel gives -1 for a task that is exiting. */
	const int32_t pid = (int32_t)record->pid;
	const int32_t tid = (int32_t)record->tid;

	if (!(record->fields & PERF_SAMPLE_TID))
		return;
	if (!dump->json) {
		buffer_printf(&dump->line, " pid=%" PRId32 " tid=%" PRId32, pid, tid);
		return;
	}
	json_write_integer(&dump->line, "pid", pid);
	json_write_integer(&dump->line, "tid", tid);
}

static void write_numbers(struct dump *dump, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	const uint64_t has = record->fields;
	const struct dump_value values[] = {
		{ "ip", sample->ip, has & PERF_SAMPLE_IP, true },
		{ "timeNs", record->time_ns, has & PERF_SAMPLE_TIME, false },
		{ "cpu", record->cpu, has & PERF_SAMPLE_CPU, false },
		{ "period", sample->period, has & PERF_SAMPLE_PERIOD, false },
		{ "addr", sample->address, has & PERF_SAMPLE_ADDR, true },
		{ "weight", sample->weight, has & SAMPLE_WEIGHTS, false },
		{ "weight2", sample->weight2, sample->weight2 != 0, false },
		{ "weight3", sample->weight3, sample->weight3 != 0, false },
		{ "dataSrc", sample->data_src, has & PERF_SAMPLE_DATA_SRC, true },
		{ "transaction", sample->transaction, has & PERF_SAMPLE_TRANSACTION, true },
		{ "physAddr", sample->physical_address, has & PERF_SAMPLE_PHYS_ADDR, true },
		{ "cgroupId", sample->cgroup_id, has & PERF_SAMPLE_CGROUP, false },
		{ "dataPageSize", sample->data_page_size, sample->data_page_size != 0, false },
		{ "codePageSize", sample->code_page_size, sample->code_page_size != 0, false },
	};

	write_task(dump, record);
	write_values(dump, values, ARRAY_SIZE(values));
}

/* The numeric fields of a branch's flags. In each, 0 means unknown and is left out. */
static void write_branch_numbers(struct dump *dump, const struct branch *branch)
{
	static const struct {
		const char *key;
		enum pmud_branch_field field;
	} numbers[] = {
		{ "cycles", PMUD_BRANCH_CYCLES },    { "type", PMUD_BRANCH_TYPE },
		{ "newType", PMUD_BRANCH_NEW_TYPE }, { "spec", PMUD_BRANCH_SPEC },
		{ "priv", PMUD_BRANCH_PRIV },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct dump_value value = { .key = numbers[i].key };

		pmud_branch_get(branch->flags, numbers[i].field, &value.number);
		value.is_recorded =
			value.number != 0 || (numbers[i].field == PMUD_BRANCH_NEW_TYPE &&
		                              branch->kind == BRANCH_KIND_EXTENDED);
		write_values(dump, &value, 1);
	}
}

static void write_json_branches(struct dump *dump, const struct record *record)
{
	struct buffer *out = &dump->line;

	json_begin_array(out, "branches");
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		json_begin_object(out, NULL);
		json_write_hex(out, "from", branch.from);
		json_write_hex(out, "to", branch.to);
		json_write_bool(out, "mispred", branch.mispredicted);
		json_write_bool(out, "predicted", branch.predicted);
		json_write_bool(out, "inTx", branch.in_transaction);
		json_write_bool(out, "abort", branch.aborted);
		write_branch_numbers(dump, &branch);
		json_end_object(out);
	}
	json_end_array(out);
}

static bool is_address(uint64_t entry)
{
	return entry < (uint64_t)PERF_CONTEXT_MAX;
}

static void print_json(struct dump *dump, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	struct buffer *out = &dump->line;

	json_begin_object(out, NULL);
	json_write_string(out, "event", record->event->name);
	write_numbers(dump, record);
	if (record->cgroup)
		json_write_path(out, "cgroup", record->cgroup);
	if (sample->n_counters > 0) {
		json_begin_array(out, "counters");
		for (size_t i = 0; i < sample->n_counters; i++) {
			json_begin_object(out, NULL);
			json_write_string(out, "event", sample->counters[i].event->name);
			json_write_count(out, "value", sample->counters[i].value);
			json_write_count(out, "change", sample->counters[i].change);
			json_end_object(out);
		}
		json_end_array(out);
	}
	if (record->fields & PERF_SAMPLE_CALLCHAIN) {
		json_begin_array(out, "callchain");
		for (size_t i = 0; i < sample->n_callchain; i++)
			if (is_address(sample->callchain[i]))
				json_write_hex(out, NULL, sample->callchain[i]);
		json_end_array(out);
	}
	if (record->fields & PERF_SAMPLE_BRANCH_STACK)
		write_json_branches(dump, record);
	json_end_object(out);
	if (!out->failed)
		output_json_text(out);
}

static void print_text(struct dump *dump, const struct record *record)
{
	const struct record_sample *sample = &record->sample;

	write_numbers(dump, record);
	if (record->cgroup) {
		buffer_puts(&dump->line, " cgroup=");
		escape_path(&dump->line, record->cgroup);
	}
	output_line(stdout, "%s%s", record->event->name, buffer_text(&dump->line));
	for (size_t i = 0; i < sample->n_counters; i++)
		output_line(stdout, "  counter %s value=%" PRIu64 " change=%" PRIu64,
		            sample->counters[i].event->name, sample->counters[i].value,
		            sample->counters[i].change);
	for (size_t i = 0; i < sample->n_callchain; i++)
		if (is_address(sample->callchain[i]))
			printf("  frame 0x%" PRIx64 "\n", (uint64_t)sample->callchain[i]);
	for (size_t i = 0; i < sample->n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		buffer_clear(&dump->line);
		branch_layout.describe(branch.flags, &dump->line);
		printf("  branch 0x%" PRIx64 " -> 0x%" PRIx64 ": %s\n", branch.from, branch.to,
		       buffer_text(&dump->line));
	}
}

static int print_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct dump *dump = context;

	if (record->type != PERF_RECORD_SAMPLE)
		return 0;
	buffer_clear(&dump->line);
	if (dump->json)
		print_json(dump, record);
	else
		print_text(dump, record);
	if (ferror(stdout))
		return -EPIPE;
	return dump->line.failed ? error_oom(error) : 0;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(recording_freep) struct record_source *source = NULL;
	struct dump dump = { .json = invocation->json };
	struct pmud_error error;

	if (recording_open(invocation->arguments[0], &source, &error) < 0)
		return output_failure("%s", error.message);

	const int r = source->replay(source, print_record, &dump, &error);

	buffer_deinit(&dump.line);
	/* main() reports a failure to write. */
	if (r < 0)
		return r == -EPIPE ? EXIT_FAILURE : output_failure("%s", error.message);
	for (size_t i = 0; i < source->notes.count; i++)
		output_message("%s", source->notes.items[i]);
	return source->damage ? output_failure("%s", source->damage) : EXIT_SUCCESS;
}

const struct verb dump_verb = {
	.name = "dump",
	.synopsis = "FILE",
	.summary = "print every sample of a perf.data file; - is the standard input",
	.examples = "pmuctl dump perf.data\n"
		    "pmuctl dump --json perf.data",
	.arguments_min = 1,
	.arguments_max = 1,
	.run = run,
};
