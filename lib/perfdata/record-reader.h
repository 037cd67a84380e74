/* Cuts one file of a recording into records, and unpacks those that are compressed. */
#pragma once

#include "lib/perfdata/file-replay.h"

#include <zstd.h>

struct data_stream {
	struct data_replay *replay;
	struct data_input *input;
	/* Its offset is that of the record in hand, or of the compressed record that it ended in.
	 */
	struct data_origin origin;
	/* UINT64_MAX if the records go on to the end of the input. */
	uint64_t end;
	/* Records that describe the recording are to be taken, as they are in the first replay. */
	bool takes_descriptions;
	/* Other files hold records of the same time, so the end of a round here settles nothing. */
	bool has_siblings;

	bool has_ended;
	/* Why it ended early, or empty. */
	struct pmud_error stop;

	/* The compressed records make one stream. A record may begin in one and end in another. */
	ZSTD_DStream *zstd;
	uint8_t *packed;
	ZSTD_outBuffer unpacked;
	bool is_inside_block;
	uint64_t bytes_in;
	uint64_t bytes_out;
};

void data_stream_deinit(struct data_stream *stream);

/*
 * Hands about size bytes of records to the replay, or all that are left. Damage is no failure, but
 * ends the stream.
 */
int data_stream_advance(struct data_stream *stream, uint64_t size);
