#include "cli/common/registers.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/suggestion.h"
#include "lib/codec/branch.h"
#include "lib/codec/data-src.h"
#include "lib/codec/hermon.h"
#include "lib/codec/perfevtsel.h"
#include "lib/codec/ri-block.h"
#include "lib/event/cpu-model.h"

#include <stdlib.h>

static const struct register_layout *const layouts[] = { &perfevtsel_layout, &data_src_layout,
	                                                 &branch_layout, &hermon_layout,
	                                                 &ri_layout };

int registers_select(const struct invocation *invocation, const struct register_layout **ret,
                     uint32_t *ret_vendor)
{
	struct suggestion suggestion = { .typed = invocation->arguments[0] };
	struct cpu_model cpu = {};
	struct pmud_error error;

	if (invocation->cpu && cpu_model_parse(invocation->cpu, &cpu, &error) < 0)
		return output_failure("%s", error.message);
	*ret_vendor = cpu.vendor;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (text_equal_fold(layouts[i]->name, suggestion.typed)) {
			*ret = layouts[i];
			return EXIT_SUCCESS;
		}
		suggestion_offer(&suggestion, layouts[i]->name);
	}
	return output_misuse(
		"unknown KIND '%s'%s", suggestion.typed,
		suggestion.hint[0] != '\0'
			? suggestion.hint
			: "; there are perfevtsel, data-src, branch, hermon and s390-ri");
}
