#include "lib/export/pprof-encoder.h"

#include "lib/base/error.h"
#include "lib/base/escape.h"

enum {
	UNCOMPRESSED_SIZE_MAX = 96 * 1024
};

int pprof_encoder_init(struct pprof_encoder *encoder, struct export_output *output)
{
	*encoder = (struct pprof_encoder){
		.output = output,
		.gzip = output ? gzip_new(GZIP_SMALL) : NULL,
		.strings = HASHMAP_OF(struct hash_key),
	};
	pprof_encoder_string(encoder, "");
	return encoder->gzip || !output ? 0 : -ENOMEM;
}

void pprof_encoder_deinit(struct pprof_encoder *encoder)
{
	buffer_deinit(&encoder->escaped);
	string_pool_deinit(&encoder->string_pool);
	hashmap_deinit(&encoder->strings);
	buffer_deinit(&encoder->submessage);
	buffer_deinit(&encoder->message);
	buffer_deinit(&encoder->profile);
	gzip_free(encoder->gzip);
}

uint32_t pprof_encoder_string(struct pprof_encoder *encoder, const char *text)
{
	if (!text)
		return 0;

	const size_t n_before = encoder->strings.count;
	const char *interned = string_pool_intern(&encoder->string_pool, text, strlen(text));
	const struct hash_key *entry =
		interned ? hashmap_ensure(&encoder->strings, (uintptr_t)interned, 0) : NULL;

	if (!entry) {
		encoder->profile.failed = true;
		return 0;
	}
	if (encoder->strings.count > n_before) {
		/*
		 * Strict parsers reject invalid UTF-8, and pprof prints control characters
		 * unescaped.
		 */
		escape_printable(&encoder->escaped, text);
		protobuf_move(&encoder->profile, PROFILE_STRING, &encoder->escaped);
	}
	return hashmap_index(&encoder->strings, entry);
}

static void flush_profile(struct pprof_encoder *encoder, bool is_last)
{
	encoder->size += encoder->profile.length;
	if (encoder->output)
		gzip_compress(encoder->gzip, &encoder->profile, is_last, &encoder->output->pending);
	else
		buffer_clear(&encoder->profile);
}

int pprof_encoder_write(struct pprof_encoder *encoder, uint32_t field, struct pmud_error *error)
{
	protobuf_move(&encoder->profile, field, &encoder->message);
	if (!encoder->output && encoder->profile.failed)
		return error_oom(error);
	if (encoder->profile.length >= UNCOMPRESSED_SIZE_MAX || encoder->profile.failed)
		flush_profile(encoder, false);
	return encoder->output ? export_output_flush_if_full(encoder->output, error) : 0;
}

void pprof_encoder_finish(struct pprof_encoder *encoder)
{
	flush_profile(encoder, true);
}
