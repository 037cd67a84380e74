#include "daemon/count/bpf/drain.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"

/* A task is still switching out for the last time when its cgroup can already be removed. */
#define GRACE_NS (100 * NS_PER_MS)
#define EVICTION_TIME_MAX_NS (100 * NS_PER_MS)

#define CAUSE_FULL                                                                   \
	"the BPF map was full, so some of the cgroup's time was not counted; raise " \
	"KernelMemoryMax="
#define CAUSE_UNNOTICED                                                                        \
	"cgroups came and went faster than pmud could follow, and some may have been beneath " \
	"this one"
#define CAUSE_OPAQUE                                                                              \
	"a folder beneath this cgroup cannot be listed, and cgroups that may be in it have run; " \
	"make it readable, or give pmud CAP_DAC_READ_SEARCH"
#define CAUSE_STALLED "the BPF hook could not be started on some CPU; missedNs is an upper bound"
#define CAUSE_BEHIND "the value may lack what has happened since the last read that worked"

enum {
	CHUNK = 16
};

/* An entry of a cgroup that the census lacks. */
struct stray {
	uint64_t key;
	uint64_t elapsed_ns;
	/* The nearest that the census has, or NULL if the entry names none. */
	struct node *ancestor;
};

struct drain {
	struct ledger *ledger;
	uint64_t now_ns;
	struct stray *strays;
	size_t n_strays;
};

static void lose_upwards(const struct ledger *ledger, struct node *node, uint64_t lost_ns,
                         const char *cause)
{
	struct shared_meter *meter = NULL;

	if (lost_ns == 0)
		return;
	ledger->host->time_missed(ledger->backend);
	for (; node; node = node->parent)
		LIST_FOREACH(meter, &node->meters, link)
			shared_meter_lose(meter, lost_ns, cause);
}

void ledger_lose(struct ledger *ledger, uint64_t lost_ns, const char *cause)
{
	struct shared_meter *meter = NULL;

	if (lost_ns == 0)
		return;
	ledger->host->time_missed(ledger->backend);
	for (struct node *node = ledger->census.root; node; node = census_next(node, NULL))
		LIST_FOREACH(meter, &node->meters, link)
			shared_meter_lose(meter, lost_ns, cause);
}

void ledger_visit_meters(struct ledger *ledger,
                         void (*visit)(struct shared_meter *meter, struct ledger *ledger))
{
	struct shared_meter *meter = NULL;

	for (struct node *node = ledger->census.root; node; node = census_next(node, NULL))
		LIST_FOREACH(meter, &node->meters, link)
			visit(meter, ledger);
}

static void charge_losses(struct ledger *ledger)
{
	const volatile struct hook_losses *losses = ledger->rig->hook->losses;
	struct hook_losses *charged = &ledger->charged;

	ledger_lose(ledger, ledger->rig->lost_ns, CAUSE_STALLED);
	ledger->rig->lost_ns = 0;
	if (losses->bookings == charged->bookings)
		return;

	if (charged->bookings == 0)
		log_warning(
			"the BPF map is full, so some totals are partial; raise KernelMemoryMax=");

	const __u64 bookings = losses->bookings;
	uint64_t lost_ns[HOOK_LOSS_BUCKETS];

	for (size_t i = 0; i < HOOK_LOSS_BUCKETS; i++) {
		lost_ns[i] = losses->elapsed_ns[i] - charged->elapsed_ns[i];
		charged->elapsed_ns[i] += lost_ns[i];
	}
	charged->bookings = bookings;
	for (struct node *node = ledger->census.root; node; node = census_next(node, NULL))
		lose_upwards(ledger, node, lost_ns[HOOK_LOSS_BUCKET(node->id)], CAUSE_FULL);
	if (!ledger->unnoticed)
		return;

	/* The rest is of cgroups that left neither a notice nor an entry, so they may be anywhere.
	 */
	uint64_t unplaced_ns = 0;

	for (struct node *node = ledger->census.root; node; node = census_next(node, NULL))
		lost_ns[HOOK_LOSS_BUCKET(node->id)] = 0;
	for (size_t i = 0; i < HOOK_LOSS_BUCKETS; i++)
		unplaced_ns += lost_ns[i];
	ledger_lose(ledger, unplaced_ns, CAUSE_FULL);
}

