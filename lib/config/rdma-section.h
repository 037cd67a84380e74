/*
 * The [RDMA] section. Ports can appear and disappear, and differ in their counters, so the profile
 * holds no device profiles for them. rdma_section_for_port() makes one whenever a port is found.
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
	/* The globs of Port=, or "*" if there are none. */
	struct rdma_selector *ports;
	size_t n_ports;
	/*
	 * A device profile with the metrics, and the counters that Counters=, Events= or a metric
	 * names without wildcards.
	 */
	struct profile *named;
	/* The globs of Counters= and Events=, or "*" if neither key lists anything. */
	struct rdma_selector *counters;
	size_t n_counters;
};

/* Sets profile->rdma if the file has the section. */
void rdma_section_load(struct profile *profile, const struct ini_file *file,
                       const struct pmud_encoder *encoder, struct diagnostics *diagnostics);
void rdma_section_free(struct rdma_section *section);

/* Whether the profile's Port= selects the port. It has the type rdma_port_filter. */
bool rdma_section_selects(const void *profile, const char *port);

/*
 * Makes the device profile for a port. *ret is NULL if nothing is counted there. Each event's
 * origin is the path of its sysfs file, or NULL if the port lacks that counter.
 */
int rdma_section_for_port(const struct profile *profile, const struct rdma_port *port,
                          struct profile **ret);

/* Warns about the ports and counters that the section names but that are not found among ports. */
void rdma_section_warn(const struct profile *profile, const struct rdma_ports *ports,
                       struct diagnostics *diagnostics);
