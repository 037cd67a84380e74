#include "lib/history/sample-selection.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <limits.h>

/* The state of sample_selection_visit(). */
struct block_walk {
	struct selected_block block;
	uint64_t to_ns;
	selected_block_visitor visit;
	void *userdata;
};

/* The key is the kind, and the name of the set. */
struct set_tally {
	struct hash_key key;
	uint32_t set;
	/* The length of the cgroups' windows. */
	uint64_t time_ns;
	/* Some of those have the event that was asked for, as a part of the set. */
	bool has_event;
	struct sample_window host;
};

/* What is needed only while the selection is made. */
struct selection_builder {
	struct sample_selection *selection;
	/* A struct hash_key with the bounds of each distinct window. */
	struct hashmap bounds;
	/* The end of the last window whose rows have been dropped. */
	uint64_t dropped_ns;
	struct hashmap tallies;
	const struct history_cgroup *last_counted;
};

static void builder_deinit(struct selection_builder *builder)
{
	hashmap_deinit(&builder->bounds);
	hashmap_deinit(&builder->tallies);
}

void sample_selection_deinit(struct sample_selection *selection)
{
	sample_names_deinit(&selection->names);
	history_selection_deinit(&selection->visible);
	free(TAKE(selection->match_lengths));
	hashmap_deinit(&selection->taken_sets);
	text_list_deinit(&selection->notes);
}

static const struct kept_set *set_at(const struct sample_selection *selection, uint64_t index)
{
	return hashmap_at(&selection->names.sets, index);
}

static bool is_shown(const struct selected_block *block, const struct kept_set *set)
{
	const struct history_selection *visible = &block->selection->visible;
	char profile[NAME_MAX + 1];

	if (!visible->scope.tenant && !visible->scope.profile)
		return true;
	for (const char *at = set->profiles, *end = NULL; (end = strchr(at, '/')); at = end + 1) {
		snprintf(profile, sizeof(profile), "%.*s", (int)(end - at), at);
		if (history_selection_shows(visible, block->cgroup, profile))
			return true;
	}
	return false;
}

/* Every window passes through here, so this enforces a tenant's access. */
static bool accepts_set(const void *userdata, const struct kept_set *set)
{
	const struct selected_block *block = userdata;
	const struct sample_selection *selection = block->selection;

	if (selection->kinds[block->kind].set != KEPT_NONE &&
	    !hashmap_get(&selection->taken_sets, block->kind, (uintptr_t)set->name))
		return false;
	return !block->cgroup ||
	       (selection->match_lengths[block->cgroup - selection->visible.cgroups] >=
	                set->subtree_length &&
	        is_shown(block, set));
}

bool selected_block_has_window(const struct selected_block *block,
                               const struct sample_window *window)
{
	return block_transform_spans(&block->transform, window) &&
	       accepts_set(block, set_at(block->selection, window->key.a));
}

static int visit_block(void *userdata, const struct history_block *stored)
{
	struct block_walk *walk = userdata;
	const uint64_t written_ns = walk->block.selection->db->samples.written_ns;

	walk->block.stored = stored;
	walk->block.transform.to_ns =
		stored->id != 0 && written_ns > 0 ? MIN(walk->to_ns, written_ns) : walk->to_ns;
	return walk->visit(walk->userdata, &walk->block);
}

static int visit_cgroup(struct block_walk *walk, const struct history_cgroup *cgroup)
{
	const struct sample_selection *selection = walk->block.selection;
	struct history_filter filter = {
		.boot = cgroup ? cgroup->boot : 0,
		.cgroup = cgroup ? cgroup->id : HISTORY_HOST,
		.from_ns = selection->from_ns,
		.to_ns = selection->to_ns,
	};
	int r = 0;

	walk->block.cgroup = cgroup;
	for (enum sample_kind kind = 0; r == 0 && kind < N_SAMPLE_KINDS; kind++) {
		if (!(selection->request.kinds & sample_kind_mask(kind)))
			continue;
		filter.kind = sample_history_kind(kind);
		walk->block.kind = kind;
		r = history_blocks_visit(selection->db, &filter, visit_block, walk);
	}
	return r;
}

