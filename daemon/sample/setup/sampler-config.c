#include "daemon/sample/setup/sampler-config.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"

struct resolver {
	const struct pmud_encoder *encoder;
	const char *refusal;
};

void menu_deinit(struct menu *menu)
{
	for (size_t i = 0; i < menu->n_lines; i++)
		profile_unref(menu->lines[i].profile);
	free(menu->lines);
	free(menu->orders);
	*menu = (struct menu){};
}

static void resolve(struct order *order, const struct resolver *resolver)
{
	const struct sampling_request *request = &order->request;
	const char *text = request->event ? request->event : "";

	if (resolver->refusal)
		order->failure = error_set(&order->reason, -EOPNOTSUPP, "%s", resolver->refusal);
	else
		order->failure = recipe_choose(&order->recipe, resolver->encoder, request, -1,
		                               &order->reason);
	order->recipe.kind = request->kind;
	order->identity = order->failure == 0
	                          ? recipe_identity(&order->recipe)
	                          : hash_add_text(hash_add(request->kind, request->branch_filter),
	                                          text, strlen(text));
}

static bool same_terms(const struct sampling_request *a, const struct sampling_request *b)
{
	return a->frequency == b->frequency && a->period == b->period &&
	       a->min_latency == b->min_latency && a->branch_filter == b->branch_filter &&
	       a->lbr_call_stack == b->lbr_call_stack;
}

static const struct sampling_request *request_of(const struct menu_line *line)
{
	return &line->profile->sampling.of[line->kind].request;
}

/* Finds the order for the menu's last line, or makes it. */
static int place(struct menu *menu, const struct resolver *resolver)
{
	struct menu_line *line = &menu->lines[menu->n_lines - 1];
	const struct sampling_request *request = request_of(line);

	/* A thousand profiles may say the same, and the kernel need only be asked once. */
	for (const struct menu_line *other = menu->lines; other < line; other++) {
		line->order = other->order;
		if (sampling_request_same_event(request_of(other), request) &&
		    request_of(other)->branch_filter == request->branch_filter)
			return 0;
	}

	struct order *order = ARRAY_APPEND(menu->orders, menu->n_orders);

	if (!order)
		return -ENOMEM;
	order->request = *request;
	resolve(order, resolver);
	for (line->order = 0; menu->orders[line->order].identity != order->identity;)
		line->order++;
	if (line->order == SAMPLERS_MAX)
		line->order = SIZE_MAX;
	if (line->order != menu->n_orders - 1)
		menu->n_orders--;
	return 0;
}

static void widen(struct order *order, const struct sampling_request *request)
{
	order->is_compromise |= !same_terms(&order->request, request);
	sampling_request_merge(&order->request, request);
}

/* A CPU has one set of branch records and one filter for it, whichever events read them. */
static void share_branch_records(struct menu *menu, const struct order *owner)
{
	for (struct order *order = menu->orders; order < menu->orders + menu->n_orders; order++) {
		struct sampling_request terms = order->request;

		/* A filter that was refused must not pass for another section's. */
		if (order->failure != 0)
			continue;
		if (terms.kind == SAMPLE_BRANCHES)
			terms.branch_filter = owner->request.branch_filter;
		terms.lbr_call_stack = false;
		widen(order, &terms);
	}
}

int menu_init(struct menu *menu, struct profile *const *profiles, size_t count,
              const struct pmud_encoder *encoder, const char *refusal)
{
	const struct resolver resolver = { encoder, refusal };

	for (size_t i = 0; i < count * N_SAMPLE_KINDS; i++) {
		struct profile *profile = profiles[i / N_SAMPLE_KINDS];
		const enum sample_kind kind = (enum sample_kind)(i % N_SAMPLE_KINDS);

		if (profile->sampling.of[kind].line == 0)
			continue;

		struct menu_line *line = ARRAY_APPEND(menu->lines, menu->n_lines);

		if (!line)
			return -ENOMEM;
		*line = (struct menu_line){ profile_ref(profile), kind, SIZE_MAX };
		if (place(menu, &resolver) < 0)
			return -ENOMEM;
		if (line->order != SIZE_MAX)
			widen(&menu->orders[line->order], request_of(line));
	}

	for (size_t i = 0; i < menu->n_orders; i++)
		if (menu->orders[i].request.kind == SAMPLE_BRANCHES && menu->orders[i].failure == 0)
			share_branch_records(menu, &menu->orders[i]);
	for (size_t i = 0; i < menu->n_orders; i++)
		if (menu->orders[i].is_compromise)
			resolve(&menu->orders[i], &resolver);
	return 0;
}
