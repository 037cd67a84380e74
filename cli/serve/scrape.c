#include "cli/serve/scrape.h"

#include "cli/common/output.h"
#include "cli/serve/async-call.h"
#include "cli/serve/counter-metrics.h"
#include "cli/serve/health-metrics.h"
#include "cli/serve/sample-metrics.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define READ_METHOD "io.pmud.counters.Read"
#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define TIMEOUT_DEFAULT_S 10.0
#define TIMEOUT_MIN_S 0.01
#define TIMEOUT_MAX_S 60.0
/* The daemon gets this part of the scrape's timeout. The rest is for sending the response. */
#define DAEMON_TIMEOUT_RATIO 0.9

struct scrape {
	struct http_client *client;
	struct exporter *exporter;
	struct async_call *call;
	/* Whether cAdvisor's metrics have a series for each CPU. Only then is by_cpu read. */
	bool per_cpu;
	struct counter_metrics sums;
	struct counter_metrics by_cpu;
	struct sample_metrics samples;
	json_t *health;
	json_t *samplers;
};

static void scrape_free(void *job)
{
	struct scrape *scrape = job;

	async_call_free(scrape->call);
	counter_metrics_deinit(&scrape->sums);
	counter_metrics_deinit(&scrape->by_cpu);
	sample_metrics_deinit(&scrape->samples);
	json_decref(scrape->health);
	json_decref(scrape->samplers);
	free(scrape);
}

/* The message is empty after a scrape that succeeded. */
static void log_if_changed(struct exporter *exporter, const struct pmud_error *error)
{
	if (text_equal(exporter->last_scrape_error.message, error->message))
		return;
	if (error->message[0] != '\0')
		output_message("scrapes fail: %s", error->message);
	else
		output_message("scrapes work again");
	exporter->last_scrape_error = *error;
}

static void fail_scrape(struct http_client *client, struct exporter *exporter,
                        const struct pmud_error *error)
{
	log_if_changed(exporter, error);
	http_fail(client, HTTP_SERVUNAVAIL, "%s", error->message);
}

static int write_metrics(struct scrape *scrape, struct exposition *out)
{
	if (label_sets_finish(&scrape->sums.sets) < 0 ||
	    label_sets_finish(&scrape->by_cpu.sets) < 0 ||
	    label_sets_finish(&scrape->samples.sets) < 0)
		return -ENOMEM;

	counter_metrics_write(out, &scrape->sums);
	if (scrape->exporter->invocation->cadvisor)
		counter_metrics_write_cadvisor(
			out, scrape->per_cpu ? &scrape->by_cpu : &scrape->sums, scrape->per_cpu);
	sample_metrics_write(out, &scrape->samples);
	health_metrics_write_samplers(out, scrape->samplers);
	health_metrics_write(out, scrape->health);
	return response_body_finish(&out->body);
}

static void on_done(void *userdata, const struct async_call_result *result)
{
	struct scrape *scrape = userdata;
	struct pmud_error error = result->error;
	struct exposition out = {};

	if (result->code < 0) {
		if (scrape->per_cpu &&
		    text_equal(result->error_name, "io.pmud.counters.LimitExceeded"))
			error_format(&error, "%.200s; /metrics?cpu=sum needs fewer counters",
			             result->error.message);
		fail_scrape(scrape->client, scrape->exporter, &error);
		return;
	}

	response_body_init(&out.body, http_accepts_gzip(scrape->client));
	if (write_metrics(scrape, &out) < 0) {
		error_format(&error, "out of memory");
		fail_scrape(scrape->client, scrape->exporter, &error);
	} else {
		log_if_changed(scrape->exporter, &error);
		http_reply(scrape->client, CONTENT_TYPE, out.body.gzip ? "gzip" : NULL,
		           out.body.bytes);
	}
	response_body_deinit(&out.body);
}

static uint64_t timeout_ns(const struct http_client *client)
{
	const char *text = http_header(client, "X-Prometheus-Scrape-Timeout-Seconds");
	double seconds = 0;

	if (!text || text_to_double(text, NULL, &seconds) < 0 || seconds < TIMEOUT_MIN_S)
		seconds = TIMEOUT_DEFAULT_S;
	return (uint64_t)(MIN(seconds, TIMEOUT_MAX_S) * DAEMON_TIMEOUT_RATIO * NS_PER_S);
}

static int call_daemon(struct scrape *scrape, struct pmud_error *error)
{
	const struct async_call_options options = {
		.base = scrape->exporter->base,
		.socket = scrape->exporter->invocation->socket,
		.timeout_ns = timeout_ns(scrape->client),
		.methods = {
			{ READ_METHOD, "{}", counter_metrics_decode, &scrape->sums },
			{ "io.pmud.reports.GetTotals", "{}", sample_metrics_decode,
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

void scrape_start(struct http_client *client, struct exporter *exporter)
{
	const char *cpu = http_parameter(client, "cpu");
	struct pmud_error error;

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
	*scrape = (struct scrape){ .client = client,
		                   .exporter = exporter,
		                   .per_cpu = exporter->invocation->cadvisor && !cpu };
	http_defer(client, scrape, scrape_free);
	if (call_daemon(scrape, &error) < 0)
		fail_scrape(client, exporter, &error);
}
