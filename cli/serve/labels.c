#include "cli/serve/labels.h"

#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

void subjects_deinit(struct subjects *subjects)
{
	buffer_deinit(&subjects->pool);
	free(subjects->items);
	*subjects = (struct subjects){};
}

static struct span keep(struct subjects *subjects, struct json_text text)
{
	const struct span span = { (uint32_t)subjects->pool.length, (uint32_t)text.length };

	buffer_append(&subjects->pool, text.data, text.length);
	buffer_putc(&subjects->pool, '\0');
	return span;
}

static struct span take_name(struct subjects *subjects, struct json_reader *reader)
{
	struct json_text text;

	return json_read_string(reader, &text) ? keep(subjects, text) : (struct span){};
}

struct span subjects_take_json(struct subjects *subjects, struct json_reader *reader)
{
	const char *start = reader->cursor;

	json_skip_value(reader);
	return keep(subjects, (struct json_text){ start, (size_t)(reader->cursor - start) });
}

struct span subjects_take_label(struct subjects *subjects, const char *name,
                                struct json_reader *reader)
{
	const size_t start = subjects->pool.length;
	struct json_text text;

	if (json_read_string(reader, &text))
		label_write(&subjects->pool, name, text);
	return subjects_span_since(subjects, start);
}

bool subjects_take_member(struct subjects *subjects, struct subject *subject,
                          struct json_reader *reader)
{
	const bool is_device = json_at_key(reader, "device");

	if (is_device || json_at_key(reader, "cgroup")) {
		const struct span path = take_name(subjects, reader);

		if (path.length > 0) {
			subject->path = path;
			subject->is_device = is_device;
		}
	} else if (json_at_key(reader, "profile")) {
		subject->profile = take_name(subjects, reader);
	} else if (json_at_key(reader, "cgroupId")) {
		json_read_count(reader, &subject->cgroup_id);
	} else if (json_at_key(reader, "gone")) {
		subject->gone = json_read_bool(reader);
	} else {
		return false;
	}
	return true;
}

static bool have_same_name(const struct subjects *subjects, const struct subject *a,
                           const struct subject *b)
{
	return a->is_device == b->is_device && subjects_equal(subjects, a->path, b->path) &&
	       subjects_equal(subjects, a->profile, b->profile);
}

int subjects_add(struct subjects *subjects, const struct subject *subject)
{
	struct subject *last = subjects->count > 0 ? &subjects->items[subjects->count - 1] : NULL;

	if (subjects->pool.failed)
		return -ENOMEM;
	if (subject->path.length == 0 || subject->profile.length == 0 ||
	    !profile_is_exported(subjects_text(subjects, subject->profile)))
		return 0;

	if (last && subject->cgroup_id != 0 && last->cgroup_id == subject->cgroup_id &&
	    last->first + last->count == subject->first &&
	    have_same_name(subjects, last, subject)) {
		last->count += subject->count;
		return 0;
	}
	last = ARRAY_APPEND(subjects->items, subjects->count);
	if (!last)
		return -ENOMEM;
	*last = *subject;
	return 0;
}

/* Of those with one name, the one to keep comes first. */
static int compare(const void *left, const void *right, void *subjects)
{
	const struct subject *a = left;
	const struct subject *b = right;
	int order = b->is_device - a->is_device;

	if (order == 0)
		order = strcmp(subjects_text(subjects, a->path), subjects_text(subjects, b->path));
	if (order == 0)
		order = strcmp(subjects_text(subjects, a->profile),
		               subjects_text(subjects, b->profile));
	if (order == 0)
		order = a->gone - b->gone;
	return order != 0 ? order : (a->cgroup_id < b->cgroup_id) - (a->cgroup_id > b->cgroup_id);
}

/* The daemon's own order is mostly this one. */
static void sort(struct subjects *subjects)
{
	for (size_t i = 1; i < subjects->count; i++) {
		if (compare(&subjects->items[i - 1], &subjects->items[i], subjects) > 0) {
			qsort_r(subjects->items, subjects->count, sizeof(struct subject), compare,
			        subjects);
			return;
		}
	}
}

/* In sorted order, whatever starts this path also starts the one before it, or is that one. */
static const struct subject *find_outer(const struct subjects *subjects,
                                        const struct subject *subject)
{
	const struct subject *outer = subject > subjects->items ? subject - 1 : NULL;

	while (outer && strncmp(subjects_text(subjects, outer->path),
	                        subjects_text(subjects, subject->path), outer->path.length) != 0)
		outer = outer->outer;
	return outer;
}

static bool is_nested(const struct subjects *subjects, const struct subject *subject)
{
	const char *path = subjects_text(subjects, subject->path);

	for (const struct subject *outer = subject->outer; outer; outer = outer->outer)
		if ((outer->path.length == 1 || path[outer->path.length] == '/') &&
		    subjects_equal(subjects, outer->profile, subject->profile))
			return true;
	return false;
}

static void write_labels(const struct subjects *subjects, const struct subject *subject,
                         struct buffer *out)
{
	const char *path = subjects_text(subjects, subject->path);
	struct cgroup_names names;

	label_write_string(out, "profile", subjects_text(subjects, subject->profile));
	label_write_string(out, subject->is_device ? "device" : "cgroup", path);
	if (subject->is_device)
		return;

	cgroup_names_init(&names, path);
	if (names.unit.length > 0)
		label_write(out, "unit", names.unit);
	if (names.container_id.length > 0)
		label_write(out, "container_id", names.container_id);
	if (names.pod_uid[0] != '\0')
		label_write_string(out, "pod_uid", names.pod_uid);
	if (is_nested(subjects, subject))
		buffer_puts(out, ",nested=\"true\"");
}

int subjects_settle(struct subjects *subjects)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};
	size_t kept = 0;

	sort(subjects);
	for (size_t i = 0; i < subjects->count; i++) {
		struct subject *subject = &subjects->items[kept];
		const size_t start = subjects->pool.length;

		if (kept > 0 && have_same_name(subjects, subject - 1, &subjects->items[i]))
			continue;
		*subject = subjects->items[i];
		subject->outer = find_outer(subjects, subject);
		kept++;

		buffer_clear(&labels);
		write_labels(subjects, subject, &labels);
		buffer_append(&subjects->pool, buffer_text(&labels), labels.length);
		subjects->pool.failed |= labels.failed;
		subject->labels = subjects_span_since(subjects, start);
	}
	subjects->count = kept;
	return buffer_status(&subjects->pool);
}
