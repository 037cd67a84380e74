#include "lib/event/libpfm.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

#include <perfmon/pfmlib_perf_event.h>

#define ENCODE_INACTIVE "LIBPFM_ENCODE_INACTIVE"
#define ATTRIBUTE_SEPARATORS ":."

/*
 * libpfm4 4.13 has room on its stack for 64 attributes of an event, and stores unit masks past the
 * end. This limit is lower, to leave room for the default attributes that libpfm4 adds.
 */
enum {
	ATTRIBUTES_MAX = 48
};

/* libpfm4's switches that perf has letters for. */
static const struct {
	const char *name;
	const char *letter;
} switches[] = { { "u", "u" }, { "k", "k" }, { "h", "h" }, { "mg", "G" }, { "mh", "H" } };

static int initialise(struct pmud_error *error)
{
	static bool done;

	if (done)
		return 0;

	/*
	 * This variable is the only way to use models other than the host's. libpfm4 reads it once,
	 * here.
	 */
	const bool set_here = !getenv(ENCODE_INACTIVE);

	if (set_here && setenv(ENCODE_INACTIVE, "1", 1) < 0)
		return error_oom(error);

	const int r = pfm_initialize();

	if (set_here)
		unsetenv(ENCODE_INACTIVE);
	if (r != PFM_SUCCESS)
		return error_set(error, -EIO, "libpfm4 does not start: %s", pfm_strerror(r));
	done = true;
	return 0;
}

/* Steps through every model, starting from a zeroed struct. */
static bool next_model(pfm_pmu_info_t *model)
{
	for (uint32_t id = model->pmu + 1; id < PFM_PMU_MAX; id++) {
		*model = (pfm_pmu_info_t){ .size = sizeof(*model) };
		if (pfm_get_pmu_info((pfm_pmu_t)id, model) == PFM_SUCCESS)
			return true;
	}
	return false;
}

static bool is_exact_model(const struct libpfm_target *target, const pfm_pmu_info_t *model)
{
	return target->pmu->core && target->model && text_equal(model->name, target->model);
}

static bool is_target(const struct libpfm_target *target, const pfm_pmu_info_t *model)
{
	if (!target->pmu->core)
		return model->type == PFM_PMU_TYPE_UNCORE &&
		       libpfm_model_counts_on(model->name, target->pmu->name, false) &&
		       libpfm_model_is_uncore_of(model->name, target->model);
	if (model->type == PFM_PMU_TYPE_OS_GENERIC)
		return model->pmu == PFM_PMU_PERF_EVENT;
	return model->type == PFM_PMU_TYPE_CORE &&
	       (is_exact_model(target, model) || (target->host && model->is_present));
}

/* libpfm4's own search also checks the unit masks, and so misses events that require one. */
static bool find_event(const pfm_pmu_info_t *model, const char *name, struct suggestion *suggestion,
                       pfm_event_info_t *ret)
{
	for (int i = model->first_event; i >= 0; i = pfm_get_event_next(i)) {
		*ret = (pfm_event_info_t){ .size = sizeof(*ret) };
		if (pfm_get_event_info(i, PFM_OS_NONE, ret) != PFM_SUCCESS)
			continue;
		if (name && text_equal_fold(ret->name, name))
			return true;
		if (suggestion)
			suggestion_offer(suggestion, ret->name);
	}
	return false;
}

static bool get_attribute(const pfm_event_info_t *info, int index, pfm_event_attr_info_t *ret)
{
	*ret = (pfm_event_attr_info_t){ .size = sizeof(*ret) };
	return pfm_get_event_attr_info(info->idx, index, PFM_OS_NONE, ret) == PFM_SUCCESS;
}

static bool has_attribute(const pfm_event_info_t *info, pfm_attr_t type, const char *name,
                          struct suggestion *suggestion)
{
	for (int i = 0; i < info->nattrs; i++) {
		pfm_event_attr_info_t attribute;

		if (!get_attribute(info, i, &attribute) ||
		    (type != PFM_ATTR_NONE && attribute.type != type))
			continue;
		if (text_equal_fold(attribute.name, name))
			return true;
		if (suggestion)
			suggestion_offer(suggestion, attribute.name);
	}
	return false;
}

