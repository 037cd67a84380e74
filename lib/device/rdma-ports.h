/*
 * The RDMA ports in sysfs, and the files of their counters. Only directories are read here, which
 * sends no request to the adapter's firmware.
 */
#pragma once

#include "lib/base/text.h"

enum {
	RDMA_PORTS_MAX = 1024,
	RDMA_FILES_MAX = 1024
};

struct rdma_file {
	/* The file's name, without the _64 suffix that it has in counters_ext. */
	char *name;
	char *path;
};

/* A port, ADAPTER/NUMBER, or an ADAPTER that has counters of its own. */
struct rdma_port {
	char *name;
	/* A file stays listed as long as its port exists, so that its total is kept. */
	struct rdma_file *files;
	size_t n_files;
	bool seen;
};

struct rdma_ports {
	struct rdma_port *items;
	size_t count;
	/* A port was added or removed, or gained a file, since the caller last cleared this. */
	bool changed;
};

typedef bool (*rdma_port_filter)(const void *userdata, const char *name);

void rdma_ports_deinit(struct rdma_ports *ports);

/*
 * Scans sysfs for the wanted ports. Returns -E2BIG, after updating the list, if there are more than
 * RDMA_PORTS_MAX. After any other failure, no port has been removed.
 */
int rdma_ports_update(struct rdma_ports *ports, const char *sysfs, rdma_port_filter wanted,
                      const void *userdata);

/* Ignores the case of letters. */
const struct rdma_file *rdma_port_find_file(const struct rdma_port *port, const char *name);
