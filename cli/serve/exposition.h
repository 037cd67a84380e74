/*
 * Writes Prometheus's text exposition format, version 0.0.4. The series of a metric family must be
 * adjacent, so a caller begins a family and then writes all of its series. A family without series
 * is left out.
 */
#pragma once

#include "cli/serve/kept-parts.h"
#include "lib/base/json-reader.h"

#define EXPOSITION_END_OF_LABELS "} "

enum {
	EXPOSITION_BLOCK_SIZE = 32
};

struct metric_family {
	const char *name;
	/* counter, gauge or histogram. */
	const char *type;
	const char *help;
};

/* Labels in their output form, each with a leading comma: ,name="value" */
struct label_text {
	const char *data;
	size_t length;
};

/* Identifies a series within its family. The parts are concatenated, and any may be empty. */
struct series_name {
	struct label_text parts[3];
	/* Such as _bucket, or NULL. */
	const char *suffix;
};

struct exposition {
	struct response_body body;
	struct kept_parts *kept;
	const struct metric_family *family;
	/* Whether the family's HELP and TYPE lines have been written. */
	bool has_metadata;
	/* How the family's lines begin: its name, and then the common labels. */
	struct buffer head;
	size_t name_length;
};

void exposition_init(struct exposition *out, struct kept_parts *kept);
void exposition_deinit(struct exposition *out);

/* Leaves the whole text in the body. Fails only with -ENOMEM. */
int exposition_finish(struct exposition *out);

/* These append one label. The value must be UTF-8, as all of the daemon's strings are. */
void exposition_put_label_text(struct buffer *out, const char *name, struct json_text value);
void exposition_put_label(struct buffer *out, const char *name, const char *value);
void exposition_put_label_number(struct buffer *out, const char *name, uint64_t value);

/* The labels that a buffer holds. If the buffer has run out of memory, the exposition fails too. */
struct label_text exposition_labels(struct exposition *out, const struct buffer *labels);

void exposition_begin_family(struct exposition *out, const struct metric_family *family);

/*
 * Begins a kept part of the family, which is made from what the two hashes stand for. If it returns
 * true, the caller must write the part's series and end it.
 */
bool exposition_begin_part(struct exposition *out, uint64_t labels_hash, uint64_t values_hash);
void exposition_end_part(struct exposition *out);

/* Each of these writes one series of the current family. */
void exposition_count(struct exposition *out, const struct series_name *name, uint64_t count);
void exposition_seconds(struct exposition *out, const struct series_name *name, uint64_t ns);
void exposition_float(struct exposition *out, const struct series_name *name, double number);

/*
 * A faster way, for series that begin with the same labels. The first part of those must not be
 * empty. A series' tail has its other labels, and then EXPOSITION_END_OF_LABELS. It is copied
 * in whole blocks, so EXPOSITION_BLOCK_SIZE bytes after it must be readable.
 */
void exposition_set_common_labels(struct exposition *out, struct label_text first,
                                  struct label_text second);
void exposition_common_count(struct exposition *out, struct label_text tail, uint64_t count);
void exposition_common_seconds(struct exposition *out, struct label_text tail, uint64_t ns);

/* Writes part / whole with six decimal places. whole must not be 0. */
void exposition_common_ratio(struct exposition *out, struct label_text tail, uint64_t part,
                             uint64_t whole);
