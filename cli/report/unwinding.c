#include "cli/report/unwinding.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "lib/base/cleanup.h"
#include "lib/report/unwinding.h"

void unwinding_print(FILE *out, const json_t *report)
{
	const struct unwinding unwinding = unwinding_read(report);
	_cleanup_(buffer_deinit) struct buffer share = {};

	if (unwinding_total(&unwinding) == 0)
		return;
	unwinding_describe(&unwinding, &share);
	output_line(out, "  %s%s", buffer_text(&share),
	            unwinding_is_low(&unwinding) ? ", so totals are lower bounds" : "");
	for (enum stack_end end = STACK_END_NONE; (end = unwinding_next_cut(&unwinding, end));)
		output_line(out, "    %s cut because %s", number_exact(unwinding.samples[end]).text,
		            unwinding_reason_text(end));
}
