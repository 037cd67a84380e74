#include "lib/history/sample-names.h"

#include "lib/base/hash.h"

#include <string.h>

void sample_names_init(struct sample_names *names)
{
	*names = (struct sample_names){
		.sets = HASHMAP_OF(struct kept_set),
		.events = HASHMAP_OF(struct kept_event),
		.tasks = HASHMAP_OF(struct kept_task),
		.files = HASHMAP_OF(struct kept_file),
		.functions = HASHMAP_OF(struct kept_function),
		.frames = HASHMAP_OF(struct kept_frame),
		.locations = HASHMAP_OF(struct kept_location),
	};
}

void sample_names_deinit(struct sample_names *names)
{
	string_pool_deinit(&names->strings);
	hashmap_deinit(&names->sets);
	hashmap_deinit(&names->events);
	hashmap_deinit(&names->tasks);
	hashmap_deinit(&names->files);
	hashmap_deinit(&names->functions);
	hashmap_deinit(&names->frames);
	hashmap_deinit(&names->locations);
}

const char *sample_names_text(struct sample_names *names, const char *text)
{
	const char *copy = text ? string_pool_intern(&names->strings, text, strlen(text)) : NULL;

	if (text && !copy)
		names->failed = true;
	return copy;
}

void *kept_table_ensure(struct hashmap *table, const void *entry, size_t compared_size)
{
	const size_t start = sizeof(struct hash_key);
	const char *given = entry;
	uint64_t hash = 0;

	for (size_t at = start; at < compared_size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, given + at, sizeof(word));
		hash = hash_add(hash, word);
	}
	for (uint64_t collisions = 0;; collisions++) {
		const size_t count = table->count;
		char *found = hashmap_ensure(table, hash, collisions);

		if (table->count > count)
			memcpy(found + start, given + start, compared_size - start);
		if (!found || memcmp(found + start, given + start, compared_size - start) == 0)
			return found;
	}
}

static uint32_t add_entry(struct sample_names *names, struct hashmap *table, const void *entry,
                          size_t compared_size)
{
	const void *found = kept_table_ensure(table, entry, compared_size);

	if (!found)
		names->failed = true;
	return found ? hashmap_index(table, found) : 0;
}

uint32_t sample_names_add_set(struct sample_names *names, const struct kept_set *set)
{
	return add_entry(names, &names->sets, set, sizeof(*set));
}

uint32_t sample_names_add_event(struct sample_names *names, const struct kept_event *event)
{
	return add_entry(names, &names->events, event, sizeof(*event));
}

uint32_t sample_names_add_task(struct sample_names *names, const struct kept_task *task)
{
	return add_entry(names, &names->tasks, task, sizeof(*task));
}

uint32_t sample_names_add_function(struct sample_names *names, const struct kept_function *function)
{
	return add_entry(names, &names->functions, function, sizeof(*function));
}

uint32_t sample_names_add_frame(struct sample_names *names, const struct kept_frame *frame)
{
	return add_entry(names, &names->frames, frame, sizeof(*frame));
}

uint32_t sample_names_add_file(struct sample_names *names, const struct kept_file *file)
{
	const uint32_t index =
		add_entry(names, &names->files, file, offsetof(struct kept_file, note));

	if (names->failed)
		return 0;

	struct kept_file *added = hashmap_at(&names->files, index);

	added->note = added->note ?: file->note;
	added->origin = added->origin ?: file->origin;
	return index;
}

size_t sample_names_list_frames(const struct sample_names *names,
                                const struct kept_location *location,
                                const struct kept_frame *ret[static STORED_FRAMES_MAX])
{
	size_t count = 0;

	for (uint32_t at = location->frame; at != KEPT_NONE;) {
		const struct kept_frame *frame = hashmap_at(&names->frames, at);

		count = count ?: frame->depth;
		ret[frame->depth - 1] = frame;
		at = frame->outer;
	}
	return count;
}

