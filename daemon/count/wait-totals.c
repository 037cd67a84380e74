#include "daemon/count/wait-totals.h"

#include "lib/base/clock.h"
#include "lib/base/json-writer.h"

static const char *const cause_names[WAIT_CAUSE_COUNT] = {
	[WAIT_OTHER_CGROUPS] = "otherCGroups",
	[WAIT_OWN_THREADS] = "ownThreads",
	[WAIT_QUOTA] = "quota",
	[WAIT_WAKE_UP] = "wakeUp",
	[WAIT_STEAL] = "steal",
	[WAIT_IO] = "io",
	[WAIT_LOCK] = "lock",
	[WAIT_MEMORY] = "memory",
};

void wait_totals_free(struct wait_totals *totals)
{
	for (size_t i = 0; totals && i < WAIT_NEIGHBOURS_MAX; i++)
		free(totals->neighbours[i].path);
	free(totals);
}

int wait_totals_copy(struct wait_totals **copy, const struct wait_totals *totals)
{
	_cleanup_(wait_totals_freep) struct wait_totals *fresh =
		totals ? malloc(sizeof(*fresh)) : NULL;
	bool failed = totals && !fresh;

	if (fresh)
		*fresh = *totals;
	for (size_t i = 0; fresh && i < WAIT_NEIGHBOURS_MAX; i++) {
		const char *path = totals->neighbours[i].path;

		fresh->neighbours[i].path = path ? strdup(path) : NULL;
		failed |= path && !fresh->neighbours[i].path;
	}
	if (failed)
		return -ENOMEM;
	wait_totals_free(*copy);
	*copy = TAKE(fresh);
	return 0;
}

static void age_neighbours(struct wait_totals *totals, uint64_t now_ns)
{
	const uint64_t seconds = now_ns / NS_PER_S - totals->second;

	for (size_t i = 0; i < WAIT_NEIGHBOURS_MAX; i++) {
		struct wait_neighbour *neighbour = &totals->neighbours[i];

		neighbour->recent_ns = seconds < 64 ? neighbour->recent_ns >> seconds : 0;
	}
	totals->second += seconds;
}

/*
 * What giving up its place would lose. Its time of a while ago still counts a little, since a
 * client may not have read that yet.
 */
static uint64_t weight_of(const struct wait_neighbour *neighbour, uint64_t now_ns)
{
	return neighbour->recent_ns +
	       neighbour->ns / ((now_ns - neighbour->entered_ns) / NS_PER_S + 1);
}

void wait_totals_add_neighbour(struct wait_totals *totals, uint64_t id, const char *path,
                               uint64_t ns, uint64_t now_ns)
{
	struct wait_neighbour *lightest = totals->neighbours;

	totals->ns[WAIT_OTHER_CGROUPS] += ns;
	age_neighbours(totals, now_ns);
	for (size_t i = 0; i < WAIT_NEIGHBOURS_MAX; i++) {
		struct wait_neighbour *neighbour = &totals->neighbours[i];

		if (neighbour->path && neighbour->id == id) {
			neighbour->ns += ns;
			neighbour->recent_ns += ns;
			return;
		}
		if (weight_of(neighbour, now_ns) < weight_of(lightest, now_ns))
			lightest = neighbour;
	}

	/* A newcomer weighs twice its time: once as recent, and once as its mean. */
	char *copy = 2 * ns > weight_of(lightest, now_ns) ? strdup(path) : NULL;

	if (!copy)
		return;
	free(lightest->path);
	*lightest = (struct wait_neighbour){ copy, id, ns, now_ns, ns };
}

static uint64_t earlier_ns(const struct wait_totals *before, const struct wait_neighbour *neighbour)
{
	for (size_t i = 0; i < WAIT_NEIGHBOURS_MAX; i++)
		if (before->neighbours[i].id == neighbour->id &&
		    before->neighbours[i].entered_ns == neighbour->entered_ns)
			return before->neighbours[i].ns;
	return 0;
}

size_t wait_totals_since(const struct wait_totals *now, const struct wait_totals *before,
                         struct wait_row ret[static WAIT_ROWS_MAX])
{
	static const struct wait_totals none = {};
	size_t count = 0;

	now = now ? now : &none;
	before = before ? before : &none;
	for (size_t i = 0; i < WAIT_CAUSE_COUNT; i++)
		if (now->ns[i] > before->ns[i])
			ret[count++] = (struct wait_row){ cause_names[i], NULL,
				                          now->ns[i] - before->ns[i] };
	for (size_t i = 0; i < WAIT_NEIGHBOURS_MAX; i++) {
		const struct wait_neighbour *neighbour = &now->neighbours[i];
		const uint64_t before_ns = earlier_ns(before, neighbour);

		if (neighbour->ns > before_ns)
			ret[count++] = (struct wait_row){ "otherCGroup", neighbour->path,
				                          neighbour->ns - before_ns };
	}
	return count;
}

void wait_rows_write_json(struct buffer *out, const struct wait_row *rows, size_t count,
                          const struct name_table *names, bool for_tenant)
{
	json_begin_array(out, "waits");
	for (const struct wait_row *row = rows; row < rows + count; row++) {
		if (row->cgroup && for_tenant)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "cause", row->cause);
		if (row->cgroup) {
			json_write_path(out, "cgroup", row->cgroup);
			container_names_write_brief_json(out, name_table_find(names, row->cgroup));
		}
		json_write_count(out, "ns", row->ns);
		json_end_object(out);
	}
	json_end_array(out);
}
