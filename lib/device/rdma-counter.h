/* The properties of an RDMA port counter that sysfs does not show: its width and its unit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RDMA_DIR_STANDARD "counters"
#define RDMA_DIR_EXTENDED "counters_ext"
#define RDMA_DIR_DRIVER "hw_counters"
#define RDMA_SUFFIX_EXTENDED "_64"

struct rdma_counter {
	/* The counter saturates at the largest number of this many bits. */
	uint8_t width;
	/* The counter is 64 bits wide instead, on a port that supports the extended counters. */
	bool widens;
	/* The counter exists only on a port that supports the extended counters. */
	bool proves_extended;
	/*
	 * If its file is in counters_ext, the width of the narrower file of the same name in
	 * counters. Else 0.
	 */
	uint8_t twin_width;
	/* If not 0, the counter's unit is 2^shift bytes. */
	uint8_t shift;
};

/* path is the counter's file in sysfs. */
struct rdma_counter rdma_counter_describe(const char *name, const char *path);

/* Whether the file lies directly in a directory of that name. */
bool rdma_path_is_in(const char *path, const char *directory);

/*
 * For a file in counters_ext, the path of its twin: the narrower file in counters. Otherwise ret is
 * NULL.
 */
int rdma_path_of_twin(const char *path, char **ret);
