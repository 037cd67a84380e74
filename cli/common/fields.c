#include "cli/common/fields.h"

#include "cli/common/table.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/event/cpu-model.h"

#include <inttypes.h>

static bool applies(const struct register_layout *layout, size_t index, uint32_t vendor,
                    const struct register_value *value)
{
	const uint32_t vendors = layout->fields[index].vendors;

	return register_has(layout, index, value) && (vendors == 0 || (vendors & vendor));
}

static bool is_count(const struct register_layout *layout, size_t index)
{
	return layout->counts >> index & 1;
}

static const char *vendor_name(uint32_t vendor)
{
	return vendor == CPU_VENDOR_AMD ? "AMD" : "Intel";
}

static void name_value(const struct register_layout *layout, size_t index,
                       const struct register_value *value, struct buffer *out)
{
	register_name_value(layout, index,
	                    value->words[register_field_word(&layout->fields[index])], out);
}

void fields_format_value(const struct register_layout *layout, const struct register_value *value,
                         char ret[FIELDS_VALUE_SIZE])
{
	uint8_t bytes[sizeof(value->words)];

	if (layout->size == 0) {
		snprintf(ret, FIELDS_VALUE_SIZE, "0x%" PRIx64, value->words[0]);
		return;
	}
	register_store(layout, value, bytes);
	for (size_t i = 0; i < value->size; i++)
		snprintf(ret + 2 * i, 3, "%02x", bytes[i]);
}

static void write_field(const struct register_layout *layout, size_t index,
                        const struct register_value *value, struct buffer *out)
{
	const struct register_field *field = &layout->fields[index];
	const uint64_t number = register_read(layout, index, value);
	char digits[24];

	if (field->width == 64 && !is_count(layout, index)) {
		json_write_hex(out, field->name, number);
		return;
	}
	/* json_write_count() would drop the top bit. */
	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	json_write_raw(out, field->name, digits);
}

/* What the values are called, and what the word says as a whole. */
static void write_names(const struct register_layout *layout, uint32_t vendor,
                        const struct register_value *value, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	json_begin_object(out, "names");
	for (size_t i = 0; i < layout->n_fields; i++) {
		if (!applies(layout, i, vendor, value))
			continue;
		name_value(layout, i, value, &text);
		if (text.length > 0)
			json_write_string(out, layout->fields[i].name, buffer_text(&text));
		out->failed |= text.failed;
		buffer_clear(&text);
	}
	json_end_object(out);
	if (!layout->describe)
		return;
	layout->describe(value->words[0], &text);
	json_write_string(out, "summary", buffer_text(&text));
	out->failed |= text.failed;
}

void fields_write_json(const struct register_layout *layout, uint32_t vendor,
                       const struct register_value *value, struct buffer *out)
{
	json_begin_object(out, "fields");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (applies(layout, i, vendor, value))
			write_field(layout, i, value, out);
	json_end_object(out);
	json_begin_object(out, "meanings");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (applies(layout, i, vendor, value))
			json_write_string(out, layout->fields[i].name, layout->fields[i].meaning);
	json_end_object(out);
	if (layout->names)
		write_names(layout, vendor, value, out);
	else
		json_write_string(out, "vendor", vendor_name(vendor));

	if (!layout->broken_rule)
		return;
	json_begin_array(out, "brokenRules");
	for (size_t i = 0; layout->broken_rule(value, i); i++)
		json_write_string(out, NULL, layout->broken_rule(value, i));
	json_end_array(out);
}

static void add_place(const struct register_layout *layout, const struct register_field *field,
                      struct table *table)
{
	const int shift = field->shift % 64;
	const int first = layout->bits_from_top ? 64 - shift - field->width : shift;

	if (layout->size > 0)
		table_add(table, "%zu", register_field_word(field));
	else
		table_add_cells(table, "");
	if (field->width == 1)
		table_add(table, "%d", first);
	else
		table_add(table, "%d-%d", first, first + field->width - 1);
}

static void add_row(const struct register_layout *layout, size_t index, uint32_t vendor,
                    const struct register_value *value, struct table *table)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	const struct register_field *field = &layout->fields[index];

	table_add(table, "%s", field->name);
	table_add(table, "%s", layout->size > 0 && field->alias ? field->alias : "");
	add_place(layout, field, table);
	if (field->width == 1 || is_count(layout, index))
		table_add(table, "%" PRIu64, register_read(layout, index, value));
	else
		table_add(table, "0x%" PRIx64, register_read(layout, index, value));
	name_value(layout, index, value, &name);
	table_add(table, "%s", buffer_text(&name));
	table->failed |= name.failed;
	if (field->vendors != 0)
		table_add(table, "%s: %s", vendor_name(vendor), field->meaning);
	else
		table_add(table, "%s", field->meaning);
}

static void print_verdict(const struct register_layout *layout, const struct register_value *value)
{
	puts(layout->broken_rule(value, 0) ? "\nThe kernel would refuse this block:"
	                                   : "\nThe kernel would accept this block.");
	for (size_t i = 0; layout->broken_rule(value, i); i++)
		printf("  %s\n", layout->broken_rule(value, i));
}

int fields_print(const struct register_layout *layout, uint32_t vendor,
                 const struct register_value *value)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "llrrrll" };
	_cleanup_(buffer_deinit) struct buffer summary = {};

	table_add_cells(&table, "FIELD\tALIAS\tWORD\tBITS\tVALUE\tNAME\tMEANING");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (applies(layout, i, vendor, value))
			add_row(layout, i, vendor, value, &table);
	if (layout->describe) {
		layout->describe(value->words[0], &summary);
		printf("%s\n\n", buffer_text(&summary));
	}

	const int status = table_print(&table, true);

	if (layout->broken_rule)
		print_verdict(layout, value);
	return status;
}
