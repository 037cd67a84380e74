#include "event/encoder.h"

#include "base/array.h"
#include "base/error.h"
#include "event/generic.h"
#include "event/libpfm-models.h"
#include "event/libpfm.h"
#include "event/raw.h"
#include "event/sysfs-pmu.h"

#include <sys/stat.h>

/* One event on its way from text to encoding. */
struct job {
	const struct pmud_encoder *encoder;
	const struct text_list *pmus;
	struct pmud_event *event;
	struct modifiers modifiers;
	struct pmud_error *error;
};

int pmud_encoder_new(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                     struct pmud_error *error)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = calloc(1, sizeof(*encoder));
	struct stat status;

	if (!encoder)
		return error_oom(error);
	if (sysfs && stat(sysfs, &status) < 0)
		return error_set(error, error_errno(), "cannot use %s as sysfs: %m", sysfs);
	if (sysfs && !S_ISDIR(status.st_mode))
		return error_set(error, -ENOTDIR, "cannot use %s as sysfs: not a folder", sysfs);

	encoder->sysfs = strdup(sysfs ? sysfs : "/sys");
	if (!encoder->sysfs)
		return error_oom(error);

	cpu_model_init_host(&encoder->cpu, encoder->sysfs);
	encoder->for_host = !cpu || cpu_model_matches(&encoder->cpu, cpu);
	encoder->ignore_core_pmus = !encoder->for_host && !sysfs;
	if (cpu) {
		const int r = cpu_model_parse(cpu, &encoder->cpu, error);

		if (r < 0)
			return r;
	}
	*ret = TAKE(encoder);
	return 0;
}

void pmud_encoder_free(struct pmud_encoder *encoder)
{
	if (encoder)
		free(encoder->sysfs);
	free(encoder);
}

static bool may_use_pmu(const struct pmud_encoder *encoder, const char *name)
{
	return !encoder->ignore_core_pmus || !sysfs_pmu_is_core(encoder->sysfs, name);
}

static const char *find_pmu(const struct job *job, const char *name)
{
	for (size_t i = 0; i < job->pmus->count; i++)
		if (text_equal_fold(job->pmus->items[i], name))
			return may_use_pmu(job->encoder, name) ? job->pmus->items[i] : NULL;
	return NULL;
}

static int encode_in_pmu(struct job *job, const struct sysfs_pmu *pmu,
                         const struct syntax_terms *terms)
{
	if (terms->count == 0)
		return error_set(job->error, -EINVAL, "no event is named between the slashes");
	if (sysfs_pmu_is_core(job->encoder->sysfs, pmu->name))
		job->event->vendor = job->encoder->cpu.vendor;
	return sysfs_pmu_encode(pmu, terms, job->event, job->error);
}

/* Returns 1, or 0 if no PMU has the alias. Core PMUs come first, as they can count cgroups. */
static int encode_alias(struct job *job, const char *name, struct suggestion *suggestion)
{
	const struct syntax_terms terms = { .items = { { .key = name } }, .count = 1 };
	const size_t n_pmus = job->pmus->count;

	for (size_t turn = 0; turn < 2 * n_pmus; turn++) {
		const bool core_turn = turn < n_pmus;
		const char *pmu_name = job->pmus->items[core_turn ? turn : turn - n_pmus];
		_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};

		if (sysfs_pmu_is_core(job->encoder->sysfs, pmu_name) != core_turn ||
		    !may_use_pmu(job->encoder, pmu_name))
			continue;

		int r = sysfs_pmu_init(&pmu, job->encoder->sysfs, pmu_name, job->error);

		/* A PMU that is described badly must not hide the names of the others. */
		if (error_is_shortage(r))
			return r;
		if (r >= 0 && sysfs_pmu_find_alias(&pmu, name)) {
			r = encode_in_pmu(job, &pmu, &terms);
			return r < 0 ? r : 1;
		}
		suggestion_offer_list(suggestion, &pmu.aliases);
	}
	return 0;
}

static bool encode_raw(struct job *job, const char *name)
{
	uint64_t config = 0;

	if ((name[0] != 'r' && name[0] != 'R') || text_to_u64(name + 1, 16, &config) < 0)
		return false;
	event_set_pmu(job->event, "cpu", PERF_TYPE_RAW);
	job->event->attr.config = config;
	job->event->vendor = job->encoder->cpu.vendor;
	return true;
}

