/*
 * Event text to encodings. A name is looked for among the generic events, then as rNNN, then among
 * the aliases in sysfs, and last in libpfm4.
 */
#pragma once

#include "event/event.h"

struct pmud_encoder {
	struct cpu_model cpu;
	char *sysfs;
	bool for_host;
	/* The model was named but the tree was not, so the tree's core PMUs are another model's. */
	bool ignore_core_pmus;
};

/*
 * Appends the events of a text to a list. An event that cannot be encoded is added with its
 * failure set; only bad punctuation fails the call, and ret_offset then says where.
 */
int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

DEFINE_CLEANUP(struct pmud_encoder *, pmud_encoder_free)
