#include "lib/event/encoder.h"

#include "lib/base/error.h"
#include "lib/event/kvm.h"
#include "lib/event/resolve.h"
#include "lib/event/tracepoint.h"

#include <sys/stat.h>

/* Takes ownership of the tables, even if it fails. */
static int read_pmus(struct pmud_encoder *encoder, struct tables *tables, struct pmud_error *error)
{
	const struct pmu_set_options options = {
		.sysfs = encoder->sysfs,
		.cpu = &encoder->cpu,
		.tables = tables,
		.assume_hybrid = encoder->cpu_given,
		/*
		 * If the model was named but the tree was not, the tree's core PMUs are another
		 * model's.
		 */
		.ignore_core_pmus = !encoder->for_host && !encoder->sysfs_given,
		.ignore_tree = !encoder_has_tree(encoder),
	};
	struct pmu_set *pmus = NULL;
	const int r = pmu_set_new(&options, &pmus, error);

	if (r < 0) {
		tables_free(tables);
		return r;
	}
	pmu_set_free(encoder->pmus);
	tables_free(encoder->tables);
	encoder->pmus = pmus;
	encoder->tables = tables;
	return 0;
}

int pmud_encoder_set_tables(struct pmud_encoder *encoder, const char *directory,
                            struct pmud_error *error)
{
	struct tables *tables = NULL;
	const int r = tables_new(directory, &encoder->cpu, &tables, error);

	return r < 0 ? r : read_pmus(encoder, tables, error);
}

bool encoder_refresh_kvm(struct pmud_encoder *encoder)
{
	const bool before = encoder->kvm_mediated;

	encoder->kvm_mediated =
		encoder->cpu.vendor != CPU_VENDOR_NOT_X86 && kvm_pmu_is_mediated(encoder->sysfs);
	return encoder->kvm_mediated != before;
}

static int encoder_new(const char *cpu, const char *sysfs, bool offline, struct pmud_encoder **ret,
                       struct pmud_error *error)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = calloc(1, sizeof(*encoder));
	struct stat status;

	if (!encoder)
		return error_oom(error);
	if (sysfs && stat(sysfs, &status) < 0)
		return error_set(error, error_errno(), "cannot use %s as sysfs: %m", sysfs);
	if (sysfs && !S_ISDIR(status.st_mode))
		return error_set(error, -ENOTDIR, "cannot use %s as sysfs: not a directory", sysfs);

	encoder->cpu_given = cpu != NULL;
	encoder->sysfs_given = sysfs != NULL;
	encoder->sysfs = strdup(sysfs ? sysfs : "/sys");
	encoder->offline = offline;
	encoder->assumptions = calloc(1, sizeof(*encoder->assumptions));
	if (!encoder->sysfs || !encoder->assumptions)
		return error_oom(error);

	const bool named = cpu_model_init_host(&encoder->cpu, encoder->sysfs);
	int r = cpu ? cpu_model_parse(cpu, &encoder->cpu, error) : 0;

	if (r < 0)
		return r;
	if (offline && !cpu && !named)
		r = encoder_assume(encoder,
		                   "the processor is this machine's, since the tree names none");
	if (r < 0)
		return error_oom(error);
	encoder->for_host = !(offline && cpu) && cpu_model_is_running(&encoder->cpu);
	if (!cpu || sysfs)
		encoder_refresh_kvm(encoder);

	/* Damaged tables in a standard directory must not keep the other names from working. */
	if (pmud_encoder_set_tables(encoder, NULL, NULL) < 0) {
		struct tables *none = calloc(1, sizeof(*none));

		r = none ? read_pmus(encoder, none, error) : error_oom(error);
	}
	if (r >= 0)
		*ret = TAKE(encoder);
	return r;
}

int pmud_encoder_new(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                     struct pmud_error *error)
{
	return encoder_new(cpu, sysfs, false, ret, error);
}

int encoder_new_offline(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                        struct pmud_error *error)
{
	return encoder_new(cpu, sysfs, true, ret, error);
}

int encoder_new_for(const struct pmud_encoder *like, const char *cpu, struct pmud_encoder **ret,
                    struct pmud_error *error)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	int r = encoder_new_offline(cpu, NULL, &encoder, error);

	if (r >= 0 && like->tables->directory)
		r = pmud_encoder_set_tables(encoder, like->tables->directory, error);
	if (r >= 0)
		*ret = TAKE(encoder);
	return r;
}

