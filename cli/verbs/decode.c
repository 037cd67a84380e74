/* pmuctl decode: parses a register value in hexadecimal, and prints its fields. */
#include "cli/common/output.h"
#include "cli/common/registers.h"
#include "cli/common/verb.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"
#include "lib/event/cpu-model.h"

#include <ctype.h>

/* The characters that hex dumps and C arrays have between bytes. */
#define SEPARATORS TEXT_SPACE ",:"

/* Parses groups of hexadecimal bytes, each with or without 0x. */
static int parse_bytes(const char *text, struct buffer *bytes, struct pmud_error *error)
{
	for (text += strspn(text, SEPARATORS); *text != '\0'; text += strspn(text, SEPARATORS)) {
		const char *group = text;
		const char *end = group + strcspn(group, SEPARATORS);
		const int shown = (int)MIN(end - group, 140);
		const char *digits = text_after_fold(group, "0x");

		for (text = digits && digits < end ? digits : group; text < end; text += 2) {
			const char pair[] = { text[0], text[1], '\0' };

			if (!isxdigit((unsigned char)pair[0]) ||
			    (text + 1 < end && !isxdigit((unsigned char)pair[1])))
				return error_set(error, -EINVAL,
				                 "'%.*s' is not hexadecimal, at byte %zu", shown,
				                 group, bytes->length);
			if (text + 1 == end)
				return error_set(error, -EINVAL,
				                 "'%.*s' has an odd number of digits; write two "
				                 "for every byte",
				                 shown, group);
			buffer_putc(bytes, (char)strtoul(pair, NULL, 16));
		}
	}
	return bytes->failed ? error_oom(error) : 0;
}

static int parse_block(const struct register_layout *layout, const struct invocation *invocation,
                       struct register_value *ret)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {};
	struct pmud_error error;

	for (size_t i = 1; i < invocation->n_arguments; i++)
		if (parse_bytes(invocation->arguments[i], &bytes, &error) < 0)
			return output_failure("%s", error.message);
	if (register_load(layout, bytes.data, bytes.length, ret) >= 0)
		return EXIT_SUCCESS;
	if (layout->short_size > 0)
		return output_failure("%s takes %zu or %zu bytes of hexadecimal, not %zu",
		                      layout->name, layout->short_size, layout->size, bytes.length);
	return output_failure("%s takes %zu bytes of hexadecimal, not %zu", layout->name,
	                      layout->size, bytes.length);
}

static int parse_word(const struct register_layout *layout, const struct invocation *invocation,
                      struct register_value *ret)
{
	if (invocation->n_arguments > 2)
		return output_misuse("too many arguments: %s takes one number", layout->name);
	if (text_to_u64(text_trim(invocation->arguments[1]), 16, &ret->words[0]) < 0)
		return output_failure("'%s' is not a hexadecimal number of at most 64 bits",
		                      invocation->arguments[1]);
	return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const struct register_layout *layout = NULL;
	struct register_value value = {};
	uint32_t vendor = 0;
	int status = registers_select(invocation, &layout, &vendor);

	if (status == EXIT_SUCCESS)
		status = layout->size > 0 ? parse_block(layout, invocation, &value)
		                          : parse_word(layout, invocation, &value);
	if (status != EXIT_SUCCESS)
		return status;

	if (vendor == 0) {
		struct cpu_model host;

		cpu_model_init_host(&host, "/sys");
		vendor = host.vendor == CPU_VENDOR_AMD ? CPU_VENDOR_AMD : CPU_VENDOR_INTEL;
	}
	if (!invocation->json)
		return registers_print(layout, vendor, &value);

	json_begin_object(&out, NULL);
	registers_write_json(layout, vendor, &value, &out);
	json_end_object(&out);
	return output_json_text(&out);
}

const struct verb decode_verb = {
	.name = "decode",
	.synopsis = "perfevtsel|data-src|branch|hermon|s390-ri HEX",
	.summary = "show the fields of a register value",
	.examples = "pmuctl decode perfevtsel 0x5300c0\n"
		    "pmuctl decode perfevtsel 0x1005300d0 --cpu AuthenticAMD-25-11\n"
		    "pmuctl decode data-src 0x629800842\n"
		    "pmuctl decode branch 0x1000c1\n"
		    "pmuctl decode hermon 11050007 000003e8 0000002a 00000007\n"
		    "pmuctl decode s390-ri \"$(xxd -p block.bin)\"",
	.options = OPTION_CPU,
	.arguments_min = 2,
	.arguments_max = SIZE_MAX,
	.run = run,
};