static int visit_between(const struct sample_selection *selection, uint64_t from_ns, uint64_t to_ns,
                         selected_block_visitor visit, void *userdata)
{
	const struct sample_request *request = &selection->request;
	struct block_walk walk = { { .selection = selection }, to_ns, visit, userdata };

	walk.block.transform = (struct block_transform){
		.from_ns = MAX(from_ns, selection->db->samples.oldest_ns),
		.by_parts = request->is_pull,
		.accepts = accepts_set,
		.userdata = &walk.block,
		.redacts = request->scope.tenant != NULL,
	};

	int r = visit_cgroup(&walk, NULL);

	for (size_t i = 0; r == 0 && i < selection->visible.count; i++)
		if (selection->match_lengths[i] > 0)
			r = visit_cgroup(&walk, &selection->visible.cgroups[i]);
	return r;
}

int sample_selection_visit(const struct sample_selection *selection, selected_block_visitor visit,
                           void *userdata)
{
	return visit_between(selection, selection->from_ns, selection->to_ns, visit, userdata);
}

static size_t match_ancestors(const struct pattern *pattern, const char *path,
                              const struct container_names *names)
{
	char ancestor[PATH_MAX];

	snprintf(ancestor, sizeof(ancestor), "%s", path);
	for (char *slash = NULL; *path == '/' && (slash = strrchr(ancestor, '/'));) {
		if (!pattern->text ||
		    (pattern_match_named(pattern, ancestor, names) & PATTERN_MATCHES))
			return strlen(ancestor);
		if (text_equal(ancestor, "/"))
			break;
		slash[slash == ancestor] = '\0';
	}
	return 0;
}

size_t sample_match_ancestors(const struct pattern *pattern, const char *path)
{
	return match_ancestors(pattern, path, NULL);
}

/* Returns whether any cgroup matches. */
static int match_cgroups(struct sample_selection *selection)
{
	const struct history_scope *scope = &selection->request.scope;
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	struct history_scope all = *scope;
	bool any = false;

	if (scope->cgroup && pattern_init(&pattern, pattern_guess_kind(scope->cgroup),
	                                  scope->cgroup, &selection->db->error) < 0)
		return -EINVAL;
	/* A window may begin before the time that was asked for, and have cgroups that ended since.
	 */
	all.cgroup = NULL;
	all.from_ns = all.to_ns = 0;

	const int r = history_select(selection->db, &all, &selection->visible);

	if (r < 0)
		return r;
	selection->match_lengths = calloc(selection->visible.count + 1, sizeof(size_t));
	if (!selection->match_lengths)
		return -ENOMEM;
	for (size_t i = 0; i < selection->visible.count; i++) {
		if (scope->deadline_ns > 0 &&
		    clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > scope->deadline_ns)
			return -ETIME;

		const struct history_cgroup *cgroup = &selection->visible.cgroups[i];

		selection->match_lengths[i] =
			match_ancestors(&pattern, cgroup->path, &cgroup->names);
		any |= selection->match_lengths[i] > 0;
	}
	return any;
}

static int list_bounds(void *userdata, const struct selected_block *selected)
{
	struct selection_builder *builder = userdata;
	struct sample_selection *selection = builder->selection;
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	sample_block_init(&block, &selection->names);

	const int r = sample_block_decode(&block, selected->stored, SAMPLE_PART_WINDOWS, NULL);

	for (size_t i = 0; r >= 0 && i < block.windows.count; i++) {
		const struct sample_window *window = sample_block_window(&block, i);

		if (window->to_ns <= selection->from_ns || window->from_ns >= selection->to_ns ||
		    !selected_block_has_window(selected, window))
			continue;
		if (window->flags & WINDOW_DROPPED)
			builder->dropped_ns = MAX(builder->dropped_ns, window->to_ns);
		if (!hashmap_ensure(&builder->bounds, window->from_ns, window->to_ns))
			return -ENOMEM;
	}
	return r;
}

static int compare_starts(const void *left, const void *right)
{
	const struct hash_key *a = left;
	const struct hash_key *b = right;

	return (a->a > b->a) - (a->a < b->a);
}