/* How many attributes the list expands to in libpfm4, where one may be an alias for several. */
/* NOLINTNEXTLINE(misc-no-recursion): libpfm4's tables bound the depth. */
static size_t count_attributes(const pfm_event_info_t *info, const char *list)
{
	size_t count = 0;

	while (*list != '\0' && count <= ATTRIBUTES_MAX) {
		const char *end = list + strcspn(list, ATTRIBUTE_SEPARATORS);
		size_t weight = 1;

		for (int i = 0; i < info->nattrs; i++) {
			pfm_event_attr_info_t known;

			if (get_attribute(info, i, &known) && known.equiv &&
			    text_after_fold(list, known.name) == end)
				weight = count_attributes(info, known.equiv);
		}
		count += weight;
		list = end + (*end != '\0');
	}
	return count;
}

static bool has_too_many(const pfm_pmu_info_t *model, const pfm_event_info_t *info,
                         const char *attributes)
{
	pfm_event_info_t aliased = {};
	char name[256] = "";

	/* An event that is an alias takes the attributes of its target. */
	if (info->equiv)
		snprintf(name, sizeof(name), "%.*s",
		         (int)strcspn(info->equiv, ATTRIBUTE_SEPARATORS), info->equiv);
	if (info->equiv && find_event(model, name, NULL, &aliased))
		info = &aliased;
	return count_attributes(info, attributes) > ATTRIBUTES_MAX;
}

static int find_in_model(const struct pmu *pmu, const char *prefix, const char *name,
                         pfm_pmu_info_t *model, pfm_event_info_t *info, struct pmud_error *error)
{
	struct suggestion models = { .typed = prefix };
	struct suggestion events = { .typed = name };

	while (next_model(model)) {
		if (!text_equal_fold(model->name, prefix))
			continue;
		if (model->type == PFM_PMU_TYPE_UNCORE
		            ? !libpfm_model_counts_on(model->name, pmu->name, !pmu->assumed)
		            : !pmu->core)
			return 0;
		if (find_event(model, name, NULL, info))
			return 1;
		find_event(model, NULL, &events, info);
		return error_set(error, -ENOENT, "libpfm4's %s model has no such event%s",
		                 model->name, events.hint);
	}
	for (*model = (pfm_pmu_info_t){}; next_model(model);)
		suggestion_offer(&models, model->name);
	return error_set(error, -ENOENT, "libpfm4 has no model '%.40s'%s", prefix, models.hint);
}

static int find_in_target(const struct libpfm_target *target, const char *name,
                          pfm_pmu_info_t *model, pfm_event_info_t *info)
{
	/* The exact model before the architectural events, and the kernel's generic ones last. */
	while (next_model(model))
		if (is_exact_model(target, model) && find_event(model, name, NULL, info))
			return 1;
	for (*model = (pfm_pmu_info_t){}; next_model(model);)
		if (is_target(target, model) && find_event(model, name, NULL, info))
			return 1;
	return 0;
}

/* The text to pass to libpfm4, and what was learnt while building it. */
struct libpfm_request {
	struct buffer *text;
	bool no_guest;
	bool no_host;
	/* The first attribute that the event does not list. It may be valid, like "period". */
	struct suggestion unlisted;
};

/* 1 or 0 for NAME=VALUE in any of libpfm4's spellings of a truth value, and else -1. */
static int switch_value(const char *attribute, const char *name)
{
	const char *rest = text_after_fold(attribute, name);

	/* A bare letter is perf's modifier, or a unit mask. */
	if (rest && *rest == '\0')
		return name[1] != '\0' ? 1 : -1;
	if (!rest || strlen(rest) != 2 || rest[0] != '=')
		return -1;
	if (strchr("1yYtT", rest[1]))
		return 1;
	return strchr("0nNfF", rest[1]) ? 0 : -1;
}

