#include "lib/event/resolve.h"

#include "lib/base/error.h"
#include "lib/event/breakpoint.h"
#include "lib/event/constraints.h"
#include "lib/event/generic.h"
#include "lib/event/kvm.h"
#include "lib/event/name-lookup.h"
#include "lib/event/raw-config.h"
#include "lib/event/tracepoint.h"
#include "lib/event/unknown-name.h"

/* The state of encoding one event. */
struct event_resolver {
	const struct pmud_encoder *encoder;
	const struct syntax_event *text;
	const char *group_modifiers;
	/* The text names no PMU. */
	bool bare;
	/* The name, which is NULL if there are only terms, and the terms beside it. */
	const char *name;
	struct syntax_terms terms;

	struct pmud_event *event;
	size_t n_parts;
	struct pmud_error *error;
};

static bool is_x86_hybrid(const struct pmud_encoder *encoder)
{
	return encoder->pmus->n_cores > 1 && encoder->cpu.vendor != CPU_VENDOR_NOT_X86;
}

static bool parse_raw(const char *name, uint64_t *ret)
{
	return (name[0] == 'r' || name[0] == 'R') && text_to_u64(name + 1, 16, ret) == 0;
}

/* An event without a PMU's terms, such as a generic one, takes only those that every PMU has. */
static int apply_terms(const struct event_resolver *resolver, const struct name_lookup *lookup)
{
	static const struct sysfs_pmu no_terms = { .name = "event's" };
	struct pmud_event *event = lookup->event;
	const bool generic = event->source == EVENT_SOURCE_GENERIC;
	const size_t count = resolver->terms.count;
	int r = 0;

	/*
	 * As in perf, terms that set a whole word (config=, config1=...) are applied first,
	 * wherever they stand. The other terms then change fields within those words.
	 */
	for (size_t i = 0; r >= 0 && i < 2 * count; i++) {
		const struct syntax_term *term = &resolver->terms.items[i < count ? i : i - count];

		if (sysfs_pmu_has_term(&no_terms, term->key) != (i < count))
			continue;
		if (lookup->pmu && !generic)
			r = sysfs_pmu_apply_term(&lookup->pmu->sysfs, term, event, lookup->error);
		else if (sysfs_pmu_has_term(&no_terms, term->key))
			r = sysfs_pmu_apply_term(&no_terms, term, event, lookup->error);
		else if ((r = event_ignore_sampling_term(event, term->key, lookup->error)) == 0)
			r = error_set(lookup->error, -EINVAL,
			              "%s is an event, not a PMU, and takes no term '%.80s'",
			              resolver->name ? resolver->name : resolver->text->head,
			              term->key);
	}
	return r;
}

/* The PMU that counts the part, if that is a core PMU. */
static const struct pmu *core_pmu_of(const struct pmu_set *pmus, const struct pmud_event *part)
{
	const struct pmu *pmu = pmu_set_find(pmus, part->pmu);

	if (pmu)
		return pmu->core ? pmu : NULL;
	return text_equal(part->pmu, "cpu") ? pmus->items : NULL;
}

/* Adds what the kernel will do with a core PMU's event: its counters and its register value. */
static int finish_core_part(const struct pmud_encoder *encoder, const struct name_lookup *lookup)
{
	struct pmud_event *part = lookup->event;
	const struct pmu *pmu = core_pmu_of(encoder->pmus, part);

	if (!pmu)
		return 0;
	if (encoder->kvm_mediated && kvm_leave_out_guests(part, &lookup->modifiers) < 0)
		return -ENOMEM;
	constraints_apply(part, encoder->cpu.vendor, pmu->core);
	return raw_config_finish(part, &encoder->cpu, pmu);
}