/* Replaces the bounds that were asked for with the real ones. Returns false if there are none. */
static bool choose_bounds(struct selection_builder *builder)
{
	struct sample_selection *selection = builder->selection;
	struct hash_key *windows = (struct hash_key *)builder->bounds.entries;
	const size_t count = builder->bounds.count;
	struct hash_key overlapping = { UINT64_MAX, 0 };
	struct hash_key taken = overlapping;

	if (count > 0)
		qsort(windows, count, sizeof(*windows), compare_starts);
	for (size_t i = 0; i < count;) {
		struct hash_key cluster = windows[i++];

		for (; i < count && windows[i].a < cluster.b; i++)
			cluster.b = MAX(cluster.b, windows[i].b);

		const uint64_t middle_ns = cluster.a + (cluster.b - cluster.a) / 2;

		if (cluster.a < builder->dropped_ns)
			continue;
		selection->longest_ns = MAX(selection->longest_ns, cluster.b - cluster.a);
		overlapping = (struct hash_key){ MIN(overlapping.a, cluster.a), cluster.b };
		if (middle_ns >= selection->from_ns && middle_ns < selection->to_ns)
			taken = (struct hash_key){ MIN(taken.a, cluster.a), cluster.b };
	}
	if (taken.b == 0)
		taken = overlapping;
	if (taken.b == 0)
		return false;
	if (selection->request.is_pull)
		return true;
	selection->from_ns = taken.a;
	selection->to_ns = taken.b;
	return true;
}

static bool has_event(const struct sample_block *block, size_t window, const char *name)
{
	for (size_t i = 0; i < block->rows.count; i++) {
		const struct kept_row *row = hashmap_at(&block->rows, i);

		if (row->window == window &&
		    ((const struct kept_event *)hashmap_at(&block->names->events, row->event))
		                    ->name == name)
			return true;
	}
	return false;
}

static int tally_sets(void *userdata, const struct selected_block *selected)
{
	struct selection_builder *builder = userdata;
	struct sample_selection *selection = builder->selection;
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	sample_block_init(&block, &selection->names);

	const int r = sample_block_decode(&block, selected->stored,
	                                  selection->event ? SAMPLE_PART_ROWS : SAMPLE_PART_WINDOWS,
	                                  NULL);

	for (size_t i = 0; r >= 0 && i < block.windows.count; i++) {
		const struct sample_window *window = sample_block_window(&block, i);

		if (!selected_block_has_window(selected, window))
			continue;

		struct set_tally *tally =
			hashmap_ensure(&builder->tallies, selected->kind,
		                       (uintptr_t)sample_block_set(&block, window)->name);

		if (!tally)
			return -ENOMEM;
		tally->set = (uint32_t)window->key.a;
		tally->has_event = tally->has_event || has_event(&block, i, selection->event);
		if (selected->cgroup)
			tally->time_ns += window->to_ns - window->from_ns;
		else
			sample_window_merge(&tally->host, window);
	}
	return r;
}

/* Without samples there is nothing to choose by, and a tenant must not learn of others' events. */
static bool may_choose(const struct sample_selection *selection, const struct set_tally *tally)
{
	if (tally->time_ns == 0 && selection->request.scope.tenant)
		return false;
	return !selection->event || tally->has_event ||
	       set_at(selection, tally->set)->name == selection->event;
}

/* In a tie, what a profile samples on purpose wins over the default profile's timer. */
static bool is_better(const struct sample_selection *selection, const struct set_tally *tally,
                      const struct set_tally *best)
{
	if (!best || tally->time_ns != best->time_ns)
		return !best || tally->time_ns > best->time_ns;
	return text_equal(set_at(selection, best->set)->name, "cpu-clock");
}

