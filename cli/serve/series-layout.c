#include "cli/serve/series-layout.h"

#include "lib/base/array.h"

#include <errno.h>
#include <stdlib.h>

enum {
	/* On average. A change in one set has its whole group's text written again. */
	SETS_PER_GROUP = 64
};

struct series_layout *series_layout_new(size_t values_per_column)
{
	struct series_layout *layout = malloc(sizeof(*layout));

	if (layout)
		*layout = (struct series_layout){ .n_refs = 1,
			                          .values_per_column = values_per_column };
	return layout;
}

struct series_layout *series_layout_ref(struct series_layout *layout)
{
	if (layout)
		layout->n_refs++;
	return layout;
}

void series_layout_unref(struct series_layout *layout)
{
	if (!layout || --layout->n_refs > 0)
		return;
	for (size_t i = 0; i < layout->n_profiles; i++)
		free(layout->profiles[i].columns);
	free(layout->profiles);
	free(layout->groups);
	free(layout->cpus);
	label_sets_deinit(&layout->sets);
	buffer_deinit(&layout->tails);
	free(layout);
}

static struct label_span read_name(struct label_sets *sets, struct json_reader *reader)
{
	struct json_text name = { "", 0 };

	json_read_string(reader, &name);
	return label_sets_copy(sets, name.data, name.length);
}

/* Appends a string to the pool as a label, or nothing for null. */
static struct label_span read_label(struct buffer *pool, const char *name,
                                    struct json_reader *reader)
{
	const size_t start = pool->length;
	struct json_text value;

	if (json_read_string(reader, &value))
		exposition_put_label_text(pool, name, value);
	return label_span_since(pool, start);
}

/* This relies on the daemon writing a column's kind right after its event. */
static void read_column(struct buffer *pool, struct layout_column *column,
                        struct json_reader *reader)
{
	column->scale = 1;
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "event"))
			column->labels = column->event = read_label(pool, "event", reader);
		else if (json_at_key(reader, "kind"))
			column->labels.length += read_label(pool, "kind", reader).length;
		else if (json_at_key(reader, "scale"))
			json_read_float(reader, &column->scale);
		else if (json_at_key(reader, "unit"))
			column->unit = read_label(pool, "scaled_unit", reader);
		else
			json_skip_member(reader);
	if (column->event.length == 0)
		json_reader_fail(reader, pool->failed ? -ENOMEM : -EBADMSG);
}

static void read_columns(struct buffer *pool, struct layout_profile *profile,
                         struct json_reader *reader)
{
	for (json_enter_array(reader); json_next_item(reader);)
		if (ARRAY_APPEND(profile->columns, profile->n_columns))
			read_column(pool, &profile->columns[profile->n_columns - 1], reader);
		else
			json_reader_fail(reader, -ENOMEM);
}

void series_layout_read_profile(struct series_layout *layout, struct json_reader *reader)
{
	struct layout_profile *profile = ARRAY_APPEND(layout->profiles, layout->n_profiles);

	if (!profile) {
		json_reader_fail(reader, -ENOMEM);
		return;
	}
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "name"))
			profile->name = read_name(&layout->sets, reader);
		else if (json_at_key(reader, "device"))
			profile->device = read_name(&layout->sets, reader);
		else if (json_at_key(reader, "columns"))
			read_columns(&layout->sets.pool, profile, reader);
		else
			json_skip_member(reader);
	if (profile->name.length == 0)
		json_reader_fail(reader, -EBADMSG);
}

static void read_cpus(struct series_layout *layout, struct json_reader *reader)
{
	uint64_t cpu = 0;

	for (json_enter_array(reader); json_next_item(reader) && json_read_count(reader, &cpu);)
		if (ARRAY_APPEND(layout->cpus, layout->n_cpus))
			layout->cpus[layout->n_cpus - 1] = (uint32_t)cpu;
		else
			json_reader_fail(reader, -ENOMEM);
}

/* Skips any other member. */
static void read_container_name(struct label_sets *sets, struct label_set *set,
                                struct json_reader *reader)
{
	for (enum container_name which = 0; which < N_CONTAINER_NAMES; which++) {
		if (json_at_key(reader, container_name_keys[which])) {
			set->names[which] = read_name(sets, reader);
			return;
		}
	}
	json_skip_member(reader);
}

