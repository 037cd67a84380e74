/* pmuctl serve: runs the Prometheus exporter. */
#include "cli/serve/exporter.h"
#include "cli/serve/listeners.h"

const struct verb serve_verb = {
	.name = "serve",
	.synopsis = "",
	.summary = "serve the readings to Prometheus, by default on " LISTENERS_DEFAULT,
	.examples = "pmuctl serve\n"
		    "pmuctl serve --listen '[::1]:7683'\n"
		    "pmuctl serve --cadvisor --pprof",
	.options = OPTION_LISTEN | OPTION_TOKEN_FILE | OPTION_CADVISOR | OPTION_PPROF,
	.run = exporter_run,
};