static int request_add(struct libpfm_request *request, const pfm_event_info_t *info,
                       char *attribute, struct modifiers *modifiers, struct pmud_error *error)
{
	/*
	 * These become perf's modifiers. Otherwise the bare k in :u=1:k would narrow what libpfm4
	 * made of u=1.
	 */
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (switch_value(attribute, switches[i].name) == 1)
			return modifiers_add(modifiers, switches[i].letter, error);

	/* libpfm4 treats mg=0 as mg=1, so mg=0 and mh=0 are not passed to it. */
	if (switch_value(attribute, "mg") == 0) {
		request->no_guest = true;
		return 0;
	}
	if (switch_value(attribute, "mh") == 0) {
		request->no_host = true;
		return 0;
	}

	if (text_after_fold(attribute, "cpu="))
		return error_set(error, -EINVAL, "an event counts on every CPU: leave out cpu=");

	/* Intel's word for user mode is also the name of some unit masks. */
	if (text_equal(attribute, "USER") && !has_attribute(info, PFM_ATTR_UMASK, attribute, NULL))
		return modifiers_add(modifiers, "u", error);

	/* "e" is edge detection to libpfm4, and unit masks such as "I" exist. */
	if (modifiers_recognise(attribute) && !text_equal(attribute, "e") &&
	    !has_attribute(info, PFM_ATTR_UMASK, attribute, NULL))
		return modifiers_add(modifiers, attribute, error);

	buffer_printf(request->text, ":%s", attribute);
	attribute[strcspn(attribute, "=")] = '\0';
	if (!request->unlisted.typed && !has_attribute(info, PFM_ATTR_NONE, attribute, NULL)) {
		request->unlisted.typed = attribute;
		has_attribute(info, PFM_ATTR_NONE, attribute, &request->unlisted);
	}
	return 0;
}

static int encode_core(const char *text, struct perf_event_attr *attr)
{
	pfm_perf_encode_arg_t argument = { .attr = attr, .size = sizeof(argument) };

	return pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
	                                 PFM_OS_PERF_EVENT_EXT, &argument);
}

/*
 * Asks for register values, since libpfm4 can fill an attr only for a PMU in the host's own sysfs.
 * The first value is the event select register, and the rest are filter registers.
 */
static int encode_uncore(const char *text, struct perf_event_attr *attr)
{
	uint64_t codes[8] = {};
	pfm_pmu_encode_arg_t argument = { .codes = codes,
		                          .count = ARRAY_SIZE(codes),
		                          .size = sizeof(argument) };
	const int r = pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &argument);

	attr->config = codes[0];
	/* A UPI link has no filter register. Its filter is the upper part of the unit mask. */
	if (strstr(text, "_unc_upi"))
		attr->config |= codes[1] << 32;
	else
		attr->config1 = codes[1] | codes[2] << 32;
	return r;
}

static int request_encode(const struct libpfm_request *request, const pfm_event_info_t *info,
                          bool core, struct perf_event_attr *attr, struct pmud_error *error)
{
	if (buffer_status(request->text) < 0)
		return error_oom(error);

	*attr = (struct perf_event_attr){ .size = sizeof(*attr) };

	const char *text = buffer_text(request->text);
	const int r = core ? encode_core(text, attr) : encode_uncore(text, attr);

	if (r == PFM_ERR_NOMEM)
		return error_oom(error);
	if (r == PFM_ERR_ATTR && request->unlisted.typed)
		return error_set(error, -ENOENT, "%s has no unit mask or modifier '%.80s'%s",
		                 info->name, request->unlisted.typed, request->unlisted.hint);
	if (r != PFM_SUCCESS)
		return error_set(error, -EINVAL, "libpfm4 refuses it: %s", pfm_strerror(r));

	/* libpfm4 leaves guests out unless asked. A cgroup that runs a VM would read as idle. */
	attr->exclude_guest = request->no_guest;
	attr->exclude_host = request->no_host;
	attr->sample_period = 0;
	attr->freq = false;
	return 0;
}

/* libpfm4 spells an event out as MODEL::EVENT:UMASK...:MODIFIER=VALUE..., defaults included. */
static int read_back(const char *text, struct libpfm_parse *parse)
{
	_cleanup_(buffer_deinit) struct buffer plain = {};
	_cleanup_free_ char *full = NULL;
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .fstr = &full, .size = sizeof(argument) };

	/* It has been encoded before, so it can fail only for lack of memory. */
	if (pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
	                              &argument) != PFM_SUCCESS ||
	    !full)
		return -ENOMEM;

	char *rest = strstr(full, "::") + 2;
	const char *event = strsep(&rest, ":");
	int r = 0;

	buffer_puts(&plain, full);
	while (r >= 0 && rest) {
		const char *word = strsep(&rest, ":");

		if (strchr(word, '='))
			continue;
		buffer_printf(&plain, ":%s", word);
		r = text_list_add(&parse->names, "%s.%s", event, word);
	}
	if (r >= 0 && parse->names.count == 0)
		r = text_list_add(&parse->names, "%s", event);
	if (r < 0 || plain.failed)
		return -ENOMEM;

	/* An event that demands a modifier, such as a latency, has no plain form to compare. */
	attr = (struct perf_event_attr){ .size = sizeof(attr) };
	if (encode_core(buffer_text(&plain), &attr) != PFM_SUCCESS)
		text_list_deinit(&parse->names);
	parse->plain_config = attr.config;
	parse->plain_config1 = attr.config1;
	return 0;
}

