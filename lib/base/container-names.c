#include "lib/base/container-names.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/json-reader.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"

const char *const container_name_keys[N_CONTAINER_NAMES] = {
	[NAME_NAMESPACE] = "namespace",
	[NAME_POD] = "pod",
	[NAME_CONTAINER] = "container",
	[NAME_IMAGE] = "image",
};

void container_names_deinit(struct container_names *names)
{
	for (size_t i = 0; i < N_CONTAINER_NAMES; i++)
		free((char *)TAKE(names->of[i]));
}

int container_names_set(struct container_names *names, enum container_name which, const char *text)
{
	if (!text || *text == '\0' || strlen(text) > CONTAINER_NAME_MAX ||
	    (which != NAME_IMAGE && strchr(text, '/')))
		return 0;
	if (names->of[which] && text_equal(names->of[which], text))
		return 0;

	const char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	free((char *)names->of[which]);
	names->of[which] = copy;
	return 1;
}

int container_names_update(struct container_names *names, const struct container_names *other)
{
	int changed = 0;

	for (enum container_name which = 0; other && which < N_CONTAINER_NAMES; which++) {
		const int r = container_names_set(names, which, other->of[which]);

		if (r < 0)
			return r;
		changed |= r;
	}
	return changed;
}

void container_names_write_brief_json(struct buffer *out, const struct container_names *names)
{
	for (enum container_name which = 0; names && which < NAME_IMAGE; which++)
		if (names->of[which])
			json_write_path(out, container_name_keys[which], names->of[which]);
}

void container_names_write_json(struct buffer *out, const struct container_names *names)
{
	container_names_write_brief_json(out, names);
	if (names && names->of[NAME_IMAGE])
		json_write_path(out, container_name_keys[NAME_IMAGE], names->of[NAME_IMAGE]);
}

void container_names_encode(struct buffer *out, const struct container_names *names)
{
	_cleanup_(buffer_deinit) struct buffer object = {};

	if (!container_names_any(names))
		return;
	json_begin_object(&object, NULL);
	container_names_write_json(&object, names);
	json_end_object(&object);
	buffer_puts(out, buffer_text(&object));
	out->failed |= object.failed;
}

static int decode_member(struct container_names *names, struct json_reader *reader)
{
	enum container_name which = 0;
	struct json_text text;

	while (which < N_CONTAINER_NAMES && !json_at_key(reader, container_name_keys[which]))
		which++;
	if (which == N_CONTAINER_NAMES) {
		json_skip_member(reader);
		return 0;
	}
	if (!json_read_string(reader, &text))
		return 0;

	_cleanup_free_ char *name = strndup(text.data, text.length);

	if (!name)
		return -ENOMEM;
	escape_undo(name);
	return container_names_set(names, which, name);
}

int container_names_decode(struct container_names *names, const char *text)
{
	_cleanup_(json_reader_deinit) struct json_reader reader;

	json_reader_init(&reader, text, strlen(text));
	for (json_enter_object(&reader); json_next_member(&reader);)
		if (decode_member(names, &reader) < 0)
			return -ENOMEM;
	return reader.failure == -ENOMEM ? -ENOMEM : 0;
}
