/* Event text, for a hybrid and for a plain processor. */
#include "checks.h"
#include "lib/base/array.h"
#include "scratch.h"

static struct pmud_encoder *encoders[2];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	encoders[0] = scratch_encoder("server", "tables");
	encoders[1] = scratch_encoder("hybrid", NULL);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = scratch_text(data, size);
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	struct pmud_error error = {};
	size_t offset = 0;

	check_explained(encoder_append(encoders[size % ARRAY_SIZE(encoders)], text, &events,
	                               &offset, &error),
	                &error);
	CHECK(offset <= strlen(text));
	check_events(&events);
	return 0;
}
