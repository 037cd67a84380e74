#include "cli/export/page-additions.h"

#include "cli/common/member.h"
#include "cli/diff/significance.h"
#include "cli/diff/stable-name.h"
#include "cli/export/page-counters.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/export/html-page.h"

/* An output that keeps the page in memory. */
struct held_page {
	/* Must be first: the callbacks cast a pointer to it to a struct held_page. */
	struct export_output base;
	/* It shows the progress. */
	struct export_output *final;
	struct buffer text;
	/* The element of its data starts there in text. */
	size_t data_offset;
	struct json_text data_text;
	json_t *data;
};

struct page_assembly {
	struct held_page pages[N_SIDES];
	struct buffer additions;
};

static void page_assembly_deinit(struct page_assembly *assembly)
{
	for (struct held_page *page = assembly->pages; page < assembly->pages + N_SIDES; page++) {
		export_output_deinit(&page->base);
		buffer_deinit(&page->text);
		json_decref(page->data);
	}
	buffer_deinit(&assembly->additions);
}

static int hold_bytes(struct export_output *base, const void *bytes, size_t size,
                      struct pmud_error *error)
{
	struct held_page *page = (struct held_page *)base;

	buffer_append(&page->text, bytes, size);
	return page->text.failed ? error_oom(error) : 0;
}

static int pass_progress(struct export_output *base, const struct export_progress *progress,
                         struct pmud_error *error)
{
	struct export_output *final = ((struct held_page *)base)->final;

	return final->report_progress(final, progress, error);
}

static int make_page(struct held_page *page, struct export_job *job, struct export_output *final,
                     struct pmud_error *error)
{
	page->base =
		(struct export_output){ .write = hold_bytes, .report_progress = pass_progress };
	page->final = final;

	const int r = export_job_run(job, &page->base, error);

	if (r < 0)
		return r;

	const char *element = strstr(buffer_text(&page->text), HTML_PAGE_DATA_TAG);

	if (element) {
		page->data_offset = (size_t)(element - page->text.data);
		page->data_text.data = element + strlen(HTML_PAGE_DATA_TAG);
		page->data_text.length = strcspn(page->data_text.data, "<");
		page->data = json_loadb(page->data_text.data, page->data_text.length, 0, NULL);
	}
	return page->data ? 0 : error_set(error, -EBADMSG, "cannot read the data of the page");
}

/* Where a stripped function starts, as in "[libc.so.6+0x1040]", says nothing in another build. */
static void write_stable_name(struct buffer *out, const json_t *label)
{
	const char *name = member_string(label, "name");
	const char *file = member_string(label, "detail");

	if (*name != '[' || *file == '\0') {
		stable_name_of_symbol(out, name);
		return;
	}
	if (*file == '[') {
		buffer_puts(out, file);
		return;
	}
	buffer_putc(out, '[');
	stable_name_of_file(out, file);
	buffer_putc(out, ']');
}

static void write_stable_names(struct page_assembly *assembly)
{
	_cleanup_(buffer_deinit) struct buffer stable = {};
	struct buffer *out = &assembly->additions;

	json_begin_array(out, "stableNames");
	for (size_t side = 0; side < N_SIDES; side++) {
		MEMBER_FOREACH(label, assembly->pages[side].data, "labels") {
			buffer_clear(&stable);
			write_stable_name(&stable, label);
			out->failed |= stable.failed;
			if (member_is(label, "name", buffer_text(&stable)))
				continue;
			json_begin_array(out, NULL);
			json_write_string(out, NULL, member_string(label, "name"));
			json_write_string(out, NULL, buffer_text(&stable));
			json_end_array(out);
		}
	}
	json_end_array(out);
}

static int write_additions(struct page_assembly *assembly, struct export_job *jobs, size_t n_jobs)
{
	struct buffer *out = &assembly->additions;

	json_begin_object(out, NULL);
	json_begin_array(out, "counters");
	for (size_t i = 0; i < n_jobs; i++) {
		const json_t *data = assembly->pages[i].data;
		const uint64_t from_ns = (uint64_t)member_integer(data, "startMs") * NS_PER_MS;
		const struct time_window window = {
			from_ns, .to_ns = from_ns + (uint64_t)member_integer(data, "durationNs")
		};

		if (page_counters_write(&jobs[i], &window, out) < 0)
			return -ENOMEM;
	}
	json_end_array(out);
	if (n_jobs == N_SIDES) {
		const struct json_text before = assembly->pages[SIDE_BEFORE].data_text;

		write_stable_names(assembly);
		json_write_raw(out, "before", "");
		buffer_append(out, before.data, before.length);
	}
	json_end_object(out);
	return buffer_status(out);
}

int page_write_with_additions(struct export_job *jobs, size_t n_jobs, struct export_output *output,
                              struct pmud_error *error)
{
	_cleanup_(page_assembly_deinit) struct page_assembly assembly = {};
	const struct held_page *last = &assembly.pages[n_jobs - 1];

	for (size_t i = 0; i < n_jobs; i++) {
		const int r = make_page(&assembly.pages[i], &jobs[i], output, error);

		if (r < 0 && n_jobs == N_SIDES)
			error_prefix(error, "%s", diff_side_names[i]);
		if (r < 0)
			return r;
	}
	if (write_additions(&assembly, jobs, n_jobs) < 0)
		return error_oom(error);
	buffer_append(&output->pending, last->text.data, last->data_offset);

	int r = html_page_write_element("additions", buffer_text(&assembly.additions), output,
	                                error);

	if (r < 0)
		return r;
	buffer_puts(&output->pending, last->text.data + last->data_offset);
	r = export_output_flush(output, error);
	jobs[n_jobs - 1].summary.bytes = output->written;
	return r;
}
