/* The names of code, for a record_source that has them already, and has no files to read them from.
 */
#pragma once

#include "lib/sample/dso.h"

enum {
	STORED_FRAMES_MAX = 256
};

/* A line in a function. See struct symbol: the names may all be NULL. */
struct stored_frame {
	const char *name;
	const char *signature;
	const char *linkage_name;
	/* Where the function starts, or 0. */
	uint64_t address;
	const char *source;
	uint32_t line;
};

/* See struct location. The strings are valid for as long as the record_source. */
struct stored_location {
	uint64_t address;
	bool has_address;
	bool is_entry;
	/* The function that has the code, and then those that are inlined into it. */
	struct stored_frame frames[STORED_FRAMES_MAX];
	size_t n_frames;

	/* These three are of its DSO. The note says what that lacks, or is NULL. */
	bool is_elf;
	uint64_t text_address;
	const char *note;
};

struct stored_names {
	void (*find)(const struct stored_names *names, const struct dso *dso, uint64_t offset,
	             struct stored_location *ret);
};