static int encode_name(struct job *job, const char *text)
{
	const struct libpfm_target target = { libpfm_model_for(&job->encoder->cpu),
		                              job->encoder->for_host };
	const size_t length = strcspn(text, ":");
	_cleanup_free_ char *name = strndup(text, length);
	struct suggestion suggestion = { .typed = name };
	int r = 0;

	if (!name)
		return error_oom(job->error);

	if (!strstr(text, "::")) {
		generic_suggest(&suggestion);
		if (generic_encode(name, job->event) || encode_raw(job, name))
			r = 1;
		else
			r = encode_alias(job, name, &suggestion);
		if (r != 0)
			return r < 0 ? r
			             : modifiers_add(&job->modifiers,
			                             text + length + (text[length] == ':'),
			                             job->error);
	}

	r = libpfm_encode(&target, text, job->event, &job->modifiers, job->error);
	if (r != 0)
		return r;

	if (suggestion.hint[0] == '\0')
		name[strcspn(name, ".")] = '\0';
	libpfm_suggest(&target, &suggestion);
	if (suggestion.hint[0] != '\0')
		return error_set(job->error, -ENOENT, "unknown event%s", suggestion.hint);
	return error_set(job->error, -ENOENT,
	                 "unknown event: it is not generic, not in sysfs, and not among libpfm4's "
	                 "names for %s",
	                 job->encoder->cpu.name);
}

static int encode_perfevtsel(struct job *job, const struct syntax_terms *terms)
{
	const enum cpu_vendor vendor = job->encoder->cpu.vendor;
	uint64_t reg = 0;

	if (terms->count != 1 || terms->items[0].value ||
	    text_to_u64(terms->items[0].key, 16, &reg) < 0)
		return error_set(
			job->error, -EINVAL,
			"expected one 64-bit hexadecimal value, as in perfevtsel/0x5300c0/");
	if (raw_from_perfevtsel(job->event,
	                        vendor == CPU_VENDOR_NOT_X86 ? CPU_VENDOR_INTEL : vendor, reg) < 0)
		return error_oom(job->error);
	job->event->foreign = vendor == CPU_VENDOR_NOT_X86;
	return 0;
}

/* As in cycles/period=1000/, where the name has already said all that there is to encode. */
static int check_terms_of_name(struct job *job, const char *name, const struct syntax_terms *terms)
{
	for (size_t i = 0; i < terms->count; i++) {
		const int r =
			event_ignore_sampling_term(job->event, terms->items[i].key, job->error);

		if (r < 0)
			return r;
		if (r == 0)
			return error_set(job->error, -EINVAL,
			                 "%s is an event, not a PMU, and takes no term '%.80s'",
			                 name, terms->items[i].key);
	}
	return 0;
}

static int encode_terms(struct job *job, const char *name, const struct syntax_terms *terms)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};
	struct suggestion suggestion = { .typed = name };
	const enum cpu_vendor vendor = job->encoder->cpu.vendor;
	const char *listed = find_pmu(job, name);
	int r = 0;

	if (listed) {
		r = sysfs_pmu_init(&pmu, job->encoder->sysfs, listed, job->error);
	} else if (text_equal_fold(name, "cpu") && vendor != CPU_VENDOR_NOT_X86) {
		r = sysfs_pmu_init_x86(&pmu, vendor, job->error);
	} else if (generic_encode(name, job->event) || encode_raw(job, name)) {
		return check_terms_of_name(job, name, terms);
	} else {
		if (!text_equal_fold(name, "cpu"))
			suggestion_offer(&suggestion, "cpu");
		suggestion_offer(&suggestion, "perfevtsel");
		suggestion_offer_list(&suggestion, job->pmus);

		/* With nothing like it here, it is more likely another host's than a typo. */
		return error_set(job->error, suggestion.hint[0] ? -ENOENT : -ENODEV,
		                 "there is no PMU '%.80s' here%s", name, suggestion.hint);
	}
	return r < 0 ? r : encode_in_pmu(job, &pmu, terms);
}

/* The bits that the event's PMU lists in sysfs, or 0 where that says nothing about the event. */
static uint64_t format_mask(const struct job *job)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};

	if (job->event->vendor != CPU_VENDOR_INTEL || job->event->foreign ||
	    !find_pmu(job, job->event->pmu) ||
	    sysfs_pmu_init(&pmu, job->encoder->sysfs, job->event->pmu, NULL) < 0)
		return 0;
	return sysfs_pmu_config_mask(&pmu);
}

