/* pmuctl compose: builds a register value from FIELD=VALUE arguments. */
#include "cli/common/output.h"
#include "cli/common/registers.h"
#include "cli/common/verb.h"
#include "lib/format/register-text.h"

#include <stdlib.h>

static int run(const struct invocation *invocation)
{
	const struct register_layout *layout = NULL;

	struct pmud_error error;
	uint32_t vendor = 0;
	struct register_value value;
	const int status = registers_select(invocation, &layout, &vendor);

	if (status != EXIT_SUCCESS)
		return status;
	if (register_compose(layout, vendor, invocation->arguments + 1, invocation->n_arguments - 1,
	                     &value, &error) < 0)
		return output_failure("%s", error.message);

	for (size_t i = 0; layout->broken_rule && layout->broken_rule(&value, i); i++)
		output_message("warning: the kernel would refuse this block: %s",
		               layout->broken_rule(&value, i));

	if (invocation->json)
		printf("{\"value\":\"%s\"}\n", registers_format_value(layout, &value).text);
	else
		puts(registers_format_value(layout, &value).text);
	return EXIT_SUCCESS;
}

const struct verb compose_verb = {
	.name = "compose",
	.synopsis = "perfevtsel|data-src|branch|hermon|s390-ri FIELD=VALUE...",
	.summary = "make a register value from its fields",
	.examples = "pmuctl compose perfevtsel sel_event_select=0xc0 sel_usr=1 sel_en=1\n"
		    "pmuctl compose perfevtsel event=0xa0 cmask=1 inv usr os\n"
		    "pmuctl compose data-src op=load lvl=hit+L3 lvl_num=L3 snoop=HITM\n"
		    "pmuctl compose branch mispred cycles=12 type=cond\n"
		    "pmuctl compose hermon e0 e1 e2 ev_cnt1=5 ev_cnt2=17\n"
		    "pmuctl compose s390-ri v s k ps pc buf_limit=0xfff mode=instructions",
	.options = OPTION_CPU,
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
