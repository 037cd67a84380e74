#include "daemon/varlink/quota.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"

#include <stdlib.h>

enum {
	/* Enough for the largest answer that there is. */
	WATCHED_COUNTERS_MAX = 262144,
	/* How many users' worth all tenants have together. */
	TENANT_SHARES = 4
};

struct rate {
	struct quota_limit limit;
	/* How long one unit takes to pay off, and how far ahead an account may spend. */
	uint64_t unit_ns;
	uint64_t burst_ns;
};

static const struct rate tenant_rates[QUOTA_RATES] = {
	[QUOTA_READS] = { { "readsPerSecond", 20 }, NS_PER_S / 20, 50 * NS_PER_S / 20 },
	[QUOTA_REPORTS] = { { "reportsPerSecond", 2 }, NS_PER_S / 2, 30 * NS_PER_S / 2 },
	[QUOTA_TIME] = { { "cpuPercent", 10 }, 100 / 10, 5 * NS_PER_S },
};

static const struct rate shared_rates[QUOTA_RATES] = {
	[QUOTA_REPORTS] = { { "reportsPerSecond", 8 }, NS_PER_S / 8, 120 * NS_PER_S / 8 },
	[QUOTA_TIME] = { { "cpuPercent", 25 }, 100 / 25, 5 * NS_PER_S },
};

static const struct rate member_rates[QUOTA_RATES] = {
	[QUOTA_TIME] = { { "cpuPercent", 50 }, 100 / 50, 5 * NS_PER_S },
};

static const char *const stock_names[QUOTA_STOCKS] = {
	[QUOTA_CONNECTIONS] = "connections",
	[QUOTA_WATCHED_COUNTERS] = "watchedCounters",
};

void quotas_init(struct quotas *quotas, uint64_t connections_max)
{
	*quotas = (struct quotas){
		.everyone = { .held_max = { connections_max, UINT64_MAX } },
		.unprivileged = { .parent = &quotas->everyone,
		                  .held_max = { connections_max / 2, UINT64_MAX } },
		.tenants = { .parent = &quotas->unprivileged,
		             .held_max = { connections_max / 4,
		                           (uint64_t)TENANT_SHARES * WATCHED_COUNTERS_MAX },
		             .rates = shared_rates },
	};
}

void quotas_deinit(struct quotas *quotas)
{
	for (struct account *account = LIST_FIRST(&quotas->users), *next = NULL; account;
	     account = next) {
		next = LIST_NEXT(account, link);
		free(account);
	}
	LIST_INIT(&quotas->users);
}

static bool is_settled(const struct account *account, uint64_t now_ns)
{
	for (size_t i = 0; i < QUOTA_RATES; i++)
		if (account->paid_ns[i] > now_ns)
			return false;
	return account->held[QUOTA_CONNECTIONS] == 0;
}

static struct account account_for(struct quotas *quotas, enum access_level level)
{
	const uint64_t connections = quotas->tenants.held_max[QUOTA_CONNECTIONS];

	if (level == ACCESS_CONTROL)
		return (struct account){ .parent = &quotas->everyone,
			                 .held_max = { UINT64_MAX, UINT64_MAX } };
	if (level == ACCESS_READ)
		return (struct account){
			.parent = &quotas->unprivileged,
			.held_max = { connections, (uint64_t)TENANT_SHARES * WATCHED_COUNTERS_MAX },
			.rates = member_rates,
		};
	return (struct account){
		.parent = &quotas->tenants,
		.held_max = { MAX(connections / TENANT_SHARES, 1), WATCHED_COUNTERS_MAX },
		.rates = tenant_rates,
	};
}

struct account *quotas_find(struct quotas *quotas, const struct access *access)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (struct account *account = LIST_FIRST(&quotas->users), *next = NULL; account;
	     account = next) {
		next = LIST_NEXT(account, link);
		if (account->uid == access->peer.uid && account->level == access->level)
			return account;
		if (is_settled(account, now_ns)) {
			LIST_REMOVE(account, link);
			free(account);
		}
	}

	struct account *account = malloc(sizeof(*account));

	if (!account)
		return NULL;
	*account = account_for(quotas, access->level);
	account->uid = access->peer.uid;
	account->level = access->level;
	LIST_INSERT_HEAD(&quotas->users, account, link);
	return account;
}

struct quota_limit account_hold(struct account *account, enum quota_stock stock, uint64_t before,
                                uint64_t after)
{
	for (const struct account *payer = account; payer; payer = payer->parent)
		if (payer->held[stock] - before + after > payer->held_max[stock])
			return (struct quota_limit){ stock_names[stock], payer->held_max[stock] };
	for (; account; account = account->parent)
		account->held[stock] = account->held[stock] - before + after;
	return (struct quota_limit){};
}

struct quota_limit account_check(const struct account *account, enum quota_rate rate)
{
	for (; account && account->rates; account = account->parent) {
		const struct rate *terms = &account->rates[rate];

		if (account->paid_ns[rate] + terms->unit_ns >
		    clock_now_ns(CLOCK_MONOTONIC) + terms->burst_ns)
			return terms->limit;
	}
	return (struct quota_limit){};
}

static void account_charge(struct account *account, enum quota_rate rate, uint64_t amount)
{
	for (; account && account->rates; account = account->parent)
		if (account->rates[rate].limit.name)
			account->paid_ns[rate] =
				MAX(account->paid_ns[rate], clock_now_ns(CLOCK_MONOTONIC)) +
				amount * account->rates[rate].unit_ns;
}

struct quota_limit account_spend(struct account *account, enum quota_rate rate)
{
	const struct quota_limit limit = account_check(account, rate);

	if (!limit.name)
		account_charge(account, rate, 1);
	return limit;
}

struct stopwatch stopwatch_start(struct account *account)
{
	return account->rates ? (struct stopwatch){ account, clock_now_ns(CLOCK_THREAD_CPUTIME_ID) }
	                      : (struct stopwatch){};
}

void stopwatch_stop(struct stopwatch *stopwatch)
{
	if (stopwatch->account)
		account_charge(stopwatch->account, QUOTA_TIME,
		               clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - stopwatch->started_ns);
}
