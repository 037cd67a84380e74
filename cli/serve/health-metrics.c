#include "cli/serve/health-metrics.h"

#include "cli/common/output.h"
#include "cli/serve/label-sets.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/*
 * A metric that comes from one member of a reply. The member's type decides the value. A number is
 * exported as it is, or in seconds if its key ends in "Ns". An array gives its length. A string
 * gives 1, with the string in a label that is named after the key.
 */
struct health_metric {
	/* The member's key. For a member of a nested object, the object's key comes first. */
	const char *keys[2];
	struct metric_family family;
};

static const struct health_metric daemon_metrics[] = {
	{ { "version" }, { "pmud_build_info", "gauge", "1 for the daemon's version." } },
	{ { "startedNs" },
	  { "pmud_start_time_seconds", "gauge", "When the daemon started, since 1970." } },
	{ { "cpuNs" },
	  { "pmud_cpu_seconds_total", "counter", "CPU time of the daemon, without its workers." } },
	{ { "residentBytes" },
	  { "pmud_resident_memory_bytes", "gauge", "Resident memory of the daemon." } },
	{ { "holders" }, { "pmud_holds", "gauge", "Clients that hold the hardware counters." } },
	{ { "cgroups", "counted" }, { "pmud_cgroups", "gauge", "Live cgroups that are counted." } },
	{ { "cgroups", "gone" },
	  { "pmud_gone_cgroups", "gauge", "Removed cgroups whose final totals are kept." } },
	{ { "cgroups", "missed" },
	  { "pmud_missed_cgroups_total", "counter",
	    "Cgroups that were removed before they could be counted." } },
	{ { "cgroups", "overflows" },
	  { "pmud_notification_overflows_total", "counter",
	    "Times that notifications of cgroups were lost, and a rescan made up for them." } },
	{ { "hiddenSwitches" },
	  { "pmud_hidden_switches_total", "counter",
	    "Context switches that the kernel did not show to pmud's BPF hook." } },
	{ { "descriptors", "used" },
	  { "pmud_descriptors", "gauge", "File descriptors that counters hold." } },
	{ { "descriptors", "needed" },
	  { "pmud_descriptors_needed", "gauge",
	    "The least limit on descriptors under which every counter would open." } },
	{ { "descriptors", "limit" },
	  { "pmud_descriptors_limit", "gauge", "The daemon's limit on descriptors." } },
	{ { "kernelMemory", "bytes" },
	  { "pmud_kernel_memory_bytes", "gauge", "Kernel memory that counting takes." } },
	{ { "kernelMemory", "maximum" },
	  { "pmud_kernel_memory_limit_bytes", "gauge", "KernelMemoryMax=." } },
	{ { "kernelMemory", "entries" },
	  { "pmud_map_entries", "gauge", "Entries in the BPF map of the shared back end." } },
	{ { "kernelMemory", "entriesMaximum" },
	  { "pmud_map_entries_limit", "gauge", "Entries that the BPF map has room for." } },
};

static const struct health_metric profile_state = {
	{ "state" }, { "pmud_profile_state", "gauge", "1 for the state that a profile is in." }
};

static const struct metric_family problem_family = {
	"pmud_problems", "gauge",
	"Problems of the host and of pmud.conf, which pmuctl status lists."
};

static const struct health_metric sampling_metrics[] = {
	{ { "history", "bytes" },
	  { "pmud_history_bytes", "gauge", "Memory that the sample store takes." } },
	{ { "history", "bytesMaximum" },
	  { "pmud_history_limit_bytes", "gauge", "HistoryMemoryMax=." } },
	{ { "history", "evicted" },
	  { "pmud_history_evicted_samples_total", "counter",
	    "Samples that were evicted early because the sample store was full." } },
	{ { "cpuLoad" },
	  { "pmud_sampling_cpu_ratio", "gauge",
	    "The share of one CPU that collecting samples took in the last second." } },
	{ { "processRecordsLost" },
	  { "pmud_sampling_lost_process_records_total", "counter",
	    "Records of processes, mappings and cgroups that were lost." } },
	{ { "problems" },
	  { "pmud_sampling_problems", "gauge",
	    "Problems of sampling, which pmuctl status lists." } },
};

static const struct health_metric sampler_metrics[] = {
	{ { "state" },
	  { "pmud_sampler_state", "gauge", "1 for the state that a profile's sampler is in." } },
	{ { "running" },
	  { "pmud_sampler_running_ratio", "gauge",
	    "The share of the time for which the sampler's events have had a counter." } },
	{ { "slowdown" },
	  { "pmud_sampler_slowdown", "gauge", "What CPUBudget= has divided the rate by." } },
	{ { "received" },
	  { "pmud_sampler_received_samples_total", "counter",
	    "Samples that were read from the sampler's rings, of the whole host." } },
	{ { "lost" },
	  { "pmud_sampler_lost_samples_total", "counter",
	    "Samples of the whole host that were lost because a ring buffer was full." } },
	{ { "throttled" },
	  { "pmud_sampler_throttles_total", "counter",
	    "Times that the kernel stopped the sampler for firing too often." } },
};

