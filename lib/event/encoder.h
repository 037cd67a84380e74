/* Lists of events to encodings, for one processor, its PMUs and its tables. */
#pragma once

#include "lib/event/pmu-set.h"

struct pmud_encoder {
	struct cpu_model cpu;
	char *sysfs;
	bool for_host;
	/* Whether the caller named the model, and the tree. */
	bool cpu_given;
	bool sysfs_given;
	/* It encodes for a host that is described to it, and opens nothing. */
	bool offline;
	/* What an offline one has had to assume, as sentences. It grows behind a const encoder. */
	struct text_list *assumptions;
	/* KVM's mediated PMU is enabled, so the events of core PMUs exclude guests. */
	bool kvm_mediated;
	/* Both read more of their files as they are asked, behind a const encoder too. */
	struct tables *tables;
	struct pmu_set *pmus;
};

/* Looks at KVM's parameters again. Returns whether events are now encoded otherwise. */
bool encoder_follow_kvm(struct pmud_encoder *encoder);

/*
 * As pmud_encoder_new(), but it takes nothing from this host that it is not told to. Without a
 * tree the PMUs are those that Linux gives the model.
 */
int encoder_new_offline(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                        struct pmud_error *error);

/* Whether encoder->sysfs is about the host that it encodes for. */
static inline bool encoder_has_tree(const struct pmud_encoder *encoder)
{
	return !encoder->offline || encoder->sysfs_given;
}

/* Adds to assumptions, unless it is there. */
int encoder_assume(const struct pmud_encoder *encoder, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* An offline encoder with that one's tables, for another model. */
int encoder_new_for(const struct pmud_encoder *like, const char *cpu, struct pmud_encoder **ret,
                    struct pmud_error *error);

/*
 * Appends the events of a text to a list. An event that cannot be encoded is added with its
 * failure set; only bad punctuation fails the call, and ret_offset then says where.
 */
int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

/* The same up to SYNTAX_LISTED_MAX events, for a caller that leaves out those that repeat. */
int encoder_append_long(const struct pmud_encoder *encoder, const char *text,
                        struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

/* The same for the text of exactly one event. */
int encoder_encode_one(const struct pmud_encoder *encoder, const char *text, struct pmud_event *ret,
                       struct pmud_error *error);

/* Gives the event the PMU that has that number. */
void encoder_set_type(const struct pmud_encoder *encoder, struct pmud_event *event, uint32_t type);

DEFINE_CLEANUP(struct pmud_encoder *, pmud_encoder_free)