static const char *pmu_name(uint32_t type)
{
	if (type == PERF_TYPE_SOFTWARE)
		return "software";
	return type == PERF_TYPE_TRACEPOINT ? "tracepoint" : "cpu";
}

int libpfm_encode(const struct libpfm_target *target, const char *text, struct pmud_event *event,
                  struct modifiers *modifiers, struct libpfm_parse *parse, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer full_text = {};
	struct libpfm_request request = { .text = &full_text };
	_cleanup_free_ char *copy = strdup(text);
	pfm_pmu_info_t model = {};
	pfm_event_info_t info = {};

	if (!copy)
		return error_oom(error);

	int r = initialise(error);

	if (r < 0)
		return r;

	char *separator = strstr(copy, "::");
	char *rest = separator ? separator + 2 : copy;
	const char *name = strsep(&rest, ATTRIBUTE_SEPARATORS);

	if (separator) {
		*separator = '\0';
		r = find_in_model(target->pmu, copy, name, &model, &info, error);
	} else {
		r = find_in_target(target, name, &model, &info);
	}
	if (r <= 0)
		return r;

	if (rest && has_too_many(&model, &info, rest))
		return error_set(error, -EINVAL,
		                 "it comes to more than %d unit masks and modifiers",
		                 ATTRIBUTES_MAX);

	buffer_printf(&full_text, "%s::%s", model.name, info.name);
	while (rest && r >= 0)
		r = request_add(&request, &info, strsep(&rest, ATTRIBUTE_SEPARATORS), modifiers,
		                error);
	if (r >= 0)
		r = request_encode(&request, &info, target->pmu->core, &event->attr, error);
	if (r < 0)
		return r;

	event_set_pmu(event, pmu_name(event->attr.type), event->attr.type);
	event->vendor = libpfm_model_vendor(model.name);
	if (event->vendor == CPU_VENDOR_INTEL && read_back(buffer_text(&full_text), parse) < 0)
		return error_oom(error);
	event->foreign = model.type == PFM_PMU_TYPE_CORE && !is_target(target, &model);
	event->source = EVENT_SOURCE_LIBPFM;
	event->origin = strdup(model.name);
	return event->origin ? 1 : error_oom(error);
}

static void list_event(const pfm_event_info_t *info, const char *pmu,
                       struct catalog_visitor *visitor)
{
	char description[512];
	char name[256];
	bool stands_alone = true;

	for (int i = 0; i < info->nattrs; i++) {
		pfm_event_attr_info_t mask;

		if (!get_attribute(info, i, &mask) || mask.type != PFM_ATTR_UMASK)
			continue;
		stands_alone = false;
		snprintf(name, sizeof(name), "%s:%s", info->name, mask.name);
		snprintf(description, sizeof(description), "%s (%s)", info->desc, mask.desc);
		catalog_visit(visitor, name, pmu, EVENT_SOURCE_LIBPFM, description);
	}
	if (stands_alone)
		catalog_visit(visitor, info->name, pmu, EVENT_SOURCE_LIBPFM, info->desc);
}

void libpfm_list(const struct libpfm_target *target, struct catalog_visitor *visitor)
{
	pfm_pmu_info_t model = {};

	if (initialise(NULL) < 0)
		return;
	while (next_model(&model)) {
		if (model.type != PFM_PMU_TYPE_CORE || !is_target(target, &model))
			continue;
		for (int i = model.first_event; i >= 0; i = pfm_get_event_next(i)) {
			pfm_event_info_t info = { .size = sizeof(info) };

			if (pfm_get_event_info(i, PFM_OS_NONE, &info) == PFM_SUCCESS)
				list_event(&info, target->pmu->name, visitor);
		}
	}
}
