#include "cli/serve/scrape.h"

#include "cli/common/output.h"
#include "cli/serve/async-call.h"
#include "cli/serve/counter-text.h"
#include "cli/serve/health-metrics.h"
#include "cli/serve/sample-metrics.h"
#include "cli/serve/self-events.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <sys/queue.h>
#include <sys/random.h>

#define READ_METHOD "io.pmud.counters.ReadCompact"
#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define TIMEOUT_DEFAULT_S 10.0
#define TIMEOUT_MIN_S 0.01
#define TIMEOUT_MAX_S 60.0
/* The daemon gets this part of the scrape's timeout. The rest is for sending the response. */
#define DAEMON_TIMEOUT_RATIO 0.9

enum {
	/* More than one, so that a single call that hangs holds up no other. */
	CALLS_MAX = 2
};

struct scraper {
	struct event_base *base;
	const struct invocation *invocation;
	/* Oldest first. The first CALLS_MAX may call the daemon. */
	TAILQ_HEAD(, scrape) scrapes;
	/* Those of the last scrape that succeeded, or NULL. */
	struct series_layout *counters_layout;
	struct series_layout *samples_layout;
	struct self_events self_events;
	struct kept_parts kept_parts;
	/* Labels are told apart by hashes, and tenants choose them. So those start from a secret.
	 */
	uint64_t seed;
	/* The last scrape's connection to the daemon, if it succeeded. */
	struct varlink idle_connection;
	/* Why the last scrape failed, or empty. A lasting failure is thus logged only once. */
	struct pmud_error last_error;
};

struct scrape {
	TAILQ_ENTRY(scrape) link;
	struct scraper *scraper;
	struct http_client *client;
	uint64_t timeout_ns;
	uint64_t arrived_ns;
	/* While call is NULL, this fires at the deadline or when the scrape may call the daemon. */
	struct event *timer;
	struct async_call *call;
	/* Whether cAdvisor's metrics have a series for each CPU. Only then is by_cpu read. */
	bool per_cpu;
	struct counter_metrics sums;
	struct counter_metrics by_cpu;
	struct sample_metrics samples;
	json_t *health;
	json_t *samplers;
};

struct scraper *scraper_new(struct event_base *base, const struct invocation *invocation)
{
	struct scraper *scraper = malloc(sizeof(*scraper));

	if (!scraper)
		return NULL;
	*scraper = (struct scraper){ .base = base,
		                     .invocation = invocation,
		                     .idle_connection = VARLINK_EMPTY };
	TAILQ_INIT(&scraper->scrapes);
	self_events_init(&scraper->self_events);
	kept_parts_init(&scraper->kept_parts);
	if (getrandom(&scraper->seed, sizeof(scraper->seed), GRND_NONBLOCK) < 0)
		scraper->seed = clock_now_ns(CLOCK_REALTIME);
	return scraper;
}

void scraper_free(struct scraper *scraper)
{
	if (!scraper)
		return;
	series_layout_unref(scraper->counters_layout);
	series_layout_unref(scraper->samples_layout);
	self_events_deinit(&scraper->self_events);
	kept_parts_deinit(&scraper->kept_parts);
	varlink_deinit(&scraper->idle_connection);
	free(scraper);
}

static bool may_call(const struct scrape *scrape)
{
	const struct scrape *other = TAILQ_FIRST(&scrape->scraper->scrapes);

	for (size_t i = 1; i < CALLS_MAX && other != scrape; i++)
		other = TAILQ_NEXT(other, link);
	return other == scrape;
}

