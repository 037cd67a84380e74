/*
 * One profile file, validated and with its events encoded. Once packer_arrange() in lib/plan has
 * grouped the events, the profile never changes, and is shared by reference counting.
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
	/* The profile was sent over the varlink socket, and not read from a file. */
	bool live;
	/* False if CPU= names other processors. The profile then counts nothing. */
	bool for_this_cpu;
	/* Names are unique. Events that could not be encoded are here too, with the reason. */
	struct pmud_event_list events;
	struct metric *metrics;
	size_t n_metrics;
	/*
	 * The constants that the metrics were compiled with. constants.encoder is NULL once parsing
	 * has finished.
	 */
	struct constants constants;
	/* packer_arrange() has grouped the events. */
	bool arranged;
	struct sampling_sections sampling;
	/* NULL without [RDMA]. */
	struct rdma_section *rdma;

	/*
	 * A device is an uncore PMU, an RDMA port or a Hermon register block. What a profile counts
	 * on one device is held in another struct profile, called a device profile, which has the
	 * same name and only events and metrics. key distinguishes them: it is NAME for the profile
	 * itself, and NAME/DEVICE for a device profile.
	 */
	struct profile **devices;
	size_t n_devices;
	char *device;
	char *key;
	enum device_kind device_kind;
	/* For an RDMA port: its sysfs files show that its data and packet counters have 64 bits. */
	bool extended_port;
	/* For a Hermon register block: the file to map, and the block's offset in it. */
	char *window_path;
	uint64_t window_offset;
	/*
	 * If not 0, the events count the children of the process with this PID. Those children are
	 * treated as one device.
	 */
	pid_t parent;
};

/*
 * Returns NULL if the file cannot be used, with the reasons in diagnostics, which must start empty.
 * On success *ret_text is the file's text, which the caller frees.
 */
struct profile *profile_load(const char *path, const struct pmud_encoder *encoder, char **ret_text,
                             struct diagnostics *diagnostics);

/* The same for text that profile_load() has accepted before. The file's owner is not checked. */
struct profile *profile_parse(const char *path, const char *text,
                              const struct pmud_encoder *encoder, struct diagnostics *diagnostics);

/*
 * The same for text that came over the socket, which must not have a [Hermon] section. parent,
 * which may be 0, becomes profile->parent.
 */
struct profile *profile_parse_live(const char *name, const char *text, pid_t parent,
                                   const struct pmud_encoder *encoder,
                                   struct diagnostics *diagnostics);

/*
 * Both return an empty device profile, or NULL if out of memory. The caller owns the result of
 * profile_new_device(). profile_add_device() appends its result to profile->devices, which owns it.
 */
struct profile *profile_new_device(const struct profile *profile, const char *device);
struct profile *profile_add_device(struct profile *profile, const char *device);

/* The index of the metric with that name, or n_metrics. */
size_t profile_find_metric(const struct profile *profile, const char *name);

struct profile *profile_ref(struct profile *profile);
void profile_unref(struct profile *profile);

/* The length of NAME in NAME.conf, or 0 if the file is not named like a profile. */
size_t profile_name_length(const char *file_name);

/* Whether the path resolves to /dev/null, which masks a profile as it does a systemd unit. */
bool profile_is_masked(const char *path);

DEFINE_CLEANUP(struct profile *, profile_unref)
