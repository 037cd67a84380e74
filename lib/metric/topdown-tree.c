#include "lib/metric/topdown-tree.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/metric/compiler.h"
#include "lib/metric/intel-formula.h"
#include "lib/metric/preset.h"

#define UNSOUND_CORE_CYCLES                                                                  \
	"SMT is on, and the formula takes half of the core's cycles as this cgroup's; that " \
	"holds only while the sibling thread is as busy, and with like work"
#define UNSOUND_WHOLE_CORE                                                                     \
	"SMT is on, and Intel defines the node only for a whole core; the sibling thread may " \
	"cause or hide part of it"
#define UNSOUND_AMD                                                                            \
	"SMT is on, so the slots that the sibling thread took are in no node, and each share " \
	"is smaller than on a core of its own"

enum {
	NODES_MAX = 1024,
	LEVELS_MAX = 16
};

/* The metrics of the presets topdown and topdown-l2. The thresholds are those of Intel's TMA. */
static const struct built_in_node {
	const char *name;
	const char *parent;
	const char *threshold;
	const char *locate_with;
	const char *description;
} built_in_nodes[] = {
	{ "frontend_bound", NULL, "frontend_bound > 0.15", "",
	  "The front end delivered no operation, although the back end had room for one." },
	{ "fetch_latency", "frontend_bound", "fetch_latency > 0.1", "",
	  "The front end delivered nothing, as after a miss in the instruction cache or its TLB." },
	{ "fetch_bandwidth", "frontend_bound", "fetch_bandwidth > 0.2", "",
	  "The front end delivered fewer operations than the back end had room for." },
	{ "bad_speculation", NULL, "bad_speculation > 0.15", "",
	  "Work was thrown away, or the pipeline was recovering from that." },
	{ "branch_mispredicts", "bad_speculation", "branch_mispredicts > 0.1", "branch-misses",
	  "Work was thrown away because a branch was mispredicted." },
	{ "machine_clears", "bad_speculation", "machine_clears > 0.1", "",
	  "The pipeline was restarted, as for memory ordering or self-modifying code." },
	{ "backend_bound", NULL, "backend_bound > 0.2", "",
	  "The back end had no room for another operation." },
	{ "memory_bound", "backend_bound", "memory_bound > 0.2", "cache-misses",
	  "The back end was waiting for the caches or for memory." },
	{ "core_bound", "backend_bound", "core_bound > 0.1", "",
	  "The back end was waiting for its execution units, or for a chain of dependencies." },
	{ "retiring", NULL, "retiring > 0.7 | heavy_operations > 0.1", "instructions",
	  "Useful work. Only fewer or simpler instructions make it faster." },
	{ "light_operations", "retiring", "light_operations > 0.6", "",
	  "Useful work by simple instructions." },
	{ "heavy_operations", "retiring", "heavy_operations > 0.1", "",
	  "Useful work by instructions that take several operations, or microcode." },
};

struct tree_writer {
	struct buffer *out;
	const struct pmud_encoder *encoder;
	struct constants constants;
	bool smt_on;
	/* The level of each node so far, by name. */
	json_t *levels;
	/* The name of the latest node of each level. */
	const char *latest[LEVELS_MAX];
	/* How many nodes of level 1 this host can measure, and why it cannot measure the last. */
	size_t n_usable_roots;
	struct pmud_error root_failure;
	struct pmud_error *error;
};

/* The members of the varlink type Node. Those that the type makes optional may be NULL. */
struct topdown_node {
	const char *name;
	const char *parent;
	const char *description;
	const char *of;
	const char *metric;
	const char *threshold;
	/* Names of events, separated by semicolons, and the PMU that they are on. */
	const char *locate_with;
	const char *pmu;
	const char *unsound;
	const char *reason;
};

static void tree_writer_deinit(struct tree_writer *writer)
{
	json_decref(writer->levels);
}

/*
 * Writes the event, unless this host lacks it. On Intel it is precise, which sampling gives up if
 * it must. AMD has precise samples only of cycles and operations.
 */
static int write_locator(struct tree_writer *writer, char *name, const char *pmu)
{
	_cleanup_(event_deinit) struct pmud_event event = {};
	const char *precision = writer->encoder->cpu.vendor == CPU_VENDOR_INTEL ? ":pp" : "";

	/* Older tables name an event's precise form, which is the same event. */
	if (text_ends_with(name, "_PS"))
		name[strlen(name) - strlen("_PS")] = '\0';
	if (*name == '\0' || *name == '#')
		return 0;

	_cleanup_free_ char *text =
		pmu ? text_format("%s/%s/pp", pmu, name) : text_format("%s%s", name, precision);
	const int r = text ? encoder_encode_one(writer->encoder, text, &event, writer->error)
	                   : error_oom(writer->error);

	if (r >= 0 && event.failure == 0)
		json_write_string(writer->out, NULL, text);
	return error_is_shortage(r) ? r : 0;
}

