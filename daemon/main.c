/* pmud's command line. */
#include "daemon/base/log.h"
#include "daemon/daemon.h"
#include "daemon/history/writer.h"
#include "daemon/names/reader/name-reader.h"
#include "daemon/sample/reader/reader.h"
#include "lib/base/log-level.h"
#include "lib/symbol/parser/symbol-parser.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	EXIT_USAGE = 2
};

static const char usage[] =
	"Usage: pmud [OPTION]...\n"
	"Count and sample performance events for each cgroup, and serve the results over varlink.\n"
	"\n"
	"  --config FILE     settings, in place of /etc/pmud/pmud.conf\n"
	"  --profiles DIR    profiles, in place of the standard directories\n"
	"  --socket PATH     where to listen, in place of /run/pmud/io.pmud\n"
	"  --state DIR       where to keep the history, in place of $STATE_DIRECTORY\n"
	"  --pin DIR         keep the totals through a restart in this directory of a bpffs\n"
	"  --backend NAME    auto, kernel or shared\n"
	"  --sysfs DIR       read PMUs, CPUs and RDMA ports from this tree, in place of /sys\n"
	"  --tables DIR      a checkout of Intel's event tables, in place of the standard ones\n"
	"  --cpu MODEL       take the processor for this model, such as GenuineIntel-6-8F\n"
	"  --log-level LEVEL err, warning, info (the default), debug, or a number from 0 to 7\n"
	"  -h, --help        show this\n"
	"  -V, --version     show the version\n"
	"\n"
	"pmud stays in the foreground. SIGHUP reloads. See pmud(8).\n";

static const struct option long_options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "profiles", required_argument, NULL, 'p' },
	{ "socket", required_argument, NULL, 's' },
	{ "state", required_argument, NULL, 'd' },
	{ "pin", required_argument, NULL, 'n' },
	{ "backend", required_argument, NULL, 'b' },
	{ "sysfs", required_argument, NULL, 'y' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ "tables", required_argument, NULL, 't' },
	{ "cpu", required_argument, NULL, 'm' },
	{ "log-level", required_argument, NULL, 'l' },
	{},
};

static bool set_log_level(const char *source, const char *text)
{
	const int level = log_level_parse(text);

	if (level < 0)
		log_error("%s: '%.40s' is not " LOG_LEVEL_EXPECTED, source, text);
	else
		log_set_level(level);
	return level >= 0;
}

int main(int argc, char **argv)
{
	struct daemon_options options = {};
	struct pmud_error error;

	symbol_parser_enter(argc, argv);
	reader_enter(argc, argv);
	writer_enter(argc, argv);
	name_reader_enter(argc, argv);
	log_open();

	const char *level = getenv("PMUD_LOG_LEVEL");

	if (level && *level != '\0' && !set_log_level("PMUD_LOG_LEVEL", level))
		return EXIT_USAGE;
	for (int option = 0; (option = getopt_long(argc, argv, "hV", long_options, NULL)) >= 0;) {
		switch (option) {
		case 'c':
			options.config = optarg;
			break;
		case 'p':
			options.profiles = optarg;
			break;
		case 's':
			options.socket = optarg;
			break;
		case 'd':
			options.state = optarg;
			break;
		case 'n':
			options.pin = optarg;
			break;
		case 'y':
			options.sysfs = optarg;
			break;
		case 't':
			options.tables = optarg;
			break;
		case 'm':
			options.cpu = optarg;
			break;
		case 'b':
			options.has_backend = true;
			if (backend_choice_parse(optarg, &options.backend, &error) < 0) {
				log_error("--backend: %s", error.message);
				return EXIT_USAGE;
			}
			break;
		case 'l':
			if (!set_log_level("--log-level", optarg))
				return EXIT_USAGE;
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'V':
			puts("pmud " PACKAGE_VERSION);
			return EXIT_SUCCESS;
		default:
			log_error("see 'pmud --help'");
			return EXIT_USAGE;
		}
	}
	if (optind < argc) {
		log_error("unexpected argument '%s'; see 'pmud --help'", argv[optind]);
		return EXIT_USAGE;
	}

	if (options.state && *options.state == '\0') {
		log_error("--state: the directory's name is empty");
		return EXIT_USAGE;
	}

	if (options.pin && *options.pin == '\0') {
		log_error("--pin: the directory's name is empty");
		return EXIT_USAGE;
	}

	/* systemd joins several directories with colons. */
	const char *directories = getenv("STATE_DIRECTORY");
	char first[PATH_MAX] = "";

	if (directories)
		snprintf(first, sizeof(first), "%.*s", (int)strcspn(directories, ":"), directories);
	if (!options.state && *first != '\0')
		options.state = first;

	if (daemon_run(&options, &error) < 0) {
		log_error("%s", error.message);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