void pmud_encoder_free(struct pmud_encoder *encoder)
{
	if (!encoder)
		return;
	pmu_set_free(encoder->pmus);
	tables_free(encoder->tables);
	if (encoder->assumptions)
		text_list_deinit(encoder->assumptions);
	free(encoder->assumptions);
	free(encoder->sysfs);
	free(encoder);
}

void encoder_set_type(const struct pmud_encoder *encoder, struct pmud_event *event, uint32_t type)
{
	static const char *const fixed_names[PERF_TYPE_MAX] = {
		[PERF_TYPE_HARDWARE] = "cpu",
		[PERF_TYPE_SOFTWARE] = "software",
		[PERF_TYPE_TRACEPOINT] = "tracepoint",
		[PERF_TYPE_HW_CACHE] = "cpu",
		[PERF_TYPE_RAW] = "cpu",
		[PERF_TYPE_BREAKPOINT] = "breakpoint",
	};
	const struct pmu_set *pmus = encoder->pmus;

	event_set_pmu(event, type < PERF_TYPE_MAX ? fixed_names[type] : "unknown", type);
	if (type == PERF_TYPE_RAW)
		event->vendor = encoder->cpu.vendor;

	for (struct pmu *pmu = pmus->items;
	     type >= PERF_TYPE_MAX && pmu < pmus->items + pmus->count; pmu++) {
		if (pmu_set_load_pmu(pmus, pmu, NULL) < 0 || pmu->sysfs.type != type)
			continue;
		event_set_pmu(event, pmu->name, type);
		event->host_wide = pmu->sysfs.host_wide;
		if (pmu->core && pmus->n_cores > 1)
			event->coverage = EVENT_COVERS_NAMED;
	}
}

/*
 * Fails only for lack of memory or descriptors. An error in the event is stored in event->failure.
 */
static int encode_text(const struct pmud_encoder *encoder, const char *text,
                       const char *group_modifiers, struct pmud_event *event,
                       struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(text);
	struct pmud_error cause = {};
	struct syntax_event parts;

	if (!copy)
		return error_oom(error);

	int r = syntax_event_split(copy, &parts, &cause);

	if (r >= 0)
		r = resolve_event(encoder, &parts, group_modifiers, event, &cause);
	if (error_is_shortage(r))
		return error_set(error, r, "%s", cause.message);

	event->name = strdup(parts.name ? parts.name : text);
	if (r < 0) {
		error_prefix(&cause, "%s", text);
		event->scale = 1;
		event->failure = r;
		event->failure_reason = strdup(cause.message);
	}
	return event->name && (r >= 0 || event->failure_reason) ? 0 : error_oom(error);
}

int encoder_encode_one(const struct pmud_encoder *encoder, const char *text, struct pmud_event *ret,
                       struct pmud_error *error)
{
	*ret = (struct pmud_event){};
	if (strlen(text) > SYNTAX_EVENT_LENGTH_MAX)
		return error_set(error, -E2BIG, "'%.40s...' is longer than %d bytes", text,
		                 SYNTAX_EVENT_LENGTH_MAX);
	return encode_text(encoder, text, NULL, ret, error);
}

static bool was_named(const struct pmud_event *event, const char *name)
{
	const char *rest = text_after(event->name, name);

	return rest && (*rest == '\0' || (*rest == ':' && event->group_modifiers[0] != '\0' &&
	                                  text_equal(rest + 1, event->group_modifiers)));
}

static int add_group_modifiers(struct pmud_event *event, const char *plain_name)
{
	if (event->group_modifiers[0] == '\0' || !text_equal(event->name, plain_name))
		return 0;
	return event_rename(event, text_format("%s:%s", plain_name, event->group_modifiers));
}

/* {cycles}:u and {cycles}:k are two counters, so each takes its group's modifiers into its name. */
static int make_names_distinct(const struct pmud_event_list *list, struct pmud_event *event)
{
	_cleanup_free_ char *name = strdup(event->name);
	int r = name ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < list->count; i++) {
		struct pmud_event *other = &list->events[i];

		if (!was_named(other, name) ||
		    text_equal(other->group_modifiers, event->group_modifiers) ||
		    event_same_encoding(other, event))
			continue;
		r = add_group_modifiers(other, name);
		if (r >= 0)
			r = add_group_modifiers(event, name);
	}
	return r;
}

