/*
 * The replies of Watch for one interval. They are read without a tree of JSON, which for a thousand
 * cgroups would cost many times all else that top does.
 */
#pragma once

#include "lib/base/string-pool.h"

#include <pmud/client.h>

/* A counter or a metric. A string that was not given is "". */
struct item {
	const char *name;
	const char *unit;
	const char *reason;
	bool is_metric;
	enum pmud_state state;
	/* The value times its scale, or NAN. */
	double quantity;
	/* The share of the time on the hardware, or NAN. */
	double running;
	/* What it covers, if that is not the interval: an RDMA counter has its own time. Else NAN.
	 */
	double seconds;
};

struct reading {
	const char *profile;
	/* The cgroup or the device. */
	const char *name;
	bool is_device;
	bool gone;
	/* Its range of the interval's items. */
	size_t first_item;
	size_t n_items;
};

struct interval {
	uint64_t time_ns;
	uint64_t elapsed_ns;
	/* Another reply has the rest. */
	bool incomplete;
	struct reading *readings;
	size_t n_readings;
	struct item *items;
	size_t n_items;
	/* Owns every string. */
	struct string_pool names;
};

/* Leaves it empty, and fit for use. */
void interval_deinit(struct interval *interval);

/* Adds one varlink message, which ends in NUL. -EBADMSG if it is an error, or no such reply. */
int interval_add(struct interval *interval, const char *message, size_t length);
