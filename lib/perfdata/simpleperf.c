#include "lib/perfdata/simpleperf.h"

#include "lib/base/cleanup.h"
#include "lib/perfdata/file-evsel.h"

int simpleperf_read_event_ids(struct perf_header *header, struct cursor *body)
{
	const uint64_t count = cursor_u64(body);
	int r = body->failed ? -EBADMSG : 0;

	for (uint64_t i = 0; r >= 0 && i < count; i++) {
		const uint64_t index = cursor_u64(body);
		const uint64_t id = cursor_u64(body);

		if (body->failed || index >= header->source.n_events)
			return -EBADMSG;
		r = perf_header_add_id(header, header->source.events[index], id);
	}
	return r;
}

/* There is a line NAME,TYPE,CONFIG for each event, in the order of the file's events. */
static int read_names(struct record_source *source, const char *text)
{
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;
	int r = copy ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && rest && i < source->n_events; i++) {
		char *name = strsep(&rest, "\n");

		name[strcspn(name, ",")] = '\0';
		r = file_evsel_rename(source->events[i], name);
	}
	return r;
}

static const char *read_string(struct cursor *content)
{
	return cursor_string(content, strnlen((const char *)content->at, content->left) + 1);
}

/* Keys and values alternate, and each ends with a NUL. */
int simpleperf_read_meta_info(struct perf_header *header, struct cursor *content)
{
	while (content->left > 0) {
		const char *key = read_string(content);
		const char *value = read_string(content);

		if (text_equal(key, "event_type_info"))
			return read_names(&header->source, value);
	}
	return 0;
}
