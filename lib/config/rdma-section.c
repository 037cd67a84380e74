#include "lib/config/rdma-section.h"

#include "lib/base/array.h"
#include "lib/base/suggestion.h"
#include "lib/config/device-section.h"
#include "lib/device/rdma-counter.h"
#include "lib/event/syntax.h"

#include <fnmatch.h>

#define WILDCARDS "*?["

enum {
	SELECTORS_MAX = 1024
};

enum rdma_key {
	KEY_HEADER,
	KEY_PORT,
	KEY_COUNTERS,
	KEY_EVENTS,
	KEY_METRIC
};

const struct ini_key rdma_keys[] = {
	[KEY_HEADER] = { "RDMA", INI_HEADER },   [KEY_PORT] = { "RDMA", "Port" },
	[KEY_COUNTERS] = { "RDMA", "Counters" }, [KEY_EVENTS] = { "RDMA", "Events" },
	[KEY_METRIC] = { "RDMA", "Metric" },     {},
};

static void selectors_free(struct rdma_selector *selectors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(selectors[i].glob);
	free(selectors);
}

void rdma_section_free(struct rdma_section *section)
{
	if (!section)
		return;
	selectors_free(section->ports, section->n_ports);
	selectors_free(section->counters, section->n_counters);
	profile_unref(section->named);
	free(section);
}

static int add_selector(struct rdma_selector **selectors, size_t *count, const char *glob,
                        uint32_t line, struct pmud_error *error)
{
	if (*count == SELECTORS_MAX)
		return error_set(error, -E2BIG, "more than %d patterns", SELECTORS_MAX);

	struct rdma_selector *selector = ARRAY_APPEND(*selectors, *count);

	if (selector)
		*selector = (struct rdma_selector){ strdup(glob), line };
	return selector && selector->glob ? 0 : error_oom(error);
}

static int add_port(void *userdata, const char *word, uint32_t line, struct pmud_error *error)
{
	struct rdma_section *section = userdata;
	const char *slash = strchr(word, '/');

	if (strchr(word, ':') ||
	    (slash && (slash == word || slash[1] == '\0' || strchr(slash + 1, '/'))))
		return error_set(error, -EINVAL,
		                 "'%.80s' is not ADAPTER/PORT or ADAPTER, as in Port=mlx4_0/1",
		                 word);
	return add_selector(&section->ports, &section->n_ports, word, line, error);
}

static int add_counter(void *userdata, const char *word, uint32_t line, struct pmud_error *error)
{
	struct rdma_section *section = userdata;

	if (strchr(word, '/'))
		return error_set(error, -EINVAL,
		                 "'%.80s' is a path; name a counter without its directory", word);
	if (strpbrk(word, WILDCARDS))
		return add_selector(&section->counters, &section->n_counters, word, line, error);
	if (text_equal_fold(word, "lifespan"))
		return error_set(
			error, -EINVAL,
			"lifespan is no counter, but the time for which Linux caches them");
	return device_section_add_event(section->named, word, line, error);
}

static void load_keys(struct rdma_section *section, const struct ini_file *file, uint32_t line,
                      const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	struct pmud_error error;
	int r = 0;

	device_section_each_word(file, &rdma_keys[KEY_PORT], add_port, section, diagnostics);
	device_section_each_word(file, &rdma_keys[KEY_COUNTERS], add_counter, section, diagnostics);
	device_section_each_word(file, &rdma_keys[KEY_EVENTS], add_counter, section, diagnostics);

	if (section->n_ports == 0)
		r = add_port(section, "*", line, &error);
	if (r >= 0 && section->n_counters == 0 && section->named->events.count == 0)
		r = add_counter(section, "*", line, &error);
	if (r < 0)
		diagnostics_fail(diagnostics, line, "%s", error.message);

	device_section_load_metrics(section->named, file, &rdma_keys[KEY_METRIC], true, encoder,
	                            diagnostics);
}

void rdma_section_load(struct profile *profile, const struct ini_file *file,
                       const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	const struct ini_entry *header = ini_file_last(file, &rdma_keys[KEY_HEADER]);

	if (!header)
		return;
	profile->rdma = calloc(1, sizeof(*profile->rdma));
	if (profile->rdma)
		profile->rdma->named = profile_new_device(profile, "");
	if (profile->rdma && profile->rdma->named)
		load_keys(profile->rdma, file, header->line, encoder, diagnostics);
	else
		diagnostics_fail(diagnostics, header->line, "out of memory");
}

