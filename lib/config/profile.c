#include "lib/config/profile.h"

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/config/count-section.h"
#include "lib/config/hermon-section.h"
#include "lib/config/rdma-section.h"
#include "lib/config/text-file.h"
#include "lib/config/uncore-section.h"

static const struct ini_key *const tables[] = { match_keys, count_keys,  uncore_keys, sampling_keys,
	                                        rdma_keys,  hermon_keys, access_keys, NULL };

size_t profile_find_metric(const struct profile *profile, const char *name)
{
	size_t index = 0;

	while (index < profile->n_metrics && !text_equal(profile->metrics[index].name, name))
		index++;
	return index;
}

struct profile *profile_ref(struct profile *profile)
{
	profile->references++;
	return profile;
}

void profile_unref(struct profile *profile)
{
	if (!profile || --profile->references > 0)
		return;
	for (size_t i = 0; i < profile->n_metrics; i++)
		metric_deinit(&profile->metrics[i]);
	free(profile->metrics);
	event_list_deinit(&profile->events);
	sampling_sections_deinit(&profile->sampling);
	match_deinit(&profile->match);
	access_section_deinit(&profile->access);
	for (size_t i = 0; i < profile->n_devices; i++)
		profile_unref(profile->devices[i]);
	free(profile->devices);
	rdma_section_free(profile->rdma);
	free(profile->window_path);
	free(profile->device);
	free(profile->key);
	free(profile->name);
	free(profile->path);
	free(profile);
}

size_t profile_name_length(const char *file_name)
{
	const char *suffix = strrchr(file_name, '.');

	return suffix && text_equal_fold(suffix, PROFILE_SUFFIX) ? (size_t)(suffix - file_name) : 0;
}

bool profile_is_masked(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && file_is_null(&status);
}

static struct profile *profile_new(const char *path)
{
	_cleanup_(profile_unrefp) struct profile *profile = calloc(1, sizeof(*profile));
	const char *file_name = basename(path);
	const size_t length = profile_name_length(file_name);

	if (!profile)
		return NULL;
	profile->references = 1;
	profile->path = strdup(path);
	profile->name = length > 0 ? strndup(file_name, length) : strdup(file_name);
	profile->key = profile->name ? strdup(profile->name) : NULL;
	return profile->path && profile->key ? TAKE(profile) : NULL;
}

struct profile *profile_new_device(const struct profile *profile, const char *device)
{
	_cleanup_(profile_unrefp) struct profile *part = profile_new(profile->path);

	if (!part)
		return NULL;
	free(part->key);
	part->key = text_format("%s/%s", part->name, device);
	part->device = strdup(device);
	return part->key && part->device ? TAKE(part) : NULL;
}

struct profile *profile_add_device(struct profile *profile, const char *device)
{
	_cleanup_(profile_unrefp) struct profile *part = profile_new_device(profile, device);
	struct profile **slot = part ? ARRAY_APPEND(profile->devices, profile->n_devices) : NULL;

	return slot ? (*slot = TAKE(part)) : NULL;
}

/* Returns whether the section lists anything, even if this host has none of it. */
static bool load_uncore(struct profile *profile, struct count_source source,
                        struct diagnostics *diagnostics)
{
	_cleanup_(profile_unrefp) struct profile *section = profile_new(profile->path);

	if (!section) {
		diagnostics_fail(diagnostics, 0, "out of memory");
		return false;
	}
	source.keys = uncore_keys;
	count_section_load(section, &source, diagnostics);
	uncore_section_split(profile, section, diagnostics);
	return section->events.count > 0 || section->n_metrics > 0;
}

static void check_sections(const struct profile *profile, bool has_devices,
                           struct diagnostics *diagnostics)
{
	const bool for_cgroups = profile->events.count > 0 || profile->n_metrics > 0 ||
	                         sampling_sections_any(&profile->sampling);

