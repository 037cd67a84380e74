#include "lib/sample/record-source.h"

#include "lib/base/cleanup.h"
#include "lib/sample/cursor.h"

int record_source_note(struct record_source *source, const char *format, ...)
{
	_cleanup_free_ char *note = NULL;
	va_list arguments;

	va_start(arguments, format);
	note = text_vformat(format, arguments);
	va_end(arguments);
	if (!note)
		return -ENOMEM;
	return text_list_contains(&source->notes, note) ? 0
	                                                : text_list_add(&source->notes, "%s", note);
}

/* perf writes "AuthenticAMD,25,17,1", with every number in decimal. */
static bool parse_cpuid(const struct feature_section *section, struct cpu_model *ret)
{
	struct cursor content = { .at = section->data, .left = section->size };
	const char *text = cursor_sized_string(&content);
	const char *comma = strchr(text, ',');
	char name[sizeof(ret->full_name)];
	char *end = NULL;

	if (!comma)
		return false;

	const unsigned long family = strtoul(comma + 1, &end, 10);

	if (*end != ',')
		return false;
	snprintf(name, sizeof(name), "%.*s-%lu-%lX", (int)(comma - text), text, family,
	         strtoul(end + 1, NULL, 10));
	return cpu_model_parse(name, ret, NULL) == 0;
}

bool record_source_cpu_model(const struct record_source *source, struct cpu_model *ret)
{
	const struct feature_section *cpuid = &source->sections[HEADER_CPUID];

	/*
	 * The daemon and the files that it exports have the model, as vendor-family-model, in cpu.
	 */
	return ((cpuid->data && parse_cpuid(cpuid, ret)) ||
	        (source->cpu && cpu_model_parse(source->cpu, ret, NULL) == 0)) &&
	       ret->vendor != CPU_VENDOR_NOT_X86;
}