/* The entry keeps until the next drain. */
static void fall_behind(struct ledger *ledger, uint32_t cpu, int code)
{
	ledger->behind = true;
	for (size_t slot = 0; slot < ledger->rig->n_rows; slot++)
		ledger->rig->rows[slot].flush_fault = (struct fault){
			.cause = CAUSE_BEHIND, .verb = "read", .cpu = cpu, .code = code
		};
}

static struct stray stray_of(const struct ledger *ledger, uint64_t key, const uint64_t *words)
{
	const struct hook_shape *shape = &ledger->rig->hook->shape;
	const uint64_t *tail = &words[hook_tail(shape)];
	struct stray stray = { key, words[HOOK_WORD_ELAPSED_NS], NULL };

	if (hook_words(shape) == hook_tail(shape))
		return stray;
	stray.elapsed_ns += tail[HOOK_TAIL_RUN_NS];
	for (size_t i = 0; i < HOOK_ANCESTORS && !stray.ancestor; i++) {
		const uint32_t distance =
			(uint32_t)(tail[HOOK_TAIL_ANCESTORS + i / 2] >> i % 2 * 32);

		stray.ancestor =
			id_map_get(&ledger->census.nodes, (key >> HOOK_CPU_BITS) - distance);
	}
	return stray;
}

static struct account *open_account(struct drain *drain, uint64_t key, const uint64_t *words)
{
	struct ledger *ledger = drain->ledger;
	struct node *node = id_map_get(&ledger->census.nodes, key >> HOOK_CPU_BITS);
	const uint32_t cpu = (uint32_t)(key % (1 << HOOK_CPU_BITS));
	size_t slot = 0;

	if (!node) {
		struct stray *stray = ARRAY_APPEND(drain->strays, drain->n_strays);

		if (stray)
			*stray = stray_of(ledger, key, words);
		return NULL;
	}

	struct account *account = NULL;

	if (cpus_slot_of(ledger->host->cpus, cpu, &slot) >= 0 && rig_grow(ledger->rig) >= 0)
		account = census_add_account(&ledger->census, node, cpu, slot,
		                             hook_words(&ledger->rig->hook->shape));
	if (!account)
		fall_behind(ledger, cpu, -ENOMEM);
	return account;
}

/* Returns whether some event has waited. */
static bool take_differences(struct account *account, const struct hook_shape *shape,
                             const uint64_t *words, uint64_t *ret)
{
	const size_t first_timed = HOOK_WORD_COLUMNS + shape->n_plain;
	uint64_t previous = 0;
	bool waited = false;

	for (size_t i = 0; i < hook_words(shape); i++) {
		uint64_t growth = (int64_t)(words[i] - account->words[i]) > 0
		                          ? words[i] - account->words[i]
		                          : 0;

		/* An entry can be copied in mid-update. A wait without its enabled time keeps. */
		if (i >= first_timed && i < hook_tail(shape) &&
		    (i - first_timed) % HOOK_TIMED_WORDS == HOOK_TIMED_WAITED_NS) {
			growth = MIN(growth, previous);
			waited |= growth > 0;
		}
		account->words[i] += growth;
		ret[i] = previous = growth;
	}
	return waited;
}

static const uint64_t *grown_tail(const struct hook_shape *shape, const uint64_t *differences)
{
	const size_t end = MIN(hook_tail(shape) + HOOK_TAIL_ANCESTORS, hook_words(shape));
	uint64_t any = 0;

	for (size_t i = hook_tail(shape); i < end; i++)
		any |= differences[i];
	return any != 0 ? &differences[hook_tail(shape)] : NULL;
}

