#include "lib/format/register-text.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

#include <inttypes.h>

void register_name_value(const struct register_layout *layout, size_t index, uint64_t reg,
                         struct buffer *out)
{
	const uint64_t value = register_field_get(&layout->fields[index], reg);
	const char *separator = "";

	if (!layout->names)
		return;

	const struct register_names *names = &layout->names[index];

	for (size_t i = 0; i < ARRAY_SIZE(names->names); i++) {
		if (!names->names[i] || !(names->are_bits ? value >> i & 1 : value == i))
			continue;
		buffer_printf(out, "%s%s", separator, names->names[i]);
		separator = "+";
	}
}

static int find_name(const struct register_names *names, const char *name,
                     struct suggestion *suggestion)
{
	*suggestion = (struct suggestion){ .typed = name };
	for (size_t i = 0; i < ARRAY_SIZE(names->names) && *name != '\0'; i++) {
		if (!names->names[i])
			continue;
		if (text_equal_fold(names->names[i], name))
			return (int)i;
		suggestion_offer(suggestion, names->names[i]);
	}
	return -EINVAL;
}

static int parse_names(const struct register_names *names, char *text, uint64_t *ret,
                       struct suggestion *suggestion)
{
	*ret = 0;
	while (text) {
		const char *name = text_trim(strsep(&text, names->are_bits ? "+|," : ""));
		const int found = find_name(names, name, suggestion);

		if (found < 0)
			return found;
		*ret |= names->are_bits ? UINT64_C(1) << found : (uint64_t)found;
	}
	return 0;
}

/* Padding has names such as __pad0__, which may be typed without their underscores. */
static bool is_called(const char *name, const char *typed)
{
	const char *bare = text_after(name, "__");
	const char *rest = bare ? text_after_fold(bare, typed) : NULL;

	return text_equal_fold(name, typed) || (rest && text_equal(rest, "__"));
}

static int find_field(const struct register_layout *layout, const char *name,
                      const struct register_field **ret, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < layout->n_fields; i++) {
		const struct register_field *field = &layout->fields[i];
		const char *names[] = { field->name, text_after(field->name, layout->prefix),
			                field->alias };

		for (size_t j = 0; j < 3 && names[j]; j++) {
			if (is_called(names[j], name)) {
				*ret = field;
				return 0;
			}
			suggestion_offer(&suggestion, names[j]);
		}
	}
	return error_set(error, -ENOENT, "%s has no field '%.80s'%s", layout->name, name,
	                 suggestion.hint);
}

static bool field_exists(const struct register_field *field, uint32_t vendors)
{
	return field->vendors == 0 || vendors == 0 || (field->vendors & vendors);
}

static int out_of_range(const struct register_layout *layout, uint32_t vendors,
                        const struct register_field *field, const char *assignment, uint64_t value,
                        struct pmud_error *error)
{
	const uint64_t most = register_field_get(field, UINT64_MAX);
	char hint[160] = "";

	for (size_t i = 0; i < layout->n_splits; i++) {
		const struct register_field *high = layout->splits[i].high;

		if (layout->splits[i].low != field || !field_exists(high, vendors))
			continue;
		if (value >> field->width > register_field_get(high, UINT64_MAX))
			snprintf(hint, sizeof(hint), ", and %s holds only %d more bits", high->name,
			         high->width);
		else
			snprintf(hint, sizeof(hint),
			         "; the upper bits have their own field%s: write %s=0x%" PRIx64
			         " %s=0x%" PRIx64,
			         vendors == 0 ? " on some processors" : "", field->name,
			         value & most, high->name, value >> field->width);
	}
	return error_set(error, -ERANGE,
	                 "%.80s: out of range; the most that %s holds is %#" PRIx64 "%s",
	                 assignment, field->name, most, hint);
}

static int parse_assignment(const struct register_layout *layout, uint32_t vendors,
                            const char *assignment, const struct register_field **ret_field,
                            uint64_t *ret_bits, struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(assignment);
	struct suggestion suggestion = {};
	char *text = copy;
	uint64_t value = 1;

	if (!copy)
		return error_oom(error);

	int r = find_field(layout, text_trim(strsep(&text, "=")), ret_field, error);

	if (r < 0)
		return r;
	if (text)
		r = text_to_u64(text_trim(text), 0, &value);
	if (r == -EINVAL && layout->names)
		r = parse_names(&layout->names[*ret_field - layout->fields], text, &value,
		                &suggestion);
	if (r == -EINVAL)
		return error_set(error, r, "%.80s: not a number%s", assignment,
		                 suggestion.hint[0] != '\0' ? suggestion.hint
		                                            : "; write hexadecimal with 0x");
	if (r < 0 || register_field_set(*ret_field, ret_bits, value) < 0)
		return out_of_range(layout, vendors, *ret_field, assignment,
		                    r < 0 ? UINT64_MAX : value, error);
	return 0;
}

int register_compose(const struct register_layout *layout, uint32_t vendors,
                     char *const *assignments, size_t count, struct register_value *ret,
                     struct pmud_error *error)
{
	struct register_value value = { .size = layout->short_size };
	uint64_t assigned[REGISTER_WORDS_MAX] = {};

	if (value.size == 0)
		value.size = layout->size;
	for (size_t i = 0; i < count; i++) {
		const struct register_field *field = NULL;
		uint64_t bits = 0;
		const int r =
			parse_assignment(layout, vendors, assignments[i], &field, &bits, error);

		if (r < 0)
			return r;
		if (!field_exists(field, vendors))
			return error_set(error, -EINVAL, "%s belongs to another vendor's layout",
			                 field->name);

		const size_t word = register_field_word(field);

		if ((value.words[word] ^ bits) & assigned[word] & register_field_mask(field))
			return error_set(error, -EINVAL,
			                 "%.80s contradicts an earlier field on the same bits",
			                 assignments[i]);
		if (field->vendors != 0)
			vendors = field->vendors;
		if (!register_has(layout, (size_t)(field - layout->fields), &value))
			value.size = layout->size;
		assigned[word] |= register_field_mask(field);
		value.words[word] |= bits;
	}
	*ret = value;
	return 0;
}
