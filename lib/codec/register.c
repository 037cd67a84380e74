#include "lib/codec/register.h"

#include <errno.h>

uint64_t register_field_mask(const struct register_field *field)
{
	return UINT64_MAX >> (64 - field->width) << field->shift % 64;
}

uint64_t register_field_get(const struct register_field *field, uint64_t reg)
{
	return (reg & register_field_mask(field)) >> field->shift % 64;
}

int register_field_set(const struct register_field *field, uint64_t *reg, uint64_t value)
{
	if (value > register_field_get(field, UINT64_MAX))
		return -ERANGE;
	*reg = (*reg & ~register_field_mask(field)) | value << field->shift % 64;
	return 0;
}

int register_get(const struct register_layout *layout, size_t index, uint64_t reg, uint64_t *ret)
{
	if (index >= layout->n_fields)
		return -EINVAL;
	*ret = register_field_get(&layout->fields[index], reg);
	return 0;
}

int register_set(const struct register_layout *layout, size_t index, uint64_t *reg, uint64_t value)
{
	if (index >= layout->n_fields)
		return -EINVAL;
	return register_field_set(&layout->fields[index], reg, value);
}

uint64_t register_max(const struct register_layout *layout, size_t index)
{
	uint64_t most = 0;

	register_get(layout, index, UINT64_MAX, &most);
	return most;
}

int register_load(const struct register_layout *layout, const void *bytes, size_t size,
                  struct register_value *ret)
{
	if (size == 0 || (size != layout->size && size != layout->short_size))
		return -EINVAL;

	*ret = (struct register_value){ .size = size };
	for (size_t i = 0; i < size; i++) {
		uint64_t *word = &ret->words[i / layout->word_size];

		*word = *word << 8 | ((const uint8_t *)bytes)[i];
	}
	return 0;
}

void register_store(const struct register_layout *layout, const struct register_value *value,
                    void *bytes)
{
	for (size_t i = 0; i < value->size; i++) {
		const size_t below = layout->word_size - 1 - i % layout->word_size;

		((uint8_t *)bytes)[i] = (uint8_t)(value->words[i / layout->word_size] >> 8 * below);
	}
}

bool register_has(const struct register_layout *layout, size_t index,
                  const struct register_value *value)
{
	if (index >= layout->n_fields)
		return false;
	return layout->size == 0 ||
	       register_field_word(&layout->fields[index]) * layout->word_size < value->size;
}

uint64_t register_read(const struct register_layout *layout, size_t index,
                       const struct register_value *value)
{
	const struct register_field *field = &layout->fields[index];

	return register_field_get(field, value->words[register_field_word(field)]);
}

int register_block_get(const struct register_layout *layout, size_t index, const void *bytes,
                       size_t size, uint64_t *ret)
{
	struct register_value block;

	if (register_load(layout, bytes, size, &block) < 0 || !register_has(layout, index, &block))
		return -EINVAL;
	*ret = register_read(layout, index, &block);
	return 0;
}

int register_block_set(const struct register_layout *layout, size_t index, void *bytes, size_t size,
                       uint64_t value)
{
	struct register_value block;

	if (register_load(layout, bytes, size, &block) < 0 || !register_has(layout, index, &block))
		return -EINVAL;

	const struct register_field *field = &layout->fields[index];
	const int r = register_field_set(field, &block.words[register_field_word(field)], value);

	if (r >= 0)
		register_store(layout, &block, bytes);
	return r;
}
