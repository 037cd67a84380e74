#include "lib/s390/ri-control.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/codec/ri-block.h"

#include <inttypes.h>

struct ri_setting {
	enum pmud_ri_field field;
	uint64_t value;
};

static uint64_t get(const struct ri_controls *controls, enum pmud_ri_field field)
{
	const struct register_value block = ri_block_load(controls->bytes);

	return ri_block_read(&block, field);
}

/*
 * Reads the settings back, since MRIC ignores the fields that user mode may not set, and which
 * those are is not public.
 */
static int apply_settings(const struct ri_cpu *cpu, const struct ri_setting *settings, size_t count,
                          struct pmud_error *error)
{
	struct ri_controls controls;

	cpu->store(&controls);
	for (size_t i = 0; i < count; i++)
		pmud_ri_set(controls.bytes, settings[i].field, settings[i].value);
	cpu->modify(&controls);

	cpu->store(&controls);
	for (size_t i = 0; i < count; i++)
		if (get(&controls, settings[i].field) != settings[i].value)
			return error_set(error, -EIO,
			                 "the processor did not take %s=%#" PRIx64
			                 ", and has %#" PRIx64,
			                 ri_layout.fields[settings[i].field].name,
			                 settings[i].value, get(&controls, settings[i].field));
	return 0;
}

static int turn_on(const struct ri_cpu *cpu, struct pmud_error *error)
{
	const enum ri_condition condition = cpu->turn_on();

	if (condition == RI_CONDITION_DONE)
		return 0;
	return error_set(error, -EIO, "cannot turn runtime instrumentation on: %s",
	                 condition == RI_CONDITION_PROHIBITED
	                         ? "user mode may not"
	                         : "the processor finds the controls invalid");
}

static int command(const struct ri_cpu *cpu, enum ri_command which, struct pmud_error *error)
{
	const int r = cpu->command(which);

	/* An emulator gives ENOSYS. */
	if (r == -EOPNOTSUPP || r == -ENOSYS)
		return error_set(error, -EOPNOTSUPP,
		                 "runtime instrumentation is not supported by this kernel");
	if (r < 0)
		return error_set(error, r, "s390_runtime_instr() failed: %s%s", strerror(-r),
		                 r == -EPERM ? "; a seccomp filter may forbid it" : "");
	return 0;
}

static int check_request(uintptr_t origin, size_t size, enum pmud_ri_mode mode,
                         struct pmud_error *error)
{
	if (origin == 0 || size == 0 || size > UINTPTR_MAX - origin ||
	    (origin | size) % PMUD_RI_BUFFER_ALIGNMENT != 0)
		return error_set(
			error, -EINVAL,
			"the buffer must be whole pages of %d bytes, not %zu bytes at %#" PRIxPTR,
			PMUD_RI_BUFFER_ALIGNMENT, size, origin);
	if ((unsigned)mode > PMUD_RI_MODE_DIRECTED)
		return error_set(error, -EINVAL, "there is no mode %d", (int)mode);
	return 0;
}

int ri_control_start(const struct ri_cpu *cpu, void *buffer, size_t size, enum pmud_ri_mode mode,
                     uint64_t scaling_factor, struct pmud_error *error)
{
	const uintptr_t origin = (uintptr_t)buffer;
	const struct ri_setting settings[] = {
		{ PMUD_RI_BUF_ORIGIN, origin },
		{ PMUD_RI_BUF_CURRENT, origin },
		{ PMUD_RI_BUF_LIMIT, origin + size - 1 },
		{ PMUD_RI_MODE, mode },
		{ PMUD_RI_NEXT, mode == PMUD_RI_MODE_DIRECTED },
		/* Last, since it may be left out. */
		{ PMUD_RI_SCALING_FACTOR, scaling_factor },
	};
	int r = ri_cpu_check(cpu, error);

	if (r >= 0)
		r = check_request(origin, size, mode, error);
	if (r < 0)
		return r;

	/*
	 * Starting would make the kernel clear an existing block. RIOFF detects a block that is
	 * turned off, without changing it.
	 */
	if (cpu->is_on() || cpu->turn_off() == RI_CONDITION_DONE)
		return error_set(error, -EBUSY,
		                 "this thread already has a runtime instrumentation control block");
	r = command(cpu, RI_COMMAND_START, error);
	if (r < 0)
		return r;

	r = apply_settings(cpu, settings, ARRAY_SIZE(settings) - (scaling_factor == 0), error);
	if (r >= 0)
		r = turn_on(cpu, error);
	if (r < 0)
		cpu->command(RI_COMMAND_STOP);
	return r;
}