static int write_node(struct tree_writer *writer, const struct topdown_node *node)
{
	_cleanup_free_ char *locators = strdup(node->locate_with);
	struct buffer *out = writer->out;
	const json_int_t level =
		1 + json_integer_value(json_object_get(writer->levels, node->parent ?: ""));
	int r = 0;

	if (!locators || json_object_set_new(writer->levels, node->name, json_integer(level)) < 0)
		return error_oom(writer->error);
	if (level < LEVELS_MAX)
		writer->latest[level] = node->name;
	if (level == 1 && node->reason)
		error_format(&writer->root_failure, "%s", node->reason);
	writer->n_usable_roots += level == 1 && !node->reason;

	json_begin_object(out, NULL);
	json_write_string(out, "name", node->name);
	json_write_string(out, "parent", node->parent);
	json_write_integer(out, "level", level);
	json_write_string(out, "description", node->description);
	json_write_string(out, "of", node->of);
	json_write_string(out, "metric", node->metric);
	json_write_string(out, "threshold", node->threshold);
	json_begin_array(out, "locateWith");
	for (char *rest = locators; r >= 0 && rest;)
		r = write_locator(writer, text_trim(strsep(&rest, ";")), node->pmu);
	json_end_array(out);
	json_write_string(out, "unsound", writer->smt_on ? node->unsound : NULL);
	json_write_string(out, "reason", node->reason);
	json_end_object(out);
	return r;
}

/* Compiles the node as a trial: the formula if there is one, or else Intel's metric of that name.
 */
static int try_metric(struct tree_writer *writer, const char *name, const char *formula,
                      struct pmud_error *cause)
{
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	_cleanup_(metric_deinit) struct metric metric = {};
	const struct metric_scope scope = { .encoder = writer->encoder,
		                            .constants = &writer->constants,
		                            .events = &events };

	return formula ? metric_define_built_in(&metric, &scope, name, formula, cause)
	               : metric_define_intel(&metric, &scope, name, cause);
}

static json_int_t level_of(const struct tree_writer *writer, const char *name)
{
	return json_integer_value(json_object_get(writer->levels, name));
}

/*
 * The name of a node's parent, "" for level 1, or NULL for a metric outside the tree. In some files
 * a node that Intel has moved still names its old parent. Its level and its place in the file,
 * which is depth first, are right.
 */
static const char *find_parent(const struct tree_writer *writer, const struct intel_metric *metric)
{
	const char *named = intel_text(metric->json, "ParentCategory");
	const json_int_t level = json_integer_value(json_object_get(metric->json, "Level"));

	if (!metric->is_tma || *metric->name == '\0' || level_of(writer, metric->name) > 0)
		return NULL;
	if (text_after(metric->name, "Info_") || text_after(metric->name, "Bottleneck_"))
		return NULL;
	if (*named == '\0')
		return metric->is_percent ? "" : NULL;
	if (level > 1 && level <= LEVELS_MAX && level_of(writer, named) != level - 1 &&
	    writer->latest[level - 1])
		return writer->latest[level - 1];
	return level_of(writer, named) > 0 ? named : NULL;
}

static const char *share_of(const struct intel_metric *metric)
{
	const char *domain = intel_text(metric->json, "CountDomain");

	if (text_after(domain, "Uops"))
		return "uops";
	return strstr(domain, "Slots") ? "slots" : "cycles";
}

static const char *why_unsound(const struct intel_metric *metric)
{
	const char *resolutions = intel_text(metric->json, "ResolutionLevels");

	if (intel_metric_depends_on_smt(metric))
		return UNSOUND_CORE_CYCLES;
	return *resolutions != '\0' && !strstr(resolutions, "THREAD") ? UNSOUND_WHOLE_CORE : NULL;
}

static int write_intel_node(struct tree_writer *writer, const struct intel_metric *metric,
                            const char *parent)
{
	_cleanup_free_ char *threshold = NULL;
	struct pmud_error cause;
	const int trial = try_metric(writer, metric->name, NULL, &cause);

	if (error_is_shortage(trial))
		return error_set(writer->error, trial, "%s", cause.message);

	const int r = intel_metric_threshold(writer->encoder, metric, &threshold, writer->error);

	if (r < 0)
		return r;
	return write_node(writer, &(struct topdown_node){
					  .name = metric->name,
					  .parent = *parent != '\0' ? parent : NULL,
					  .description = metric->description,
					  .of = share_of(metric),
					  .metric = metric->name,
					  .threshold = threshold,
					  .locate_with = intel_text(metric->json, "LocateWith"),
					  .pmu = metric->pmu,
					  .unsound = why_unsound(metric),
					  .reason = trial < 0 ? cause.message : NULL,
				  });
}

