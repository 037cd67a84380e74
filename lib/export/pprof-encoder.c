#include "lib/export/pprof-encoder.h"

#include "lib/base/escape.h"

int pprof_encoder_init(struct pprof_encoder *message, struct export_output *output,
                       struct pmud_error *error)
{
	*message = (struct pprof_encoder){ .strings = HASHMAP_OF(struct hash_key) };

	const int r = gzip_init(&message->gzip, output, error);

	if (r == 0)
		pprof_encoder_string(message, "");
	return r;
}

void pprof_encoder_deinit(struct pprof_encoder *message)
{
	buffer_deinit(&message->text);
	buffer_deinit(&message->part);
	buffer_deinit(&message->item);
	hashmap_deinit(&message->strings);
	string_pool_deinit(&message->names);
	gzip_deinit(&message->gzip);
}

uint32_t pprof_encoder_string(struct pprof_encoder *message, const char *text)
{
	if (!text)
		return 0;

	const size_t known = message->strings.count;
	const char *kept = string_pool_intern(&message->names, text, strlen(text));
	const struct hash_key *row =
		kept ? hashmap_ensure(&message->strings, (uintptr_t)kept, 0) : NULL;

	if (!row) {
		pprof_encoder_out(message)->failed = true;
		return 0;
	}
	if (message->strings.count > known) {
		/* Strict readers refuse what is not UTF-8, and pprof prints the rest as it is. */
		escape_printable(&message->text, text);
		protobuf_move(pprof_encoder_out(message), PROFILE_STRING, &message->text);
	}
	return hashmap_index(&message->strings, row);
}

int pprof_encoder_put(struct pprof_encoder *message, uint32_t field, struct pmud_error *error)
{
	protobuf_move(pprof_encoder_out(message), field, &message->item);
	return export_output_flush_if_full(&message->gzip.output, error);
}
