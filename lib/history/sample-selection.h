/*
 * The windows of samples that a question is answered from, and what they lack.
 *
 * A window is taken whole or not at all. Windows that overlap are taken together, if their middle
 * is in the time that was asked for. So all cgroups cover the same time, and questions about
 * consecutive times share no sample and miss none. If that leaves nothing, whatever overlaps the
 * time is taken.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/config/pattern.h"
#include "lib/history/cgroups.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-resolver.h"

struct sample_request {
	/* The descendants that were sampled with a cgroup are included. */
	struct history_scope scope;
	/* A mask of sample kinds. */
	uint32_t kinds;
	/* The name of a set of events or of one event, or NULL for the set with the most time. */
	const char *event;
	/* Every set that could be chosen, for a copy. */
	bool takes_all_sets;
	/* The bounds are ends of a scraper's profiles, which divide windows, and are not rounded.
	 */
	bool is_pull;
};

/* What is selected of one kind. */
struct selected_kind {
	/* The index of a set that has the chosen name, or KEPT_NONE. */
	uint32_t set;
	/* The sum of the host's windows, with the flags of all. */
	struct sample_window host;
};

struct sample_selection {
	struct history_db *db;
	struct sample_request request;
	struct sample_names names;
	struct resolver_options resolver;
	/* Every cgroup that the caller may see. */
	struct history_selection visible;
	/* For each of those, the length of its longest ancestor that was asked for, or 0. */
	size_t *match_lengths;

	/* Store time: the real bounds, the start of the cgroups' first window, and the longest. */
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t first_sampled_ns;
	uint64_t longest_ns;
	struct selected_kind kinds[N_SAMPLE_KINDS];
	/* A struct hash_key with the kind and the name of each set that is taken. */
	struct hashmap taken_sets;
	/* The request's event, as a string of the names, if it is only a part of its set. */
	const char *event;
	/* Of the cgroups with windows, and of their blocks. */
	size_t n_cgroups;
	size_t n_rows;
	/* Sentences for the user. */
	struct text_list notes;
};

/* A block that may have selected windows. */
struct selected_block {
	const struct sample_selection *selection;
	const struct history_block *stored;
	enum sample_kind kind;
	/* NULL for the host's. */
	const struct history_cgroup *cgroup;
	/* Leaves only those windows, and what the caller may see of them. */
	struct block_transform transform;
};

typedef int (*selected_block_visitor)(void *userdata, const struct selected_block *block);

/*
 * Fails with -EINVAL for a bad pattern, -ETIME past the deadline, and -ENODATA if nothing is kept
 * of that cgroup and time. The cause is in db->error. The request's strings must outlive the
 * selection.
 */
int sample_selection_init(struct sample_selection *selection, struct history_db *db,
                          const struct sample_request *request);
void sample_selection_deinit(struct sample_selection *selection);

/* Visits the blocks of one cgroup after another. It goes on after -EBADMSG. */
int sample_selection_visit(const struct sample_selection *selection, selected_block_visitor visit,
                           void *userdata);

/* The length of the longest ancestor of the path, or of the path itself, that matches. Or 0. */
size_t sample_match_ancestors(const struct pattern *pattern, const char *path);

bool selected_block_has_window(const struct selected_block *block,
                               const struct sample_window *window);

/* Adds the notes on bounds, gaps and losses. It is in sample-notes.c. Fails with -ENOMEM. */
int sample_selection_note(struct sample_selection *selection);

/* Says what is kept, in db->error, and returns -ENODATA. It is in sample-notes.c too. */
int sample_selection_explain_absence(const struct sample_selection *selection, uint32_t kinds,
                                     bool has_windows);
