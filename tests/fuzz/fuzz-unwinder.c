/* The input is a sample's registers, an unwind table that holds for all code, and a stack. */
#include "checks.h"
#include "lib/unwind/unwinder.h"
#include "scratch.h"

#include <elf.h>

struct input_header {
	uint64_t registers[33];
	uint32_t is_arm64;
	uint32_t table_size;
};

static bool find_code(void *table, uint64_t address, struct unwind_code *ret)
{
	*ret = (struct unwind_code){ .table = table, .offset = address };
	return address <= UINT32_MAX;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t callchain[UNWINDER_CALLCHAIN_MAX];
	struct input_header header;
	struct unwind_table table;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, data, sizeof(header));
	if (header.table_size > size - sizeof(header))
		return 0;

	_cleanup_free_ char *bytes = scratch_text(data + sizeof(header), header.table_size);
	const struct unwinder unwinder = { header.is_arm64 ? EM_AARCH64 : EM_X86_64,
		                           .find_code = find_code, .context = &table };
	const struct evsel event = { .attr.sample_regs_user =
		                             unwinder_register_mask(unwinder.machine) };
	const struct record record = {
		.event = &event,
		.sample = { .user_abi = PERF_SAMPLE_REGS_ABI_64,
		            .user_regs = header.registers,
		            .stack = data + sizeof(header) + header.table_size,
		            .stack_size = size - sizeof(header) - header.table_size },
	};

	if (unwind_table_init(&table, bytes, header.table_size) < 0)
		return 0;

	const size_t count = unwinder_unwind(&unwinder, &record, callchain);

	CHECK(count <= UNWINDER_FRAMES_MAX + 2 &&
	      stack_end_of_marker(callchain[count - 1]) != STACK_END_NONE);
	/* After the context's marker and the innermost frame, every frame is in code. */
	for (size_t i = 2; i + 1 < count; i++)
		CHECK(callchain[i] - 1 <= UINT32_MAX);
	return 0;
}
