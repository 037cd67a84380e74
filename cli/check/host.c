#include "cli/check/host.h"

#include "cli/common/target-host.h"
#include "lib/base/array.h"
#include "lib/config/rdma-section.h"
#include "lib/plan/counter-model.h"
#include "lib/plan/packer.h"

void check_host_deinit(struct check_host *host)
{
	for (struct checked_file *file = host->files; file < host->files + host->count; file++) {
		profile_unref(file->profile);
		diagnostics_deinit(&file->diagnostics);
		fit_prediction_deinit(&file->prediction);
		text_list_deinit(&file->assumptions);
	}
	free(host->files);
	pmud_encoder_free(host->encoder);
	*host = (struct check_host){};
}

/* Adds a device to the profile for each RDMA port that exists now, so that check can show it. */
static int add_ports(struct checked_file *file, const char *sysfs)
{
	_cleanup_(rdma_ports_deinit) struct rdma_ports ports = {};
	struct profile *profile = file->profile;
	int r = rdma_ports_update(&ports, sysfs, rdma_section_selects, profile);

	for (size_t i = 0; r >= 0 && i < ports.count; i++) {
		_cleanup_(profile_unrefp) struct profile *part = NULL;

		r = rdma_section_for_port(profile, &ports.items[i], &part);
		if (part && !ARRAY_APPEND(profile->devices, profile->n_devices))
			return -ENOMEM;
		if (part)
			profile->devices[profile->n_devices - 1] = TAKE(part);
	}
	if (r >= 0)
		rdma_section_warn(profile, &ports, &file->diagnostics);
	return r;
}

static int add_event_assumptions(const struct pmud_encoder *encoder, const struct pmud_event *event)
{
	const struct pmu *pmu = pmu_set_find(encoder->pmus, event->pmu);

	if (event->source == EVENT_SOURCE_TRACEFS && !encoder_has_tree(encoder))
		return encoder_assume(encoder, "its kernel has this machine's tracepoints");
	if (pmu && pmu->assumed && !pmu->core)
		return encoder_assume(encoder, "it has the %s PMU, as Linux 6.12 describes it",
		                      pmu->name);
	if (!counter_model_takes_counter(event, encoder->pmus))
		return 0;

	int r = encoder_assume(encoder, "each thread has the counters that it has with SMT on, and "
	                                "no other program uses them");

	if (r >= 0 && encoder->cpu.vendor != CPU_VENDOR_NOT_X86 && !encoder_has_tree(encoder))
		r = encoder_assume(encoder, "KVM's mediated PMU is off");
	return r;
}

/* A part is the profile itself or one of its devices, each of which is a struct profile too. */
static int add_part_assumptions(const struct pmud_encoder *encoder, const struct profile *part)
{
	int r = 0;

	if (part->device_kind == DEVICE_HERMON)
		return encoder_assume(encoder, "%s is as on this machine", part->window_path);
	for (size_t i = 0; r >= 0 && part->device_kind == DEVICE_PERF && i < part->events.count;
	     i++)
		r = add_event_assumptions(encoder, &part->events.events[i]);
	return r;
}

static int add_profile_assumptions(const struct pmud_encoder *encoder,
                                   const struct profile *profile)
{
	int r = add_part_assumptions(encoder, profile);

	for (size_t i = 0; r >= 0 && i < profile->n_devices; i++)
		r = add_part_assumptions(encoder, profile->devices[i]);
	if (r >= 0 && profile->rdma && !encoder_has_tree(encoder))
		r = encoder_assume(encoder, "its RDMA ports have the counters that are named");
	if (r >= 0 && profile->access.n_readers > 0)
		r = encoder_assume(encoder, "it has this machine's users and groups");
	if (r >= 0 && encoder->tables->directory)
		r = encoder_assume(encoder, "it has the tables in %s", encoder->tables->directory);
	return r;
}

/*
 * Copies the encoder's assumptions to the file. The first n_general apply to every file, and only
 * those stay in the encoder.
 */
static int collect_assumptions(struct checked_file *file, const struct pmud_encoder *encoder,
                               size_t n_general)
{
	struct text_list *all = encoder->assumptions;
	int r = file->planned && encoder->offline ? add_profile_assumptions(encoder, file->profile)
	                                          : 0;

	for (size_t i = 0; r >= 0 && i < all->count; i++)
		r = text_list_add(&file->assumptions, "%s", all->items[i]);
	while (all->count > n_general)
		free(all->items[--all->count]);
	return r;
}

static int load_file(struct checked_file *file, const char *path, const struct planner *planner,
                     struct pmu_usage *demand)
{
	const struct pmud_encoder *encoder = planner->encoder;
	_cleanup_free_ char *text = NULL;

	file->profile = profile_load(path, encoder, &text, &file->diagnostics);
	if (file->profile && profile_name_length(basename(path)) == 0)
		diagnostics_add(&file->diagnostics, SEVERITY_WARNING, 0,
		                "pmud reads only files named NAME" PROFILE_SUFFIX);
	file->planned = file->profile && file->profile->for_this_cpu;
	if (!file->planned)
		return 0;

	const int r = file->profile->rdma && encoder_has_tree(encoder)
	                      ? add_ports(file, encoder->sysfs)
	                      : 0;

	if (r < 0)
		diagnostics_add(&file->diagnostics, SEVERITY_ERROR, 0,
		                "cannot look for RDMA ports: %s", strerror(-r));
	if (packer_arrange(planner, file->profile) == -ENOMEM)
		return -ENOMEM;
	pmu_usage_add_groups(demand, planner, file->profile, true);
	pmu_usage_add_samplers(demand, planner, file->profile);
	return 0;
}

int check_host_init(struct check_host *host, struct pmud_encoder *encoder,
                    const struct text_list *paths)
{
	const struct planner planner = target_host_planner(encoder);
	const size_t n_general = encoder->assumptions->count;
	struct pmu_usage demand = {};
	int r = 0;

	*host = (struct check_host){ .encoder = encoder,
		                     .files = calloc(paths->count + 1, sizeof(*host->files)) };
	if (!host->files)
		return -ENOMEM;
	host->count = paths->count;

	for (size_t i = 0; r >= 0 && i < host->count; i++) {
		r = load_file(&host->files[i], paths->items[i], &planner, &demand);
		if (r >= 0)
			r = collect_assumptions(&host->files[i], encoder, n_general);
	}
	for (struct checked_file *file = host->files; r >= 0 && file < host->files + host->count;
	     file++) {
		if (!file->planned)
			continue;
		r = fit_prediction_init(&file->prediction, &planner, file->profile, &demand);
		if (r >= 0)
			fit_prediction_warn(&file->prediction, file->profile, &file->diagnostics);
	}
	return r;
}
