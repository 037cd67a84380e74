#include "daemon/sample/unwind/live-unwinder.h"

#include "lib/base/cleanup.h"
#include "lib/base/list.h"

#include <malloc.h>
#include <sys/param.h>

enum {
	RECENT_LOOKUPS = 8,
	TRIM_BYTES = 1024 * 1024
};

struct pending_cgroup {
	struct cgroup_account account;
	struct pending_stack_list stacks;
};

struct pending_stack {
	TAILQ_ENTRY(pending_stack) link;
	TAILQ_ENTRY(pending_stack) cgroup_link;
	struct pending_cgroup *cgroup;
	struct stack_destination destination;
	struct code_owner owner;
	struct raw_stack stack;
	/* The address of the first frame whose look-up was pending. */
	uint64_t awaited;
	/* Of the whole allocation. */
	size_t size;
	/* What the stack points to, and then the cgroup's path. */
	uint8_t data[];
};

/* One attempt to finish a stack. */
struct stack_attempt {
	struct live_unwinder *unwinder;
	const struct code_owner *owner;
	const struct raw_stack *unfinished;
	/* With the offsets of their start addresses. */
	struct code_lookup recent[RECENT_LOOKUPS];
	size_t n_lookups;
	/* As in struct pending_stack, or 0. */
	uint64_t awaited;
	struct raw_stack finished;
	uint64_t frames[UNWINDER_FRAMES_MAX];
};

void live_unwinder_init(struct live_unwinder *unwinder, struct sample_store *store,
                        struct gaps *gaps, const struct coverage *coverage)
{
	*unwinder = (struct live_unwinder){ .store = store, .gaps = gaps, .coverage = coverage };
	bindings_init(&unwinder->bindings);
	TAILQ_INIT(&unwinder->pending);
}

void live_unwinder_deinit(struct live_unwinder *unwinder)
{
	table_cache_deinit(&unwinder->tables);
	cgroup_accounts_deinit(&unwinder->accounts);
}

void live_unwinder_set_limit(struct live_unwinder *unwinder, size_t bytes_max)
{
	symbol_cache_resize(&unwinder->tables.entries, bytes_max / 2);
	bindings_drop_evicted(&unwinder->bindings);
}

static struct code_lookup look_up(struct stack_attempt *attempt, uint64_t address)
{
	struct live_unwinder *unwinder = attempt->unwinder;

	for (size_t i = 0; i < MIN(attempt->n_lookups, RECENT_LOOKUPS); i++)
		if (address >= attempt->recent[i].start && address < attempt->recent[i].end)
			return attempt->recent[i];

	struct code_lookup lookup = table_cache_find(&unwinder->tables, attempt->owner, address);

	if (attempt->n_lookups == 0)
		bindings_add(&unwinder->bindings, attempt->unfinished, &lookup,
		             attempt->owner->cgroup);
	if (lookup.is_pending && attempt->awaited == 0)
		attempt->awaited = address;
	lookup.code.offset -= address - lookup.start;
	attempt->recent[attempt->n_lookups++ % RECENT_LOOKUPS] = lookup;
	return lookup;
}

static bool find_code(void *context, uint64_t address, struct unwind_code *ret)
{
	const struct code_lookup lookup = look_up(context, address);

	*ret = lookup.code;
	ret->offset += address - lookup.start;
	return lookup.vma;
}

static void attempt_run(struct stack_attempt *attempt, struct live_unwinder *unwinder,
                        const struct code_owner *owner, const struct raw_stack *stack)
{
	const struct unwinder walk = { UNWIND_HOST_MACHINE, stack->regs.address_mask, find_code,
		                       attempt };
	struct raw_stack *finished = &attempt->finished;

	attempt->unwinder = unwinder;
	attempt->owner = owner;
	attempt->unfinished = stack;
	attempt->n_lookups = attempt->awaited = 0;
	for (size_t i = 0; i < stack->n_user_frames; i++)
		attempt->frames[i] = stack->user_frames[i];
	*finished = *stack;
	finished->user_frames = attempt->frames;
	finished->end = unwinder_walk(&walk, stack->copy, stack->regs, attempt->frames,
	                              &finished->n_user_frames);

	/* Frame pointers may have skipped the callers that the missing table would have given. */
	if (attempt->awaited != 0)
		finished->end = STACK_CUT_TABLE_NOT_LOADED;
}

/* process is NULL for the PID's current one. */
static int store_stack(const struct live_unwinder *unwinder,
                       const struct stack_destination *destination, struct process *process,
                       const struct raw_stack *stack)
{
	struct stack_record room;
	struct record record;
	const int r = raw_stack_to_record(stack, &destination->desc->event, &room, &record);

	if (r < 0)
		return r;
	if (!process)
		return sample_store_add(unwinder->store, destination->cgroup, destination->path,
		                        destination->desc, &record);
	return sample_store_add_late(unwinder->store, destination->cgroup, destination->path,
	                             destination->desc, &record, process);
}

static void pending_free(struct live_unwinder *unwinder, struct pending_stack *pending)
{
	struct pending_cgroup *cgroup = pending->cgroup;

	TAILQ_REMOVE(&unwinder->pending, pending, link);
	TAILQ_REMOVE(&cgroup->stacks, pending, cgroup_link);
	cgroup_accounts_charge(&unwinder->accounts, &cgroup->account, -pending->size,
	                       -pending->size);
	if (TAILQ_EMPTY(&cgroup->stacks))
		cgroup_accounts_remove(&unwinder->accounts, &cgroup->account);
	unwinder->pending_bytes -= pending->size;
	unwinder->n_pending--;
	processes_unref_sample(unwinder->store->processes, pending->owner.process);
	event_desc_unref(pending->destination.desc);
	explicit_bzero(pending, pending->size);
	free(pending);
}

