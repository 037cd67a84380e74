#include "lib/selftest/workloads.h"

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define SKIP_IF_ZERO "test %0, %0\n jz 1f\n nop\n 1:"
#elif defined(__aarch64__)
#define SKIP_IF_ZERO "cbz %0, 1f\n nop\n 1:"
#elif defined(__s390x__)
#define SKIP_IF_ZERO "ltgr %0, %0\n jz 1f\n nopr %%r0\n 1:"
#else
#define SKIP_IF_ZERO ""
#endif

#define SEED UINT64_C(0x9e3779b97f4a7c15)

enum {
	MEMORY_SIZE = 32 * 1024 * 1024,
	MEMORY_LOADS = 1000000
};

static inline uint64_t next_random(uint64_t state)
{
	state ^= state << 13;
	state ^= state >> 7;
	return state ^ state << 17;
}

void workload_random_branches(void)
{
	uint64_t state = SEED;

	for (uint32_t i = 0; i < WORKLOAD_BRANCHES; i++) {
		state = next_random(state);
		__asm__ volatile(SKIP_IF_ZERO : : "r"(state >> 63) : "cc");
	}
}

static int map_pages(struct workload_memory *memory, size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return error_errno();
	madvise(start, size, MADV_NOHUGEPAGE);
	*memory = (struct workload_memory){ start, size };
	return 0;
}

/* Not instrumented, since a sanitizer's shadow memory would add faults and loads. */
__attribute__((no_sanitize_address)) static void touch_pages(const struct workload_memory *memory)
{
	for (size_t offset = 0; offset < memory->size; offset += (size_t)getpagesize())
		memory->start[offset] = 0;
}

void workload_fault(void)
{
	struct workload_memory memory = {};

	map_pages(&memory, WORKLOAD_PAGES * (size_t)getpagesize());
	touch_pages(&memory);
	workload_memory_deinit(&memory);
}

int workload_memory_init(struct workload_memory *memory)
{
	return map_pages(memory, MEMORY_SIZE);
}

void workload_memory_deinit(struct workload_memory *memory)
{
	if (memory->start)
		munmap((void *)memory->start, memory->size);
}

__attribute__((no_sanitize_address)) void workload_memory_walk(const struct workload_memory *memory)
{
	const volatile char *const start = memory->start;
	uint64_t state = SEED;

	madvise((void *)memory->start, memory->size, MADV_DONTNEED);
	touch_pages(memory);
	for (uint32_t i = 0; i < MEMORY_LOADS; i++)
		state = next_random(state) + (uint8_t)start[state % MEMORY_SIZE];
}
