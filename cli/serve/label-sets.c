#include "cli/serve/label-sets.h"

#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

void label_sets_deinit(struct label_sets *sets)
{
	buffer_deinit(&sets->pool);
	free(sets->items);
}

struct label_span label_sets_copy(struct label_sets *sets, const char *text, size_t length)
{
	const struct label_span span = { (uint32_t)sets->pool.length, (uint32_t)length };

	buffer_append(&sets->pool, text, length);
	buffer_putc(&sets->pool, '\0');
	return span;
}

static bool have_same_name(const struct label_sets *sets, const struct label_set *a,
                           const struct label_set *b)
{
	return a->is_device == b->is_device && label_spans_equal(&sets->pool, a->path, b->path) &&
	       label_spans_equal(&sets->pool, a->profile, b->profile);
}

int label_sets_add(struct label_sets *sets, const struct label_set *set)
{
	if (sets->pool.failed)
		return -ENOMEM;
	if (set->path.length == 0 || set->profile.length == 0 ||
	    !label_sets_exports_profile(label_sets_string(sets, set->profile)))
		return 0;
	if (!ARRAY_APPEND(sets->items, sets->count))
		return -ENOMEM;
	sets->items[sets->count - 1] = *set;
	return 0;
}

/* Among sets with the same path and profile, the one to keep sorts first. */
static int compare_sets(const void *left, const void *right, void *sets)
{
	const struct label_set *a = left;
	const struct label_set *b = right;
	int order = b->is_device - a->is_device;

	if (order == 0)
		order = strcmp(label_sets_string(sets, a->path), label_sets_string(sets, b->path));
	if (order == 0)
		order = strcmp(label_sets_string(sets, a->profile),
		               label_sets_string(sets, b->profile));
	if (order == 0)
		order = a->gone - b->gone;
	return order != 0 ? order : (a->cgroup_id < b->cgroup_id) - (a->cgroup_id > b->cgroup_id);
}

/* The daemon's replies are usually sorted already. */
static void sort_sets(struct label_sets *sets)
{
	for (size_t i = 1; i < sets->count; i++) {
		if (compare_sets(&sets->items[i - 1], &sets->items[i], sets) > 0) {
			qsort_r(sets->items, sets->count, sizeof(struct label_set), compare_sets,
			        sets);
			return;
		}
	}
}

/*
 * In sorted order, any path that is a prefix of this one is also a prefix of the previous one, so
 * only the previous set and its chain of prefix pointers are searched.
 */
static const struct label_set *find_prefix(const struct label_sets *sets,
                                           const struct label_set *set)
{
	const struct label_set *prefix = set > sets->items ? set - 1 : NULL;

	while (prefix && strncmp(label_sets_string(sets, prefix->path),
	                         label_sets_string(sets, set->path), prefix->path.length) != 0)
		prefix = prefix->prefix;
	return prefix;
}

static bool is_nested(const struct label_sets *sets, const struct label_set *set)
{
	const char *path = label_sets_string(sets, set->path);

	for (const struct label_set *prefix = set->prefix; prefix; prefix = prefix->prefix)
		if ((prefix->path.length == 1 || path[prefix->path.length] == '/') &&
		    label_spans_equal(&sets->pool, prefix->profile, set->profile))
			return true;
	return false;
}

void label_sets_put_name(const struct label_sets *sets, const struct label_set *set,
                         enum container_name which, struct buffer *out)
{
	if (set->names[which].length > 0)
		exposition_put_label(out, container_name_keys[which],
		                     label_sets_string(sets, set->names[which]));
}

static void write_cgroup_labels(const struct label_sets *sets, const struct label_set *set,
                                struct buffer *out)
{
	const char *path = label_sets_string(sets, set->path);
	struct cgroup_names names;

	exposition_put_label(out, set->is_device ? "device" : "cgroup", path);
	if (set->is_device)
		return;

	cgroup_names_init(&names, path);
	if (names.unit.length > 0)
		exposition_put_label_text(out, "unit", names.unit);
	if (names.container_id.length > 0)
		exposition_put_label_text(out, "container_id", names.container_id);
	if (names.pod_uid[0] != '\0')
		exposition_put_label(out, "pod_uid", names.pod_uid);
	for (enum container_name which = NAME_NAMESPACE; which <= NAME_CONTAINER; which++)
		label_sets_put_name(sets, set, which, out);
}

static void hash_set(const struct buffer *pool, struct label_set *set, bool nested, uint64_t seed)
{
	set->path_hash = label_span_hash(pool, set->path, seed);
	set->labels_hash = hash_add(hash_add(set->path_hash, set->is_device), nested);
	for (enum container_name which = 0; which < N_CONTAINER_NAMES; which++)
		set->labels_hash = label_span_hash(pool, set->names[which], set->labels_hash);
}

int label_sets_finish(struct label_sets *sets, uint64_t seed)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};
	size_t n_kept = 0;

	sort_sets(sets);
	for (size_t i = 0; i < sets->count; i++) {
		struct label_set *set = &sets->items[n_kept];
		const size_t start = sets->pool.length;

		if (n_kept > 0 && have_same_name(sets, set - 1, &sets->items[i]))
			continue;
		*set = sets->items[i];
		set->prefix = find_prefix(sets, set);
		n_kept++;

		buffer_clear(&labels);
		exposition_put_label(&labels, "profile", label_sets_string(sets, set->profile));
		set->cgroup_labels.start = (uint32_t)(start + labels.length);
		write_cgroup_labels(sets, set, &labels);
		set->cgroup_labels.length =
			(uint32_t)(start + labels.length) - set->cgroup_labels.start;

		const bool nested = !set->is_device && is_nested(sets, set);

		hash_set(&sets->pool, set, nested, seed);
		if (nested)
			buffer_puts(&labels, ",nested=\"true\"");
		if (labels.failed)
			return -ENOMEM;
		buffer_append(&sets->pool, buffer_text(&labels), labels.length);
		set->labels = label_span_since(&sets->pool, start);
	}
	sets->count = n_kept;
	return buffer_status(&sets->pool);
}
