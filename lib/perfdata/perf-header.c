#include "lib/perfdata/perf-header.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/perfdata/file-evsel.h"
#include "lib/perfdata/simpleperf.h"

enum {
	EVENTS_MAX = 65536,
	EVENT_UPDATE_NAME = 2
};

void perf_header_deinit(struct perf_header *header)
{
	struct record_source *source = &header->source;

	for (size_t i = 0; i < source->n_events; i++)
		file_evsel_free(source->events[i]);
	for (size_t i = 0; i < source->n_build_ids; i++)
		free((void *)source->build_ids[i].path);
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++)
		free((void *)source->sections[i].data);
	free(source->events);
	free((void *)source->build_ids);
	free((void *)source->cpu);
	free((void *)source->architecture);
	free((void *)source->kernel_release);
	free((void *)source->hostname);
	text_list_deinit(&source->notes);
	id_map_deinit(&header->evsels_by_id);
	free(header->feature_error);
}

int perf_header_add_evsel(struct perf_header *header, struct cursor *attr, struct cursor *ids)
{
	struct record_source *source = &header->source;
	struct evsel *evsel = NULL;
	int r = source->n_events < EVENTS_MAX ? file_evsel_new(attr, ids, &evsel) : -EBADMSG;

	if (r < 0)
		return r;

	struct evsel **slot = ARRAY_APPEND(source->events, source->n_events);

	if (!slot) {
		file_evsel_free(evsel);
		return -ENOMEM;
	}
	*slot = evsel;
	evsel->index = source->n_events - 1;
	for (size_t i = 0; r >= 0 && i < evsel->n_ids; i++)
		r = id_map_put(&header->evsels_by_id, evsel->ids[i], evsel);
	return r;
}

int perf_header_add_id(struct perf_header *header, struct evsel *evsel, uint64_t id)
{
	if (id_map_get(&header->evsels_by_id, id))
		return 0;
	return file_evsel_add_id(evsel, id) < 0 ? -ENOMEM
	                                        : id_map_put(&header->evsels_by_id, id, evsel);
}

static int add_build_id(struct record_source *source, uint16_t misc, struct cursor *body)
{
	const uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	/* The PID. */
	cursor_u32(body);

	const uint8_t *stored = cursor_take(body, BUILD_ID_SIZE_MAX + 4, 1);
	const char *path = cursor_string(body, body->left);

	if (body->failed)
		return -EBADMSG;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;

	struct dso_build_id *all = (struct dso_build_id *)source->build_ids;
	struct dso_build_id *entry = ARRAY_APPEND(all, source->n_build_ids);

	source->build_ids = all;
	if (!entry)
		return -ENOMEM;
	entry->is_kernel = mode == PERF_RECORD_MISC_KERNEL;
	entry->build_id.size = BUILD_ID_SIZE_MAX;
	if ((misc & RECORD_MISC_BUILD_ID_SIZE) && stored[BUILD_ID_SIZE_MAX] < BUILD_ID_SIZE_MAX)
		entry->build_id.size = stored[BUILD_ID_SIZE_MAX];
	memcpy(entry->build_id.bytes, stored, entry->build_id.size);
	entry->path = strdup(path);
	source->n_build_ids -= !entry->path;
	return entry->path ? 0 : -ENOMEM;
}

static bool is_padding(const struct cursor *content)
{
	for (size_t i = 0; i < content->left; i++)
		if (content->at[i] != 0)
			return false;
	return content->left <= sizeof(struct perf_event_header);
}

static int read_build_ids(struct record_source *source, struct cursor *content)
{
	int r = 0;

	while (r >= 0 && !is_padding(content)) {
		cursor_u32(content);

		const uint16_t misc = cursor_u16(content);
		const size_t size = cursor_u16(content) - sizeof(struct perf_event_header);
		struct cursor body = { cursor_take(content, size, 1), size, .swap = content->swap };

		r = content->failed ? -EBADMSG : add_build_id(source, misc, &body);
	}
	return r;
}

