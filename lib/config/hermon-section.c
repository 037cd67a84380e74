#include "lib/config/hermon-section.h"

#include "lib/codec/hermon.h"
#include "lib/config/device-section.h"

#include <inttypes.h>

enum hermon_key {
	KEY_HEADER,
	KEY_FILE,
	KEY_OFFSET,
	KEY_EVENTS,
	KEY_METRIC
};

const struct ini_key hermon_keys[] = {
	[KEY_HEADER] = { "Hermon", INI_HEADER }, [KEY_FILE] = { "Hermon", "File" },
	[KEY_OFFSET] = { "Hermon", "Offset" },   [KEY_EVENTS] = { "Hermon", "Events" },
	[KEY_METRIC] = { "Hermon", "Metric" },   {},
};

static int add_counter(struct profile *part, uint64_t event, uint32_t line,
                       struct pmud_error *error)
{
	const size_t index = part->events.count;
	const int r = device_section_add_event(
		part, hermon_layout.fields[PMUD_HERMON_CLOCK_COUNTER + index].name, line, error);

	if (r >= 0)
		part->events.events[index].attr.config = event;
	return r;
}

static int add_event(void *userdata, const char *word, uint32_t line, struct pmud_error *error)
{
	const uint64_t limit = UINT64_C(1) << hermon_layout.fields[PMUD_HERMON_EV_CNT1].width;
	struct profile *part = userdata;
	uint64_t event = 0;

	if (text_to_u64(word, 0, &event) < 0 || event >= limit)
		return error_set(error, -EINVAL,
		                 "'%.80s' is not an event number from 0 to %" PRIu64
		                 "; the events have no public names",
		                 word, limit - 1);
	if (PMUD_HERMON_CLOCK_COUNTER + part->events.count > PMUD_HERMON_EVENT_COUNTER2)
		return error_set(error, -E2BIG, "the block counts at most two events");
	return add_counter(part, event, line, error);
}

static const char *load_file(const struct ini_entry *entry, struct diagnostics *diagnostics)
{
	const char *path = text_unquote(entry->value);

	if (*path == '/' && strlen(path) < PATH_MAX && !strchr(path, '\n'))
		return path;
	diagnostics_fail(diagnostics, entry->line, "File= takes one absolute path, not '%.80s'",
	                 path);
	return NULL;
}

static bool load_offset(const struct ini_entry *entry, uint64_t *ret,
                        struct diagnostics *diagnostics)
{
	const char *text = text_unquote(entry->value);

	/*
	 * 0100 could be meant as octal or as decimal, and a wrong guess would make pmud write to
	 * another register.
	 */
	if (text[0] == '0' && text[1] >= '0' && text[1] <= '9')
		diagnostics_fail(diagnostics, entry->line,
		                 "Offset=%.80s starts with a 0; write it with 0x, or in decimal",
		                 text);
	else if (text_to_u64(text, 0, ret) < 0 || *ret > INT64_MAX - PMUD_HERMON_BLOCK_SIZE)
		diagnostics_fail(diagnostics, entry->line,
		                 "Offset= takes a number of bytes below 2^63, not '%.80s'", text);
	else if (*ret % sizeof(uint32_t) != 0)
		diagnostics_fail(diagnostics, entry->line,
		                 "Offset=%.80s is not aligned: registers lie at multiples of 4",
		                 text);
	else
		return true;
	return false;
}

static const struct ini_entry *require_key(const struct ini_file *file, enum hermon_key key,
                                           uint32_t line, struct diagnostics *diagnostics)
{
	const struct ini_entry *entry = ini_file_last(file, &hermon_keys[key]);

	if (!entry)
		diagnostics_fail(diagnostics, line,
		                 "[Hermon] needs %s=: it has no default, and pmud never probes",
		                 hermon_keys[key].name);

	/* Two [Hermon] sections merge, so the last one's block would get the events of both. */
	const struct ini_entry *first = ini_file_next(file, &hermon_keys[key], NULL);

	if (!entry || key == KEY_EVENTS || first == entry)
		return entry;
	diagnostics_fail(diagnostics, entry->line,
	                 "%s= is already set on line %" PRIu32
	                 "; give each block a profile of its own",
	                 hermon_keys[key].name, first->line);
	return NULL;
}