/* The function that has the location's code, or KEPT_NONE. */
static uint32_t function_of(const struct sample_names *names, const struct kept_location *location)
{
	const struct kept_frame *frames[STORED_FRAMES_MAX];

	return sample_names_list_frames(names, location, frames) > 0 ? frames[0]->function
	                                                             : KEPT_NONE;
}

static struct kept_location *ensure_location(struct sample_names *names, uint64_t file,
                                             const struct kept_location *location)
{
	const size_t count = names->locations.count;
	struct kept_location *found =
		names->failed ? NULL : hashmap_ensure(&names->locations, file, location->key.b);

	if (!found)
		names->failed = true;
	if (found && names->locations.count > count) {
		*found = *location;
		found->key.a = file;
		found->twin = (uint32_t)count;
	}
	return found;
}

uint32_t sample_names_add_location(struct sample_names *names, const struct kept_location *location)
{
	const struct kept_location *found = ensure_location(names, location->key.a, location);

	if (found && found->frame != location->frame &&
	    function_of(names, found) != function_of(names, location)) {
		struct kept_file file =
			*(struct kept_file *)hashmap_at(&names->files, location->key.a);

		file.generation = function_of(names, location) + 2;
		found = ensure_location(names, sample_names_add_file(names, &file), location);
	}
	return found ? hashmap_index(&names->locations, found) : 0;
}

uint32_t sample_names_add_offset(struct sample_names *names, uint32_t file, uint64_t offset)
{
	const struct kept_location location = { .key = { file, offset }, .frame = KEPT_NONE };

	return sample_names_add_location(names, &location);
}

uint32_t sample_names_add_evsel(struct sample_names *names, const struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->attr;
	const struct kept_event event = {
		.name = sample_names_text(names, evsel->name),
		.fallback = sample_names_text(names, evsel->fallback),
		.attr = {
			[KEPT_ATTR_TYPE] = attr->type,
			[KEPT_ATTR_CONFIG] = attr->config,
			[KEPT_ATTR_CONFIG1] = attr->config1,
			[KEPT_ATTR_CONFIG2] = attr->config2,
			[KEPT_ATTR_SAMPLE_TYPE] = attr->sample_type,
			[KEPT_ATTR_BRANCH_SAMPLE_TYPE] = attr->branch_sample_type,
			[KEPT_ATTR_PRECISE_IP] = attr->precise_ip,
			[KEPT_ATTR_EXCLUDE_USER] = attr->exclude_user,
			[KEPT_ATTR_EXCLUDE_KERNEL] = attr->exclude_kernel,
		},
	};

	return sample_names_add_event(names, &event);
}

struct evsel kept_event_to_evsel(const struct kept_event *event)
{
	return (struct evsel){
		.name = event->name,
		.fallback = event->fallback,
		.attr = {
			.size = sizeof(struct perf_event_attr),
			.type = (uint32_t)event->attr[KEPT_ATTR_TYPE],
			.config = event->attr[KEPT_ATTR_CONFIG],
			.config1 = event->attr[KEPT_ATTR_CONFIG1],
			.config2 = event->attr[KEPT_ATTR_CONFIG2],
			.sample_type = event->attr[KEPT_ATTR_SAMPLE_TYPE],
			.branch_sample_type = event->attr[KEPT_ATTR_BRANCH_SAMPLE_TYPE],
			.precise_ip = event->attr[KEPT_ATTR_PRECISE_IP] & 3,
			.exclude_user = event->attr[KEPT_ATTR_EXCLUDE_USER] != 0,
			.exclude_kernel = event->attr[KEPT_ATTR_EXCLUDE_KERNEL] != 0,
		},
	};
}

bool sample_names_is_kernel(const struct sample_names *names, uint32_t location)
{
	const struct kept_file *file = sample_names_file_of(names, location);

	if (file->flags & KEPT_FILE_UNMAPPED)
		return sample_names_location(names, location)->key.b > INT64_MAX;
	return file->kind >= DSO_KERNEL;
}