/* Applies what follows the name, and moves the part into the event. */
static int add_part(struct event_resolver *resolver, struct name_lookup *lookup)
{
	struct pmud_event *part = lookup->event;
	int r = apply_terms(resolver, lookup);

	if (r >= 0 && resolver->text->modifiers)
		r = modifiers_add(&lookup->modifiers, resolver->text->modifiers, lookup->error);
	generic_check_clock(part, &lookup->modifiers);
	if (r >= 0 && resolver->group_modifiers)
		r = modifiers_add(&lookup->modifiers, resolver->group_modifiers, lookup->error);
	if (r >= 0)
		r = modifiers_apply(&lookup->modifiers, part, lookup->error);
	if (r >= 0)
		r = generic_check_modes(part, &lookup->modifiers, lookup->error);
	if (r < 0)
		return r;
	if (part->host_wide && (part->attr.exclude_user || part->attr.exclude_kernel))
		return error_set(
			lookup->error, -EINVAL,
			"the %s PMU cannot tell user mode from the kernel; take the modifier away",
			part->pmu);

	if (finish_core_part(resolver->encoder, lookup) < 0 ||
	    (resolver->n_parts > 0 && event_add_part(resolver->event, part) < 0))
		return error_oom(lookup->error);
	if (resolver->n_parts++ == 0) {
		*resolver->event = *part;
		*part = (struct pmud_event){};
	}
	return 1;
}

/* Returns 1, or 0 if that PMU lacks the name. */
static int encode_on(struct event_resolver *resolver, struct pmu *pmu, struct pmud_error *error)
{
	_cleanup_(event_deinit) struct pmud_event part = { .scale = 1 };
	struct name_lookup lookup = { .encoder = resolver->encoder,
		                      .pmu = pmu,
		                      .terms = &resolver->terms,
		                      .bare = resolver->bare,
		                      .event = &part,
		                      .error = error };
	int r = pmu_set_load_pmu(resolver->encoder->pmus, pmu, error);

	/* If the text names no PMU, one with invalid sysfs files must not end the search. */
	if (r < 0)
		return resolver->bare && !error_is_shortage(r) ? 0 : r;
	if (resolver->name && (r = name_lookup_encode(&lookup, resolver->name)) <= 0)
		return r;
	if (!resolver->name)
		name_lookup_set_pmu(&lookup);
	return add_part(resolver, &lookup);
}

/*
 * On an x86 hybrid, a raw code means a different event on each type of core, so only the first core
 * PMU counts it.
 */
static int keep_to_big_cores(struct event_resolver *resolver)
{
	const struct pmu_set *pmus = resolver->encoder->pmus;
	struct pmud_event *event = resolver->event;

	if (!is_x86_hybrid(resolver->encoder))
		return 1;
	event_set_pmu(event, pmus->items[0].name, pmus->items[0].sysfs.type);
	event->coverage = EVENT_COVERS_FOUND;
	if (event_warn(event,
	               "a raw code is one core type's, so only %s counts it and it will be "
	               "partial; write %s/.../ and %s/.../ with one name= to sum both",
	               pmus->items[0].name, pmus->items[0].name, pmus->items[1].name) < 0)
		return error_oom(resolver->error);
	return 1;
}

static int encode_on_cores(struct event_resolver *resolver)
{
	const struct pmu_set *pmus = resolver->encoder->pmus;
	struct pmud_error cause = {};
	int failure = 0;

	for (size_t i = 0; i < pmus->n_cores; i++) {
		const int r = encode_on(resolver, &pmus->items[i], &cause);

		if (error_is_shortage(r) || (r < 0 && failure == 0))
			failure = error_set(resolver->error, r, "%s", cause.message);
		if (error_is_shortage(r))
			return r;
		/*
		 * The encoding is the same on every type of core, or is not for a core PMU at all.
		 */
		if (r > 0 && !text_equal(resolver->event->pmu, pmus->items[i].name) &&
		    resolver->n_parts == 1)
			return 1;
	}
	if (resolver->n_parts == 0)
		return failure;
	if (pmus->n_cores == 1)
		return 1;

	resolver->event->coverage = EVENT_COVERS_FOUND;
	for (size_t i = 0; i < pmus->n_cores; i++)
		if (!event_part_on(resolver->event, pmus->items[i].name) &&
		    event_warn(resolver->event, "the %s PMU lacks it, so it will be partial",
		               pmus->items[i].name) < 0)
			return error_oom(resolver->error);
	return 1;
}

/*
 * Tries the PMUs of that kind other than core PMUs, or those of every kind if kind is NULL. Only
 * host-wide PMUs can share an event, since the counts of any others would be summed.
 */