static void write_metric(struct exposition *out, const struct health_metric *metric,
                         const json_t *object, const struct buffer *labels)
{
	const char *key = metric->keys[1] ? metric->keys[1] : metric->keys[0];
	const json_t *parent = metric->keys[1] ? json_object_get(object, metric->keys[0]) : object;
	const json_t *value = json_object_get(parent, key);
	_cleanup_(buffer_deinit) struct buffer label = {};
	struct series_name name = { .parts = { exposition_labels(out, labels) } };

	if (json_is_string(value)) {
		exposition_put_label(&label, key, json_string_value(value));
		name.parts[1] = exposition_labels(out, &label);
		exposition_count(out, &name, 1);
	} else if (json_is_array(value)) {
		exposition_count(out, &name, json_array_size(value));
	} else if (json_is_real(value)) {
		exposition_float(out, &name, json_real_value(value));
	} else if (json_is_integer(value) && text_ends_with(key, "Ns")) {
		exposition_seconds(out, &name, (uint64_t)json_integer_value(value));
	} else if (json_is_integer(value)) {
		exposition_count(out, &name, (uint64_t)json_integer_value(value));
	}
}

static void write_metrics(struct exposition *out, const struct health_metric *metrics, size_t count,
                          const json_t *reply)
{
	for (size_t i = 0; i < count; i++) {
		exposition_begin_family(out, &metrics[i].family);
		write_metric(out, &metrics[i], reply, &(struct buffer){});
	}
}

static void write_profiles(struct exposition *out, const json_t *profiles)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};

	exposition_begin_family(out, &profile_state.family);
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const json_t *profile = json_array_get(profiles, i);

		if (!label_sets_exports_profile(member_string(profile, "name")))
			continue;
		buffer_clear(&labels);
		exposition_put_label(&labels, "profile", member_string(profile, "name"));
		write_metric(out, &profile_state, profile, &labels);
	}
}

static void write_problem_count(struct exposition *out, const char *label, uint64_t count)
{
	exposition_count(out, &(struct series_name){ .parts = { { label, strlen(label) } } },
	                 count);
}

static void write_problems(struct exposition *out, const json_t *problems)
{
	uint64_t n_errors = 0;

	for (size_t i = 0; i < json_array_size(problems); i++)
		if (text_equal(member_string(json_array_get(problems, i), "severity"), "error"))
			n_errors++;

	/* The label is not called "severity", because alerting rules set that one themselves. */
	exposition_begin_family(out, &problem_family);
	write_problem_count(out, ",level=\"error\"", n_errors);
	write_problem_count(out, ",level=\"warning\"", json_array_size(problems) - n_errors);
}

void health_metrics_write(struct exposition *out, const json_t *health)
{
	write_metrics(out, daemon_metrics, ARRAY_SIZE(daemon_metrics), health);
	write_profiles(out, json_object_get(health, "profiles"));
	write_problems(out, json_object_get(health, "problems"));
}

/*
 * A sampler has no unique or stable name, so it is labelled with its kind and with each profile
 * that it serves.
 */
static void write_sampler(struct exposition *out, const struct health_metric *metric,
                          const json_t *sampler)
{
	const json_t *profiles = json_object_get(sampler, "profiles");
	_cleanup_(buffer_deinit) struct buffer labels = {};

	/*
	 * A sampler that never opened an event has only a state. To export 0 lost samples for it
	 * would be wrong.
	 */
	if (!text_equal(metric->keys[0], "state") &&
	    json_array_size(json_object_get(sampler, "events")) == 0)
		return;
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const char *profile = json_string_value(json_array_get(profiles, i));

		if (!profile || !label_sets_exports_profile(profile))
			continue;
		buffer_clear(&labels);
		exposition_put_label(&labels, "profile", profile);
		exposition_put_label(&labels, "kind",
		                     member_string(json_object_get(sampler, "request"), "kind"));
		if (*member_string(sampler, "name") != '\0')
			exposition_put_label(&labels, "event", member_string(sampler, "name"));
		write_metric(out, metric, sampler, &labels);
	}
}

void health_metrics_write_samplers(struct exposition *out, const json_t *samplers)
{
	const json_t *list = json_object_get(samplers, "samplers");

	for (size_t i = 0; i < ARRAY_SIZE(sampler_metrics); i++) {
		exposition_begin_family(out, &sampler_metrics[i].family);
		for (size_t j = 0; j < json_array_size(list); j++)
			write_sampler(out, &sampler_metrics[i], json_array_get(list, j));
	}
	write_metrics(out, sampling_metrics, ARRAY_SIZE(sampling_metrics), samplers);
}
