/*
 * Writes pprof's profile.proto as a gzip stream, one field at a time, so the profile is never in
 * memory as a whole. Each string is written when it is first used.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/export/export-output.h"
#include "lib/export/gzip.h"
#include "lib/export/protobuf.h"

/* The field numbers of each message of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,

	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,

	LABEL_KEY = 1,
	LABEL_STRING,

	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILE_NAMES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINE_FRAMES,

	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE,

	LINE_FUNCTION = 1,
	LINE_NUMBER,

	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};

struct pprof_encoder {
	/* If NULL, the profile is only measured. */
	struct export_output *output;
	/* The uncompressed bytes that have left profile. */
	size_t size;
	struct gzip *gzip;
	/* Complete fields of the Profile message that are not yet compressed. */
	struct buffer profile;
	/* The field of the Profile that is being built, such as a Sample. */
	struct buffer message;
	/* The field of that message that is being built, such as a Label. */
	struct buffer submessage;
	/* The string table. Its key is a string's address in string_pool. */
	struct hashmap strings;
	struct string_pool string_pool;
	struct buffer escaped;
};

/* Fails only with -ENOMEM. */
int pprof_encoder_init(struct pprof_encoder *encoder, struct export_output *output);
void pprof_encoder_deinit(struct pprof_encoder *encoder);

/*
 * Returns the text's index in the string table. NULL counts as the empty string, whose index is 0.
 * If memory runs out, the next write fails.
 */
uint32_t pprof_encoder_string(struct pprof_encoder *encoder, const char *text);

/* Adds encoder->message to the Profile as the given field, and empties it. */
int pprof_encoder_write(struct pprof_encoder *encoder, uint32_t field, struct pmud_error *error);

/* Ends the gzip stream. The caller then flushes the output, which reports any failure. */
void pprof_encoder_finish(struct pprof_encoder *encoder);