static int encode_on_others(struct event_resolver *resolver, const char *kind)
{
	const struct pmu_set *pmus = resolver->encoder->pmus;

	for (size_t i = pmus->n_cores; i < pmus->count; i++) {
		struct pmu *pmu = &pmus->items[i];

		if ((kind && !pmu_is_instance_of(pmu, kind)) ||
		    (resolver->n_parts > 0 && pmu_set_load_pmu(pmus, pmu, NULL) == 0 &&
		     !pmu->sysfs.host_wide))
			continue;

		const int r = encode_on(resolver, pmu, resolver->error);

		if (r < 0 || (r > 0 && !resolver->event->host_wide))
			return r;
	}
	return resolver->n_parts > 0;
}

static int encode_perfevtsel(struct event_resolver *resolver, struct name_lookup *lookup)
{
	const enum cpu_vendor vendor = resolver->encoder->cpu.vendor;
	struct syntax_terms *terms = &resolver->terms;
	uint64_t reg = 0;

	if (terms->count == 0 || terms->items[0].value ||
	    text_to_u64(terms->items[0].key, 16, &reg) < 0 ||
	    (terms->count > 1 && !terms->items[1].value))
		return error_set(
			resolver->error, -EINVAL,
			"expected one 64-bit hexadecimal value, as in perfevtsel/0x5300c0/");
	memmove(terms->items, terms->items + 1, --terms->count * sizeof(terms->items[0]));

	if (raw_config_from_perfevtsel(lookup->event,
	                               vendor == CPU_VENDOR_NOT_X86 ? CPU_VENDOR_INTEL : vendor,
	                               reg) < 0)
		return error_oom(resolver->error);
	lookup->event->foreign = vendor == CPU_VENDOR_NOT_X86;
	return 1;
}

/* rNNN, perf's TYPE:CONFIG, and the software events. */
static int encode_plain(const struct event_resolver *resolver, struct name_lookup *lookup)
{
	_cleanup_free_ char *copy = strdup(resolver->text->head);
	struct pmud_event *event = lookup->event;
	struct pmud_event generic = {};
	char *rest = copy;
	const char *first = strsep(&rest, ":");
	uint64_t type = PERF_TYPE_RAW;
	uint64_t config = 0;

	if (!copy)
		return error_oom(resolver->error);

	if (generic_encode(first, &generic) && event_is_software(&generic)) {
		generic_encode(first, event);
	} else if (parse_raw(first, &config) ||
	           (rest && text_to_u64(first, 0, &type) == 0 && type <= UINT32_MAX &&
	            text_to_u64(strsep(&rest, ":"), 0, &config) == 0)) {
		encoder_set_type(resolver->encoder, event, (uint32_t)type);
		event->attr.config = config;
	} else {
		return 0;
	}
	return rest && modifiers_add(&lookup->modifiers, rest, resolver->error) < 0 ? -EINVAL : 1;
}

/*
 * Encodes the forms that need no look-up on a PMU: mem:, perfevtsel/.../ and those of
 * encode_plain(), or a tracepoint if as_tracepoint is set.
 */
static int encode_special(struct event_resolver *resolver, bool as_tracepoint)
{
	_cleanup_(event_deinit) struct pmud_event part = { .scale = 1 };
	struct name_lookup lookup = { .event = &part, .error = resolver->error };
	const char *head = resolver->text->head;
	const char *address = text_after_fold(head, "mem:");
	int r = 0;

	if (as_tracepoint)
		r = tracepoint_encode(resolver->encoder->sysfs, head, &part, &lookup.modifiers,
		                      resolver->error);
	else if (address)
		r = breakpoint_encode(address, &part, &lookup.modifiers, resolver->error) < 0
		            ? -EINVAL
		            : 1;
	else if (text_equal_fold(head, "perfevtsel"))
		r = encode_perfevtsel(resolver, &lookup);
	else
		r = encode_plain(resolver, &lookup);

	if (r > 0)
		r = add_part(resolver, &lookup);
	return r > 0 && resolver->event->attr.type == PERF_TYPE_RAW ? keep_to_big_cores(resolver)
	                                                            : r;
}

