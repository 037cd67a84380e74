#include "lib/export/export.h"

#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"

const struct export_format *const export_formats[] = {
	&perf_format,    &pprof_format, &folded_format, &bolt_format,
	&autofdo_format, &html_format,  NULL,
};

const struct export_format *export_format_find(const char *name)
{
	const struct export_format *const *format = export_formats;

	while (*format && !text_equal((*format)->name, name))
		format++;
	return *format;
}

int export_write(const struct export_format *format, struct record_source *source,
                 const struct export_options *options, struct export_output *output,
                 struct export_summary *ret, struct pmud_error *error)
{
	_cleanup_(export_input_deinit) struct export_input input = {};

	export_input_init(&input, source, format->kind, options, output);

	int r = format->write(&input, output, error);

	if (r == 0)
		r = export_output_flush(output, error);
	*ret = (struct export_summary){
		.samples = input.exported_samples,
		.lost = input.lost,
		.hides_lost = input.source.hides_lost,
		.bytes = output->written,
		.unwinding = input.unwinding,
		.notes = input.source.notes,
	};
	input.source.notes = (struct text_list){};
	return r;
}

void export_summary_deinit(struct export_summary *summary)
{
	text_list_deinit(&summary->notes);
}

void export_summary_write(const struct export_summary *summary, struct buffer *out)
{
	json_write_count(out, "samples", summary->samples);
	if (summary->hides_lost)
		json_write_null(out, "lost");
	else
		json_write_count(out, "lost", summary->lost);
	json_write_count(out, "bytes", summary->bytes);
	unwinding_write(&summary->unwinding, out);
	json_begin_array(out, "notes");
	for (size_t i = 0; i < summary->notes.count; i++)
		json_write_string(out, NULL, summary->notes.items[i]);
	json_end_array(out);
}
