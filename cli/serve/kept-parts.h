/*
 * Compressed text that one scrape leaves for the next. Most lines of /metrics seldom change: the
 * states, the running ratios, and the totals that are still 0. They are written in parts, and a
 * part that the last scrape had too is neither written nor compressed again.
 *
 * A part is found by a hash, into which must go all that its text is made from.
 */
#pragma once

#include "cli/serve/response-body.h"
#include "lib/base/hashmap.h"

struct kept_parts {
	/* Of struct kept_part. */
	struct hashmap parts;
};

void kept_parts_init(struct kept_parts *kept);
void kept_parts_deinit(struct kept_parts *kept);

/*
 * If there is a part with that key, repeats it in the body and returns false. Otherwise the caller
 * must write its text, and then call kept_parts_end().
 */
bool kept_parts_begin(struct kept_parts *kept, struct response_body *body, struct hash_key key);
void kept_parts_end(struct response_body *body);

/* Forgets the parts that the finished body does not have, and all of them if it has failed. */
void kept_parts_prune(struct kept_parts *kept, const struct response_body *body);