static struct profile *add_part(struct profile *profile, const char *path, uint64_t offset,
                                uint32_t line)
{
	_cleanup_free_ char *name = text_format("hermon:%s+0x%" PRIx64, path, offset);
	struct profile *part = name ? profile_add_device(profile, name) : NULL;

	if (!part)
		return NULL;
	part->device_kind = DEVICE_HERMON;
	part->window_path = strdup(path);
	part->window_offset = offset;
	return part->window_path && add_counter(part, 0, line, NULL) == 0 ? part : NULL;
}

void hermon_section_load(struct profile *profile, const struct ini_file *file,
                         const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	const struct ini_entry *header = ini_file_last(file, &hermon_keys[KEY_HEADER]);
	uint64_t offset = 0;

	if (!header)
		return;

	const struct ini_entry *file_entry = require_key(file, KEY_FILE, header->line, diagnostics);
	const struct ini_entry *offset_entry =
		require_key(file, KEY_OFFSET, header->line, diagnostics);
	const struct ini_entry *events_entry =
		require_key(file, KEY_EVENTS, header->line, diagnostics);
	const char *path = file_entry ? load_file(file_entry, diagnostics) : NULL;

	if (!offset_entry || !load_offset(offset_entry, &offset, diagnostics) || !path ||
	    !events_entry)
		return;

	struct profile *part = add_part(profile, path, offset, file_entry->line);

	if (!part) {
		diagnostics_fail(diagnostics, header->line, "out of memory");
		return;
	}
	device_section_each_word(file, &hermon_keys[KEY_EVENTS], add_event, part, diagnostics);
	if (diagnostics_fatal(diagnostics))
		return;
	if (part->events.count == 1)
		diagnostics_fail(diagnostics, events_entry->line,
		                 "Events= takes one or two event numbers");
	device_section_load_metrics(part, file, &hermon_keys[KEY_METRIC], false, encoder,
	                            diagnostics);
	diagnostics_warn(diagnostics, header->line,
	                 "the Hermon driver has never run on a card, only against a model of the "
	                 "registers, and it writes wherever Offset= points; see pmud.devices(7)");
}

void hermon_section_refuse(const struct ini_file *file, struct diagnostics *diagnostics)
{
	const struct ini_entry *header = ini_file_last(file, &hermon_keys[KEY_HEADER]);

	if (header)
		diagnostics_fail(
			diagnostics, header->line,
			"[Hermon] cannot be set up over the socket, only in a file of root's");
}

int hermon_section_check_file(const struct profile *part, const struct stat *status,
                              struct pmud_error *error)
{
	if (!S_ISREG(status->st_mode))
		return error_set(error, -EBADFD,
		                 "%.200s is not a regular file, as a PCI resource in sysfs is, so "
		                 "its bounds are unknown",
		                 part->window_path);
	if (part->window_offset + PMUD_HERMON_BLOCK_SIZE > (uint64_t)status->st_size)
		return error_set(error, -ERANGE,
		                 "the %d bytes at Offset=0x%" PRIx64
		                 " lie outside %.200s, whose size is 0x%" PRIx64,
		                 PMUD_HERMON_BLOCK_SIZE, part->window_offset, part->window_path,
		                 (uint64_t)status->st_size);
	return 0;
}

static bool only_root_can_write(const struct stat *status)
{
	return status->st_uid == 0 && !(status->st_mode & S_IWOTH) &&
	       (!(status->st_mode & S_IWGRP) || status->st_gid == 0);
}

/*
 * The file that File= names is not opened. A missing one is only a warning, since it may appear
 * later, or the profile may be for another host.
 */
static void check_part(const struct profile *part, bool for_this_cpu, const struct stat *source,
                       struct diagnostics *diagnostics)
{
	const uint32_t line = part->events.events[0].line;
	struct pmud_error error;
	struct stat window;

	if (!only_root_can_write(source)) {
		diagnostics_fail(diagnostics, line,
		                 "[Hermon] is obeyed only in a file that root owns and nobody else "
		                 "can write");
		return;
	}
	if (!for_this_cpu)
		return;
	if (stat(part->window_path, &window) < 0)
		diagnostics_warn(diagnostics, line, "cannot check Offset= against %s: %m",
		                 part->window_path);
	else if (hermon_section_check_file(part, &window, &error) < 0)
		diagnostics_fail(diagnostics, line, "%s", error.message);
}

void hermon_section_check(const struct profile *profile, const struct stat *source,
                          struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < profile->n_devices; i++)
		if (profile->devices[i]->device_kind == DEVICE_HERMON)
			check_part(profile->devices[i], profile->for_this_cpu, source, diagnostics);
}
