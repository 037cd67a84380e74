#include "cli/serve/health-metrics.h"

#include "cli/common/output.h"
#include "cli/serve/label-sets.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

enum reading_manner {
	AS_NUMBER,
	/* It is in nanoseconds. */
	AS_SECONDS,
	/* It is an array. */
	AS_LENGTH,
	/* It is a word, which goes in a label that is named like the key. */
	AS_LABEL,
};

struct figure {
	/* The member of the reply that holds it, or NULL for the reply itself. */
	const char *object;
	const char *key;
	enum reading_manner manner;
	struct metric_family family;
};

static const struct figure daemon_figures[] = {
	{ NULL,
	  "version",
	  AS_LABEL,
	  { "pmud_build_info", "gauge", "1 for the daemon's version." } },
	{ NULL,
	  "startedNs",
	  AS_SECONDS,
	  { "pmud_start_time_seconds", "gauge", "When the daemon started, since 1970." } },
	{ NULL,
	  "cpuNs",
	  AS_SECONDS,
	  { "pmud_cpu_seconds_total", "counter", "CPU time of the daemon, without its workers." } },
	{ NULL,
	  "residentBytes",
	  AS_NUMBER,
	  { "pmud_resident_memory_bytes", "gauge", "Resident memory of the daemon." } },
	{ NULL,
	  "holders",
	  AS_LENGTH,
	  { "pmud_holds", "gauge", "Clients to which the hardware counters are lent." } },
	{ "cgroups",
	  "counted",
	  AS_NUMBER,
	  { "pmud_cgroups", "gauge", "Live cgroups that are counted." } },
	{ "cgroups",
	  "gone",
	  AS_NUMBER,
	  { "pmud_gone_cgroups", "gauge", "Removed cgroups whose final totals are kept." } },
	{ "cgroups",
	  "missed",
	  AS_NUMBER,
	  { "pmud_missed_cgroups_total", "counter",
	    "Cgroups that were removed before they could be counted." } },
	{ "cgroups",
	  "overflows",
	  AS_NUMBER,
	  { "pmud_notification_overflows_total", "counter",
	    "Times that notifications of cgroups were lost, and a rescan made up for them." } },
	{ NULL,
	  "hiddenSwitches",
	  AS_NUMBER,
	  { "pmud_hidden_switches_total", "counter",
	    "Context switches that the kernel did not show to pmud's BPF hook." } },
	{ "descriptors",
	  "used",
	  AS_NUMBER,
	  { "pmud_descriptors", "gauge", "File descriptors that counters hold." } },
	{ "descriptors",
	  "needed",
	  AS_NUMBER,
	  { "pmud_descriptors_needed", "gauge",
	    "The least limit on descriptors under which every counter would open." } },
	{ "descriptors",
	  "limit",
	  AS_NUMBER,
	  { "pmud_descriptors_limit", "gauge", "The daemon's limit on descriptors." } },
	{ "kernelMemory",
	  "bytes",
	  AS_NUMBER,
	  { "pmud_kernel_memory_bytes", "gauge", "Kernel memory that counting takes." } },
	{ "kernelMemory",
	  "maximum",
	  AS_NUMBER,
	  { "pmud_kernel_memory_limit_bytes", "gauge", "KernelMemoryMax=." } },
	{ "kernelMemory",
	  "entries",
	  AS_NUMBER,
	  { "pmud_map_entries", "gauge", "Entries in the BPF map of the shared back end." } },
	{ "kernelMemory",
	  "entriesMaximum",
	  AS_NUMBER,
	  { "pmud_map_entries_limit", "gauge", "Entries that the BPF map has room for." } },
};

static const struct figure profile_state = { NULL,
	                                     "state",
	                                     AS_LABEL,
	                                     { "pmud_profile_state", "gauge",
	                                       "1 for the state that a profile is in." } };

static const struct metric_family problem_family = {
	"pmud_problems", "gauge",
	"Problems of the host and of pmud.conf, which pmuctl status lists."
};

static const struct figure sampling_figures[] = {
	{ "history",
	  "bytes",
	  AS_NUMBER,
	  { "pmud_history_bytes", "gauge", "Memory that the history of samples takes." } },
	{ "history",
	  "bytesMaximum",
	  AS_NUMBER,
	  { "pmud_history_limit_bytes", "gauge", "HistoryMemoryMax=." } },
	{ "history",
	  "evicted",
	  AS_NUMBER,
	  { "pmud_history_evicted_samples_total", "counter",
	    "Samples that left the history early, for want of memory." } },
	{ NULL,
	  "cpuLoad",
	  AS_NUMBER,
	  { "pmud_sampling_cpu_ratio", "gauge",
	    "The share of one CPU that collecting samples took in the last second." } },
	{ NULL,
	  "processRecordsLost",
	  AS_NUMBER,
	  { "pmud_sampling_lost_process_records_total", "counter",
	    "Records of processes, mappings and cgroups that found no room." } },
	{ NULL,
	  "problems",
	  AS_LENGTH,
	  { "pmud_sampling_problems", "gauge",
	    "Problems of sampling, which pmuctl status lists." } },
};