static int encode_name(struct event_resolver *resolver)
{
	int r = encode_special(resolver, false);

	resolver->bare = true;
	resolver->name = resolver->text->head;
	if (r == 0)
		r = encode_on_cores(resolver);
	if (r == 0)
		r = encode_on_others(resolver, NULL);
	if (r == 0)
		r = encode_special(resolver, true);
	if (r == -ENOENT)
		unknown_name_add_hint(resolver->encoder, resolver->name, resolver->error);
	if (r != 0)
		return r;
	return resolver->text->modifiers
	               ? unknown_name_pmu_or_event(resolver->encoder, resolver->name,
	                                           resolver->error)
	               : unknown_name_event(resolver->encoder, NULL, resolver->name,
	                                    resolver->error);
}

/* Moves the event's name, if there is one, from the terms between the slashes to resolver->name. */
static int extract_name(struct event_resolver *resolver, struct pmu *pmu)
{
	const struct syntax_terms all = resolver->terms;
	struct pmud_event scratch = {};
	uint64_t config = 0;
	const int r = pmu_set_load_pmu(resolver->encoder->pmus, pmu, resolver->error);

	if (r < 0)
		return r;
	if (all.count == 0)
		return error_set(resolver->error, -EINVAL, "no event is named between the slashes");

	resolver->terms.count = 0;
	for (size_t i = 0; i < all.count; i++) {
		const struct syntax_term *term = &all.items[i];
		const bool is_name = !term->value &&
		                     (sysfs_pmu_find_alias(&pmu->sysfs, term->key) ||
		                      (!sysfs_pmu_has_term(&pmu->sysfs, term->key) &&
		                       !parse_raw(term->key, &config) &&
		                       event_ignore_sampling_term(&scratch, term->key, NULL) == 0));

		event_deinit(&scratch);
		if (is_name && resolver->name && sysfs_pmu_find_alias(&pmu->sysfs, term->key))
			return error_set(resolver->error, -EINVAL,
			                 "%s and %s are two events; give each its own slashes",
			                 resolver->name, term->key);
		if (is_name && !resolver->name)
			resolver->name = term->key;
		else
			resolver->terms.items[resolver->terms.count++] = *term;
	}
	return 0;
}

/* The PMU that the head names, or the first instance if the head names a kind of PMU. */
static struct pmu *find_pmu(const struct event_resolver *resolver, bool *ret_exact)
{
	const struct pmu_set *pmus = resolver->encoder->pmus;
	const char *head = resolver->text->head;
	struct pmu *pmu = pmu_set_find(pmus, head);

	*ret_exact = pmu != NULL;
	if (!pmu && text_equal_fold(head, "cpu"))
		return pmus->items;
	for (size_t i = pmus->n_cores; !pmu && i < pmus->count; i++)
		if (pmu_is_instance_of(&pmus->items[i], head))
			pmu = &pmus->items[i];
	return pmu;
}

static int encode_in_pmu(struct event_resolver *resolver, struct pmu *pmu, bool exact)
{
	int r = extract_name(resolver, pmu);

	if (r < 0)
		return r;
	if (!exact && !pmu->core)
		r = encode_on_others(resolver, resolver->text->head);
	else if (!exact && resolver->name)
		r = encode_on_cores(resolver);
	else
		r = encode_on(resolver, pmu, resolver->error);

	if (r == 0)
		return unknown_name_event(resolver->encoder, pmu, resolver->name, resolver->error);
	if (r < 0 || !pmu->core || resolver->encoder->pmus->n_cores == 1 ||
	    (!exact && resolver->name))
		return r;
	resolver->event->coverage = exact ? EVENT_COVERS_NAMED : EVENT_COVERS_FOUND;
	return exact ? 1 : keep_to_big_cores(resolver);
}

int resolve_event(const struct pmud_encoder *encoder, const struct syntax_event *text,
                  const char *group_modifiers, struct pmud_event *event, struct pmud_error *error)
{
	struct event_resolver resolver = { .encoder = encoder,
		                           .text = text,
		                           .group_modifiers = group_modifiers,
		                           .terms = text->terms,
		                           .event = event,
		                           .error = error };
	bool exact = false;
	struct pmu *pmu = text->modifiers ? find_pmu(&resolver, &exact) : NULL;
	const int r = pmu ? encode_in_pmu(&resolver, pmu, exact) : encode_name(&resolver);

	if (r < 0)
		event_deinit(event);
	return r < 0 ? r : 0;
}
