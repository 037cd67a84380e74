/*
 * One profile file, validated and with its events encoded. After the packer has grouped the events
 * it never changes, and is shared by reference.
 */
#pragma once

#include "lib/config/access-section.h"
#include "lib/config/match.h"
#include "lib/config/sampling-section.h"
#include "lib/event/encoder.h"
#include "lib/metric/constants.h"
#include "lib/metric/metric.h"

#define PROFILE_SUFFIX ".conf"

enum {
	PROFILE_METRICS_MAX = 256
};

/* How a device is read. */
enum device_kind {
	DEVICE_PERF,
	DEVICE_RDMA,
	DEVICE_HERMON,
};

struct profile {
	size_t references;
	char *name;
	char *path;
	struct match match;
	struct access_section access;
	/* It came over the socket. */
	bool live;
	/* False if CPU= names other processors. The profile then counts nothing. */
	bool for_this_cpu;
	/* Names are unique. Events that could not be encoded are here too, with the reason. */
	struct pmud_event_list events;
	struct metric *metrics;
	size_t n_metrics;
	/*
	 * The constants that its metrics were compiled with. Their encoder is NULL once the file is
	 * read.
	 */
	struct constants constants;
	/* packer_arrange() has grouped the events. */
	bool arranged;
	struct sampling_sections sampling;
	/* NULL without [RDMA]. */
	struct rdma_section *rdma;

	/*
	 * What it counts on each device is a profile too, called a device profile. That has the
	 * same name, and only events and metrics. key tells them apart: it is NAME, or NAME/DEVICE.
	 */
	struct profile **devices;
	size_t n_devices;
	char *device;
	char *key;
	enum device_kind device_kind;
	/* Of an RDMA port: its files show that its data and packet counters have 64 bits. */
	bool extended_port;
	/* Of a Hermon block: the file to map, and the block's offset in it. */
	char *window_path;
	uint64_t window_offset;
	/* If not 0, the events count this process's children, which are treated as a device. */
	pid_t parent;
};

/*
 * Returns NULL if the file cannot be used. diagnostics, which must start empty, says why. On
 * success the caller owns the file's text.
 */
struct profile *profile_load(const char *path, const struct pmud_encoder *encoder, char **ret_text,
                             struct diagnostics *diagnostics);

/* The same for text that profile_load() has accepted before. The file's owner is not checked. */
struct profile *profile_parse(const char *path, const char *text,
                              const struct pmud_encoder *encoder, struct diagnostics *diagnostics);

/* The same for text that came over the socket, which may do less. parent may be 0. */
struct profile *profile_parse_live(const char *name, const char *text, pid_t parent,
                                   const struct pmud_encoder *encoder,
                                   struct diagnostics *diagnostics);

/*
 * Both make an empty device profile, or NULL. The caller owns the first kind, and the profile the
 * second.
 */
struct profile *profile_new_device(const struct profile *profile, const char *device);
struct profile *profile_add_device(struct profile *profile, const char *device);

/* The index of the metric with that name, or n_metrics. */
size_t profile_find_metric(const struct profile *profile, const char *name);

struct profile *profile_ref(struct profile *profile);
void profile_unref(struct profile *profile);

/* The length of NAME in NAME.conf, or 0 if the file is not named like a profile. */
size_t profile_name_length(const char *file_name);

/* Whether the path leads to /dev/null. */
bool profile_is_masked(const char *path);

DEFINE_CLEANUP(struct profile *, profile_unref)
