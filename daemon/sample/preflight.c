#include "daemon/sample/preflight.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perf/diagnose.h"

#include <sched.h>

/*
 * On a fresh cgroup2 mount, the samples of every cgroup carry the root's ID, and an event for a
 * cgroup fails with -ENOENT. Once the IDs are right they stay right, so a check that has passed is
 * not repeated.
 */
void preflight_check_cgroups(struct sampling *sampling)
{
	const struct cgroupfs *hierarchy = sampling->host.hierarchy;
	const struct sampled_cgroup *cgroup =
		TAILQ_LAST(&sampling->filter.cgroups, sampled_cgroup_list);

	if (sampling->cgroup_ids_work || !cgroup || text_equal(cgroup->path, "/"))
		return;

	_cleanup_close_ int directory = cgroupfs_open(hierarchy, cgroup->path, cgroup->key.id);

	if (directory < 0)
		return;

	const struct counter_target target = { directory, (uint32_t)sched_getcpu(), -1 };
	_cleanup_close_ int fd = counter_open_dummy(&target);

	sampling->cgroup_ids_work = fd >= 0;
	sampling->cgroup_id_problem = NULL;
	if (fd == -ENOENT)
		sampling->cgroup_id_problem =
			"the kernel cannot tell which cgroup a sample is from: a fresh cgroup2 "
			"mount needs one write to the root's cgroup.subtree_control";
}

void preflight_check_capabilities(struct sampling *sampling)
{
	static const struct {
		const char *name;
		uint32_t capability;
		uint32_t substitute;
	} needs[] = {
		{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN },
		{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE },
		{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, CAP_SYS_PTRACE },
		{ "CAP_SYSLOG", CAP_SYSLOG, CAP_SYSLOG },
	};
	struct pmud_error *problem = &sampling->capability_problem;

	*problem = (struct pmud_error){};
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (!capability_held(needs[i].capability) && !capability_held(needs[i].substitute))
			error_format(problem, "%s%s, ", problem->message, needs[i].name);
	if (problem->message[0] != '\0')
		error_format(problem,
		             "pmud lacks %sso some code may get no symbols; " DIAGNOSE_GRANT,
		             problem->message);
}

void preflight_log(const struct sampling *sampling)
{
	FOR_EACH_SAMPLER(sampler, sampling->samplers) {
		const char *section = sample_kinds[sampler->event_set.kind].section;
		const struct log_fields fields = { .message_id = LOG_ID_COUNTER_FAULT,
			                           .code = sampler->failure };

		if (sampler->failure != 0)
			log_with(LOG_WARNING, &fields, "[%s]: %s",
			         sampler_is_sideband(sampler) ? "Sampling" : section,
			         sampler->reason.message);
		else if (sampler->event_set.note.message[0] != '\0')
			log_info("[%s] samples %s: %s", section, sampler->event_set.name,
			         sampler->event_set.note.message);
	}
	if (sampling->filter.walk_problem.message[0] != '\0')
		log_warning("[Sampling]: %s", sampling->filter.walk_problem.message);
	if (sampling_sideband(sampling) && sampling->capability_problem.message[0] != '\0')
		log_warning("[Sampling]: %s", sampling->capability_problem.message);
	if (sampling->out_of_memory)
		log_error(
			"out of memory: sampling is not as the profiles say until the next reload");
}