/* Turns instrumentation off, if it records into this buffer. Returns whether the buffer is full. */
static int suspend(const struct ri_cpu *cpu, const void *buffer, size_t *ret_size,
                   struct pmud_error *error)
{
	struct ri_controls controls;
	const int r = ri_cpu_check(cpu, error);

	*ret_size = 0;
	if (r < 0)
		return r;

	const bool was_on = cpu->is_on();

	if (cpu->turn_off() != RI_CONDITION_DONE)
		return error_set(error, -ESRCH,
		                 "this thread has no valid control block: it did not start "
		                 "runtime instrumentation, or the processor has halted it");
	cpu->store(&controls);

	const uint64_t origin = get(&controls, PMUD_RI_BUF_ORIGIN);
	const uint64_t end = get(&controls, PMUD_RI_BUF_LIMIT) + 1;
	const uint64_t current = get(&controls, PMUD_RI_BUF_CURRENT);

	/* A new block from the kernel has its buffer at address 0, so NULL must not match. */
	if (!buffer || origin != (uintptr_t)buffer) {
		if (was_on)
			cpu->turn_on();
		return error_set(error, -ESRCH, "this thread records into another buffer");
	}
	*ret_size = MAX(MIN(current, end), origin) - origin;
	return current >= end;
}

int ri_control_drain(const struct ri_cpu *cpu, const void *buffer, void *out, size_t capacity,
                     size_t *ret_size, struct pmud_error *error)
{
	const struct ri_setting to_start = { PMUD_RI_BUF_CURRENT, (uintptr_t)buffer };
	const int was_full = suspend(cpu, buffer, ret_size, error);

	if (was_full < 0)
		return was_full;
	if (*ret_size > capacity) {
		cpu->turn_on();
		return error_set(error, -ENOBUFS,
		                 "%zu bytes were recorded, and there is room for %zu", *ret_size,
		                 capacity);
	}
	if (*ret_size > 0)
		memcpy(out, buffer, *ret_size);

	int r = apply_settings(cpu, &to_start, 1, error);

	if (r >= 0)
		r = turn_on(cpu, error);
	return r < 0 ? r : was_full;
}

int ri_control_stop(const struct ri_cpu *cpu, const void *buffer, size_t *ret_size,
                    struct pmud_error *error)
{
	const int was_full = suspend(cpu, buffer, ret_size, error);

	if (was_full < 0)
		return was_full;

	const int r = command(cpu, RI_COMMAND_STOP, error);

	return r < 0 ? r : was_full;
}

int pmud_ri_start(void *buffer, size_t size, enum pmud_ri_mode mode, uint64_t scaling_factor,
                  struct pmud_error *error)
{
	return ri_control_start(&ri_host_cpu, buffer, size, mode, scaling_factor, error);
}

int pmud_ri_drain(const void *buffer, void *out, size_t capacity, size_t *ret_size,
                  struct pmud_error *error)
{
	return ri_control_drain(&ri_host_cpu, buffer, out, capacity, ret_size, error);
}

int pmud_ri_stop(const void *buffer, size_t *ret_size, struct pmud_error *error)
{
	return ri_control_stop(&ri_host_cpu, buffer, ret_size, error);
}
