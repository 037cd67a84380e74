/*
 * The register layouts of the verbs decode, compose and ri, and the output of their fields as a
 * table and as JSON. vendor is the enum cpu_vendor bit of the vendor whose fields are shown.
 */
#pragma once

#include "cli/common/invocation.h"
#include "lib/codec/register.h"

struct register_text {
	char text[REGISTER_WORDS_MAX * 16 + 1];
};

/*
 * Finds the layout that the first argument names, and the vendor of --cpu, which is 0 without that
 * option. Returns the exit status, and prints the message of a failure.
 */
int registers_select(const struct invocation *invocation, const struct register_layout **ret,
                     uint32_t *ret_vendor);

/*
 * The whole value as decode takes it: a number with 0x, or for a control block of several words,
 * its bytes in hexadecimal.
 */
struct register_text registers_format_value(const struct register_layout *layout,
                                            const struct register_value *value);

/* Adds members to a JSON object that the caller has begun. */
void registers_write_json(const struct register_layout *layout, uint32_t vendor,
                          const struct register_value *value, struct buffer *out);

/* Prints the table of fields. Returns the exit status. */
int registers_print(const struct register_layout *layout, uint32_t vendor,
                    const struct register_value *value);
