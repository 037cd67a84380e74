#include "lib/s390/ri-cpu.h"

#include "lib/base/error.h"

#ifdef __s390x__

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WHY_NOT "this processor, or its hypervisor, does not offer facility 64"

/* Uses STFLE. The system call would also show this, but a seccomp filter may block it. */
static bool has_facility(void)
{
	uint64_t facilities[2] = {};

	if (!(getauxval(AT_HWCAP) & HWCAP_S390_STFLE))
		return false;
	/* Register 0 holds the index of the last word to store. */
	__asm__ volatile("lghi %%r0,1\n\tstfle %0" : "+Q"(facilities) : : "r0", "cc");
	/* Facilities are numbered from the top of the first word. */
	return facilities[1] >> 63;
}

static int command(enum ri_command which)
{
	return syscall(SYS_s390_runtime_instr, which, 0) < 0 ? error_errno() : 0;
}

static bool is_on(void)
{
	uint32_t first = 0;
	uint32_t second = 0;

	__asm__ volatile("epsw %0,%1" : "=d"(first), "=a"(second));
	return first & RI_PSW_ON;
}

/*
 * The assembler lacks these mnemonics. While instrumentation is on, the processor writes to the
 * buffer unseen by the compiler, so turning it on or off is a barrier.
 */
static enum ri_condition turn_on(void)
{
	uint32_t mask = 0;

	__asm__ volatile(".insn ri,0xaa010000,0,0\n\tipm %0" : "=d"(mask) : : "cc", "memory");
	return mask >> 28 & 3;
}

static enum ri_condition turn_off(void)
{
	uint32_t mask = 0;

	__asm__ volatile(".insn ri,0xaa030000,0,0\n\tipm %0" : "=d"(mask) : : "cc", "memory");
	return mask >> 28 & 3;
}

static void store(struct ri_controls *ret)
{
	__asm__ volatile(".insn rsy,0xeb0000000061,0,0,%0" : "=Q"(*ret) : : "cc");
}

static void modify(const struct ri_controls *controls)
{
	__asm__ volatile(".insn rsy,0xeb0000000062,0,0,%0" : : "Q"(*controls) : "cc");
}

const struct ri_cpu ri_host_cpu = {
	.has_facility = has_facility,
	.command = command,
	.is_on = is_on,
	.turn_on = turn_on,
	.turn_off = turn_off,
	.store = store,
	.modify = modify,
};

#else

#define WHY_NOT "it is a facility of s390x processors, and this is not one"

static bool has_facility(void)
{
	return false;
}

const struct ri_cpu ri_host_cpu = { .has_facility = has_facility };

#endif

int ri_cpu_check(const struct ri_cpu *cpu, struct pmud_error *error)
{
	if (!cpu->has_facility())
		return error_set(error, -EOPNOTSUPP, "runtime instrumentation is not supported: %s",
		                 WHY_NOT);
	return 0;
}
