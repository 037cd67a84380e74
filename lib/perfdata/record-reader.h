/*
 * Splits one file of a recording into records, decompresses those that are compressed, and passes
 * them to a file_replay. Damage ends the reading of this file, and is not a failure.
 */
#pragma once

#include "lib/perfdata/file-replay.h"

#include <zstd.h>

struct record_reader {
	struct file_replay *replay;
	struct input_file *input;
	/*
	 * Its offset is that of the current record, or of the compressed record that holds its last
	 * bytes.
	 */
	struct record_origin origin;
	/* UINT64_MAX if the records go on to the end of the input. */
	uint64_t end;
	/* Parse the records that describe the recording. That is done in the first replay only. */
	bool reads_header_records;
	/* Other files have records of the same times, so FINISHED_ROUND here is ignored. */
	bool is_one_of_many;

	/* The last record was of INPUT_FILE_LARGE_SIZE or more, so the next is likely to be. */
	bool expects_large;
	bool has_ended;
	/* Why reading ended early, or an empty message. */
	struct pmud_error damage;

	/* All compressed records form one zstd stream, and a record may span two of them. */
	ZSTD_DStream *zstd;
	uint8_t *compressed;
	ZSTD_outBuffer decompressed;
	bool is_inside_block;
	uint64_t bytes_in;
	uint64_t bytes_out;
};

void record_reader_deinit(struct record_reader *reader);

/* Passes about size bytes of records to the replay, or all that are left. */
int record_reader_advance(struct record_reader *reader, uint64_t size);
