#include "daemon/sample/setup/reconcile.h"

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

static struct sampler *add_sampler(struct sampling *sampling, size_t slot)
{
	sampling->samplers[slot] = malloc(sizeof(struct sampler));
	if (sampling->samplers[slot])
		sampler_init(sampling->samplers[slot], &sampling->site,
		             slot < SAMPLERS_MAX ? 1U << slot : 0);
	else
		sampling->short_of_memory = true;
	return sampling->samplers[slot];
}

static void remove_sampler(struct sampling *sampling, size_t slot)
{
	if (sampling->samplers[slot])
		sampler_deinit(sampling->samplers[slot]);
	free(TAKE(sampling->samplers[slot]));
}

void lineup_match(struct sampling *sampling)
{
	const struct menu *menu = &sampling->menu;
	uint32_t kept = 0;

	for (size_t i = 0; i < SAMPLERS_MAX; i++) {
		sampling->served_by[i] = NULL;
		for (size_t slot = 0; i < menu->n_orders && slot < SAMPLERS_MAX; slot++) {
			struct sampler *sampler = sampling->samplers[slot];

			if (sampler && !(kept & sampler->bit) && !sampling->served_by[i] &&
			    sampler->origin.identity == menu->orders[i].identity) {
				sampling->served_by[i] = sampler;
				kept |= sampler->bit;
			}
		}
	}

	for (size_t slot = 0; slot < SAMPLERS_MAX; slot++)
		if (sampling->samplers[slot] && !(kept >> slot & 1))
			sampling->samplers[slot]->recipe.n_events = 0;
}

static void serve(struct sampling *sampling, size_t index)
{
	const struct order *order = &sampling->menu.orders[index];
	size_t slot = 0;

	while (!sampling->served_by[index] && sampling->samplers[slot])
		slot++;
	if (!sampling->served_by[index])
		sampling->served_by[index] = add_sampler(sampling, slot);

	struct sampler *sampler = sampling->served_by[index];

	if (!sampler)
		return;
	sampler->recipe = order->recipe;
	sampler->failure = order->failure;
	sampler->reason = order->reason;
	sampler->origin = (struct origin){
		.kind = order->request.kind,
		.identity = order->identity,
		.name_key = hash_add_text(0, order->recipe.name, strlen(order->recipe.name)),
		.description = order->recipe.description,
		.note = order->recipe.note,
	};
	memcpy(sampler->origin.name, order->recipe.name, sizeof(sampler->origin.name));
}

/* One event on each CPU tells of processes and cgroups, for all the samplers. */
static void serve_sideband(struct sampling *sampling)
{
	uint32_t kinds = 0;

	for (size_t i = 0; i < sampling->menu.n_orders; i++)
		if (sampling->menu.orders[i].failure == 0)
			kinds |= 1U << sampling->menu.orders[i].request.kind;
	if (kinds == 0) {
		remove_sampler(sampling, SAMPLERS_MAX);
		processes_expire(&sampling->processes, UINT64_MAX);
		return;
	}

	struct sampler *sampler = sampling_sideband(sampling) ? sampling_sideband(sampling)
	                                                      : add_sampler(sampling, SAMPLERS_MAX);

	if (sampler)
		recipe_for_sideband(&sampler->recipe, kinds & 1U << SAMPLE_MEMORY);
}

static void cover(struct sampling *sampling)
{
	_cleanup_(coverage_deinit) struct coverage before = sampling->coverage;

	sampling->coverage = (struct coverage){};
	for (size_t i = 0; i < sampling->menu.n_lines; i++) {
		const struct menu_line *line = &sampling->menu.lines[i];
		const struct sampler *sampler =
			line->order < SAMPLERS_MAX ? sampling->served_by[line->order] : NULL;

		if (coverage_add(&sampling->coverage, line->profile, line->kind,
		                 sampler ? sampler->bit : 0) < 0)
			sampling->short_of_memory = true;
	}
	roster_follow_coverage(&sampling->roster, &before);
}

static bool is_serving(const struct sampling *sampling, const struct sampler *sampler)
{
	for (size_t i = 0; i < SAMPLERS_MAX; i++)
		if (sampling->served_by[i] == sampler)
			return true;
	return false;
}

void lineup_fill(struct sampling *sampling)
{
	for (size_t slot = 0; slot < SAMPLERS_MAX; slot++)
		if (!is_serving(sampling, sampling->samplers[slot]))
			remove_sampler(sampling, slot);
	for (size_t i = 0; i < sampling->menu.n_orders; i++)
		serve(sampling, i);
	serve_sideband(sampling);
	cover(sampling);
}

void lineup_clear(struct sampling *sampling)
{
	for (size_t slot = 0; slot < SAMPLER_SLOTS; slot++)
		remove_sampler(sampling, slot);
}
