/* Lists of events to encodings, for one processor, its PMUs and its tables. */
#pragma once

#include "event/pmu-set.h"

struct pmud_encoder {
	struct cpu_model cpu;
	char *sysfs;
	bool for_host;
	/* Whether the caller named the model, and the tree. */
	bool cpu_given;
	bool sysfs_given;
	/* KVM's mediated PMU is enabled, so the events of core PMUs exclude guests. */
	bool kvm_mediated;
	/* Both read more of their files as they are asked, behind a const encoder too. */
	struct tables *tables;
	struct pmu_set *pmus;
};

/* Looks at KVM's parameters again. Returns whether events are now encoded otherwise. */
bool encoder_follow_kvm(struct pmud_encoder *encoder);

/* An encoder like that one, for another model. */
int encoder_new_for(const struct pmud_encoder *like, const char *cpu, struct pmud_encoder **ret,
                    struct pmud_error *error);

/*
 * Appends the events of a text to a list. An event that cannot be encoded is added with its
 * failure set; only bad punctuation fails the call, and ret_offset then says where.
 */
int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

/* The same for the text of exactly one event. */
int encoder_encode_one(const struct pmud_encoder *encoder, const char *text, struct pmud_event *ret,
                       struct pmud_error *error);

/* Gives the event the PMU that has that number. */
void encoder_set_type(const struct pmud_encoder *encoder, struct pmud_event *event, uint32_t type);

DEFINE_CLEANUP(struct pmud_encoder *, pmud_encoder_free)
