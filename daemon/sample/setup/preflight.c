#include "daemon/sample/setup/preflight.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perf/diagnose.h"

#include <sched.h>

/* Until then, samples from every cgroup carry the root's ID. Once it works, it goes on working. */
void troubles_check_cgroups(struct sampling *sampling)
{
	const struct cgroupfs *hierarchy = sampling->host.hierarchy;
	const struct sampled_cgroup *member =
		TAILQ_LAST(&sampling->filter.cgroups, sampled_cgroup_list);

	if (sampling->cgroup_events_work || !member || text_equal(member->path, "/"))
		return;

	_cleanup_close_ int folder = cgroupfs_open(hierarchy, member->path, member->id);

	if (folder < 0)
		return;

	const struct counter_target target = { folder, (uint32_t)sched_getcpu(), -1 };
	_cleanup_close_ int fd = counter_open_dummy(&target);

	sampling->cgroup_events_work = fd >= 0;
	sampling->cgroup_id_problem =
		fd != -ENOENT ? NULL
			      : "the kernel cannot tell which cgroup a sample is from: a "
				"fresh cgroup2 mount needs one write to the root's "
				"cgroup.subtree_control";
}

void troubles_check_capabilities(struct sampling *sampling)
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
	struct pmud_error *lack = &sampling->lack;

	*lack = (struct pmud_error){};
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (!capability_held(needs[i].capability) && !capability_held(needs[i].substitute))
			error_format(lack, "%s%s, ", lack->message, needs[i].name);
	if (lack->message[0] != '\0')
		error_format(lack, "pmud lacks %sso some code may get no symbols; " DIAGNOSE_GRANT,
		             lack->message);
}

void troubles_log(const struct sampling *sampling)
{
	for (size_t i = 0; i < SAMPLER_SLOTS; i++) {
		const struct sampler *sampler = sampling->samplers[i];
		const char *section =
			sampler ? sample_kinds[sampler->event_set.kind].section : NULL;

		if (sampler && sampler->failure != 0)
			log_with(LOG_WARNING,
			         &(struct log_fields){ .message_id = LOG_ID_COUNTER_FAULT,
			                               .code = sampler->failure },
			         "[%s]: %s", sampler->bit != 0 ? section : "Sampling",
			         sampler->reason.message);
		else if (sampler && sampler->event_set.note.message[0] != '\0')
			log_info("[%s] samples %s: %s", section, sampler->event_set.name,
			         sampler->event_set.note.message);
	}
	if (sampling->filter.trouble.message[0] != '\0')
		log_warning("[Sampling]: %s", sampling->filter.trouble.message);
	if (sampling_sideband(sampling) && sampling->lack.message[0] != '\0')
		log_warning("[Sampling]: %s", sampling->lack.message);
	if (sampling->short_of_memory)
		log_error(
			"out of memory: sampling is not as the profiles say until the next reload");
}