static void scrape_free(void *job)
{
	struct scrape *scrape = job;
	struct scrape *other = NULL;

	TAILQ_REMOVE(&scrape->scraper->scrapes, scrape, link);
	TAILQ_FOREACH(other, &scrape->scraper->scrapes, link)
		if (!other->call && may_call(other))
			event_active(other->timer, EV_TIMEOUT, 0);

	loop_remove(scrape->timer);
	async_call_free(scrape->call);
	counter_metrics_deinit(&scrape->sums);
	counter_metrics_deinit(&scrape->by_cpu);
	sample_metrics_deinit(&scrape->samples);
	json_decref(scrape->health);
	json_decref(scrape->samplers);
	free(scrape);
}

/* The message is empty after a scrape that succeeded. */
static void log_if_changed(struct scraper *scraper, const struct pmud_error *error)
{
	if (text_equal(scraper->last_error.message, error->message))
		return;
	if (error->message[0] != '\0')
		output_message("scrapes fail: %s", error->message);
	else
		output_message("scrapes work again");
	scraper->last_error = *error;
}

static void fail_scrape(struct scrape *scrape, const struct pmud_error *error)
{
	log_if_changed(scrape->scraper, error);
	http_fail(scrape->client, HTTP_SERVUNAVAIL, "%s", error->message);
}

static void keep_layout(struct series_layout **kept, const struct compact_answer *answer)
{
	series_layout_ref(answer->layout);
	series_layout_unref(*kept);
	*kept = answer->layout;
}

static int finish_answers(struct scrape *scrape)
{
	struct scraper *scraper = scrape->scraper;
	int r = compact_answer_finish(&scrape->sums.answer, scraper->seed);

	if (r == 0)
		r = compact_answer_finish(&scrape->samples.answer, scraper->seed);
	if (r == 0 && scrape->per_cpu)
		r = compact_answer_finish(&scrape->by_cpu.answer, scraper->seed);
	if (r < 0)
		return r;
	keep_layout(&scraper->counters_layout, &scrape->sums.answer);
	keep_layout(&scraper->samples_layout, &scrape->samples.answer);
	return self_events_update(&scraper->self_events, &scrape->sums);
}

static int write_metrics(const struct scrape *scrape, struct exposition *out)
{
	const struct scraper *scraper = scrape->scraper;

	counter_text_write(out, &scrape->sums);
	self_events_write(out, &scraper->self_events);
	if (scraper->invocation->cadvisor)
		counter_text_write_cadvisor(out, scrape->per_cpu ? &scrape->by_cpu : &scrape->sums);
	sample_metrics_write(out, &scrape->samples);
	health_metrics_write_samplers(out, scrape->samplers);
	health_metrics_write(out, scrape->health);
	return exposition_finish(out);
}

static void on_done(void *userdata, const struct async_call_result *result)
{
	struct scrape *scrape = userdata;
	struct pmud_error error = result->error;

	if (result->code < 0) {
		if (scrape->per_cpu &&
		    text_equal(result->error_name, "io.pmud.counters.LimitExceeded"))
			error_format(&error, "%.200s; /metrics?cpu=sum needs fewer counters",
			             result->error.message);
		fail_scrape(scrape, &error);
		return;
	}

	_cleanup_(exposition_deinit) struct exposition out;

	exposition_init(&out, &scrape->scraper->kept_parts);

	int r = out.body.failed ? -ENOMEM : finish_answers(scrape);

	if (r == 0)
		r = write_metrics(scrape, &out);
	if (r < 0) {
		error_format(&error, "%s",
		             r == -ENOMEM ? "out of memory"
		                          : "pmud's answer has more or fewer numbers than series");
		fail_scrape(scrape, &error);
		return;
	}
	log_if_changed(scrape->scraper, &error);
	http_reply_compressed(scrape->client, CONTENT_TYPE, out.body.bytes,
	                      gzip_length(out.body.gzip));
}

static uint64_t timeout_ns(const struct http_client *client)
{
	const char *text = http_header(client, "X-Prometheus-Scrape-Timeout-Seconds");
	double seconds = 0;

	if (!text || text_to_double(text, NULL, &seconds) < 0 || seconds < TIMEOUT_MIN_S)
		seconds = TIMEOUT_DEFAULT_S;
	return (uint64_t)(MIN(seconds, TIMEOUT_MAX_S) * DAEMON_TIMEOUT_RATIO * NS_PER_S);
}