static int read_string(struct cursor *content, const char **text)
{
	const char *stored = cursor_sized_string(content);

	if (content->failed)
		return -EBADMSG;
	if (*text || *stored == '\0')
		return 0;
	*text = strdup(stored);
	return *text ? 0 : -ENOMEM;
}

static int read_event_desc(struct perf_header *header, struct cursor *content)
{
	const uint32_t count = cursor_u32(content);
	const uint32_t attr_size = cursor_u32(content);
	int r = 0;

	for (uint32_t i = 0; r >= 0 && i < count && !content->failed; i++) {
		cursor_take(content, attr_size, 1);

		const uint32_t n_ids = cursor_u32(content);
		const char *name = cursor_sized_string(content);
		struct cursor ids = *content;
		struct cursor first_id = *content;
		struct evsel *evsel =
			n_ids > 0 ? id_map_get(&header->evsels_by_id, cursor_u64(&first_id)) : NULL;

		cursor_take(content, n_ids, sizeof(uint64_t));
		if (!evsel && count == header->source.n_events)
			evsel = header->source.events[i];
		if (evsel)
			r = file_evsel_rename(evsel, name);
		/* Some recorders list the ids only here. */
		for (uint32_t j = 0; r >= 0 && evsel && !content->failed && j < n_ids; j++)
			r = perf_header_add_id(header, evsel, cursor_u64(&ids));
	}
	return content->failed ? -EBADMSG : r;
}

int perf_header_append_section(struct perf_header *header, uint64_t feature, const void *bytes,
                               size_t size)
{
	if (feature >= HEADER_FEAT_BITS)
		return 0;

	struct feature_section *section = &header->source.sections[feature];

	if (header->swap) {
		section->size += size;
		return 0;
	}

	uint8_t *grown = realloc((void *)section->data, section->size + size + 1);

	if (!grown)
		return -ENOMEM;
	memcpy(grown + section->size, bytes, size);
	*section = (struct feature_section){ grown, section->size + size };
	return 0;
}

int perf_header_read_feature(struct perf_header *header, uint64_t feature, struct cursor *content)
{
	struct record_source *source = &header->source;

	/* perf leaves a section empty if it could not get the information. */
	if (content->left == 0)
		return 0;
	if (feature < HEADER_FEAT_BITS && !source->sections[feature].data &&
	    perf_header_append_section(header, feature, content->at, content->left) < 0)
		return -ENOMEM;
	switch (feature) {
	case HEADER_BUILD_ID:
		return read_build_ids(source, content);
	case HEADER_HOSTNAME:
		return read_string(content, &source->hostname);
	case HEADER_OSRELEASE:
		return read_string(content, &source->kernel_release);
	case HEADER_ARCH:
		return read_string(content, &source->architecture);
	case HEADER_CPUDESC:
		return read_string(content, &source->cpu);
	case HEADER_EVENT_DESC:
		return read_event_desc(header, content);
	case SIMPLEPERF_FEATURE_META_INFO:
		return simpleperf_read_meta_info(header, content);
	default:
		return 0;
	}
}

static int read_event_update(struct perf_header *header, struct cursor *body)
{
	const uint64_t kind = cursor_u64(body);
	struct evsel *evsel = id_map_get(&header->evsels_by_id, cursor_u64(body));

	if (kind != EVENT_UPDATE_NAME || !evsel)
		return 0;
	return file_evsel_rename(evsel, cursor_string(body, body->left));
}

int perf_header_read_record(struct perf_header *header, uint32_t type, uint16_t misc,
                            struct cursor *body)
{
	switch (type) {
	case PERF_RECORD_HEADER_ATTR:
		return perf_header_add_evsel(header, body, NULL);
	case PERF_RECORD_HEADER_BUILD_ID:
		return add_build_id(&header->source, misc, body);
	case PERF_RECORD_EVENT_UPDATE:
		return read_event_update(header, body);
	case PERF_RECORD_HEADER_FEATURE:
		return perf_header_read_feature(header, cursor_u64(body), body);
	case SIMPLEPERF_RECORD_EVENT_IDS:
		return simpleperf_read_event_ids(header, body);
	default:
		return 0;
	}
}
