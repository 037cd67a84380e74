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
	/* Whether cpu is the processor that this program runs on. */
	bool for_host;
	/* Whether the caller specified the model, and whether it specified the tree. */
	bool cpu_given;
	bool sysfs_given;
	/* The events are for a host that the caller describes, and will not be opened. */
	bool offline;
	/*
	 * The assumptions that an offline encoder has made about the host, as messages. The list
	 * grows even if the encoder is const.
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
 * As pmud_encoder_new(), but offline: it uses this host's processor only if neither cpu nor the
 * tree identifies one. If sysfs is NULL, the PMUs come from the built-in data on the model.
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

/* Creates an offline encoder for another model, with the same directory of tables as like. */
int encoder_new_for(const struct pmud_encoder *like, const char *cpu, struct pmud_encoder **ret,
                    struct pmud_error *error);

/*
 * Appends the events of a text to a list. An event that cannot be encoded is added with its failure
 * set; the call itself fails only for a syntax error, too many events or a shortage, and ret_offset
 * is then the position in the text.
 */
int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

/*
 * As encoder_append(), but allows SYNTAX_LISTED_MAX events instead of SYNTAX_EVENTS_MAX, for a
 * caller that removes duplicates afterwards.
 */
int encoder_append_long(const struct pmud_encoder *encoder, const char *text,
                        struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error);

/*
 * Encodes the text of exactly one event. As in encoder_append(), an event that cannot be encoded
 * has its failure set.
 */
int encoder_encode_one(const struct pmud_encoder *encoder, const char *text, struct pmud_event *ret,
                       struct pmud_error *error);

/* Sets the event's PMU to the one that has this perf_event_attr.type. */
void encoder_set_type(const struct pmud_encoder *encoder, struct pmud_event *event, uint32_t type);

DEFINE_CLEANUP(struct pmud_encoder *, pmud_encoder_free)
