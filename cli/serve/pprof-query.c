#include "cli/serve/pprof-query.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/base/timestamp.h"

enum {
	SECONDS_DEFAULT = 30,
	SECONDS_MAX = 24 * 3600
};

/* Leaves *ret_ns as it is if the parameter is not given. */
static int parse_time(const struct http_client *client, const char *name, uint64_t now_ns,
                      uint64_t *ret_ns, struct pmud_error *error)
{
	const char *text = http_parameter(client, name);
	const int r = text ? timestamp_parse(text, now_ns, ret_ns, error) : 0;

	if (r < 0)
		error_prefix(error, "%s", name);
	return r;
}

static int parse_times(const struct http_client *client, struct pprof_query *query,
                       struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	const char *text = http_parameter(client, "seconds");
	struct time_window *window = &query->window;
	uint64_t seconds = SECONDS_DEFAULT;

	if (text && (text_to_u64(text, 10, &seconds) < 0 || seconds == 0 || seconds > SECONDS_MAX))
		return error_set(error, -EINVAL,
		                 "seconds: '%.80s' is not a whole number from 1 to %d", text,
		                 SECONDS_MAX);
	if (text && http_parameter(client, "since"))
		return error_set(error, -EINVAL,
		                 "either seconds or since says when to start, not both");
	if (parse_time(client, "since", now_ns, &window->from_ns, error) < 0 ||
	    parse_time(client, "until", now_ns, &window->to_ns, error) < 0)
		return -EINVAL;
	if (window->from_ns >= (window->to_ns ?: now_ns))
		return error_set(error, -EINVAL,
		                 "the range is reversed or empty: since is not before until");
	query->pull.span_ns = seconds * NS_PER_S;
	if (window->from_ns == 0)
		window->from_ns = window->to_ns - MIN(query->pull.span_ns, window->to_ns);
	return 0;
}

/* Hashes the text up to the first of the bytes in ends. It may be NULL. */
static uint64_t hash_add_field(uint64_t hash, const char *text, const char *ends)
{
	if (text)
		hash = hash_add_text(hash, text, strcspn(text, ends));
	return hash_add(hash, text ? 0 : UINT32_MAX);
}

/* A scraper stays the same through a new connection or an upgrade, so port and version are cut. */
static uint64_t key_of(const struct http_client *client, const struct pprof_query *query)
{
	uint64_t key = hash_add(0, query->pull.span_ns);

	key = hash_add_field(key, http_peer_address(client), "");
	key = hash_add_field(key, http_header(client, "User-Agent"), "/");
	key = hash_add_field(key, http_parameter(client, "scraper"), "");
	key = hash_add_field(key, query->cgroup, "");
	return hash_add_field(key, query->event, "");
}

int pprof_query_parse(const struct http_client *client, struct pprof_query *ret,
                      struct pmud_error *error)
{
	static const char *const known[] = { "cgroup", "event",   "seconds", "since",
		                             "until",  "scraper", NULL };
	const char *unknown = http_unknown_parameter(client, known);

	*ret = (struct pprof_query){
		.cgroup = http_parameter(client, "cgroup") ?: "/**",
		.event = http_parameter(client, "event"),
		.pull.is_named = http_parameter(client, "scraper") != NULL,
	};
	/* Otherwise a typo in the name "cgroup" would silently select every cgroup. */
	if (unknown)
		return error_set(
			error, -EINVAL,
			"'%.80s' is no parameter; there are cgroup, event, seconds, since, "
			"until and scraper",
			unknown);
	if (parse_times(client, ret, error) < 0)
		return -EINVAL;
	if (ret->pull.is_named && time_window_is_given(&ret->window))
		return error_set(
			error, -EINVAL,
			"a scraper's profile begins where its last one ended, and so takes "
			"neither since nor until");
	ret->pull.key = key_of(client, ret);
	return 0;
}
