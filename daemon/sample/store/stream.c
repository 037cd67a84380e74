#include "daemon/sample/store/stream.h"

static bool is_same(const struct stream *stream, const struct origin *origin, const char *name,
                    const struct tap_event *event)
{
	/* NOLINTNEXTLINE(*-memory-comparison,cert-exp42-c,cert-flp37-c): the ABI has no padding. */
	return memcmp(&stream->event.attr, &event->attr, sizeof(event->attr)) == 0 &&
	       stream->leader_config == event->leader_config && text_equal(stream->name, name) &&
	       stream->origin.identity == origin->identity &&
	       text_equal(stream->origin.note.message, origin->note.message);
}

struct stream *stream_get(struct stream_list *streams, const struct origin *origin,
                          const char *name, const struct tap_event *event)
{
	struct stream *stream = NULL;

	LIST_FOREACH(stream, streams, link)
		if (is_same(stream, origin, name, event))
			return stream_ref(stream);

	stream = malloc(sizeof(*stream));
	if (!stream)
		return NULL;
	*stream = (struct stream){
		.references = 1,
		.origin = *origin,
		.event = { .attr = event->attr, .name = stream->name },
		.leader_config = event->leader_config,
	};
	snprintf(stream->name, sizeof(stream->name), "%s", name);
	LIST_INSERT_HEAD(streams, stream, link);
	return stream;
}

struct stream *stream_ref(struct stream *stream)
{
	stream->references++;
	return stream;
}

void stream_unref(struct stream *stream)
{
	if (!stream || --stream->references > 0)
		return;
	LIST_REMOVE(stream, link);
	free(stream);
}
