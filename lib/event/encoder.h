/*
 * The encoder turns the text of an event list into perf_event_attrs, for one processor model, one
 * set of PMUs and one set of vendor tables. "The tree" is the sysfs tree that the PMUs are read
 * from.
 */
#pragma once

#include "lib/event/pmu-set.h"

struct pmud_encoder {
	struct cpu_model cpu;
	char *sysfs;
	/* cpu is the processor that this runs on. */
	bool for_host;
	/* Whether the caller named the model, and the tree. */
	bool cpu_given;
	bool sysfs_given;
	/* It encodes for a host that is described to it, and opens nothing. */
	bool offline;
	/*
	 * What an offline encoder has had to assume, as sentences. It grows even if the encoder is
	 * const.
	 */
	struct text_list *assumptions;
	/* KVM's mediated PMU is enabled, so the events of core PMUs exclude guests. */
	bool kvm_mediated;
	/* Both load their files on demand, even if the encoder is const. */
	struct tables *tables;
	struct pmu_set *pmus;
};

/* Reads KVM's parameters again. Returns whether that changes how events are encoded. */
bool encoder_refresh_kvm(struct pmud_encoder *encoder);

/*
 * As pmud_encoder_new(), but it takes nothing from this host that it is not told to. Without a
 * tree the PMUs are those that Linux gives the model.
 */
int encoder_new_offline(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                        struct pmud_error *error);

/* Whether encoder->sysfs describes the host that it encodes for. */
static inline bool encoder_has_tree(const struct pmud_encoder *encoder)
{
	return !encoder->offline || encoder->sysfs_given;
}

/* Adds a formatted sentence to assumptions, unless it is there. */
#define encoder_assume(encoder, ...) text_list_add_once((encoder)->assumptions, __VA_ARGS__)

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

/* Sets the event's PMU to the one that has this perf_event_attr.type. */
void encoder_set_type(const struct pmud_encoder *encoder, struct pmud_event *event, uint32_t type);

DEFINE_CLEANUP(struct pmud_encoder *, pmud_encoder_free)
