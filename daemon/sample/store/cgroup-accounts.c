#include "daemon/sample/store/cgroup-accounts.h"

#include "lib/base/cleanup.h"

void cgroup_accounts_deinit(struct cgroup_accounts *accounts)
{
	id_map_deinit(&accounts->by_id);
	id_map_deinit(&accounts->groups_by_subtree);
	prioq_deinit(&accounts->groups);
}

static void group_free_if_empty(struct cgroup_accounts *accounts, struct account_group *group)
{
	if (group->accounts.count > 0)
		return;
	id_map_remove(&accounts->groups_by_subtree, group->subtree);
	prioq_remove(&accounts->groups, group->queue_index);
	prioq_deinit(&group->accounts);
	free(group);
}

static struct account_group *ensure_group(struct cgroup_accounts *accounts, uint64_t subtree)
{
	struct account_group *group = id_map_get(&accounts->groups_by_subtree, subtree);

	if (group)
		return group;
	group = calloc(1, sizeof(*group));
	if (!group ||
	    prioq_put(&accounts->groups, prioq_descending(0), group, &group->queue_index) < 0) {
		free(group);
		return NULL;
	}
	group->subtree = subtree;
	if (id_map_put(&accounts->groups_by_subtree, subtree, group) < 0)
		group_free_if_empty(accounts, TAKE(group));
	return group;
}

void *cgroup_accounts_add(struct cgroup_accounts *accounts, struct cgroup_key key, size_t size)
{
	struct account_group *group = ensure_group(accounts, key.subtree);

	if (!group)
		return NULL;

	struct cgroup_account *account = calloc(1, size);

	if (!account ||
	    prioq_put(&group->accounts, prioq_descending(0), account, &account->queue_index) < 0) {
		free(account);
		group_free_if_empty(accounts, group);
		return NULL;
	}
	account->id = key.id;
	account->group = group;
	if (id_map_put(&accounts->by_id, key.id, account) < 0)
		cgroup_accounts_remove(accounts, TAKE(account));
	return account;
}

void cgroup_accounts_remove(struct cgroup_accounts *accounts, struct cgroup_account *account)
{
	id_map_remove(&accounts->by_id, account->id);
	prioq_remove(&account->group->accounts, account->queue_index);
	group_free_if_empty(accounts, account->group);
	free(account);
}

void cgroup_accounts_charge(struct cgroup_accounts *accounts, struct cgroup_account *account,
                            size_t bytes, size_t group_bytes)
{
	struct account_group *group = account->group;

	account->bytes += bytes;
	prioq_update(&group->accounts, account->queue_index, prioq_descending(account->bytes));
	group->bytes += group_bytes;
	prioq_update(&accounts->groups, group->queue_index, prioq_descending(group->bytes));
}

void *cgroup_accounts_largest(const struct cgroup_accounts *accounts)
{
	const struct account_group *group = prioq_peek(&accounts->groups);

	return prioq_peek(&group->accounts);
}