static int choose_set(struct selection_builder *builder, enum sample_kind kind)
{
	struct sample_selection *selection = builder->selection;
	const struct set_tally *best = NULL;

	for (size_t i = 0; i < builder->tallies.count; i++) {
		const struct set_tally *tally = hashmap_at(&builder->tallies, i);

		if (tally->key.a == kind && may_choose(selection, tally) &&
		    is_better(selection, tally, best))
			best = tally;
	}
	if (!best) {
		selection->request.kinds &= ~sample_kind_mask(kind);
		return 0;
	}
	selection->kinds[kind] = (struct selected_kind){ best->set, best->host };
	for (size_t i = 0; i < builder->tallies.count; i++) {
		const struct set_tally *tally = hashmap_at(&builder->tallies, i);
		const bool is_taken =
			tally == best || (selection->request.takes_all_sets &&
		                          tally->key.a == kind && may_choose(selection, tally));

		if (is_taken && !hashmap_ensure(&selection->taken_sets, kind, tally->key.b))
			return -ENOMEM;
	}
	for (size_t i = 0; !selection->event && i < builder->tallies.count; i++) {
		const struct set_tally *tally = hashmap_at(&builder->tallies, i);

		if (tally->key.a == kind && tally != best && tally->time_ns > 0 &&
		    text_list_add(&selection->notes,
		                  "Samples of %s are left out; --event picks them.",
		                  set_at(selection, tally->set)->name) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Counts what is selected, and adds the locations of unnamed blocks to the names. */
static int survey(void *userdata, const struct selected_block *selected)
{
	struct selection_builder *builder = userdata;
	struct sample_selection *selection = builder->selection;
	_cleanup_(sample_block_deinit) struct sample_block block = {};
	struct sample_header header = {};
	size_t n_selected = 0;

	sample_block_init(&block, &selection->names);

	const int r = selected->cgroup ? sample_block_decode(&block, selected->stored,
	                                                     SAMPLE_PART_WINDOWS, &header)
	                               : 0;

	for (size_t i = 0; r >= 0 && i < block.windows.count; i++) {
		const struct sample_window *window = sample_block_window(&block, i);

		if (!selected_block_has_window(selected, window))
			continue;
		selection->first_sampled_ns = MIN(selection->first_sampled_ns, window->from_ns);
		n_selected++;
	}
	if (n_selected == 0)
		return r;
	selection->n_rows += header.n_rows * n_selected / block.windows.count;
	selection->n_cgroups += builder->last_counted != selected->cgroup;
	builder->last_counted = selected->cgroup;
	return header.is_unnamed
	               ? sample_block_decode(&block, selected->stored, SAMPLE_PART_LOCATIONS, NULL)
	               : 0;
}

static int choose_sets(struct selection_builder *builder)
{
	struct sample_selection *selection = builder->selection;
	int r = sample_selection_visit(selection, tally_sets, builder);

	for (enum sample_kind kind = 0; r >= 0 && kind < N_SAMPLE_KINDS; kind++)
		r = choose_set(builder, kind);
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (selection->kinds[kind].set != KEPT_NONE &&
		    set_at(selection, selection->kinds[kind].set)->name == selection->event)
			selection->event = NULL;
	return r;
}

static int select_windows(struct selection_builder *builder)
{
	struct sample_selection *selection = builder->selection;
	const uint32_t kinds = selection->request.kinds;
	const int has_cgroups = match_cgroups(selection);
	int r = has_cgroups < 0
	                ? has_cgroups
	                : visit_between(selection, 0, HISTORY_TIME_MAX, list_bounds, builder);

	if (r < 0)
		return r;
	if (builder->dropped_ns > 0 &&
	    text_list_add(&selection->notes,
	                  "Older samples were dropped to stay within DiskMax=.") < 0)
		return -ENOMEM;
	if (!choose_bounds(builder))
		return sample_selection_explain_absence(selection, kinds, false);
	r = has_cgroups ? choose_sets(builder) : 0;
	if (r >= 0 && (!has_cgroups || selection->request.kinds == 0))
		return sample_selection_explain_absence(selection, kinds, true);
	return r < 0 ? r : sample_selection_visit(selection, survey, builder);
}

int sample_selection_init(struct sample_selection *selection, struct history_db *db,
                          const struct sample_request *request)
{
	const struct history_scope *scope = &request->scope;
	_cleanup_(builder_deinit) struct selection_builder builder = {
		.selection = selection,
		.bounds = HASHMAP_OF(struct hash_key),
		.tallies = HASHMAP_OF(struct set_tally),
	};

	*selection = (struct sample_selection){
		.db = db,
		.request = *request,
		.from_ns =
			scope->from_ns > 0 ? timeline_from_date(&db->timeline, scope->from_ns) : 0,
		.to_ns = scope->to_ns > 0 ? MAX(timeline_from_date(&db->timeline, scope->to_ns), 1)
		                          : HISTORY_TIME_MAX,
		.first_sampled_ns = UINT64_MAX,
		.taken_sets = HASHMAP_OF(struct hash_key),
	};
	sample_names_init(&selection->names);
	selection->event = sample_names_text(&selection->names, request->event);
	selection->resolver = (struct resolver_options){ .is_public = scope->tenant,
		                                         .skips_kernel = scope->tenant };
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		selection->kinds[kind].set = KEPT_NONE;

	const int r = select_windows(&builder);

	return r == -ENOMEM || selection->names.failed ? error_oom(&db->error) : r;
}