/*
 * Suggesting names for an unknown one is slow, so an unknown name that is repeated copies the
 * earlier result, and the number of failed events is limited.
 */
static int encode_listed(const struct pmud_encoder *encoder, const char *text,
                         const char *group_modifiers, const struct pmud_event_list *list,
                         struct pmud_event *event, struct pmud_error *error)
{
	size_t n_failed = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct pmud_event *other = &list->events[i];

		n_failed += other->failure != 0;
		if (other->failure == -ENOENT && text_equal(other->name, text) &&
		    text_after(other->failure_reason, text))
			return event_copy(event, other) < 0 ? error_oom(error) : 0;
	}
	if (n_failed >= SYNTAX_EVENTS_MAX)
		return error_set(error, -E2BIG, "more than %d events", SYNTAX_EVENTS_MAX);
	return encode_text(encoder, text, group_modifiers, event, error);
}

/* leader is the index of the group's first event, or SIZE_MAX for an event outside any group. */
static int append_event(const struct pmud_encoder *encoder, const char *text,
                        const struct syntax_item *item, size_t leader, struct pmud_event_list *list,
                        struct pmud_error *error)
{
	_cleanup_(event_deinit) struct pmud_event event = {};

	if (list->count == SYNTAX_LISTED_MAX)
		return error_set(error, -E2BIG, SYNTAX_TOO_LONG, SYNTAX_LISTED_MAX);

	const int r = encode_listed(encoder, text, item->group_modifiers, list, &event, error);

	if (r < 0)
		return r;
	event.offset = item->offset;
	snprintf(event.group_modifiers, sizeof(event.group_modifiers), "%s",
	         item->group_modifiers ?: "");
	if (make_names_distinct(list, &event) < 0 || event_list_add(list, &event) < 0)
		return error_oom(error);
	if (leader != SIZE_MAX)
		list->events[list->count - 1].leader = leader;
	return 0;
}

/* As in perf, sched:sched_* is one event for each tracepoint that it matches. */
static int append_item(const struct pmud_encoder *encoder, const struct syntax_item *item,
                       size_t leader, struct pmud_event_list *list, struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const char *colon = strchr(item->text, ':');
	const char *modifiers = colon ? strchrnul(colon + 1, ':') : "";
	int r = 0;

	if (colon && strpbrk(item->text, "*?[") && !strchr(item->text, '/'))
		r = tracepoint_list(encoder->sysfs, item->text, &names);
	if (r < 0)
		return error_set(error, r, "cannot read tracefs: %s", strerror(-r));
	if (names.count == 0)
		return append_event(encoder, item->text, item, leader, list, error);

	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		_cleanup_free_ char *text = text_format("%s%s", names.items[i], modifiers);

		r = text ? append_event(encoder, text, item, leader, list, error)
		         : error_oom(error);
	}
	return r;
}

int encoder_append_long(const struct pmud_encoder *encoder, const char *text,
                        struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error)
{
	_cleanup_(syntax_list_deinit) struct syntax_list syntax = {};
	const size_t first = list->count;
	size_t leader = first;
	int r = syntax_list_split(&syntax, text, error);

	*ret_offset = syntax.error_offset;
	for (size_t i = 0; r >= 0 && i < syntax.count; i++) {
		const struct syntax_item *item = &syntax.items[i];

		if (item->leader == i)
			leader = list->count;
		*ret_offset = item->offset;
		r = append_item(encoder, item, item->in_group ? leader : SIZE_MAX, list, error);
	}
	if (r < 0)
		event_list_truncate(list, first);
	return r;
}

int encoder_append(const struct pmud_encoder *encoder, const char *text,
                   struct pmud_event_list *list, size_t *ret_offset, struct pmud_error *error)
{
	const size_t first = list->count;
	const int r = encoder_append_long(encoder, text, list, ret_offset, error);

	if (r < 0 || list->count <= SYNTAX_EVENTS_MAX)
		return r;
	*ret_offset = list->events[SYNTAX_EVENTS_MAX].offset;
	event_list_truncate(list, first);
	return error_set(error, -E2BIG, "more than %d events", SYNTAX_EVENTS_MAX);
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
