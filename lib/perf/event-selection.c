#include "lib/perf/event-selection.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/event/wait.h"
#include "lib/perf/sampling-ops.h"

/* Among the events of Intel's fixed counters, only the topdown-* events have this config bit. */
#define INTEL_TOPDOWN_FIELD 0x8000

#define ROW(kind, name, section) &name##_sampling_ops,

const struct sampling_ops *const sampling_ops[N_SAMPLE_KINDS] = { FOR_EACH_SAMPLE_KIND(ROW) };

void event_selection_note(struct event_selection *selection, const char *format, ...)
{
	struct pmud_error *note = &selection->note;
	char sentence[sizeof(note->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	if (!strstr(note->message, sentence))
		error_format(note, "%s%s%s", note->message, note->message[0] ? "; " : "", sentence);
}

static int add_named(struct probe *probe)
{
	return probe_add_text(probe, "%s", probe->request.event);
}

/*
 * Works on a copy of the probe and an emptied selection, so that a failed attempt does not affect
 * the next.
 */
static int try_events(struct probe probe, const char *name, int (*add)(struct probe *probe))
{
	*probe.selection = (struct event_selection){ .kind = probe.request.kind };
	snprintf(probe.selection->name, sizeof(probe.selection->name), "%s", name);
	return add(&probe);
}

static int choose_named(struct probe *probe)
{
	int r = try_events(*probe, probe->request.event, add_named);

	if (r == -EOPNOTSUPP && probe->request.call_graph == CALL_GRAPH_LBR) {
		const struct pmud_error refusal = *probe->error;

		sampling_request_drop_lbr(&probe->request);
		r = try_events(*probe, probe->request.event, add_named);
		event_selection_note(probe->selection, "%s", refusal.message);
	}
	if (r >= 0 && probe->selection->n_events == 0)
		return error_set(probe->error, -EINVAL, "%.100s samples nothing by itself",
		                 probe->request.event);
	probe->selection->description =
		sampling_ops[probe->request.kind]->describe(probe->selection);
	return r;
}

static int choose_best(struct probe *probe)
{
	const struct sampling_ops *ops = sampling_ops[probe->request.kind];
	const struct event_candidate *candidate = ops->candidates;
	struct pmud_error refusal = {};
	int code = 0;

	for (; candidate->name; candidate++) {
		const int r = try_events(*probe, candidate->name, candidate->add);

		/*
		 * A lack of memory or descriptors is temporary, so it fails the call and does not
		 * select a worse candidate.
		 */
		if (error_is_shortage(r))
			return r;
		if (r < 0) {
			refusal = *probe->error;
			code = r;
		}
		if (r != 0)
			continue;

		probe->selection->description =
			candidate->description ?: ops->describe(probe->selection);
		if (code < 0 || candidate->fallback_note)
			event_selection_note(probe->selection, "%s",
			                     code < 0 ? refusal.message : candidate->fallback_note);
		return 0;
	}
	if (code < 0)
		return error_set(probe->error, code, "%s", refusal.message);
	return error_set(probe->error, -ENODEV, DIAGNOSE_NO_PMU ", with %s",
	                 candidate[-1].description);
}

int event_selection_choose(struct event_selection *selection, const struct pmud_encoder *encoder,
                           const struct sampling_request *request, pid_t pid,
                           struct pmud_error *error)
{
	_cleanup_(core_pmus_deinit) struct core_pmus pmus = {};
	struct pmud_error cause = {};
	struct probe probe = { selection, encoder, *request, &pmus, pid, &cause };
	const char *note = NULL;
	int r = core_pmus_init(&pmus, encoder->sysfs, &cause);

	if (r >= 0 && sampling_ops[request->kind]->adapt)
		r = sampling_ops[request->kind]->adapt(&probe, &note);
	if (r >= 0)
		r = request->event ? choose_named(&probe) : choose_best(&probe);
	if (r >= 0 && note)
		event_selection_note(selection, "%s", note);
	if (r >= 0)
		return 0;
	*selection = (struct event_selection){ .kind = request->kind };
	return error_set(error, r, "%s", cause.message);
}

int event_selection_check_event(enum sample_kind kind, const struct pmud_event *event,
                                const struct pmud_encoder *encoder, struct pmud_error *error)
{
	const struct sampling_ops *ops = sampling_ops[kind];

	if (event_is_wait(event))
		return error_set(error, -EINVAL, "%.100s can only be counted; put it under [Count]",
		                 event->name);
	for (const struct pmud_event *part = event; part; part = part->next) {
		const struct pmu *pmu = pmu_set_find(encoder->pmus, part->pmu);

		if (!pmu || !pmu->core)
			continue;
		if (part->fixed_only && (part->attr.config & INTEL_TOPDOWN_FIELD))
			return error_set(error, -EINVAL,
			                 "%.100s is a share of slots, which can only be counted; "
			                 "sample slots instead",
			                 event->name);
		if (ops->check_event &&
		    ops->check_event(&part->attr, event->name, encoder->cpu.vendor, error) < 0)
			return -EINVAL;
	}
	return 0;
}

void event_selection_for_sideband(struct event_selection *selection, bool with_data)
{
	/*
	 * build_id is left unset. With it, some kernels mislabel the mmap records of every other
	 * tool, which would spoil each perf record on the host for as long as pmud runs.
	 */
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.mmap_data = with_data,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.cgroup = true,
	};

	*selection = (struct event_selection){
		.events = { { .name = "processes and their mappings", .spec.attr = attr } },
		.n_events = 1,
	};
	memset(&selection->events->cpus, 0xff, sizeof(selection->events->cpus));
}

bool event_selection_uses_hardware(const struct event_selection *selection)
{
	for (size_t i = 0; i < selection->n_events; i++) {
		const uint32_t type = selection->events[i].spec.attr.type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			return true;
	}
	return false;
}

uint64_t event_selection_id(const struct event_selection *selection)
{
	const struct sampling_ops *ops = sampling_ops[selection->kind];
	const struct software_filter *filter = &selection->software_filter;
	uint64_t hash = selection->kind;

	for (size_t i = 0; i < selection->n_events; i++) {
		const struct perf_event_attr *attr = &selection->events[i].spec.attr;
		const uint64_t words[] = {
			attr->type,
			attr->config,
			ops->config1_is_threshold ? 0 : attr->config1,
			attr->config2,
			!ops->modes_follow_filter && (attr->exclude_user || filter->user),
			!ops->modes_follow_filter && (attr->exclude_kernel || filter->kernel),
		};

		for (size_t w = 0; w < ARRAY_SIZE(words); w++)
			hash = hash_add(hash, words[w]);
	}
	return hash;
}
