#include "daemon/names/reader/engine-json.h"

#include "lib/base/cleanup.h"
#include "lib/base/json-reader.h"

/* A value of another type is skipped, so that one odd container does not hide the others. */
static bool read_if_string(struct json_reader *reader, struct json_text *ret)
{
	if (*reader->cursor == '"')
		return json_read_string(reader, ret);
	json_skip_value(reader);
	return false;
}

static bool enter_if(struct json_reader *reader, char opener)
{
	if (*reader->cursor != opener) {
		json_skip_value(reader);
		return false;
	}
	if (opener == '{')
		json_enter_object(reader);
	else
		json_enter_array(reader);
	return true;
}

static void copy_string(struct json_reader *reader, char *to, size_t size)
{
	struct json_text text;

	if (read_if_string(reader, &text) && text.length < size)
		*(char *)mempcpy(to, text.data, text.length) = '\0';
}

static void copy_image(struct json_reader *reader, const char *key,
                       struct engine_container *container)
{
	if (!enter_if(reader, '{'))
		return;
	while (json_next_member(reader))
		if (json_at_key(reader, key))
			copy_string(reader, container->image, sizeof(container->image));
		else
			json_skip_member(reader);
}

int engine_json_parse_docker(const char *text, size_t length, engine_container_fn found,
                             void *userdata)
{
	_cleanup_(json_reader_deinit) struct json_reader reader;
	struct engine_container container = {};

	json_reader_init(&reader, text, length);
	for (json_enter_object(&reader); json_next_member(&reader);)
		if (json_at_key(&reader, "Name"))
			copy_string(&reader, container.name, sizeof(container.name));
		else if (json_at_key(&reader, "Config"))
			copy_image(&reader, "Image", &container);
		else
			json_skip_member(&reader);

	const int r = json_reader_finish(&reader);

	if (container.name[0] == '/')
		memmove(container.name, container.name + 1, strlen(container.name));
	if (r >= 0)
		found(&container, userdata);
	return r;
}

static void read_first_name(struct json_reader *reader, struct engine_container *container)
{
	if (!enter_if(reader, '['))
		return;
	while (json_next_item(reader))
		if (container->name[0] == '\0')
			copy_string(reader, container->name, sizeof(container->name));
		else
			json_skip_value(reader);
}

/* The metadata is JSON within a string. */
static void read_metadata(struct json_reader *reader, struct engine_container *container)
{
	struct json_text text;
	_cleanup_free_ char *metadata =
		read_if_string(reader, &text) ? strndup(text.data, text.length) : NULL;

	if (!metadata)
		return;

	_cleanup_(json_reader_deinit) struct json_reader inner;

	json_reader_init(&inner, metadata, text.length);
	copy_image(&inner, "image-name", container);
}

int engine_json_parse_podman(const char *text, size_t length, engine_container_fn found,
                             void *userdata)
{
	_cleanup_(json_reader_deinit) struct json_reader reader;

	json_reader_init(&reader, text, length);
	for (json_enter_array(&reader); json_next_item(&reader);) {
		struct engine_container container = {};

		if (!enter_if(&reader, '{'))
			continue;
		while (json_next_member(&reader))
			if (json_at_key(&reader, "id"))
				copy_string(&reader, container.id, sizeof(container.id));
			else if (json_at_key(&reader, "names"))
				read_first_name(&reader, &container);
			else if (json_at_key(&reader, "metadata"))
				read_metadata(&reader, &container);
			else
				json_skip_member(&reader);
		if (reader.failure == 0 && strlen(container.id) == CONTAINER_ID_LENGTH)
			found(&container, userdata);
	}
	return json_reader_finish(&reader);
}