static void drain_entry(struct drain *drain, struct account *account, const uint64_t *words)
{
	struct ledger *ledger = drain->ledger;
	const struct hook_shape *shape = &ledger->rig->hook->shape;
	struct shared_meter *meter = NULL;
	uint64_t differences[HOOK_WORDS_MAX];

	if (words[HOOK_WORD_ELAPSED_NS] == 0)
		return;
	if (account->words[HOOK_WORD_CREATED_NS] != words[HOOK_WORD_CREATED_NS])
		memset(account->words, 0, hook_words(shape) * sizeof(uint64_t));
	if (account->words[HOOK_WORD_ELAPSED_NS] == words[HOOK_WORD_ELAPSED_NS])
		return;

	const struct cpu *cpu = &ledger->host->cpus->slots[account->slot];
	const struct rig_row *row = &ledger->rig->rows[account->slot];
	const bool suspect = cpu->online && (row->suspect || row->epoch != cpu->epoch);

	differences[HOOK_WORD_ELAPSED_NS] = 0;
	ledger->multiplexed |= take_differences(account, shape, words, differences);

	const struct difference difference = { .slot = account->slot,
		                               .words = differences,
		                               .tail = grown_tail(shape, differences),
		                               .row = row,
		                               .suspect = suspect,
		                               .now_ns = drain->now_ns };

	/* To the hook, a CPU that is offline is idling in the root. */
	if (suspect && !account->node->parent && cpu->epoch_start_ns > 0)
		differences[HOOK_WORD_ELAPSED_NS] =
			MIN(differences[HOOK_WORD_ELAPSED_NS], drain->now_ns - cpu->epoch_start_ns);

	for (struct node *node = account->node; node; node = node->parent)
		LIST_FOREACH(meter, &node->meters, link)
			shared_meter_add(meter, &difference);
}

/*
 * A drain is mostly cache misses, five in a chain for each entry. Taking one link of many chains at
 * a time lets the processor wait for them together.
 */
static void warm(struct account *const *accounts, size_t count)
{
	const struct shared_meter *meters[CHUNK];

	for (size_t i = 0; i < count; i++)
		meters[i] = accounts[i] ? LIST_FIRST(&accounts[i]->node->meters) : NULL;
	for (size_t i = 0; i < count; i++)
		if (meters[i])
			__builtin_prefetch(meters[i]->rows);
	for (size_t i = 0; i < count; i++)
		if (meters[i])
			shared_meter_prefetch(meters[i], accounts[i]->slot);
}

static void drain_entries(void *userdata, const uint64_t *keys, const uint64_t *words, size_t count)
{
	struct drain *drain = userdata;
	const size_t n_words = hook_words(&drain->ledger->rig->hook->shape);
	struct account *accounts[CHUNK];

	for (size_t done = 0; done < count; done += CHUNK) {
		const size_t size = MIN(count - done, CHUNK);

		for (size_t i = 0; i < size; i++) {
			accounts[i] = id_map_get(&drain->ledger->census.accounts, keys[done + i]);
			__builtin_prefetch(accounts[i]);
		}
		warm(accounts, size);
		for (size_t i = 0; i < size; i++) {
			const uint64_t *entry = words + (done + i) * n_words;

			if (!accounts[i])
				accounts[i] = open_account(drain, keys[done + i], entry);
			if (accounts[i])
				drain_entry(drain, accounts[i], entry);
		}
	}
}

/*
 * Charges the strays' time to the cgroups that lack it, and deletes them. Those that no lost notice
 * or closed folder explains lie outside the mounted subtree, or are a removed cgroup's last
 * microseconds.
 */
static void charge_strays(struct ledger *ledger, const struct stray *strays, size_t count)
{
	uint64_t unplaced_ns = 0;

	for (const struct stray *stray = strays; stray < strays + count; stray++) {
		if (!stray->ancestor)
			unplaced_ns += stray->elapsed_ns;
		else if (stray->ancestor->opaque)
			lose_upwards(ledger, stray->ancestor, stray->elapsed_ns, CAUSE_OPAQUE);
		else if (ledger->unnoticed)
			lose_upwards(ledger, stray->ancestor, stray->elapsed_ns, CAUSE_UNNOTICED);
		hook_delete_entry(ledger->rig->hook, stray->key);
	}

	if (ledger->unnoticed)
		ledger_lose(ledger, unplaced_ns, CAUSE_UNNOTICED);
	for (struct node *node = ledger->census.root; ledger->census.n_opaque > 0 && node;
	     node = census_next(node, NULL))
		if (node->opaque)
			lose_upwards(ledger, node, unplaced_ns, CAUSE_OPAQUE);
}

