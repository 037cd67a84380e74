#include "lib/client/error-reply.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#define WITHDRAWN "your access has changed; run this again for what you may read now"
#define NOT_SAMPLED                                                                              \
	"you have no access to samples; run as root, join the group pmud, or ask for a profile " \
	"that samples and whose [Access] admits you"
#define NOT_READER \
	"this shows the whole host, which no [Access] opens; run as root, or join the group pmud"
#define NOT_ROOT "run this as root; the group pmud and [Access] allow only reading"

/* The first row whose prefix starts the name applies. A table's last row matches every name. */
struct error_advice {
	const char *prefix;
	const char *text;
};

/* For PermissionDenied, by method. */
static const struct error_advice denials[] = {
	/* Anyone may start a watch, so a denial means that access has been withdrawn since. */
	{ "io.pmud.counters.Watch", WITHDRAWN },
	{ "io.pmud.counters.", "you have no access to readings; " ERROR_REPLY_GET_ACCESS },
	{ "io.pmud.events.GetTopdown", "topdown reprograms the PMU, so " NOT_ROOT },
	{ "io.pmud.exports.", NOT_SAMPLED },
	{ "io.pmud.hardware.", NOT_ROOT },
	{ "io.pmud.history.", "you have no access to the history; " ERROR_REPLY_GET_ACCESS },
	{ "io.pmud.profiles.Install",
	  "stat of a cgroup, topdown and --for are for root, so " NOT_ROOT },
	{ "io.pmud.reports.Get", NOT_READER },
	{ "io.pmud.reports.", NOT_SAMPLED },
	{ "io.systemd.service.", NOT_ROOT },
	{ "", NOT_READER },
};

/* For LimitExceeded, by limit. */
static const struct error_advice remedies[] = {
	{ "connections", "close some of yours; if you have few, other users hold the rest" },
	{ "counters", "name a cgroup or a profile, or do without the values of each CPU" },
	{ "cpuPercent", "wait a few seconds, and then ask for less or less often" },
	{ "intervalsPerSecond", "use an interval of 100ms or more" },
	{ "liveProfiles", "wait for another 'pmuctl stat' or --for to end" },
	{ "matchMs", "use a path, or a glob with fewer wildcards" },
	{ "queuedBytes", "take the replies that are waiting, or ask for less" },
	{ "readsPerSecond", "read less often, or watch instead" },
	{ "replyBytes", "name fewer cgroups, or ask for fewer rows" },
	{ "reportsPerSecond", "wait a second, and try again" },
	{ "requestBytes", "give shorter arguments" },
	{ "requestDepth", "nest the parameters less deeply" },
	{ "waitingReports", "try again when other reports and exports have ended" },
	{ "watchedCounters", "end another watch, or name a cgroup or a profile" },
	{ "", NULL },
};

static const char *member(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "?";
}

static const char *find_advice(const struct error_advice *table, const char *name)
{
	while (!text_after(name ? name : "", table->prefix))
		table++;
	return table->text;
}

static int limit_exceeded(const struct varlink *connection, const json_t *parameters,
                          struct pmud_error *error)
{
	const char *limit = member(parameters, "limit");
	const char *remedy = connection->method ? find_advice(remedies, limit) : NULL;

	return error_set(error, -E2BIG, "pmud's limit on %s, %lld, is exceeded%s%s", limit,
	                 json_integer_value(json_object_get(parameters, "maximum")),
	                 remedy ? "; " : "", remedy ? remedy : "");
}

int error_reply_explain(const struct varlink *connection, const json_t *parameters,
                        struct pmud_error *error)
{
	const char *name = connection->error_name;
	const char *denial =
		connection->has_replied ? WITHDRAWN : find_advice(denials, connection->method);

	if (text_equal(name, "org.varlink.service.PermissionDenied"))
		return error_set(error, -EACCES, "permission denied: %s", denial);
	if (text_equal(name, "org.varlink.service.InvalidParameter"))
		return error_set(error, -EINVAL, "pmud does not accept the given %s",
		                 member(parameters, "parameter"));
	if (text_equal(name, "io.pmud.counters.NoSuchProfile"))
		return error_set(error, -ENOENT, "there is no profile '%s' that you may read%s",
		                 member(parameters, "profile"),
		                 geteuid() == 0 ? "; 'pmuctl status' lists them"
		                                : "; if it exists, " ERROR_REPLY_GET_ACCESS);
	if (text_equal(name, "io.pmud.counters.LimitExceeded"))
		return limit_exceeded(connection, parameters, error);
	if (text_equal(name, "io.pmud.history.NotRecorded"))
		return error_set(error, -ENOMEDIUM, "%s", member(parameters, "reason"));
	if (json_string_length(json_object_get(parameters, "reason")) > 0)
		return error_set(error, -EREMOTEIO, "%s", member(parameters, "reason"));
	return error_set(error, -EREMOTEIO, "pmud answers %s", name);
}