/* A glob that matches an adapter's name selects all of its ports. */
static bool selects_port(const struct rdma_selector *selector, const char *port)
{
	return fnmatch(selector->glob, port, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

static bool selects_counter(const struct rdma_selector *selector, const char *name)
{
	return fnmatch(selector->glob, name, FNM_CASEFOLD) == 0;
}

bool rdma_section_selects(const void *profile, const char *port)
{
	const struct rdma_section *section = ((const struct profile *)profile)->rdma;

	for (size_t i = 0; section && i < section->n_ports; i++)
		if (selects_port(&section->ports[i], port))
			return true;
	return false;
}

/* Whether a glob selects the counter file, and section->named does not already have it. */
static bool is_globbed(const struct rdma_section *section, const struct rdma_file *file)
{
	if (device_section_find_event(section->named, file->name))
		return false;
	for (size_t i = 0; i < section->n_counters; i++)
		if (selects_counter(&section->counters[i], file->name))
			return true;
	return false;
}

static int add_event(struct profile *part, const char *name, const struct rdma_file *file)
{
	const int r = device_section_add_event(part, file ? file->name : name, 0, NULL);

	if (r < 0 || !file)
		return r;

	struct pmud_event *event = &part->events.events[part->events.count - 1];

	if (rdma_counter_describe(file->name, file->path).shift > 0)
		snprintf(event->unit, sizeof(event->unit), "bytes");
	event->origin = strdup(file->path);
	return event->origin ? 0 : -ENOMEM;
}

int rdma_section_for_port(const struct profile *profile, const struct rdma_port *port,
                          struct profile **ret)
{
	_cleanup_(profile_unrefp) struct profile *part = profile_new_device(profile, port->name);
	const struct profile *named = profile->rdma->named;
	int r = part ? 0 : -ENOMEM;

	/* The named counters come first, so that the event indexes in the metrics stay valid. */
	for (size_t i = 0; r >= 0 && i < named->events.count; i++) {
		const char *name = named->events.events[i].name;

		r = add_event(part, name, rdma_port_find_file(port, name));
	}
	for (size_t i = 0; r >= 0 && i < named->n_metrics; i++)
		r = ARRAY_APPEND(part->metrics, part->n_metrics)
		            ? metric_copy(&part->metrics[i], &named->metrics[i])
		            : -ENOMEM;
	for (size_t i = 0; r >= 0 && i < port->n_files && part->events.count < SYNTAX_EVENTS_MAX;
	     i++)
		if (is_globbed(profile->rdma, &port->files[i]))
			r = add_event(part, NULL, &port->files[i]);
	if (r < 0)
		return r;

	part->device_kind = DEVICE_RDMA;
	for (size_t i = 0; i < port->n_files; i++) {
		const struct rdma_file *file = &port->files[i];

		part->extended_port |=
			rdma_counter_describe(file->name, file->path).proves_extended;
	}
	*ret = part->events.count > 0 ? TAKE(part) : NULL;
	return 0;
}

static void warn_if_no_counter(const struct profile *profile, const struct rdma_ports *ports,
                               const struct rdma_selector *wanted, struct diagnostics *diagnostics)
{
	struct suggestion suggestion = { .typed = wanted->glob };

	for (size_t i = 0; i < ports->count; i++) {
		const struct rdma_port *port = &ports->items[i];

		if (!rdma_section_selects(profile, port->name))
			continue;
		for (size_t j = 0; j < port->n_files; j++) {
			if (selects_counter(wanted, port->files[j].name))
				return;
			suggestion_offer(&suggestion, port->files[j].name);
		}
	}
	diagnostics_warn(diagnostics, wanted->line, "no selected port has a counter '%.80s'%s",
	                 wanted->glob, suggestion.hint);
}

static void warn_if_too_many(const struct rdma_section *section, const struct rdma_port *port,
                             struct diagnostics *diagnostics)
{
	size_t count = section->named->events.count;

	for (size_t i = 0; i < port->n_files; i++)
		count += is_globbed(section, &port->files[i]);
	if (count > SYNTAX_EVENTS_MAX)
		diagnostics_warn(
			diagnostics, 0,
			"only %d of the %zu counters of %s are read; choose with Counters=",
			SYNTAX_EVENTS_MAX, count, port->name);
}

void rdma_section_warn(const struct profile *profile, const struct rdma_ports *ports,
                       struct diagnostics *diagnostics)
{
	const struct rdma_section *section = profile->rdma;
	bool any = false;

	for (size_t i = 0; section && i < section->n_ports; i++) {
		size_t port = 0;

		while (port < ports->count &&
		       !selects_port(&section->ports[i], ports->items[port].name))
			port++;
		any |= port < ports->count;
		if (port == ports->count)
			diagnostics_warn(
				diagnostics, section->ports[i].line,
				"Port=%.80s matches nothing now: no such port has counters "
				"in sysfs, under class/infiniband",
				section->ports[i].glob);
	}
	if (!any)
		return;

	for (size_t i = 0; i < section->named->events.count; i++) {
		const struct pmud_event *event = &section->named->events.events[i];

		warn_if_no_counter(profile, ports,
		                   &(struct rdma_selector){ event->name, event->line },
		                   diagnostics);
	}
	for (size_t i = 0; i < section->n_counters; i++)
		warn_if_no_counter(profile, ports, &section->counters[i], diagnostics);
	for (size_t i = 0; i < ports->count; i++)
		if (rdma_section_selects(profile, ports->items[i].name))
			warn_if_too_many(section, &ports->items[i], diagnostics);
}
