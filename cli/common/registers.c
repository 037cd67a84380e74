#include "cli/common/registers.h"

#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/codec/branch.h"
#include "lib/codec/data-src.h"
#include "lib/codec/hermon.h"
#include "lib/codec/perfevtsel.h"
#include "lib/codec/ri-block.h"
#include "lib/event/cpu-model.h"
#include "lib/format/register-text.h"

#include <inttypes.h>

static const struct register_layout *const layouts[] = { &perfevtsel_layout, &data_src_layout,
	                                                 &branch_layout, &hermon_layout,
	                                                 &ri_layout };

int registers_select(const struct invocation *invocation, const struct register_layout **ret,
                     uint32_t *ret_vendor)
{
	struct suggestion suggestion = { .typed = invocation->arguments[0] };
	struct cpu_model cpu = {};
	struct pmud_error error;

	if (invocation->cpu && cpu_model_parse(invocation->cpu, &cpu, &error) < 0)
		return output_failure("%s", error.message);
	*ret_vendor = cpu.vendor;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (text_equal_fold(layouts[i]->name, suggestion.typed)) {
			*ret = layouts[i];
			return EXIT_SUCCESS;
		}
		suggestion_offer(&suggestion, layouts[i]->name);
	}
	return output_misuse(
		"unknown KIND '%s'%s", suggestion.typed,
		output_hint(&suggestion,
	                    "; there are perfevtsel, data-src, branch, hermon and s390-ri"));
}

static bool field_applies(const struct register_layout *layout, size_t index, uint32_t vendor,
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

struct register_text registers_format_value(const struct register_layout *layout,
                                            const struct register_value *value)
{
	uint8_t bytes[sizeof(value->words)];
	struct register_text out = {};

	if (layout->size == 0) {
		snprintf(out.text, sizeof(out.text), "0x%" PRIx64, value->words[0]);
		return out;
	}
	register_store(layout, value, bytes);
	for (size_t i = 0; i < value->size; i++)
		snprintf(out.text + 2 * i, 3, "%02x", bytes[i]);
	return out;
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

/* The symbolic name of each field's value, and a summary of the whole register. */
static void write_names(const struct register_layout *layout, uint32_t vendor,
                        const struct register_value *value, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	json_begin_object(out, "names");
	for (size_t i = 0; i < layout->n_fields; i++) {
		if (!field_applies(layout, i, vendor, value))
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

void registers_write_json(const struct register_layout *layout, uint32_t vendor,
                          const struct register_value *value, struct buffer *out)
{
	json_begin_object(out, "fields");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (field_applies(layout, i, vendor, value))
			write_field(layout, i, value, out);
	json_end_object(out);
	json_begin_object(out, "meanings");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (field_applies(layout, i, vendor, value))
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

static void add_position(const struct register_layout *layout, const struct register_field *field,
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
	add_position(layout, field, table);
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

static void print_rule_violations(const struct register_layout *layout,
                                  const struct register_value *value)
{
	puts(layout->broken_rule(value, 0) ? "\nThe kernel would refuse this block:"
	                                   : "\nThe kernel would accept this block.");
	for (size_t i = 0; layout->broken_rule(value, i); i++)
		printf("  %s\n", layout->broken_rule(value, i));
}

int registers_print(const struct register_layout *layout, uint32_t vendor,
                    const struct register_value *value)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "llrrrll" };
	_cleanup_(buffer_deinit) struct buffer summary = {};

	table_add_cells(&table, "FIELD\tALIAS\tWORD\tBITS\tVALUE\tNAME\tMEANING");
	for (size_t i = 0; i < layout->n_fields; i++)
		if (field_applies(layout, i, vendor, value))
			add_row(layout, i, vendor, value, &table);
	if (layout->describe) {
		layout->describe(value->words[0], &summary);
		printf("%s\n\n", buffer_text(&summary));
	}

	const int status = table_print(&table, true);

	if (layout->broken_rule)
		print_rule_violations(layout, value);
	return status;
}
