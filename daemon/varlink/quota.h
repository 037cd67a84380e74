/*
 * What each user has of the daemon. root has an account too, but no limits.
 *
 * An account outlives its user's connections until its rates have recovered, so connecting again
 * gains nothing. One person may have thousands of UIDs, so all tenants also share an account.
 */
#pragma once

#include "daemon/api/access.h"

#include <sys/queue.h>

enum quota_rate {
	/* Charged 1 for each. */
	QUOTA_READS,
	QUOTA_REPORTS,
	/* Charged the nanoseconds of the daemon's own thread. */
	QUOTA_TIME,
	QUOTA_RATES
};

enum quota_stock {
	QUOTA_CONNECTIONS,
	QUOTA_WATCHED_COUNTERS,
	QUOTA_STOCKS
};

/* For LimitExceeded. name is NULL if none is. */
struct quota_limit {
	const char *name;
	uint64_t maximum;
};

struct account {
	LIST_ENTRY(account) link;
	uid_t uid;
	enum access_level level;
	/* The wider one that is charged along with it, or NULL. */
	struct account *parent;
	uint64_t held[QUOTA_STOCKS];
	uint64_t held_max[QUOTA_STOCKS];
	/* CLOCK_MONOTONIC: when all that it has spent is paid off. */
	uint64_t paid_ns[QUOTA_RATES];
	/* NULL if it has no rates. */
	const struct rate *rates;
};

/* It must not move. */
struct quotas {
	LIST_HEAD(, account) users;
	/* Each is the parent of the next. */
	struct account everyone;
	struct account unprivileged;
	struct account tenants;
};

void quotas_init(struct quotas *quotas, uint64_t connections_max);
void quotas_deinit(struct quotas *quotas);

/* NULL without memory. It may be freed at the next call, unless it holds a connection by then. */
struct account *quotas_find(struct quotas *quotas, const struct access *access);

/* Changes what one holder has, unless that passes a limit. Lowering it always works. */
struct quota_limit account_hold(struct account *account, enum quota_stock stock, uint64_t before,
                                uint64_t after);

struct quota_limit account_check(const struct account *account, enum quota_rate rate);

/* Charges 1, unless the rate is used up. */
struct quota_limit account_spend(struct account *account, enum quota_rate rate);

/* Put it in a scope, with _cleanup_(stopwatch_stop), to charge the time that the scope takes. */
struct stopwatch {
	struct account *account;
	uint64_t started_ns;
};

struct stopwatch stopwatch_start(struct account *account);
void stopwatch_stop(struct stopwatch *stopwatch);
