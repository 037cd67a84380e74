#include "lib/metric/preset.h"

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

#define QUANTITY_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

int preset_find(const char *name, const struct cpu_db_row **ret, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer names = {};
	struct suggestion suggestion = { .typed = name };

	*ret = cpu_db_section("preset", name);
	if (*ret)
		return 0;

	for (const struct cpu_db_row *row = cpu_db_rows; row->key; row++) {
		if (!text_equal(row->key, "preset"))
			continue;
		suggestion_offer(&suggestion, row->name);
		buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "; there are ", row->name);
	}
	return error_set(error, -ENOENT, "unknown preset '%.40s'%s", name,
	                 suggestion.hint[0] != '\0' ? suggestion.hint : buffer_text(&names));
}

const char *preset_section(const struct cpu_db_row *preset)
{
	const struct cpu_db_row *row = cpu_db_find(preset, "section", NULL);

	return row ? row->name : "Count";
}

/* Advances *text past $NAME, and returns its definition for the PMU's type of core, or NULL. */
static const struct cpu_db_row *take_quantity(const char **text, const struct pmu *pmu)
{
	const size_t length = strspn(*text + 1, QUANTITY_CHARACTERS);
	char name[64];

	snprintf(name, sizeof(name), "%.*s", (int)length, *text + 1);
	*text += 1 + length;
	return cpu_db_find(pmu->core, "define", name);
}

/* Writes a quantity's definition. With qualified, each event is written as "PMU/EVENT/". */
static int write_quantity(struct buffer *out, const struct cpu_db_row *row, const struct pmu *pmu,
                          bool qualified)
{
	if (!row)
		return -ENODEV;

	const bool compound = strchr(row->text, ' ');
	int r = 0;

	buffer_puts(out, compound ? "(" : "");
	for (const char *p = row->text; r >= 0 && *p != '\0';) {
		const int length = (int)strcspn(p, "}");

		if (*p == '$') {
			r = write_quantity(out, take_quantity(&p, pmu), pmu, qualified);
		} else if (*p != '{') {
			buffer_putc(out, *p++);
		} else {
			if (qualified)
				buffer_printf(out, "\"%s/%.*s/\"", pmu->name, length - 1, p + 1);
			else
				buffer_printf(out, "%.*s", length - 1, p + 1);
			p += length + 1;
		}
	}
	buffer_puts(out, compound ? ")" : "");
	return r;
}

/*
 * Writes the sum of a quantity over all types of core. If they all have the same definition, it is
 * written once, since an event without a PMU is already summed over them.
 */
static int write_sum(struct buffer *out, const char **text, const struct pmu_set *pmus)
{
	const char *const start = *text;
	const struct cpu_db_row *first = take_quantity(text, pmus->items);
	bool alike = true;
	int r = 0;

	for (size_t i = 1; i < pmus->n_cores; i++)
		alike &= first &&
		         take_quantity(&(const char *){ start }, &pmus->items[i]) == first &&
		         !strchr(first->text, '$');
	if (alike)
		return write_quantity(out, first, pmus->items, false);

	for (size_t i = 0; r >= 0 && i < pmus->n_cores; i++) {
		buffer_puts(out, i == 0 ? "(" : " + ");
		r = write_quantity(out, take_quantity(&(const char *){ start }, &pmus->items[i]),
		                   &pmus->items[i], true);
	}
	buffer_putc(out, ')');
	return r;
}

int preset_formula(const struct pmud_encoder *encoder, const struct cpu_db_row *row, char **ret)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	int r = 0;

	for (const char *p = row->text; r >= 0 && *p != '\0';) {
		/* The memory's traffic belongs to no type of core, so it is not summed over them.
		 */
		if (text_after(p, "$dram_"))
			r = write_quantity(&out, take_quantity(&p, encoder->pmus->items),
			                   encoder->pmus->items, false);
		else if (*p == '$')
			r = write_sum(&out, &p, encoder->pmus);
		else
			buffer_putc(&out, *p++);
	}
	if (r < 0)
		return r;
	*ret = buffer_take(&out);
	return *ret ? 0 : -ENOMEM;
}
