/*
 * Prometheus's text format, version 0.0.4. The series of a family must stand together, so a writer
 * begins a family and then gives all of them. A family that gets none is left out.
 */
#pragma once

#include "cli/serve/response-body.h"
#include "lib/base/json-reader.h"

struct metric_family {
	const char *name;
	/* counter, gauge or histogram. */
	const char *type;
	const char *help;
};

/* Labels as they are written, each with a comma before it: ,name="value" */
struct labels {
	const char *data;
	size_t length;
};

#define LABELS(literal) ((struct labels){ literal, sizeof(literal) - 1 })

/* What names a series within its family. Any part may be empty. */
struct series_name {
	struct labels parts[3];
	/* Such as _bucket, or NULL. */
	const char *suffix;
};

struct exposition {
	struct response_body body;
	const struct metric_family *family;
	size_t name_length;
	bool announced;
};

/* Appends one label. The value must be UTF-8, as all from the daemon is. */
void label_write(struct buffer *out, const char *name, struct json_text value);
void label_write_string(struct buffer *out, const char *name, const char *value);

static inline struct labels labels_in(const struct buffer *buffer)
{
	return (struct labels){ buffer->data, buffer->length };
}

void exposition_begin(struct exposition *out, const struct metric_family *family);

void exposition_count(struct exposition *out, const struct series_name *name, uint64_t count);
void exposition_seconds(struct exposition *out, const struct series_name *name, uint64_t ns);
void exposition_float(struct exposition *out, const struct series_name *name, double number);

/* part / whole, to six places. whole is not 0. */
void exposition_share(struct exposition *out, const struct series_name *name, uint64_t part,
                      uint64_t whole);
