/*
 * Carries what the hook has booked, and what it has noticed, over to the meters.
 *
 * An entry only grows, and the census remembers each as it was last seen, so a drain can be
 * repeated or left out without harm. Nothing is taken out of the kernel until ledger_reclaim(),
 * which comes after the state has been saved. That is why a daemon can be killed at any moment.
 */
#pragma once

#include "daemon/count/bpf/meter.h"

struct ledger {
	struct backend *backend;
	const struct backend_host *host;
	/* NULL while there is no profile to count. */
	struct rig *rig;
	struct census census;
	/* The hook's losses, as far as they have been charged to meters. */
	struct hook_losses charged;
	/* CLOCK_REALTIME: when all entries were last drained, and where a new total begins. */
	uint64_t drained_ns;
	/* Some entry could not be taken in since then. */
	bool behind;
	/* Notices were lost, and the folders have yet to be walked in their place. */
	bool blind;
	/* Entries of cgroups that never got into the census have yet to be charged for. */
	bool unnoticed;
	/*
	 * The first removed node that the host has not been told of. Those after it are the rest.
	 */
	struct node *unreported;
	/* The host is taking final totals, which have just been drained. */
	bool ending;
	/* Some event may have waited for a counter, so that not every value is a plain sum. */
	bool multiplexed;
	/* A cgroup has come or gone since the state was last saved. */
	bool changed;
	uint64_t overflows;
};

/* Tells the host of the cgroups that have come and gone, the latter with their final totals. */
void ledger_sync(struct ledger *ledger);

/* Neither flushes. If they fall behind, readings are partial until the next flush. */
void ledger_drain(struct ledger *ledger);
void ledger_drain_subtree(struct ledger *ledger, struct node *top);

/* About how many look-ups are cheaper than one drain of everything. */
size_t ledger_look_ups_max(const struct ledger *ledger);

/* Charges time that went uncounted to every meter. */
void ledger_lose(struct ledger *ledger, uint64_t lost_ns, const char *cause);

/* Whether the accounts are more than half full. */
bool ledger_crowded(const struct ledger *ledger);

/*
 * Frees the notices that have been read, the entries of removed cgroups, and if crowded the rest.
 */
void ledger_reclaim(struct ledger *ledger);

/* Calls the function for every meter. */
void ledger_visit_meters(struct ledger *ledger,
                         void (*visit)(struct shared_meter *meter, struct ledger *ledger));
