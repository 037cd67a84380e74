#include "cli/serve/exporter.h"

#include "cli/common/output.h"
#include "cli/serve/listeners.h"
#include "cli/serve/pprof-request.h"
#include "cli/serve/pprof-targets.h"
#include "cli/serve/privileges.h"
#include "cli/serve/scrape.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <malloc.h>
#include <signal.h>

#define PPROF_PATH "/debug/pprof/profile"
#define TARGETS_PATH "/debug/pprof/targets"

enum {
	/* About as much memory as a scrape of a few thousand cgroups frees. */
	KEPT_HEAP_SIZE = 8 * 1024 * 1024
};

DEFINE_CLEANUP(struct event *, event_free)
DEFINE_CLEANUP(struct event_base *, event_base_free)

static void send_index(struct http_client *client, bool has_pprof)
{
	_cleanup_(evbuffer_freep) struct evbuffer *page = evbuffer_new();
	const char *pprof_link = "<p><a href=\"." PPROF_PATH "\">" PPROF_PATH "</a>\n"
				 "<p><a href=\"." TARGETS_PATH "\">" TARGETS_PATH "</a>\n";

	if (!page || evbuffer_add_printf(page,
	                                 "<!doctype html>\n<title>pmud</title>\n"
	                                 "<h1>pmud " PACKAGE_VERSION "</h1>\n"
	                                 "<p><a href=\"metrics\">/metrics</a>\n%s",
	                                 has_pprof ? pprof_link : "") < 0)
		http_fail(client, HTTP_SERVUNAVAIL, "out of memory");
	else
		http_reply(client, "text/html; charset=utf-8", page);
}

static void route(struct http_client *client, const char *path, void *userdata)
{
	struct exporter *exporter = userdata;
	const bool is_metrics = text_equal(path, "/metrics");
	const bool is_targets = text_equal(path, TARGETS_PATH);

	if (text_equal(path, "/"))
		send_index(client, exporter->invocation->pprof);
	else if (!is_metrics && !is_targets && !text_equal(path, PPROF_PATH))
		http_fail(client, HTTP_NOTFOUND, "there is no such page; try /metrics");
	else if (!is_metrics && !exporter->invocation->pprof)
		http_fail(client, HTTP_NOTFOUND,
		          "samples are served only with pmuctl serve --pprof");
	else if (!authorizer_allows(&exporter->authorizer, client))
		return;
	else if (is_metrics)
		scraper_serve(exporter->scraper, client);
	else if (is_targets)
		pprof_targets_serve(client, exporter, PPROF_PATH);
	else
		pprof_requests_serve(exporter->pprof, client);
}

static void on_signal(evutil_socket_t number, short what, void *base)
{
	event_base_loopbreak(base);
}

static int serve(struct exporter *exporter, const struct invocation *invocation)
{
	struct event_base *base = exporter->base;
	_cleanup_(event_freep) struct event *terminate =
		loop_add(base, SIGTERM, EV_SIGNAL, 0, on_signal, base);
	_cleanup_(event_freep) struct event *interrupt =
		loop_add(base, SIGINT, EV_SIGNAL, 0, on_signal, base);
	_cleanup_(http_server_freep) struct http_server *server =
		http_server_new(base, route, exporter);
	struct pmud_error error;

	if (!terminate || !interrupt || !server || !exporter->scraper ||
	    (invocation->pprof && !exporter->pprof))
		return output_failure("out of memory");

	if (invocation->token_file &&
	    authorizer_load_token(&exporter->authorizer, invocation->token_file, &error) < 0)
		return output_failure("%s", error.message);

	const int r = listeners_open(http_server_evhttp(server), invocation->listen,
	                             &exporter->authorizer.netlink, &error);

	if (r < 0) {
		output_message("%s", error.message);
		return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	socket_owner_open_netlink(&exporter->authorizer.netlink);
	if (privileges_drop(invocation->socket, &error) < 0)
		return output_failure("%s", error.message);
	return event_base_dispatch(base) < 0 ? output_failure("the event loop failed: %m")
	                                     : EXIT_SUCCESS;
}

int exporter_run(const struct invocation *invocation)
{
	_cleanup_(event_base_freep) struct event_base *base = event_base_new();
	struct exporter exporter = {
		.invocation = invocation,
		.base = base,
		.authorizer.netlink = { .route_fd = -1, .diag_fd = -1 },
	};

	if (!base)
		return output_failure("cannot make an event loop: %m");
	exporter.scraper = scraper_new(base, invocation);
	if (invocation->pprof)
		exporter.pprof = pprof_requests_new(base, invocation->socket);
	signal(SIGPIPE, SIG_IGN);

	/*
	 * Keep freed memory: if it went back to the kernel, the next scrape would fault on every
	 * page.
	 */
	mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_SIZE);
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_SIZE);

	const int status = serve(&exporter, invocation);

	pprof_requests_free(exporter.pprof);
	scraper_free(exporter.scraper);
	authorizer_deinit(&exporter.authorizer);
	return status;
}