/* Stores and frees it, unless it may wait and has something to wait for. */
static void pending_retry(struct live_unwinder *unwinder, struct pending_stack *pending,
                          bool may_wait)
{
	const struct stack_destination *destination = &pending->destination;
	const struct event_set *event_set = &destination->desc->event_set;
	struct stack_attempt attempt;

	if (may_wait &&
	    table_cache_find(&unwinder->tables, &pending->owner, pending->awaited).is_pending)
		return;
	attempt_run(&attempt, unwinder, &pending->owner, &pending->stack);
	pending->awaited = attempt.awaited;
	if (may_wait && pending->awaited != 0)
		return;

	/* A reload may have ended the cgroup's sampling meanwhile. */
	if ((coverage_of(unwinder->coverage, destination->path).kinds &
	     sample_kind_mask(event_set->kind)) &&
	    store_stack(unwinder, destination, pending->owner.process, &attempt.finished) < 0)
		gaps_add(unwinder->gaps, event_set->identity, clock_now_ns(CLOCK_MONOTONIC),
		         (struct gap_counts){ .lost = 1 });
	pending_free(unwinder, pending);
}

static struct pending_cgroup *ensure_cgroup(struct live_unwinder *unwinder, struct cgroup_key key)
{
	struct pending_cgroup *cgroup = id_map_get(&unwinder->accounts.by_id, key.id);

	if (cgroup)
		return cgroup;
	cgroup = cgroup_accounts_add(&unwinder->accounts, key, sizeof(*cgroup));
	if (cgroup)
		TAILQ_INIT(&cgroup->stacks);
	return cgroup;
}

/* Takes over the reference to the process, unless it returns false for lack of memory. */
static bool pending_add(struct live_unwinder *unwinder, const struct stack_destination *destination,
                        const struct stack_attempt *attempt)
{
	const size_t data_size = raw_stack_data_size(attempt->unfinished);
	const size_t path_size = strlen(destination->path) + 1;
	const size_t size = sizeof(struct pending_stack) + data_size + path_size;
	struct pending_stack *pending = malloc(size);
	struct pending_cgroup *cgroup =
		pending ? ensure_cgroup(unwinder, destination->cgroup) : NULL;

	if (!cgroup) {
		free(pending);
		return false;
	}
	*pending = (struct pending_stack){
		.cgroup = cgroup,
		.destination = { destination->cgroup, NULL, event_desc_ref(destination->desc) },
		.owner = *attempt->owner,
		.awaited = attempt->awaited,
		.size = size,
	};
	pending->stack = raw_stack_duplicate(attempt->unfinished, pending->data);
	pending->destination.path = memcpy(pending->data + data_size, destination->path, path_size);
	TAILQ_INSERT_TAIL(&unwinder->pending, pending, link);
	TAILQ_INSERT_TAIL(&cgroup->stacks, pending, cgroup_link);
	cgroup_accounts_charge(&unwinder->accounts, &cgroup->account, size, size);
	unwinder->pending_bytes += size;
	unwinder->peak_bytes = MAX(unwinder->peak_bytes, unwinder->pending_bytes);
	unwinder->n_pending++;

	while (unwinder->pending_bytes > PENDING_STACKS_BYTES_MAX) {
		cgroup = cgroup_accounts_largest(&unwinder->accounts);
		pending_retry(unwinder, TAILQ_FIRST(&cgroup->stacks), false);
	}
	return true;
}

static int add_unfinished(struct live_unwinder *unwinder,
                          const struct stack_destination *destination,
                          const struct raw_stack *stack)
{
	struct processes *processes = unwinder->store->processes;
	const struct record sample = {
		.misc = stack->misc,
		.pid = stack->pid,
		.tid = stack->tid,
		.time_ns = stack->time_ns,
		.sample.cgroup_id = stack->cgroup_id,
	};
	const struct code_owner owner = { processes_ref_sample(processes, &sample),
		                          destination->cgroup, stack->time_ns };
	struct stack_attempt attempt;

	if (!owner.process)
		return -ENOMEM;
	attempt_run(&attempt, unwinder, &owner, stack);
	if (attempt.awaited != 0 && pending_add(unwinder, destination, &attempt))
		return 0;

	const int r = store_stack(unwinder, destination, owner.process, &attempt.finished);

	processes_unref_sample(processes, owner.process);
	return r;
}

int live_unwinder_add(struct live_unwinder *unwinder, const struct stack_destination *destination,
                      const struct raw_stack *stack)
{
	return stack->is_unfinished ? add_unfinished(unwinder, destination, stack)
	                            : store_stack(unwinder, destination, NULL, stack);
}

void live_unwinder_retry(struct live_unwinder *unwinder)
{
	if (unwinder->n_pending == 0)
		return;

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	TAILQ_FOREACH_SAFE(pending, &unwinder->pending, link)
		pending_retry(unwinder, pending,
		              now_ns < pending->stack.time_ns + PENDING_STACK_NS);
	if (unwinder->n_pending > 0)
		return;

	/* What has been allocated since the copies would keep their pages resident. */
	if (unwinder->peak_bytes > TRIM_BYTES)
		malloc_trim(0);
	unwinder->peak_bytes = 0;
}

void live_unwinder_flush(struct live_unwinder *unwinder)
{
	TAILQ_FOREACH_SAFE(pending, &unwinder->pending, link)
		pending_retry(unwinder, pending, false);
}

bool live_unwinder_is_behind(const struct live_unwinder *unwinder, uint64_t time_ns)
{
	const struct pending_stack *oldest = TAILQ_FIRST(&unwinder->pending);

	return oldest && oldest->stack.time_ns < time_ns;
}