static int call_daemon(struct scrape *scrape, uint64_t waited_ns, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer sums = {};
	_cleanup_(buffer_deinit) struct buffer samples = {};

	counter_metrics_init(&scrape->sums, scrape->scraper->counters_layout);
	counter_metrics_init(&scrape->by_cpu, NULL);
	sample_metrics_init(&scrape->samples, scrape->scraper->samples_layout);
	compact_answer_write_parameters(&scrape->sums.answer, &sums);
	compact_answer_write_parameters(&scrape->samples.answer, &samples);
	if (sums.failed || samples.failed)
		return error_oom(error);

	const struct async_call_options options = {
		.base = scrape->scraper->base,
		.socket = scrape->scraper->invocation->socket,
		.idle_connection = &scrape->scraper->idle_connection,
		.timeout_ns = scrape->timeout_ns - waited_ns,
		.methods = {
			{ READ_METHOD, sums.data, counter_metrics_decode, &scrape->sums },
			{ "io.pmud.reports.GetTotalsCompact", samples.data, sample_metrics_decode,
			  &scrape->samples },
			{ "io.pmud.reports.GetSamplers", "{}", varlink_decode_tree,
			  &scrape->samplers },
			{ "io.pmud.status.GetHealth", "{}", varlink_decode_tree, &scrape->health },
			{ READ_METHOD, "{\"perCpu\":true}", counter_metrics_decode,
			  &scrape->by_cpu },
		},
		/* The last method is called only for cAdvisor's per-CPU series. */
		.n_methods = scrape->per_cpu ? 5 : 4,
		.on_done = on_done,
		.userdata = scrape,
	};

	return async_call_new(&options, &scrape->call, error);
}

static void on_wait_over(evutil_socket_t fd, short what, void *userdata)
{
	struct scrape *scrape = userdata;
	const uint64_t waited_ns = clock_now_ns(CLOCK_MONOTONIC) - scrape->arrived_ns;
	struct pmud_error error;

	if (!may_call(scrape) || waited_ns >= scrape->timeout_ns)
		error_format(&error, "pmud has not answered earlier scrapes in %g seconds",
		             (double)scrape->timeout_ns / NS_PER_S);
	else if (call_daemon(scrape, waited_ns, &error) == 0)
		return;
	fail_scrape(scrape, &error);
}

void scraper_serve(struct scraper *scraper, struct http_client *client)
{
	const char *cpu = http_parameter(client, "cpu");
	struct pmud_error error;
	int r = 0;

	if (cpu && !text_equal(cpu, "sum")) {
		http_fail(client, HTTP_BADREQUEST, "cpu: the only value is 'sum', not '%.80s'",
		          cpu);
		return;
	}

	struct scrape *scrape = malloc(sizeof(*scrape));

	if (!scrape) {
		http_fail(client, HTTP_SERVUNAVAIL, "out of memory");
		return;
	}
	*scrape = (struct scrape){ .scraper = scraper,
		                   .client = client,
		                   .timeout_ns = timeout_ns(client),
		                   .arrived_ns = clock_now_ns(CLOCK_MONOTONIC),
		                   .per_cpu = scraper->invocation->cadvisor && !cpu };
	TAILQ_INSERT_TAIL(&scraper->scrapes, scrape, link);
	http_defer(client, scrape, scrape_free);
	if (may_call(scrape)) {
		r = call_daemon(scrape, 0, &error);
	} else {
		scrape->timer =
			loop_add(scraper->base, -1, 0, scrape->timeout_ns, on_wait_over, scrape);
		r = scrape->timer ? 0 : error_oom(&error);
	}
	if (r < 0)
		fail_scrape(scrape, &error);
}