void ledger_drain(struct ledger *ledger)
{
	struct drain drain = { .ledger = ledger, .now_ns = clock_now_ns(CLOCK_MONOTONIC) };
	const struct rig *rig = ledger->rig;

	ledger->charged.entries_made = rig->hook->losses->entries_made;
	ledger->drained_ns = clock_now_ns(CLOCK_REALTIME);
	ledger->behind = false;

	const int r = hook_visit_entries(rig->hook, drain_entries, &drain);

	/* Slower, but a reading must never be older than its request. */
	if (r < 0 && ledger->census.root)
		ledger_drain_subtree(ledger, ledger->census.root);
	charge_losses(ledger);

	/* A notice that is still unread may be about one of the strays. */
	if (!ledger->blind && notices_end(&rig->notices) == rig->notices.position &&
	    rig->hook->losses->notices == ledger->charged.notices) {
		charge_strays(ledger, drain.strays, drain.n_strays);
		ledger->unnoticed = false;
	}
	free(drain.strays);
}

static void drain_node(struct ledger *ledger, const struct node *node)
{
	struct drain drain = { .ledger = ledger, .now_ns = clock_now_ns(CLOCK_MONOTONIC) };

	for (size_t slot = 0; slot < ledger->host->cpus->count; slot++) {
		const uint32_t cpu = ledger->host->cpus->slots[slot].id;
		const int r = hook_visit_entry(ledger->rig->hook, hook_key(node->id, cpu),
		                               drain_entries, &drain);

		if (r < 0)
			fall_behind(ledger, cpu, r);
	}
}

void ledger_drain_subtree(struct ledger *ledger, struct node *top)
{
	for (struct node *node = top; node; node = census_next(node, top))
		drain_node(ledger, node);
	charge_losses(ledger);
}

size_t ledger_look_ups_max(const struct ledger *ledger)
{
	/* A look-up costs about as much as 4 entries of a batch, or 200 empty buckets. */
	if (ledger->census.n_opaque > 0 || ledger->unnoticed)
		return 0;
	return id_map_count(&ledger->census.accounts) / 4 + ledger->rig->hook->shape.capacity / 200;
}

static void announce(struct ledger *ledger, const struct node *node, uint64_t created_ns)
{
	const struct cgroup_identity name = { node->path, node->id, created_ns };

	ledger->changed = true;
	ledger->host->cgroup_found(ledger->backend, &name);
}

static void on_made(struct ledger *ledger, const struct hook_notice *notice)
{
	struct node *parent = id_map_get(&ledger->census.nodes, notice->parent_id);

	if (!parent || parent->removed_ns != 0 || id_map_get(&ledger->census.nodes, notice->id))
		return;

	const struct node *node = census_add(&ledger->census, parent, notice->name, notice->id);
	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - notice->time_ns;

	if (node)
		announce(ledger, node, clock_now_ns(CLOCK_REALTIME) - age_ns);
	else
		ledger->blind = true;
}

/* Children first. Any that are left have had their own notices lost. */
static void mark_removed(struct ledger *ledger, struct node *node, uint64_t now_ns)
{
	struct node *child = NULL;

	if (!node || node->removed_ns != 0 || !node->parent)
		return;
	LIST_FOREACH(child, &node->children, sibling)
		mark_removed(ledger, child, now_ns);
	census_mark_removed(&ledger->census, node, now_ns);
	ledger->changed = true;
	if (!ledger->unreported)
		ledger->unreported = node;
}

/* Its entries have been there from its start, so its totals are whole. Only sinceNs is late. */
static void on_found(void *userdata, struct node *node)
{
	announce(userdata, node, clock_now_ns(CLOCK_REALTIME));
}

