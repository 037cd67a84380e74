/* Encoded events as encode and check show them. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

/* Returns the exit status. */
int events_print(const struct pmud_event_list *list, const char *indent);

/* The member "events". */
void events_write_json(struct buffer *out, const struct pmud_event_list *list);
