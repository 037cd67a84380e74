#include "daemon/varlink/quota.h"

#include "lib/base/clock.h"
#include "lib/base/list.h"

#include <stdlib.h>
#include <sys/param.h>

void quotas_init(struct quotas *quotas, const struct quota_config *config, uint64_t connections_max)
{
	*quotas = (struct quotas){
		.config = config,
		.everyone = { .connections_max = connections_max },
		.unprivileged = { .parent = &quotas->everyone,
		                  .connections_max = connections_max / 2 },
		.tenants = { .parent = &quotas->unprivileged,
		             .connections_max = connections_max / 4,
		             .limits = &config->all_tenants },
	};
}

void quotas_deinit(struct quotas *quotas)
{
	LIST_FOREACH_SAFE(account, &quotas->users, link)
		free(account);
}

static bool is_unused(const struct quota_account *account, uint64_t now_ns)
{
	for (size_t i = 0; i < N_QUOTA_RATES; i++)
		if (account->refilled_ns[i] > now_ns)
			return false;
	return account->held[QUOTA_CONNECTIONS] == 0;
}

struct quota_account *quotas_get_account(struct quotas *quotas, const struct peer *peer)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	LIST_FOREACH_SAFE(known, &quotas->users, link) {
		if (known->uid == peer->uid && known->level == peer->level)
			return known;
		if (is_unused(known, now_ns)) {
			LIST_REMOVE(known, link);
			free(known);
		}
	}

	struct quota_account *account = malloc(sizeof(*account));

	if (!account)
		return NULL;
	*account = (struct quota_account){ .uid = peer->uid, .level = peer->level };
	if (peer->level == ACCESS_CONTROL) {
		account->parent = &quotas->everyone;
		account->connections_max = UINT64_MAX;
	} else if (peer->level == ACCESS_READ) {
		account->parent = &quotas->unprivileged;
		account->connections_max = quotas->tenants.connections_max;
		account->limits = &quotas->config->reader;
	} else {
		account->parent = &quotas->tenants;
		account->connections_max = MAX(quotas->tenants.connections_max / 4, 1);
		account->limits = &quotas->config->tenant;
	}
	LIST_INSERT_HEAD(&quotas->users, account, link);
	return account;
}

static struct quota_limit limit_on(const struct quota_account *account,
                                   enum quota_resource resource)
{
	if (resource == QUOTA_CONNECTIONS)
		return (struct quota_limit){ "connections", account->connections_max };
	return account->limits ? account->limits->stream_items : (struct quota_limit){};
}

struct quota_limit quota_hold(struct quota_account *account, enum quota_resource resource,
                              uint64_t before, uint64_t after)
{
	for (const struct quota_account *each = account; each; each = each->parent) {
		const struct quota_limit limit = limit_on(each, resource);

		if (limit.name && each->held[resource] - before + after > limit.maximum)
			return limit;
	}
	for (; account; account = account->parent)
		account->held[resource] = account->held[resource] - before + after;
	return (struct quota_limit){};
}

struct quota_limit quota_check(const struct quota_account *account, enum quota_rate rate)
{
	for (; account && account->limits; account = account->parent) {
		const struct rate_limit *bucket = &account->limits->rates[rate];

		if (account->refilled_ns[rate] + bucket->unit_ns >
		    clock_now_ns(CLOCK_MONOTONIC) + bucket->burst_ns)
			return bucket->limit;
	}
	return (struct quota_limit){};
}

static void charge(struct quota_account *account, enum quota_rate rate, uint64_t amount)
{
	for (; account && account->limits; account = account->parent)
		if (account->limits->rates[rate].limit.name)
			account->refilled_ns[rate] =
				MAX(account->refilled_ns[rate], clock_now_ns(CLOCK_MONOTONIC)) +
				amount * account->limits->rates[rate].unit_ns;
}

struct quota_limit quota_spend(struct quota_account *account, enum quota_rate rate)
{
	const struct quota_limit limit = quota_check(account, rate);

	if (!limit.name)
		charge(account, rate, 1);
	return limit;
}

struct quota_timer quota_timer_start(struct quota_account *account)
{
	if (!account->limits)
		return (struct quota_timer){};
	return (struct quota_timer){ account, clock_now_ns(CLOCK_THREAD_CPUTIME_ID) };
}

void quota_timer_stop(struct quota_timer *timer)
{
	if (timer->account)
		charge(timer->account, QUOTA_CPU_TIME,
		       clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - timer->started_ns);
}
