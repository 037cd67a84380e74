/*
 * Decodes the replies of io.pmud.counters.Read and Watch. It builds no JSON tree and allocates
 * nothing for each reading: it hands the readings to a callback one at a time.
 *
 * The daemon may be newer than the client. So the decoder skips members that it does not know, and
 * readings that are of neither a cgroup nor a device. A counter in a state that it does not know
 * becomes PMUD_STATE_UNSUPPORTED and loses all its numbers, and the metrics of that reading become
 * NAN. No caller can therefore take such a value for one that can be trusted.
 */
#pragma once

#include "lib/base/container-names.h"
#include "lib/base/json-reader.h"

#include <pmud/client.h>

struct decoded_reading {
	/* Must be first: the C API casts a pointer to it back to a struct decoded_reading. */
	struct pmud_reading public;
	/* Escaped, as the path is. */
	struct container_names names;
	struct pmud_counter *counters;
	size_t n_counters;
	struct pmud_metric *metrics;
	size_t n_metrics;
};

/* The caller sets the first three members, and zeroes the rest. */
struct reading_decoder {
	/*
	 * Returns 0, or a negative errno that ends the decoding. The reading and its arrays are
	 * reused for the next one. The reading's strings point into decoder->strings.
	 */
	int (*on_reading)(void *userdata, const struct decoded_reading *reading);
	void *userdata;

	/* These describe the last reply. A time that the reply did not have is PMUD_UNKNOWN. */
	int64_t time_ns;
	int64_t elapsed_ns;
	/* The start of an interval of the history. */
	int64_t from_ns;
	bool has_readings;
	/* The next reply continues the same interval. */
	bool incomplete;
	/*
	 * The reply's decoded strings. The next reply overwrites them, unless the caller takes the
	 * buffer.
	 */
	struct buffer strings;

	struct decoded_reading reading;
	size_t n_counters_allocated;
	size_t n_metrics_allocated;
};

/* A counter's reason points to this if the daemon gave it an unknown state. */
extern const char reading_decoder_unknown_state[];

void reading_decoder_deinit(struct reading_decoder *decoder);

/* Reads the parameters of one reply. A failure is left in the reader. It is a varlink_decode_fn. */
void reading_decoder_read(void *decoder, struct json_reader *reader);
