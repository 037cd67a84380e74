/* What sysfs does not say of an RDMA counter: how wide it is, and what it counts in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RDMA_DIR_STANDARD "counters"
#define RDMA_DIR_EXTENDED "counters_ext"
#define RDMA_DIR_DRIVER "hw_counters"
#define RDMA_SUFFIX_EXTENDED "_64"

struct rdma_counter {
	/* It stops at the largest number of this many bits. */
	uint8_t width;
	/* It has 64 bits instead on a port with the extended counters. */
	bool widens;
	/* Only such a port has it. */
	bool proves_extended;
	/*
	 * If its file is in counters_ext, the width of the narrower file of the same name in
	 * counters. Else 0.
	 */
	uint8_t twin_width;
	/* It counts words of 2^shift bytes, unless this is 0. */
	uint8_t shift;
};

/* path is that of its file. */
struct rdma_counter rdma_counter_describe(const char *name, const char *path);

/* Whether the file lies directly in a directory of that name. */
bool rdma_path_is_in(const char *path, const char *directory);

/*
 * For a file in counters_ext, the path of its twin: the narrower file in counters. Otherwise ret is
 * NULL.
 */
int rdma_path_of_twin(const char *path, char **ret);
