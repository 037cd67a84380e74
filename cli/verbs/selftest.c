/* pmuctl selftest: counts and samples known workloads, and prints the results. */
#include "lib/selftest/selftest.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/reason.h"
#include "cli/common/table.h"
#include "cli/common/target-host.h"
#include "cli/common/verb.h"
#include "lib/base/json-writer.h"

static int print_json(const struct pmud_encoder *encoder, const struct selftest_results *results)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	json_write_string(&out, "cpu", encoder->cpu.full_name);
	json_begin_array(&out, "tests");
	for (const struct selftest_result *result = results->items;
	     result < results->items + results->count; result++) {
		json_begin_object(&out, NULL);
		json_write_string(&out, "name", result->name);
		json_write_string(&out, "pmu", result->pmu);
		json_write_string(&out, "verdict", selftest_outcome_name(result->outcome));
		if (result->outcome != SELFTEST_SKIPPED) {
			json_write_count(&out, "measured", result->measured);
			json_write_count(&out, "least", result->least);
			json_write_count(&out, "most", result->most);
		}
		json_write_string(&out, "note", result->note.message);
		json_end_object(&out);
	}
	json_end_array(&out);
	json_end_object(&out);
	return output_json_text(&out);
}

static int print_table(const struct pmud_encoder *encoder, const struct selftest_results *results)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lllrrl" };
	size_t counts[SELFTEST_FAILED + 1] = {};

	table_add_cells(&table, "TEST\tPMU\tRESULT\tMEASURED\tEXPECTED\tNOTE");
	for (const struct selftest_result *result = results->items;
	     result < results->items + results->count; result++) {
		counts[result->outcome]++;
		table_add(&table, "%s", result->name);
		table_add(&table, "%s", result->pmu);
		table_add(&table, "%s", selftest_outcome_name(result->outcome));
		if (result->outcome == SELFTEST_SKIPPED) {
			table_add_cells(&table, "-\t-");
		} else {
			table_add(&table, "%s", number_exact(result->measured).text);
			table_add(&table, "%s to %s", number_exact(result->least).text,
			          number_exact(result->most).text);
		}
		if (reason_is_no_pmu(result->note.message))
			table_add_with_note(&table, "see", result->note.message);
		else
			table_add(&table, "%s", result->note.message);
	}

	const int status = table_print(&table, true);

	table_print_notes(&table);
	output_line(stdout, "%s: %zu passed, %zu failed, %zu skipped", encoder->cpu.full_name,
	            counts[SELFTEST_PASSED], counts[SELFTEST_FAILED], counts[SELFTEST_SKIPPED]);
	return status;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(selftest_results_deinit) struct selftest_results results = {};
	bool any_ran = false;

	if (target_host_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (selftest_count(encoder, &results) < 0 || selftest_sample(encoder, &results) < 0)
		return output_failure("out of memory");

	int status =
		invocation->json ? print_json(encoder, &results) : print_table(encoder, &results);

	for (size_t i = 0; i < results.count; i++) {
		any_ran |= results.items[i].outcome != SELFTEST_SKIPPED;
		if (results.items[i].outcome == SELFTEST_FAILED)
			status = EXIT_FAILURE;
	}
	return any_ran ? status : output_failure("no test could be run");
}

const struct verb selftest_verb = {
	.name = "selftest",
	.synopsis = "",
	.summary = "count and sample known workloads, and say whether this host's PMU is right",
	.examples = "sudo pmuctl selftest",
	.options = OPTION_SYSFS,
	.run = run,
};
