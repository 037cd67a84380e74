/* perf's modifier letters, as in cycles:u. Case matters: h is the hypervisor and H the host. */
#pragma once

#include "lib/event/event.h"

struct modifiers {
	bool user;
	bool kernel;
	bool hypervisor;
	bool guest;
	bool host;
	bool not_idle;
	bool pinned;
	bool exclusive;
	bool weak;
	uint8_t precise;
	/* The last letter that concerns only the perf tool and not the kernel, or 0. */
	char ignored;
};

/* Whether the text is made of modifier letters alone. */
bool modifiers_recognise(const char *text);

/* Adds to those that are there already. Colons between the letters are allowed. */
int modifiers_add(struct modifiers *modifiers, const char *text, struct pmud_error *error);

/* Narrows what the event counts, and fails if nothing is left. */
int modifiers_apply(const struct modifiers *modifiers, struct pmud_event *event,
                    struct pmud_error *error);
