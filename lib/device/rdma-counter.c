#include "lib/device/rdma-counter.h"

#include "lib/base/text.h"

#include <errno.h>
#include <fnmatch.h>

struct width_rule {
	const char *glob;
	struct rdma_counter counter;
};

/*
 * The widths with which drivers/infiniband/core/sysfs.c extracts the counters from the PortCounters
 * attribute.
 */
static const struct width_rule standard_rules[] = {
	{ "local_link_integrity_errors", { .width = 4 } },
	{ "excessive_buffer_overrun_errors", { .width = 4 } },
	{ "link_error_recovery", { .width = 8 } },
	{ "link_downed", { .width = 8 } },
	{ "port_*_constraint_errors", { .width = 8 } },
	{ "symbol_error", { .width = 16 } },
	{ "port_rcv_*errors", { .width = 16 } },
	{ "port_xmit_discards", { .width = 16 } },
	{ "VL15_dropped", { .width = 16 } },
	{ "port_xmit_wait", { .width = 32 } },
	{ "port_xmit_data", { .width = 32, .widens = true, .shift = 2 } },
	{ "port_rcv_data", { .width = 32, .widens = true, .shift = 2 } },
	{ "port_xmit_packets", { .width = 32, .widens = true } },
	{ "port_rcv_packets", { .width = 32, .widens = true } },
	{ "*cast_*_packets", { .width = 64, .proves_extended = true } },
	{ "*", { .width = 64 } },
};

/* The first three are mlx4's, which that driver copies from 32-bit fields. */
static const struct width_rule driver_rules[] = {
	{ "rq_num_*", { .width = 32 } },
	{ "sq_num_*", { .width = 32 } },
	{ "num_cqovf", { .width = 32 } },
	{ "*", { .width = 64 } },
};

bool rdma_path_is_in(const char *path, const char *directory)
{
	const char *end = strrchr(path, '/');
	const char *start = end ? memrchr(path, '/', (size_t)(end - path)) : NULL;

	return start && text_after(start + 1, directory) == end;
}

static struct rdma_counter look_up(const struct width_rule *rule, const char *name)
{
	while (fnmatch(rule->glob, name, 0) != 0 && !text_equal(rule->glob, "*"))
		rule++;
	return rule->counter;
}

struct rdma_counter rdma_counter_describe(const char *name, const char *path)
{
	const struct rdma_counter standard = look_up(standard_rules, name);

	if (rdma_path_is_in(path, RDMA_DIR_EXTENDED))
		return (struct rdma_counter){ .width = 64,
			                      .twin_width = standard.width,
			                      .shift = standard.shift };
	return rdma_path_is_in(path, RDMA_DIR_STANDARD) ? standard : look_up(driver_rules, name);
}

int rdma_path_of_twin(const char *path, char **ret)
{
	*ret = NULL;
	if (!rdma_path_is_in(path, RDMA_DIR_EXTENDED))
		return 0;

	const char *file = strrchr(path, '/');
	const size_t cut =
		text_ends_with(file, RDMA_SUFFIX_EXTENDED) ? strlen(RDMA_SUFFIX_EXTENDED) : 0;

	*ret = text_format("%.*s" RDMA_DIR_STANDARD "%.*s",
	                   (int)((size_t)(file - path) - strlen(RDMA_DIR_EXTENDED)), path,
	                   (int)(strlen(file) - cut), file);
	return *ret ? 0 : -ENOMEM;
}
