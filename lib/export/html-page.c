#include "lib/export/html-page.h"

/*
 * Only a '<' can end a script element or change how it is parsed. In JSON it occurs only inside
 * strings, where it can be escaped.
 */
int html_page_write_json(const char *json, struct export_output *output, struct pmud_error *error)
{
	int r = 0;

	for (const char *p = json; r == 0 && *p != '\0';) {
		const size_t plain = strcspn(p, "<");

		buffer_append(&output->pending, p, plain);
		p += plain;
		if (*p == '<') {
			buffer_puts(&output->pending, "\\u003c");
			p++;
		}
		r = export_output_flush_if_full(output, error);
	}
	return r;
}

int html_page_write_element(const char *id, const char *json, struct export_output *output,
                            struct pmud_error *error)
{
	buffer_printf(&output->pending, "<script id=\"%s\" type=\"application/json\">\n", id);

	const int r = html_page_write_json(json, output, error);

	buffer_puts(&output->pending, "\n</script>\n");
	return r;
}