void series_layout_read_series(struct series_layout *layout, struct json_reader *reader)
{
	struct label_set set = { .first_value = layout->n_values,
		                 .first_cpu = (uint32_t)layout->n_cpus };
	uint64_t index = UINT64_MAX;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "profile"))
			json_read_count(reader, &index);
		else if (json_at_key(reader, "cgroup"))
			set.path = read_name(&layout->sets, reader);
		else if (json_at_key(reader, "cgroupId"))
			json_read_count(reader, &set.cgroup_id);
		else if (json_at_key(reader, "gone"))
			set.gone = json_read_bool(reader);
		else if (json_at_key(reader, "cpus"))
			read_cpus(layout, reader);
		else
			read_container_name(&layout->sets, &set, reader);
	if (index >= layout->n_profiles) {
		json_reader_fail(reader, -EBADMSG);
		return;
	}

	const struct layout_profile *profile = &layout->profiles[index];

	set.profile_index = (uint32_t)index;
	set.profile = profile->name;
	set.is_device = profile->device.length > 0;
	if (set.is_device)
		set.path = profile->device;
	set.n_cpus = (uint32_t)layout->n_cpus - set.first_cpu;
	layout->n_values += MAX(set.n_cpus, 1) * profile->n_columns * layout->values_per_column;
	if (label_sets_add(&layout->sets, &set) < 0)
		json_reader_fail(reader, -ENOMEM);
}

/* state may be NULL. The buffer has room, so the tails that are in it do not move. */
static struct label_text add_tail(struct buffer *tails, struct label_text labels, const char *state)
{
	const size_t start = tails->length;

	buffer_append(tails, labels.data, labels.length);
	if (state)
		exposition_put_label(tails, "state", state);
	buffer_puts(tails, EXPOSITION_END_OF_LABELS);
	return (struct label_text){ tails->data + start, tails->length - start };
}

static int make_tails(struct series_layout *layout)
{
	/* More than exposition_put_label() reserves for a state, with the end of the labels. */
	enum {
		STATE_SIZE_MAX = 48
	};
	size_t size = EXPOSITION_BLOCK_SIZE;

	for (size_t p = 0; p < layout->n_profiles; p++)
		for (size_t c = 0; c < layout->profiles[p].n_columns; c++)
			size += ((size_t)layout->profiles[p].columns[c].labels.length +
			         STATE_SIZE_MAX) *
			        (1 + N_COUNTER_STATES);
	if (!buffer_room(&layout->tails, size))
		return -ENOMEM;

	for (size_t p = 0; p < layout->n_profiles; p++) {
		for (size_t c = 0; c < layout->profiles[p].n_columns; c++) {
			struct layout_column *column = &layout->profiles[p].columns[c];
			const struct label_text labels =
				label_span_text(&layout->sets.pool, column->labels);

			column->tail = add_tail(&layout->tails, labels, NULL);
			for (enum pmud_state state = 0; (int)state < N_COUNTER_STATES; state++)
				column->state_tails[state] =
					add_tail(&layout->tails, labels, pmud_state_name(state));
		}
	}
	return 0;
}

static void hash_profile(const struct buffer *pool, struct layout_profile *profile, uint64_t seed)
{
	profile->name_hash = label_span_hash(pool, profile->name, seed);
	for (size_t c = 0; c < profile->n_columns; c++) {
		struct layout_column *column = &profile->columns[c];

		column->hash = label_span_hash(pool, column->labels, seed);
		profile->columns_hash = hash_add(profile->columns_hash, column->hash);
	}
}

static int make_groups(struct series_layout *layout)
{
	struct set_group *group = NULL;

	for (size_t i = 0; i < layout->sets.count; i++) {
		const struct label_set *set = &layout->sets.items[i];
		const struct layout_profile *profile = series_layout_profile(layout, set);
		const uint64_t hash = hash_add(set->labels_hash, profile->name_hash);

		if (!group) {
			group = ARRAY_APPEND(layout->groups, layout->n_groups);
			if (!group)
				return -ENOMEM;
			*group = (struct set_group){ .first = i };
		}
		group->end = i + 1;
		group->hash = hash_add(hash_add(group->hash, hash), profile->columns_hash);
		if (hash % SETS_PER_GROUP == 0)
			group = NULL;
	}
	return 0;
}

int series_layout_finish(struct series_layout *layout, uint64_t seed)
{
	int r = label_sets_finish(&layout->sets, seed);

	if (r == 0)
		r = make_tails(layout);
	if (r < 0)
		return r;
	for (size_t p = 0; p < layout->n_profiles; p++)
		hash_profile(&layout->sets.pool, &layout->profiles[p], seed);
	return make_groups(layout);
}
