#include "ri-model.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* From the reporting group size on. The flags above it are the kernel's. */
#define USER_FLAGS UINT64_C(0x7ffffffff)

struct ri_model model;

static void step(char letter)
{
	/* Without the facility, this is where SIGILL would come. */
	if (model.lacks_facility || strlen(model.steps) + 1 >= sizeof(model.steps))
		abort();
	model.steps[strlen(model.steps)] = letter;
}

static bool is_valid(void)
{
	return model.words[MODEL_FLAGS] >> 63;
}

static bool has_facility(void)
{
	return !model.lacks_facility;
}

static int command(enum ri_command which)
{
	step(which == 1 ? 'S' : 'E');
	if (model.command_result < 0)
		return model.command_result;
	memset(model.words, 0, sizeof(model.words));
	if (which == 1) {
		model.words[MODEL_LIMIT] = 0xfff;
		model.words[MODEL_FLAGS] = MODEL_DEFAULT_FLAGS;
	} else {
		model.is_on = false;
	}
	return 0;
}

static bool is_on(void)
{
	return model.is_on;
}

static enum ri_condition turn_on(void)
{
	const enum ri_condition condition = is_valid() ? model.turn_on_result : 3;

	step('+');
	model.is_on = condition == 0;
	return condition;
}

static enum ri_condition turn_off(void)
{
	step('-');
	model.is_on = false;
	return is_valid() ? 0 : 3;
}

/* What STRIC and MRIC do without valid controls is not public, so neither may come to that. */
static void store(struct ri_controls *ret)
{
	uint64_t words[8];

	if (!is_valid())
		abort();
	for (size_t i = 0; i < 8; i++)
		words[i] = htobe64(model.words[i]);
	memcpy(ret->bytes, words, sizeof(words));
}

static void modify(const struct ri_controls *controls)
{
	uint64_t words[8];

	step('M');
	if (!is_valid() || model.is_on)
		abort();
	memcpy(words, controls->bytes, sizeof(words));
	for (size_t i = MODEL_CURRENT; i <= MODEL_LIMIT; i++)
		model.words[i] = be64toh(words[i]);
	model.words[MODEL_FLAGS] &= ~USER_FLAGS;
	model.words[MODEL_FLAGS] |= be64toh(words[MODEL_FLAGS]) & USER_FLAGS;
	if (!model.keeps_scaling_factor)
		model.words[MODEL_SCALING_FACTOR] = be64toh(words[MODEL_SCALING_FACTOR]);
}

void ri_model_run(size_t groups)
{
	for (size_t i = 0; i < groups * MODEL_GROUP_SIZE; i++) {
		if (!model.is_on || model.words[MODEL_CURRENT] > model.words[MODEL_LIMIT])
			return;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		*(uint8_t *)(uintptr_t)model.words[MODEL_CURRENT]++ = model.next_byte++;
	}
}

#ifdef __s390x__

/* The PSW already points past the instruction. */
static void emulate(int signal, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	const uint8_t *code = info->si_addr;

	if (code[0] == 0xaa && (code[1] == 0x01 || code[1] == 0x03)) {
		const uint64_t condition = code[1] == 0x01 ? turn_on() : turn_off();

		machine->psw.mask = (machine->psw.mask & ~(UINT64_C(3) << 44)) | condition << 44;
	} else if (code[0] == 0xeb && (code[5] == 0x61 || code[5] == 0x62)) {
		const int displacement = (int8_t)code[4] * 4096 + (code[2] & 0xf) * 256 + code[3];
		void *operand = (char *)machine->gregs[code[2] >> 4] + displacement;

		if ((uintptr_t)operand % 8 != 0)
			abort();
		if (code[5] == 0x61)
			store(operand);
		else
			modify(operand);
	} else {
		abort();
	}
}

#endif

struct ri_cpu ri_model_init(void)
{
	struct ri_cpu cpu = { has_facility, command, is_on, turn_on, turn_off, store, modify };

	model = (struct ri_model){};
#ifdef __s390x__
	if (!ri_host_cpu.has_facility()) {
		sigaction(SIGILL,
		          &(struct sigaction){ .sa_sigaction = emulate, .sa_flags = SA_SIGINFO },
		          NULL);
		cpu.turn_on = ri_host_cpu.turn_on;
		cpu.turn_off = ri_host_cpu.turn_off;
		cpu.store = ri_host_cpu.store;
		cpu.modify = ri_host_cpu.modify;
	}
#endif
	return cpu;
}
