#include "daemon/base/log.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* CODE_FILE= and CODE_LINE= would name this file in every message. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

enum {
	FIELDS_MAX = 10
};

static struct {
	int level;
	bool journal;
} logger = { .level = LOG_INFO };

void log_open(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	logger.journal = text_equal(stream, ours);
}

void log_set_level(int level)
{
	logger.level = level;
}

static void add_field(struct buffer *entry, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(entry, "%s=", name);
	escape_printable(entry, value);
	buffer_putc(entry, '\n');
}

static int send_to_journal(int level, const struct log_fields *fields, const char *message)
{
	_cleanup_(buffer_deinit) struct buffer entry = {};
	struct iovec vectors[FIELDS_MAX];
	int count = 0;

	buffer_printf(&entry, "PRIORITY=%d\nSYSLOG_IDENTIFIER=pmud\n", level);
	add_field(&entry, "MESSAGE", message);
	add_field(&entry, "MESSAGE_ID", fields->message_id);
	add_field(&entry, "PMUD_PROFILE", fields->profile);
	if (fields->cgroup)
		add_field(&entry, "PMUD_CGROUP", escape_path_label(fields->cgroup).text);
	add_field(&entry, "PMUD_EVENT", fields->event);
	add_field(&entry, "CONFIG_FILE", fields->file);
	if (fields->line > 0)
		buffer_printf(&entry, "CONFIG_LINE=%" PRIu32 "\n", fields->line);
	if (fields->code < 0)
		buffer_printf(&entry, "ERRNO=%d\n", -fields->code);
	if (buffer_status(&entry) < 0)
		return -ENOMEM;

	for (char *field = entry.data; *field != '\0' && count < FIELDS_MAX; count++) {
		vectors[count] = (struct iovec){ field, strcspn(field, "\n") };
		field += vectors[count].iov_len + 1;
	}
	return sd_journal_sendv(vectors, count);
}

void log_with(int level, const struct log_fields *fields, const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	char message[2048];
	va_list arguments;

	if (level > logger.level)
		return;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (logger.journal && send_to_journal(level, fields, message) >= 0)
		return;

	escape_printable(&line, message);
	fprintf(stderr, "pmud: %s\n", line.failed ? "out of memory" : buffer_text(&line));
}