static int encode_parts(struct job *job, const struct syntax_event *parts,
                        const char *group_modifiers)
{
	int r = 0;

	if (text_equal_fold(parts->head, "perfevtsel"))
		r = encode_perfevtsel(job, &parts->terms);
	else if (parts->terms.count > 0 || (parts->modifiers && find_pmu(job, parts->head)))
		r = encode_terms(job, parts->head, &parts->terms);
	else
		r = encode_name(job, parts->head);

	if (r >= 0 && parts->modifiers)
		r = modifiers_add(&job->modifiers, parts->modifiers, job->error);
	if (r >= 0 && group_modifiers)
		r = modifiers_add(&job->modifiers, group_modifiers, job->error);
	if (r >= 0)
		r = modifiers_apply(&job->modifiers, job->event, job->error);
	if (r >= 0)
		r = generic_check_modes(job->event, &job->modifiers, job->error);
	if (r < 0)
		return r;

	if (raw_finish(job->event, &job->encoder->cpu, format_mask(job)) < 0)
		return error_oom(job->error);
	return 0;
}

/* Fails only for want of memory or descriptors, which says nothing about the event. */
static int encode_item(const struct pmud_encoder *encoder, const struct text_list *pmus,
                       const struct syntax_item *item, struct pmud_event *event,
                       struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(item->text);
	struct pmud_error cause = {};
	struct job job = { .encoder = encoder, .pmus = pmus, .event = event, .error = &cause };
	struct syntax_event parts;

	if (!copy)
		return error_oom(error);

	int r = syntax_event_split(copy, &parts, &cause);

	if (r >= 0)
		r = encode_parts(&job, &parts, item->group_modifiers);
	if (error_is_shortage(r))
		return error_set(error, r, "%s", cause.message);

	event->name = strdup(parts.name ? parts.name : item->text);
	if (r < 0) {
		error_prefix(&cause, "%s", item->text);
		event->failure = r;
		event->failure_reason = strdup(cause.message);
	}
	return event->name && (r >= 0 || event->failure_reason) ? 0 : error_oom(error);
}

/* {cycles}:u and {cycles}:k are two counters, so the second takes its group's modifiers as well. */
static int tell_apart(const struct pmud_event_list *list, struct pmud_event *event,
                      const char *group_modifiers)
{
	for (const struct pmud_event *other = list->events; group_modifiers && other < event;
	     other++) {
		if (!text_equal(other->name, event->name) || event_same_encoding(other, event))
			continue;

		char *name = text_format("%s:%s", event->name, group_modifiers);

		if (!name)
			return -ENOMEM;
		free(event->name);
		event->name = name;
		break;
	}
	return 0;
}

int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error)
{
	_cleanup_(syntax_list_deinit) struct syntax_list syntax = {};
	_cleanup_(text_list_deinit) struct text_list pmus = {};
	const size_t first = list->count;
	int r = syntax_list_split(&syntax, text, error);

	*ret_offset = syntax.error_offset;
	if (r >= 0 && first + syntax.count > SYNTAX_EVENTS_MAX)
		r = error_set(error, -E2BIG, "more than %d events", SYNTAX_EVENTS_MAX);
	if (r >= 0)
		r = sysfs_pmu_list(encoder->sysfs, &pmus, error);

	for (size_t i = 0; r >= 0 && i < syntax.count; i++) {
		const struct syntax_item *item = &syntax.items[i];
		struct pmud_event *event = ARRAY_APPEND(list->events, list->count);

		if (!event)
			return error_oom(error);
		event->offset = item->offset;
		event->leader = first + item->leader;
		event->scale = 1;

		r = encode_item(encoder, &pmus, item, event, error);
		if (r >= 0 && tell_apart(list, event, item->group_modifiers) < 0)
			r = error_oom(error);
	}
	while (r < 0 && list->count > first)
		event_deinit(&list->events[--list->count]);
	return r;
}

int pmud_encoder_encode(const struct pmud_encoder *encoder, const char *text,
                        struct pmud_event_list **ret, struct pmud_error *error)
{
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = calloc(1, sizeof(*list));
	size_t offset = 0;

	if (!list)
		return error_oom(error);

	const int r = encoder_append(encoder, text, list, &offset, error);

	if (r < 0)
		return r;
	if (list->count == 0)
		return error_set(error, -EINVAL, "no event is given");
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].failure != 0)
			return error_set(error, list->events[i].failure, "%s",
			                 list->events[i].failure_reason);
	*ret = TAKE(list);
	return 0;
}
