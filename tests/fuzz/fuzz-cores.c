/* The notes of an s390 core file, and the control blocks in them. */
#include "checks.h"
#include "lib/device/ri-threads.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};
	struct pmud_error error = {};
	const int r = ri_threads_read_core(&threads, scratch_write("input", data, size), &error);

	check_explained(r, &error);
	CHECK(r < 0 || threads.count > 0);
	for (size_t i = 0; i < threads.count; i++)
		for (size_t rule = 0; threads.items[i].has_block &&
		                      pmud_ri_broken_rule(threads.items[i].block.bytes, rule);)
			rule++;
	return 0;
}
