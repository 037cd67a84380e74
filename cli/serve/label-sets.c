#include "cli/serve/label-sets.h"

#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

void label_sets_deinit(struct label_sets *sets)
{
	buffer_deinit(&sets->pool);
	free(sets->items);
	*sets = (struct label_sets){};
}

static struct label_span keep(struct label_sets *sets, struct json_text text)
{
	const struct label_span span = { (uint32_t)sets->pool.length, (uint32_t)text.length };

	buffer_append(&sets->pool, text.data, text.length);
	buffer_putc(&sets->pool, '\0');
	return span;
}

static struct label_span take_name(struct label_sets *sets, struct json_reader *reader)
{
	struct json_text text;

	return json_read_string(reader, &text) ? keep(sets, text) : (struct label_span){};
}

struct label_span label_sets_take_json(struct label_sets *sets, struct json_reader *reader)
{
	const char *start = reader->cursor;

	json_skip_value(reader);
	return keep(sets, (struct json_text){ start, (size_t)(reader->cursor - start) });
}

struct label_span label_sets_take_label(struct label_sets *sets, const char *name,
                                        struct json_reader *reader)
{
	const size_t start = sets->pool.length;
	struct json_text text;

	if (json_read_string(reader, &text))
		label_write(&sets->pool, name, text);
	return label_sets_span_since(sets, start);
}

bool label_sets_take_member(struct label_sets *sets, struct label_set *set,
                            struct json_reader *reader)
{
	const bool is_device = json_at_key(reader, "device");

	if (is_device || json_at_key(reader, "cgroup")) {
		const struct label_span path = take_name(sets, reader);

		if (path.length > 0) {
			set->path = path;
			set->is_device = is_device;
		}
	} else if (json_at_key(reader, "profile")) {
		set->profile = take_name(sets, reader);
	} else if (json_at_key(reader, "cgroupId")) {
		json_read_count(reader, &set->cgroup_id);
	} else if (json_at_key(reader, "gone")) {
		set->gone = json_read_bool(reader);
	} else {
		return false;
	}
	return true;
}

static bool have_same_name(const struct label_sets *sets, const struct label_set *a,
                           const struct label_set *b)
{
	return a->is_device == b->is_device && label_sets_equal(sets, a->path, b->path) &&
	       label_sets_equal(sets, a->profile, b->profile);
}

int label_sets_add(struct label_sets *sets, const struct label_set *set)
{
	struct label_set *last = sets->count > 0 ? &sets->items[sets->count - 1] : NULL;

	if (sets->pool.failed)
		return -ENOMEM;
	if (set->path.length == 0 || set->profile.length == 0 ||
	    !profile_is_exported(label_sets_text(sets, set->profile)))
		return 0;

	if (last && set->cgroup_id != 0 && last->cgroup_id == set->cgroup_id &&
	    last->first + last->count == set->first && have_same_name(sets, last, set)) {
		last->count += set->count;
		return 0;
	}
	last = ARRAY_APPEND(sets->items, sets->count);
	if (!last)
		return -ENOMEM;
	*last = *set;
	return 0;
}

/* Of those with one name, the one to keep comes first. */
static int compare(const void *left, const void *right, void *sets)
{
	const struct label_set *a = left;
	const struct label_set *b = right;
	int order = b->is_device - a->is_device;

	if (order == 0)
		order = strcmp(label_sets_text(sets, a->path), label_sets_text(sets, b->path));
	if (order == 0)
		order = strcmp(label_sets_text(sets, a->profile),
		               label_sets_text(sets, b->profile));
	if (order == 0)
		order = a->gone - b->gone;
	return order != 0 ? order : (a->cgroup_id < b->cgroup_id) - (a->cgroup_id > b->cgroup_id);
}

/* The daemon's own order is mostly this one. */
static void sort(struct label_sets *sets)
{
	for (size_t i = 1; i < sets->count; i++) {
		if (compare(&sets->items[i - 1], &sets->items[i], sets) > 0) {
			qsort_r(sets->items, sets->count, sizeof(struct label_set), compare, sets);
			return;
		}
	}
}

/* In sorted order, whatever starts this path also starts the one before it, or is that one. */
static const struct label_set *find_outer(const struct label_sets *sets,
                                          const struct label_set *set)
{
	const struct label_set *outer = set > sets->items ? set - 1 : NULL;

	while (outer && strncmp(label_sets_text(sets, outer->path),
	                        label_sets_text(sets, set->path), outer->path.length) != 0)
		outer = outer->outer;
	return outer;
}

static bool is_nested(const struct label_sets *sets, const struct label_set *set)
{
	const char *path = label_sets_text(sets, set->path);

	for (const struct label_set *outer = set->outer; outer; outer = outer->outer)
		if ((outer->path.length == 1 || path[outer->path.length] == '/') &&
		    label_sets_equal(sets, outer->profile, set->profile))
			return true;
	return false;
}

static void write_labels(const struct label_sets *sets, const struct label_set *set,
                         struct buffer *out)
{
	const char *path = label_sets_text(sets, set->path);
	struct cgroup_names names;

	label_write_string(out, "profile", label_sets_text(sets, set->profile));
	label_write_string(out, set->is_device ? "device" : "cgroup", path);
	if (set->is_device)
		return;

	cgroup_names_init(&names, path);
	if (names.unit.length > 0)
		label_write(out, "unit", names.unit);
	if (names.container_id.length > 0)
		label_write(out, "container_id", names.container_id);
	if (names.pod_uid[0] != '\0')
		label_write_string(out, "pod_uid", names.pod_uid);
	if (is_nested(sets, set))
		buffer_puts(out, ",nested=\"true\"");
}

int label_sets_finish(struct label_sets *sets)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};
	size_t kept = 0;

	sort(sets);
	for (size_t i = 0; i < sets->count; i++) {
		struct label_set *set = &sets->items[kept];
		const size_t start = sets->pool.length;

		if (kept > 0 && have_same_name(sets, set - 1, &sets->items[i]))
			continue;
		*set = sets->items[i];
		set->outer = find_outer(sets, set);
		kept++;

		buffer_clear(&labels);
		write_labels(sets, set, &labels);
		buffer_append(&sets->pool, buffer_text(&labels), labels.length);
		sets->pool.failed |= labels.failed;
		set->labels = label_sets_span_since(sets, start);
	}
	sets->count = kept;
	return buffer_status(&sets->pool);
}
