/*
 * Samples summed by call stack, cgroup, comm, event and kind of wait. It uses the reports' call
 * tree, which by itself distinguishes samples only by stack. The pprof, folded and html formats are
 * written from it.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/export/export.h"
#include "lib/report/call-tree.h"

/* What is known of a sample besides its stack. pprof calls these its labels. */
struct stack_labels {
	struct hash_key key;
	/*
	 * NULL if unknown. The cgroup is escaped as in varlink, so that it can be used in a query.
	 */
	const char *cgroup;
	/* Of its pod and container, and what it is shown as. They are escaped too. */
	struct container_names names;
	const char *cgroup_label;
	const char *comm;
	const struct evsel *event;
	/* The kind of wait, for an off-CPU sample. */
	const char *wait;
};

/* The samples that have the same stack and the same labels. */
struct stack_sum {
	struct hash_key key;
	/* Indices into the call tree, and into the table of labels. */
	uint32_t leaf;
	uint32_t labels;
	uint64_t samples;
	/* The sum of their periods. */
	uint64_t events;
	/* The sum of their latencies, each times its period. */
	double latency;
};

struct stack_profile {
	struct maps *maps;
	struct symbolizer *symbolizer;
	struct call_tree tree;
	/* Gives each pair of cgroup and comm an index, which is part of the key of labels. */
	struct hashmap tasks;
	struct hashmap labels;
	struct hashmap sums;
	struct string_pool cgroups;

	/* The index in sums of the one that the last sample was added to. */
	uint32_t last_sum;

	/* Optional. Called for each record, after maps is updated. labels is valid for a sample. */
	int (*on_record)(struct stack_profile *profile, const struct record *record,
	                 uint32_t labels);
};

void stack_profile_deinit(struct stack_profile *profile);

/*
 * Replays the input once and resolves the symbols, and if with_lines also the source lines. The
 * profile must be zeroed, except for on_record.
 */
int stack_profile_collect(struct stack_profile *profile, struct export_input *input,
                          bool with_lines, struct pmud_error *error);

static inline const struct stack_labels *stack_profile_labels(const struct stack_profile *profile,
                                                              uint32_t index)
{
	return hashmap_at(&profile->labels, index);
}

/* Appends "[FILE+0x1040]", with the number of the build if the file has several. */
void stack_profile_name_stripped(struct buffer *out, const struct symbol *symbol);

/* Guesses from its name whether a DSO is an executable and not a shared library. */
bool stack_profile_is_executable(const struct dso *dso);