	if (profile->parent != 0 &&
	    (match_selects(&profile->match) || sampling_sections_any(&profile->sampling)))
		diagnostics_fail(diagnostics, 0,
		                 "a profile for children can neither select cgroups nor sample");
	if (profile->parent == 0 && !match_selects(&profile->match) &&
	    (for_cgroups || !has_devices))
		diagnostics_fail(diagnostics, 0,
		                 "no cgroup is selected: add CGroup= or Unit= under [Match], or "
		                 "Pod= or Container=");
	if (!for_cgroups && !has_devices)
		diagnostics_fail(diagnostics, 0,
		                 "nothing is counted: add Events= or Preset= under [Count], or a "
		                 "section that samples");
	else if (profile->n_metrics > 0 && profile->events.count == 0 &&
	         diagnostics->worst == SEVERITY_WARNING)
		diagnostics_warn(
			diagnostics, 0,
			"there is no event under [Count], so its metrics have no reading to be in");
}

/* Takes ownership of the empty profile, which is NULL if its allocation failed. */
static struct profile *parse(struct profile *empty, const char *text,
                             const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	_cleanup_(profile_unrefp) struct profile *profile = empty;
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *own_encoder = NULL;
	_cleanup_(ini_file_deinit) struct ini_file file = {};
	struct count_source source = { &file, count_keys, encoder, true, NULL };

	if (!profile) {
		diagnostics_fail(diagnostics, 0, "out of memory");
		return NULL;
	}

	ini_file_parse(&file, text, tables, diagnostics);
	match_load(&profile->match, &file, diagnostics);

	/* A profile for other hosts is still checked, against the first model that it names. */
	profile->for_this_cpu = match_cpu(&profile->match, &encoder->cpu);
	if (!profile->for_this_cpu && profile->match.cpus.count > 0) {
		source.names_apply = encoder_new_for(encoder, profile->match.cpus.items[0],
		                                     &own_encoder, NULL) == 0;
		if (own_encoder)
			source.encoder = own_encoder;
	}
	profile->constants.encoder = source.encoder;
	source.constants = &profile->constants;
	access_section_load(&profile->access, &file, diagnostics);
	count_section_load(profile, &source, diagnostics);
	sampling_sections_load(&profile->sampling, &file, source.encoder, diagnostics);
	rdma_section_load(profile, &file, source.encoder, diagnostics);
	if (profile->live)
		hermon_section_refuse(&file, diagnostics);
	else
		hermon_section_load(profile, &file, source.encoder, diagnostics);

	const bool has_devices = load_uncore(profile, source, diagnostics) || profile->rdma ||
	                         profile->n_devices > 0;

	profile->constants.encoder = NULL;
	if (!diagnostics_fatal(diagnostics))
		check_sections(profile, has_devices, diagnostics);
	return diagnostics_fatal(diagnostics) ? NULL : TAKE(profile);
}

struct profile *profile_parse(const char *path, const char *text,
                              const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	return parse(profile_new(path), text, encoder, diagnostics);
}

struct profile *profile_load(const char *path, const struct pmud_encoder *encoder, char **ret_text,
                             struct diagnostics *diagnostics)
{
	struct stat status = {};
	_cleanup_free_ char *text = text_file_load_with_status(path, &status, diagnostics);
	_cleanup_(profile_unrefp) struct profile *profile =
		text ? profile_parse(path, text, encoder, diagnostics) : NULL;

	if (profile)
		hermon_section_check(profile, &status, diagnostics);
	if (diagnostics_fatal(diagnostics))
		return NULL;
	*ret_text = TAKE(text);
	return TAKE(profile);
}

struct profile *profile_parse_live(const char *name, const char *text, pid_t parent,
                                   const struct pmud_encoder *encoder,
                                   struct diagnostics *diagnostics)
{
	struct profile *profile = profile_new(name);

	if (profile)
		profile->live = true;
	if (profile && parent != 0) {
		profile->parent = parent;
		profile->device = text_format("pid-%d", parent);
		if (!profile->device)
			profile_unref(TAKE(profile));
	}
	return parse(profile, text, encoder, diagnostics);
}
