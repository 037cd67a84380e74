/*
 * A profile.proto message that is written as it is made, through gzip. A string goes out when it is
 * first used. It must not move once it is initialised.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/export/gzip.h"
#include "lib/export/protobuf.h"

/* The field numbers of each message. */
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
	struct gzip gzip;
	struct string_pool names;
	/* The string table, by the kept name. */
	struct hashmap strings;
	/* The field of the profile that is being made, and a field of that. */
	struct buffer item;
	struct buffer part;
	struct buffer text;
};

int pprof_encoder_init(struct pprof_encoder *message, struct export_output *output,
                       struct pmud_error *error);
void pprof_encoder_deinit(struct pprof_encoder *message);

static inline struct buffer *pprof_encoder_out(struct pprof_encoder *message)
{
	return &message->gzip.output.pending;
}

/* Its index in the string table. NULL is the empty string, which is 0. A failure sticks. */
uint32_t pprof_encoder_string(struct pprof_encoder *message, const char *text);

/* Makes the item a field of the profile. */
int pprof_encoder_put(struct pprof_encoder *message, uint32_t field, struct pmud_error *error);
