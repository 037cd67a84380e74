/*
 * The [RDMA] section. Ports come and go, and differ in their counters, so the profile holds no
 * device profile for any: one is made from the section whenever a port is found.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/device/rdma-ports.h"

extern const struct ini_key rdma_keys[];

struct rdma_selector {
	char *glob;
	uint32_t line;
};

struct rdma_section {
	/* There is at least one. */
	struct rdma_selector *ports;
	size_t n_ports;
	/* The counters that are named in full, in the list or in a metric, and the metrics. */
	struct profile *named;
	/* The rest of the list, or "*" if there is no list. */
	struct rdma_selector *counters;
	size_t n_counters;
};

/* Sets profile->rdma if the file has the section. */
void rdma_section_load(struct profile *profile, const struct ini_file *file,
                       const struct pmud_encoder *encoder, struct diagnostics *diagnostics);
void rdma_section_free(struct rdma_section *section);

/* An rdma_port_filter, for a profile. */
bool rdma_section_selects(const void *profile, const char *port);

/*
 * Makes the device profile for a port, or NULL if nothing is counted there. An event's origin is
 * its sysfs file, or NULL if the port lacks it.
 */
int rdma_section_for_port(const struct profile *profile, const struct rdma_port *port,
                          struct profile **ret);

/* Warns of what the section asks for and none of these ports has. */
void rdma_section_warn(const struct profile *profile, const struct rdma_ports *ports,
                       struct diagnostics *diagnostics);
