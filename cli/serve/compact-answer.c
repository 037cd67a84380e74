#include "cli/serve/compact-answer.h"

#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"

#include <errno.h>
#include <sys/param.h>

void compact_answer_init(struct compact_answer *answer, size_t values_per_column,
                         struct series_layout *known)
{
	*answer = (struct compact_answer){ .layout = series_layout_ref(known),
		                           .values_per_column = values_per_column };
}

void compact_answer_deinit(struct compact_answer *answer)
{
	series_layout_unref(answer->layout);
	free(answer->values);
}

void compact_answer_write_parameters(const struct compact_answer *answer, struct buffer *out)
{
	json_begin_object(out, NULL);
	if (answer->layout && answer->layout->id != 0)
		json_write_count(out, "layout", answer->layout->id);
	json_end_object(out);
}

/* Unless the daemon has said that the old layout holds, this begins a new one, once. */
static int settle_layout(struct compact_answer *answer)
{
	if (answer->is_layout_kept || answer->is_layout_new)
		return 0;

	struct series_layout *layout = series_layout_new(answer->values_per_column);

	if (!layout)
		return -ENOMEM;
	series_layout_unref(answer->layout);
	answer->layout = layout;
	answer->is_layout_new = true;
	return 0;
}

static void read_layout_id(struct compact_answer *answer, struct json_reader *reader)
{
	uint64_t id = 0;

	json_read_count(reader, &id);
	if (!answer->is_layout_new && answer->layout && id != 0 && id == answer->layout->id)
		answer->is_layout_kept = true;
	if (settle_layout(answer) < 0)
		json_reader_fail(reader, -ENOMEM);
	else if (answer->is_layout_new)
		answer->layout->id = id;
}

static void read_descriptions(struct compact_answer *answer, struct json_reader *reader,
                              void (*read)(struct series_layout *, struct json_reader *))
{
	if (settle_layout(answer) < 0)
		json_reader_fail(reader, -ENOMEM);
	for (json_enter_array(reader); json_next_item(reader);)
		if (answer->is_layout_new)
			read(answer->layout, reader);
		else
			json_reader_fail(reader, -EBADMSG);
}

static bool grow_values(struct compact_answer *answer)
{
	const size_t expected = answer->layout ? answer->layout->n_values : 0;
	const size_t capacity = MAX(expected, 2 * answer->capacity + 1);
	struct compact_value *values = reallocarray(answer->values, capacity, sizeof(*values));

	if (!values)
		return false;
	answer->values = values;
	answer->capacity = capacity;
	return true;
}

static void read_values(struct compact_answer *answer, struct json_reader *reader)
{
	for (json_enter_array(reader); json_next_item(reader);) {
		const struct compact_value value = { .number = compact_read_number(reader) };

		if (answer->n_values < answer->capacity || grow_values(answer))
			answer->values[answer->n_values++] = value;
		else
			json_reader_fail(reader, -ENOMEM);
	}
}

void compact_answer_read_member(struct compact_answer *answer, struct json_reader *reader)
{
	if (json_at_key(reader, "layout"))
		read_layout_id(answer, reader);
	else if (json_at_key(reader, "profiles"))
		read_descriptions(answer, reader, series_layout_read_profile);
	else if (json_at_key(reader, "series"))
		read_descriptions(answer, reader, series_layout_read_series);
	else if (json_at_key(reader, "values"))
		read_values(answer, reader);
	else
		json_skip_member(reader);
}

struct compact_value *compact_answer_attach_detail(struct compact_answer *answer,
                                                   struct json_reader *reader, int64_t index,
                                                   size_t detail)
{
	if (index < 0 || (size_t)index >= answer->n_values) {
		json_reader_fail(reader, -EBADMSG);
		return NULL;
	}
	answer->values[index].detail = (uint32_t)detail + 1;
	return &answer->values[index];
}

int compact_answer_finish(struct compact_answer *answer, uint64_t seed)
{
	if (settle_layout(answer) < 0)
		return -ENOMEM;
	if (answer->n_values != answer->layout->n_values)
		return -EBADMSG;
	return answer->is_layout_new ? series_layout_finish(answer->layout, seed) : 0;
}

uint64_t compact_answer_hash_zeros(const struct compact_answer *answer,
                                   const struct set_group *group)
{
	const struct series_layout *layout = answer->layout;
	uint64_t hash = 0;
	size_t place = 0;

	for (size_t i = group->first; i < group->end; i++) {
		const struct label_set *set = &layout->sets.items[i];
		const size_t end =
			set->first_value +
			series_layout_profile(layout, set)->n_columns * layout->values_per_column;

		for (size_t v = set->first_value; v < end; v++, place++)
			if (answer->values[v].number == 0)
				hash = hash_add(hash, place << 1 | (answer->values[v].detail > 0));
	}
	return hash;
}
