#include "cli/serve/kept-parts.h"

struct kept_part {
	struct hash_key key;
	struct gzip_part compressed;
	/* Whether the present body has it. */
	bool is_used;
};

void kept_parts_init(struct kept_parts *kept)
{
	*kept = (struct kept_parts){ .parts = HASHMAP_OF(struct kept_part) };
}

void kept_parts_deinit(struct kept_parts *kept)
{
	for (size_t i = 0; i < kept->parts.count; i++) {
		struct kept_part *part = hashmap_at(&kept->parts, i);

		buffer_deinit(&part->compressed.deflated);
	}
	hashmap_deinit(&kept->parts);
}

bool kept_parts_begin(struct kept_parts *kept, struct response_body *body, struct hash_key key)
{
	const size_t n_known = kept->parts.count;
	struct kept_part *part = body->failed ? NULL : hashmap_ensure(&kept->parts, key.a, key.b);

	if (!part) {
		body->failed = true;
		return false;
	}
	part->is_used = true;
	if (kept->parts.count == n_known) {
		response_body_repeat_part(body, &part->compressed);
		return false;
	}
	response_body_record_part(body, &part->compressed);
	return true;
}

void kept_parts_end(struct response_body *body)
{
	response_body_record_part(body, NULL);
}

void kept_parts_prune(struct kept_parts *kept, const struct response_body *body)
{
	for (size_t i = kept->parts.count; i-- > 0;) {
		struct kept_part *part = hashmap_at(&kept->parts, i);

		if (part->is_used && !body->failed) {
			part->is_used = false;
			continue;
		}
		buffer_deinit(&part->compressed.deflated);
		hashmap_remove(&kept->parts, part->key.a, part->key.b);
	}
}
