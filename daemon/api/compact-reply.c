#include "daemon/api/compact-reply.h"

#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"

void compact_reply_deinit(struct compact_reply *reply)
{
	buffer_deinit(&reply->profiles);
	buffer_deinit(&reply->series);
	buffer_deinit(&reply->values);
	buffer_deinit(&reply->details);
}

void compact_reply_set_layout(struct compact_reply *reply, uint64_t hash)
{
	hash = hash_add_text(hash, buffer_text(&reply->profiles), reply->profiles.length);
	reply->layout = hash >> 1 | 1;
	reply->describes = (uint64_t)call_int(reply->call, "layout", 0) != reply->layout;
	if (!reply->describes)
		buffer_clear(&reply->profiles);
}

static void move_items(struct buffer *out, const char *key, struct buffer *items)
{
	const char *text = buffer_text(items);
	const size_t skipped = *text == ',';

	json_begin_array(out, key);
	buffer_append(out, text + skipped, items->length - skipped);
	json_end_array(out);
	out->failed |= items->failed;
	buffer_clear(items);
}

static size_t items_size(const struct compact_reply *reply)
{
	return reply->profiles.length + reply->series.length + reply->values.length +
	       reply->details.length;
}

/* Leaves the object open. */
static void write_part(struct compact_reply *reply, struct buffer *out)
{
	enum {
		ENVELOPE_SIZE = 256
	};

	buffer_room(out, items_size(reply) + ENVELOPE_SIZE);
	json_begin_object(out, NULL);
	if (reply->time_ns != 0)
		json_write_count(out, "timeNs", reply->time_ns);
	if (reply->layout != 0)
		json_write_count(out, "layout", reply->layout);
	move_items(out, "profiles", &reply->profiles);
	move_items(out, "series", &reply->series);
	move_items(out, "values", &reply->values);
	move_items(out, "details", &reply->details);
}

int compact_reply_send_if_full(struct compact_reply *reply)
{
	if (items_size(reply) <= CALL_PART_SIZE || !reply->call->more)
		return 0;

	_cleanup_(buffer_deinit) struct buffer out = {};

	write_part(reply, &out);
	json_end_object(&out);
	return call_reply(reply->call, &out, true);
}

int compact_reply_finish(struct compact_reply *reply, const char *key, uint64_t count)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	write_part(reply, &out);
	if (key)
		json_write_count(&out, key, count);
	json_end_object(&out);
	return call_reply(reply->call, &out, false);
}
