/* pmuctl encode: prints the perf_event_attr that each event is encoded to. */
#include "cli/common/event-table.h"
#include "cli/common/output.h"
#include "cli/common/target-host.h"
#include "cli/common/verb.h"
#include "lib/base/json-writer.h"
#include "lib/event/kvm.h"
#include "lib/format/event-json.h"

/* Prints the events' errors and warnings. Returns whether every event has an encoding. */
static bool print_problems(const struct pmud_event_list *list)
{
	const char *unnumbered = NULL;
	bool is_valid = true;

	for (size_t i = 0; i < list->count; i++) {
		const struct pmud_event *event = &list->events[i];

		if (event->failure != 0) {
			output_message("%s", event->failure_reason);
			is_valid = false;
			continue;
		}
		for (size_t j = 0; j < event->warnings.count; j++)
			output_message("warning: %s: %s", event->name, event->warnings.items[j]);
		for (const struct pmud_event *part = event; part; part = part->next)
			unnumbered = part->type_unknown ? part->pmu : unnumbered;
	}
	if (event_list_leaves_out_guests(list))
		output_message("warning: " KVM_GUESTS_LEFT_OUT);
	if (unnumbered)
		output_message("warning: Linux numbers %s at boot, so its type is missing here%s; "
		               "--sysfs gives it",
		               unnumbered,
		               text_after(unnumbered, "cpu_")
		                       ? ", also from the top of a generic event's config"
		                       : "");
	return is_valid;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct pmud_error error;
	size_t offset = 0;

	for (size_t i = 0; i < invocation->n_arguments; i++)
		buffer_printf(&text, "%s ", invocation->arguments[i]);
	if (buffer_status(&text) < 0)
		return output_failure("out of memory");
	if (target_host_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (encoder_append(encoder, text_trim(text.data), &list, &offset, &error) < 0)
		return output_failure("%s", error.message);
	if (list.count == 0)
		return output_failure("no event is given");
	if (!print_problems(&list))
		return EXIT_FAILURE;
	if (!invocation->json)
		return event_table_print(&list, NULL, NULL);

	buffer_clear(&text);
	json_begin_object(&text, NULL);
	event_list_write_json(&text, &list);
	json_end_object(&text);
	return output_json_text(&text);
}

const struct verb encode_verb = {
	.name = "encode",
	.synopsis = "EVENT...",
	.summary = "show what events ask of the kernel, and where their names come from",
	.examples = "pmuctl encode '{cycles,instructions}:u' perfevtsel/0x5100c0/\n"
		    "pmuctl encode --cpu GenuineIntel-6-F RS_UOPS_DISPATCHED:c=1:i=1:u\n"
		    "pmuctl encode --cpu GenuineIntel-6-97 --tables ~/perfmon BR_MISP_RETIRED.COND",
	.options = OPTION_CPU | OPTION_SYSFS | OPTION_TABLES,
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