/* *ret_pmu is the core PMU that the tree is for, on a hybrid processor. */
static int write_intel_nodes(struct tree_writer *writer, const char **ret_pmu)
{
	struct intel_metric metric;
	int r = 0;

	for (size_t i = 0; json_object_size(writer->levels) < NODES_MAX &&
	                   (r = intel_metric_get(writer->encoder, i, &metric, writer->error)) > 0;
	     i++) {
		const char *parent = find_parent(writer, &metric);

		if (!parent)
			continue;
		*ret_pmu = metric.pmu;
		r = write_intel_node(writer, &metric, parent);
		if (r < 0)
			break;
	}
	return MIN(r, 0);
}

static int write_built_in_node(struct tree_writer *writer, const struct built_in_node *node)
{
	const struct cpu_db_row *row =
		cpu_db_find(cpu_db_section("preset", "topdown-l2"), "metric", node->name);
	const bool is_amd = writer->encoder->cpu.vendor == CPU_VENDOR_AMD;
	struct pmud_error cause = { "this processor has no events for it" };
	_cleanup_free_ char *formula = NULL;
	int r = preset_formula(writer->encoder, row, &formula);

	if (r >= 0)
		r = try_metric(writer, node->name, formula, &cause);

	_cleanup_free_ char *metric = text_format("%s = %s", node->name, formula ?: "0 / 0");

	if (error_is_shortage(r) || !metric)
		return error_oom(writer->error);
	return write_node(writer, &(struct topdown_node){ .name = node->name,
	                                                  .parent = node->parent,
	                                                  .description = node->description,
	                                                  .of = "slots",
	                                                  .metric = metric,
	                                                  .threshold = node->threshold,
	                                                  .locate_with = node->locate_with,
	                                                  .unsound = is_amd ? UNSOUND_AMD : NULL,
	                                                  .reason = r < 0 ? cause.message : NULL });
}

/* Why Intel's tables have just given no tree that this host can measure. */
static void explain_fallback(const struct tree_writer *writer, struct pmud_error *ret)
{
	const char *cause = intel_why_no_metrics(writer->encoder);

	if (!text_after(writer->encoder->cpu.name, "GenuineIntel"))
		error_format(ret, "only Intel publishes a deeper tree");
	else if (json_object_size(writer->levels) > 0)
		error_format(ret, "this host cannot measure Intel's tree: %s",
		             writer->root_failure.message);
	else
		error_format(ret, "%s", cause ?: "Intel's tables have no tree for this model");
}

int topdown_tree_write(struct buffer *out, const struct pmud_encoder *encoder, bool built_in,
                       struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer nodes = {};
	_cleanup_(tree_writer_deinit) struct tree_writer writer = { .out = &nodes,
		                                                    .encoder = encoder,
		                                                    .constants.encoder = encoder,
		                                                    .levels = json_object(),
		                                                    .error = error };
	struct pmud_error fallback = {};
	const char *pmu = NULL;
	double smt_on = 0;
	int r = writer.levels ? constants_get(&writer.constants, "#smt_on", &smt_on, error)
	                      : error_oom(error);

	writer.smt_on = smt_on == 1;
	if (r >= 0 && !built_in)
		r = write_intel_nodes(&writer, &pmu);

	const bool from_tables = writer.n_usable_roots > 0;

	if (r >= 0 && !from_tables) {
		if (!built_in)
			explain_fallback(&writer, &fallback);
		buffer_clear(&nodes);
		for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(built_in_nodes); i++)
			r = write_built_in_node(&writer, &built_in_nodes[i]);
	}
	if (r < 0)
		return r;
	if (writer.n_usable_roots == 0)
		return error_set(error, -ENODEV,
		                 "this CPU, %s, has no events for the top-down method here; "
		                 "'pmuctl stat --preset cache,branch,tlb' counts the usual causes",
		                 encoder->cpu.name);

	json_write_string(out, "cpu", encoder->cpu.name);
	json_write_string(
		out, "source",
		event_source_name(from_tables ? EVENT_SOURCE_TABLES : EVENT_SOURCE_BUILT_IN));
	json_write_string(out, "pmu", from_tables ? pmu : NULL);
	json_write_string(out, "fallback", fallback.message[0] != '\0' ? fallback.message : NULL);
	json_begin_array(out, "nodes");
	buffer_puts(out, buffer_text(&nodes));
	json_end_array(out);
	return nodes.failed ? error_oom(error) : 0;
}