static const struct figure sampler_figures[] = {
	{ NULL,
	  "state",
	  AS_LABEL,
	  { "pmud_sampler_state", "gauge", "1 for the state that a profile's sampler is in." } },
	{ NULL,
	  "running",
	  AS_NUMBER,
	  { "pmud_sampler_running_ratio", "gauge",
	    "The share of the time for which the sampler's events have had a counter." } },
	{ NULL,
	  "slowdown",
	  AS_NUMBER,
	  { "pmud_sampler_slowdown", "gauge", "What CPUBudget= has divided the rate by." } },
	{ NULL,
	  "received",
	  AS_NUMBER,
	  { "pmud_sampler_received_samples_total", "counter",
	    "Samples that were read from the sampler's rings, of the whole host." } },
	{ NULL,
	  "lost",
	  AS_NUMBER,
	  { "pmud_sampler_lost_samples_total", "counter",
	    "Samples that found no room, of the whole host." } },
	{ NULL,
	  "throttled",
	  AS_NUMBER,
	  { "pmud_sampler_throttles_total", "counter",
	    "Times that the kernel stopped the sampler for firing too often." } },
};

void health_take(void *tree, struct json_reader *reader)
{
	const char *start = reader->cursor;
	json_t **json = tree;

	json_skip_value(reader);
	json_decref(*json);
	*json = json_loadb(start, (size_t)(reader->cursor - start), 0, NULL);
	if (!*json)
		json_reader_fail(reader, -EBADMSG);
}

static void write_figure(struct exposition *out, const struct figure *figure, const json_t *reply,
                         const struct buffer *labels)
{
	const json_t *value = json_object_get(
		figure->object ? json_object_get(reply, figure->object) : reply, figure->key);
	_cleanup_(buffer_deinit) struct buffer word = {};
	struct series_name name = { .parts = { labels_in(labels) } };

	if (figure->manner == AS_LABEL && json_is_string(value)) {
		label_write_string(&word, figure->key, json_string_value(value));
		name.parts[1] = labels_in(&word);
		exposition_count(out, &name, 1);
	} else if (figure->manner == AS_LENGTH && json_is_array(value)) {
		exposition_count(out, &name, json_array_size(value));
	} else if (json_is_integer(value)) {
		(figure->manner == AS_SECONDS ? exposition_seconds : exposition_count)(
			out, &name, (uint64_t)json_integer_value(value));
	} else if (json_is_real(value)) {
		exposition_float(out, &name, json_real_value(value));
	}
	out->body.failed |= labels->failed || word.failed;
}

static void write_figures(struct exposition *out, const struct figure *figures, size_t count,
                          const json_t *reply)
{
	for (size_t i = 0; i < count; i++) {
		exposition_begin(out, &figures[i].family);
		write_figure(out, &figures[i], reply, &(struct buffer){});
	}
}

static void write_profiles(struct exposition *out, const json_t *profiles)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};

	exposition_begin(out, &profile_state.family);
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const json_t *profile = json_array_get(profiles, i);

		if (!profile_is_exported(member_string(profile, "name")))
			continue;
		buffer_clear(&labels);
		label_write_string(&labels, "profile", member_string(profile, "name"));
		write_figure(out, &profile_state, profile, &labels);
	}
}

static void write_problems(struct exposition *out, const json_t *problems)
{
	uint64_t errors = 0;

	for (size_t i = 0; i < json_array_size(problems); i++)
		errors +=
			text_equal(member_string(json_array_get(problems, i), "severity"), "error");

	/* Not "severity", which alerts set for themselves. */
	exposition_begin(out, &problem_family);
	exposition_count(out, &(struct series_name){ .parts = { LABELS(",level=\"error\"") } },
	                 errors);
	exposition_count(out, &(struct series_name){ .parts = { LABELS(",level=\"warning\"") } },
	                 json_array_size(problems) - errors);
}

void health_metrics_write(struct exposition *out, const json_t *health)
{
	write_figures(out, daemon_figures, ARRAY_SIZE(daemon_figures), health);
	write_profiles(out, json_object_get(health, "profiles"));
	write_problems(out, json_object_get(health, "problems"));
}

/* A sampler has no name that is unique or lasts. A profile's section has. */
static void write_sampler(struct exposition *out, const struct figure *figure,
                          const json_t *sampler)
{
	const json_t *profiles = json_object_get(sampler, "profiles");
	_cleanup_(buffer_deinit) struct buffer labels = {};

	/* One that never had an event has not lost 0 samples, but all of them. */
	if (figure->manner != AS_LABEL && json_array_size(json_object_get(sampler, "events")) == 0)
		return;
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const char *profile = json_string_value(json_array_get(profiles, i));

		if (!profile || !profile_is_exported(profile))
			continue;
		buffer_clear(&labels);
		label_write_string(&labels, "profile", profile);
		label_write_string(&labels, "kind",
		                   member_string(json_object_get(sampler, "request"), "kind"));
		if (*member_string(sampler, "name") != '\0')
			label_write_string(&labels, "event", member_string(sampler, "name"));
		write_figure(out, figure, sampler, &labels);
	}
}

void health_metrics_write_samplers(struct exposition *out, const json_t *samplers)
{
	const json_t *list = json_object_get(samplers, "samplers");

	for (size_t i = 0; i < ARRAY_SIZE(sampler_figures); i++) {
		exposition_begin(out, &sampler_figures[i].family);
		for (size_t j = 0; j < json_array_size(list); j++)
			write_sampler(out, &sampler_figures[i], json_array_get(list, j));
	}
	write_figures(out, sampling_figures, ARRAY_SIZE(sampling_figures), samplers);
}