static void look_for_unnoticed(struct ledger *ledger, uint64_t now_ns)
{
	struct census *census = &ledger->census;

	ledger->unnoticed = true;
	if (census_walk(census, ledger->host->hierarchy, on_found, ledger) < 0)
		return;
	ledger->blind = false;
	for (struct node *node = census->root; node; node = census_next(node, NULL))
		if (node->seen_in_walk != census->walk)
			mark_removed(ledger, node, now_ns);
}

static void report_removed(struct ledger *ledger)
{
	size_t look_ups = 0;

	for (const struct node *node = ledger->unreported; node;
	     node = TAILQ_NEXT(node, removed_link))
		look_ups += ledger->host->cpus->count;

	if (look_ups > ledger_look_ups_max(ledger) || ledger->unnoticed) {
		ledger_drain(ledger);
	} else {
		for (const struct node *node = ledger->unreported; node;
		     node = TAILQ_NEXT(node, removed_link))
			drain_node(ledger, node);
		charge_losses(ledger);
	}

	ledger->ending = true;
	for (struct node *node = TAKE(ledger->unreported); node;
	     node = TAILQ_NEXT(node, removed_link))
		if (!LIST_EMPTY(&node->meters))
			ledger->host->cgroup_removed(ledger->backend, node->id);
	ledger->ending = false;
}

void ledger_sync(struct ledger *ledger)
{
	struct rig *rig = ledger->rig;
	const uint64_t end = notices_end(&rig->notices);
	const __u64 lost = rig->hook->losses->notices;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct hook_notice notice;
	bool moved = false;

	while (notices_next(&rig->notices, end, &notice)) {
		if (notice.kind == HOOK_NOTICE_MADE)
			on_made(ledger, &notice);
		else if (notice.kind == HOOK_NOTICE_REMOVED)
			mark_removed(ledger, id_map_get(&ledger->census.nodes, notice.id), now_ns);
		moved |= notice.kind == HOOK_NOTICE_MOVED;
	}

	if (lost != ledger->charged.notices) {
		log_info("cgroups changed faster than they could be followed; rescanning");
		ledger->charged.notices = lost;
		ledger->overflows++;
		ledger->blind = true;
	}
	if (ledger->blind)
		look_for_unnoticed(ledger, now_ns);

	if (moved || ledger->unreported || ledger->unnoticed)
		rig_flush(rig);
	if (ledger->unreported || ledger->unnoticed)
		report_removed(ledger);
}

bool ledger_crowded(const struct ledger *ledger)
{
	const struct hook *hook = ledger->rig->hook;

	return id_map_count(&ledger->census.accounts) +
	               (hook->losses->entries_made - ledger->charged.entries_made) >
	       hook->shape.capacity / 2;
}

/* Tasks wander over the CPUs, and would in time leave an entry on each. */
static void evict(struct ledger *ledger)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + EVICTION_TIME_MAX_NS;
	const struct hook *hook = ledger->rig->hook;
	struct census *census = &ledger->census;

	for (struct node *node = census->root; node && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns;
	     node = census_next(node, NULL)) {
		for (struct account **link = &node->accounts; *link;) {
			if (hook_evict(hook, node->id, (*link)->cpu,
			               (*link)->words[HOOK_WORD_ELAPSED_NS]))
				census_drop_account(census, link);
			else
				link = &(*link)->next;
		}
	}
}

void ledger_reclaim(struct ledger *ledger)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct census *census = &ledger->census;

	notices_release(&ledger->rig->notices);
	ledger->changed = false;
	if (ledger_crowded(ledger))
		evict(ledger);

	for (struct node *node = TAILQ_FIRST(&census->removed), *next = NULL;
	     node && now_ns - node->removed_ns > GRACE_NS; node = next) {
		next = TAILQ_NEXT(node, removed_link);
		drain_node(ledger, node);
		if (ledger->behind)
			break;
		for (const struct account *account = node->accounts; account;
		     account = account->next)
			hook_delete_entry(ledger->rig->hook, hook_key(node->id, account->cpu));
		census_forget(census, node);
	}
}
