/*
 * Limits on what each user may take of the daemon. There are two kinds: on how much of a resource
 * the user holds at once, and on rates, which are token buckets.
 *
 * Each user has an account. It outlives the user's connections until its buckets have refilled,
 * so connecting again gains nothing. One person may have thousands of UIDs, so all tenants are
 * also charged to one account that they share. root has no limits of its own.
 */
#pragma once

#include "daemon/varlink/peer.h"

#include <sys/queue.h>

enum quota_rate {
	/*
	 * Handlers charge these two: the first for calls that the daemon answers itself, and the
	 * second for calls that a worker answers.
	 */
	QUOTA_CALLS,
	QUOTA_WORKER_CALLS,
	/* Nanoseconds of CPU time in the daemon's own thread. */
	QUOTA_CPU_TIME,
	N_QUOTA_RATES
};

enum quota_resource {
	QUOTA_CONNECTIONS,
	/* What the user's streams make the daemon remember. Handlers charge these. */
	QUOTA_STREAM_ITEMS,
	N_QUOTA_RESOURCES
};

/* A limit as an error names it. With a NULL name there is no limit, or none was exceeded. */
struct quota_limit {
	const char *name;
	uint64_t maximum;
};

struct rate_limit {
	struct quota_limit limit;
	/* How long the bucket takes to regain one unit, and to fill from empty. */
	uint64_t unit_ns;
	uint64_t burst_ns;
};

struct account_limits {
	struct quota_limit stream_items;
	struct rate_limit rates[N_QUOTA_RATES];
};

struct quota_config {
	/* The varlink error for any exceeded limit. Its parameters are limit and maximum. */
	const char *error;
	struct account_limits tenant;
	struct account_limits all_tenants;
	/* For each user with ACCESS_READ. */
	struct account_limits reader;
};

struct quota_account {
	LIST_ENTRY(quota_account) link;
	uid_t uid;
	enum access_level level;
	/* The shared account that is charged along with it, or NULL. */
	struct quota_account *parent;
	uint64_t connections_max;
	/* NULL if only connections are limited. */
	const struct account_limits *limits;
	uint64_t held[N_QUOTA_RESOURCES];
	/* CLOCK_MONOTONIC: when each bucket will be full again. */
	uint64_t refilled_ns[N_QUOTA_RATES];
};

/* All the accounts. They point into it, so it must not move. */
struct quotas {
	const struct quota_config *config;
	LIST_HEAD(, quota_account) users;
	/* The shared accounts. Each of the three is the parent of the one after it. */
	struct quota_account everyone;
	struct quota_account unprivileged;
	struct quota_account tenants;
};

void quotas_init(struct quotas *quotas, const struct quota_config *config,
                 uint64_t connections_max);
void quotas_deinit(struct quotas *quotas);

/* NULL without memory. The next call may free the account, unless it holds a connection by then. */
struct quota_account *quotas_get_account(struct quotas *quotas, const struct peer *peer);

/* Changes one holder's amount, unless that would exceed a limit. Lowering it always works. */
struct quota_limit quota_hold(struct quota_account *account, enum quota_resource resource,
                              uint64_t before, uint64_t after);

/* Returns the limit if the bucket, or that of a shared account, is empty. */
struct quota_limit quota_check(const struct quota_account *account, enum quota_rate rate);

/* The same, and takes one unit if there is one. */
struct quota_limit quota_spend(struct quota_account *account, enum quota_rate rate);

struct quota_timer {
	struct quota_account *account;
	uint64_t started_ns;
};

struct quota_timer quota_timer_start(struct quota_account *account);
void quota_timer_stop(struct quota_timer *timer);

/* Charges the account with the CPU time from here to the end of the scope. */
#define QUOTA_CHARGE_SCOPE(account) \
	_cleanup_(quota_timer_stop) struct quota_timer quota_timer_ = quota_timer_start(account)
