/* io.pmud.status: the state of the host, the daemon and each profile, and their problems. */
#include "daemon/api/deferred-call.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/profile-status.h"
#include "daemon/sample/status.h"
#include "lib/base/file.h"
#include "lib/base/json-writer.h"
#include "lib/perf/diagnose.h"
#include "lib/s390/ri-cpu.h"

#include <fcntl.h>

static void write_host(struct buffer *out, const struct counting *counting,
                       const struct text_list *core_pmus)
{
	int32_t paranoid = 0;

	json_begin_object(out, "host");
	json_write_string(out, "cpu", counting->planner.encoder->cpu.full_name);
	json_write_count(out, "onlineCpus", cpus_online(&counting->cpus));
	json_begin_array(out, "corePmus");
	for (size_t i = 0; i < core_pmus->count; i++)
		json_write_string(out, NULL, core_pmus->items[i]);
	json_end_array(out);
	json_write_string(out, "selfTest", planner_self_test_name(counting->planner.self_test));
	json_write_bool(out, "nmiWatchdog", diagnose_watchdog_on());
	json_write_bool(out, "runtimeInstrumentation", ri_host_cpu.has_facility());
	json_write_string(out, "tables", counting->planner.encoder->tables->directory);
	json_write_string(out, "cgroupMount", counting->hierarchy.mount_point);
	if (diagnose_paranoid_level(&paranoid) == 0)
		json_write_integer(out, "perfEventParanoid", paranoid);
	json_end_object(out);
}

static void write_usage(struct buffer *out, const struct counting *counting,
                        const struct backend_health *health)
{
	json_begin_object(out, "kernelMemory");
	json_write_count(out, "bytes", health->kernel_memory);
	json_write_count(out, "maximum", counting->settings.kernel_memory_max);
	json_write_count(out, "entries", health->entries);
	json_write_count(out, "entriesMaximum", health->entries_max);
	json_end_object(out);

	json_begin_object(out, "descriptors");
	json_write_count(out, "used", counting->budget.used);
	json_write_count(out, "needed", fd_budget_needed(&counting->budget));
	json_write_count(out, "limit", counting->budget.limit);
	json_end_object(out);

	json_begin_object(out, "cgroups");
	json_write_count(out, "counted", id_map_count(&counting->registry.by_cgroup));
	json_write_count(out, "gone", counting->registry.n_gone_cgroups);
	json_write_count(out, "missed", health->cgroups_missed);
	json_write_count(out, "overflows", health->overflows);
	json_end_object(out);

	json_write_count(out, "hiddenSwitches", health->hidden_switches);
}

/* The members that GetStatus and GetHealth have in common. */
static void write_common(struct buffer *out, const struct status_context *context)
{
	const struct configuration *configuration = context->configuration;
	_cleanup_(diagnostics_deinit) struct diagnostics problems = {};
	const char *names_problem = name_table_problem(context->counting->registry.names);
	struct backend_health health = {};

	json_write_string(out, "version", PACKAGE_VERSION);
	json_write_count(out, "startedNs", context->started_ns);
	counting_report(context->counting, &health, &problems);
	if (names_problem)
		diagnostics_add(&problems, SEVERITY_WARNING, 0,
		                "pods and containers may lack their names: %s", names_problem);
	write_usage(out, context->counting, &health);
	hardware_write_holders(context->hardware, out);
	recorder_write_status(context->recorder, out, &problems);

	json_begin_array(out, "problems");
	diagnostics_write_json(out, NULL, &problems);
	diagnostics_write_json(out, configuration->settings_path,
	                       &configuration->settings_diagnostics);
	diagnostics_write_json(out, configuration->failed_directory,
	                       &configuration->directory_diagnostics);
	json_end_array(out);
}

static int send_status(const struct call *call, void *userdata)
{
	const struct status_context *context = userdata;
	const struct profile_files *files = &context->configuration->files;
	_cleanup_(text_list_deinit) struct text_list core_pmus = {};
	_cleanup_(selection_deinit) struct selection all = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	int r = counting_select(context->counting, NULL, NULL, &all);

	if (r >= 0)
		r = counting_refresh(context->counting, &all);
	if (r >= 0)
		r = diagnose_core_pmus(context->counting->planner.encoder->sysfs, &core_pmus);
	if (r < 0)
		return r;

	json_begin_object(&out, NULL);
	write_common(&out, context);
	json_write_count(&out, "pid", (uint64_t)getpid());
	json_write_string(&out, "backend",
	                  backend_choice_name(context->counting->settings.backend));
	write_host(&out, context->counting, &core_pmus);

	json_begin_array(&out, "profiles");
	for (size_t i = 0; r >= 0 && i < files->count; i++)
		r = profile_status_write(&out, &files->items[i], context, &all);
	json_end_array(&out);

	sampling_write_status(&out, "sampling", context->sampling);
	json_end_object(&out);
	return r < 0 ? r : call_reply(call, &out, false);
}

static int get_status(const struct call *call, void *userdata)
{
	const struct status_context *context = userdata;
	struct read_query all = { .counting = context->counting,
		                  .access = call->connection->access };
	const int r = deferred_call_start(call, &all, send_status, userdata);

	return r != 0 ? r : send_status(call, userdata);
}

static void write_process(struct buffer *out)
{
	_cleanup_free_ char *statm = NULL;

	json_write_count(out, "cpuNs", clock_now_ns(CLOCK_PROCESS_CPUTIME_ID));
	if (file_read_attribute(AT_FDCWD, "/proc/self/statm", &statm) == 0 && strchr(statm, ' '))
		json_write_count(out, "residentBytes",
		                 strtoul(strchr(statm, ' '), NULL, 10) * (size_t)getpagesize());
}

static int get_health(const struct call *call, void *userdata)
{
	const struct status_context *context = userdata;
	const struct profile_files *files = &context->configuration->files;
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	write_common(&out, context);
	write_process(&out);

	json_begin_array(&out, "profiles");
	for (size_t i = 0; i < files->count; i++) {
		json_begin_object(&out, NULL);
		json_write_string(&out, "name", files->items[i].name);
		json_write_string(&out, "state", profile_state_name(files->items[i].state));
		json_end_object(&out);
	}
	json_end_array(&out);

	json_end_object(&out);
	return call_reply(call, &out, false);
}

const struct method status_methods[] = {
	{ "GetHealth", get_health, ACCESS_READ, NULL, false },
	{ "GetStatus", get_status, ACCESS_READ, NULL, false },
	{},
};
