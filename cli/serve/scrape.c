/*
 * /metrics. Every scrape asks the daemon afresh, and answers only once it has heard all: with
 * every family, or with an error and none.
 */
#include "cli/common/output.h"
#include "cli/serve/async-call.h"
#include "cli/serve/counter-metrics.h"
#include "cli/serve/exporter.h"
#include "cli/serve/health-metrics.h"
#include "cli/serve/sample-metrics.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define TIMEOUT_DEFAULT_S 10.0
#define TIMEOUT_MIN_S 0.01
#define TIMEOUT_MAX_S 60.0
/* The rest is for sending the answer, or the reason that there is none. */
#define TIMEOUT_SHARE 0.9

struct scrape {
	struct http_client *client;
	struct exporter *exporter;
	struct async_call *inquiry;
	/* Of cAdvisor's names. */
	bool per_cpu;
	struct counters sums;
	struct counters by_cpu;
	struct sample_metrics samples;
	json_t *health;
	json_t *samplers;
};

static void scrape_free(void *job)
{
	struct scrape *scrape = job;

	async_call_free(scrape->inquiry);
	counters_deinit(&scrape->sums);
	counters_deinit(&scrape->by_cpu);
	sample_metrics_deinit(&scrape->samples);
	json_decref(scrape->health);
	json_decref(scrape->samplers);
	free(scrape);
}

/* trouble is empty for none. */
static void log_change(struct exporter *exporter, const struct pmud_error *trouble)
{
	if (text_equal(exporter->trouble.message, trouble->message))
		return;
	if (trouble->message[0] != '\0')
		output_message("scrapes fail: %s", trouble->message);
	else
		output_message("scrapes work again");
	exporter->trouble = *trouble;
}

static void fail(struct http_client *client, struct exporter *exporter,
                 const struct pmud_error *error)
{
	log_change(exporter, error);
	http_fail(client, HTTP_SERVUNAVAIL, "%s", error->message);
}

static int write_metrics(struct scrape *scrape, struct exposition *out)
{
	if (label_sets_finish(&scrape->sums.sets) < 0 ||
	    label_sets_finish(&scrape->by_cpu.sets) < 0 ||
	    label_sets_finish(&scrape->samples.sets) < 0)
		return -ENOMEM;

	counter_metrics_write(out, &scrape->sums);
	if (scrape->exporter->cadvisor)
		counter_metrics_write_cadvisor(
			out, scrape->per_cpu ? &scrape->by_cpu : &scrape->sums, scrape->per_cpu);
	sample_metrics_write(out, &scrape->samples);
	health_metrics_write_samplers(out, scrape->samplers);
	health_metrics_write(out, scrape->health);
	return response_body_finish(&out->body);
}

static void on_done(void *userdata, const struct async_call_result *outcome)
{
	struct scrape *scrape = userdata;
	struct pmud_error error = outcome->error;
	struct exposition out = {};

	if (outcome->code < 0) {
		if (scrape->per_cpu && text_equal(outcome->name, "io.pmud.counters.LimitExceeded"))
			error_format(&error, "%.200s; /metrics?cpu=sum needs fewer counters",
			             outcome->error.message);
		fail(scrape->client, scrape->exporter, &error);
		return;
	}

	response_body_init(&out.body, http_accepts_gzip(scrape->client));
	if (write_metrics(scrape, &out) < 0) {
		error_format(&error, "out of memory");
		fail(scrape->client, scrape->exporter, &error);
	} else {
		log_change(scrape->exporter, &error);
		http_reply(scrape->client, CONTENT_TYPE, out.body.compressor ? "gzip" : NULL,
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
	return (uint64_t)(MIN(seconds, TIMEOUT_MAX_S) * TIMEOUT_SHARE * NS_PER_S);
}

static int ask(struct scrape *scrape, struct pmud_error *error)
{
	struct async_call_options plan = {
		.base = scrape->exporter->base,
		.socket = scrape->exporter->socket,
		.timeout_ns = timeout_ns(scrape->client),
		.done = on_done,
		.userdata = scrape,
	};
	const struct question questions[] = {
		{ "io.pmud.counters.Read", "{}", counters_take, &scrape->sums },
		{ "io.pmud.counters.Read", scrape->per_cpu ? "{\"perCpu\":true}" : NULL,
		  counters_take, &scrape->by_cpu },
		{ "io.pmud.reports.GetTotals", "{}", sample_metrics_take, &scrape->samples },
		{ "io.pmud.reports.GetSamplers", "{}", health_take, &scrape->samplers },
		{ "io.pmud.status.GetHealth", "{}", health_take, &scrape->health },
	};

	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		if (questions[i].parameters)
			plan.questions[plan.count++] = questions[i];
	return async_call_new(&plan, &scrape->inquiry, error);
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
		                   .per_cpu = exporter->cadvisor && !cpu };
	http_defer(client, scrape, scrape_free);
	if (ask(scrape, &error) < 0)
		fail(client, exporter, &error);
}
