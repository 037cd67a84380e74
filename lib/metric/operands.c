#include "lib/metric/operands.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

void operands_deinit(struct operands *operands)
{
	for (size_t i = 0; i < operands->count; i++)
		free(operands->items[i].text);
	free(operands->items);
}

int operands_add(struct operands *operands, const char *text, size_t event, enum operand_rule rule,
                 size_t offset)
{
	for (size_t i = 0; i < operands->count; i++)
		if (operands->items[i].event == event && text_equal(operands->items[i].text, text))
			return (int)i;

	struct operand *operand = ARRAY_APPEND(operands->items, operands->count);

	if (operand)
		*operand = (struct operand){ strdup(text), event, rule, offset };
	return operand && operand->text ? (int)operands->count - 1 : -ENOMEM;
}

/* An exact match wins, because cycles:h and cycles:H differ. */
size_t operands_find_listed(const struct pmud_event_list *events, const char *name)
{
	size_t found = SIZE_MAX;
	size_t matches = 0;

	for (size_t i = 0; i < events->count; i++) {
		if (text_equal(events->events[i].name, name))
			return i;
		if (text_equal_fold(events->events[i].name, name)) {
			found = i;
			matches++;
		}
	}
	return matches == 1 ? found : SIZE_MAX;
}

static int not_listed(const struct metric_scope *scope, const char *name, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = name };
	const char *hint = suggestion.hint;

	for (size_t i = 0; i < scope->n_metrics; i++)
		suggestion_offer(&suggestion, scope->metrics[i].name);
	for (size_t i = 0; i < scope->events->count; i++) {
		const char *known = scope->events->events[i].name;
		const char *rest = text_after(name, known);
		const char *longer = text_after(known, name);

		suggestion_offer(&suggestion, known);
		if (rest && *rest == '-')
			hint = "; subtraction needs spaces around the '-'";
		else if (longer && (*longer == ':' || *longer == '/'))
			hint = "; quote a name that holds a colon or a slash, as in \"cycles:u\"";
	}
	return error_set(error, -ENOENT,
	                 "'%.80s' is not among this profile's Events=, nor an earlier metric%s",
	                 name, hint);
}

/*
 * Whether the event is an uncore event, as Intel's formulas for a whole host may use. For an event
 * without an encoding, this is guessed from the name.
 */
static bool is_uncore(const struct pmud_event *event)
{
	if (event->failure == 0)
		return event->host_wide;
	return strcasestr(event->name, "UNC_") ||
	       (strchr(event->name, '/') && !text_after(event->name, "cpu") &&
	        !text_after(event->name, "msr"));
}

static int check_new_event(const struct metric_scope *scope, const struct operand *operand,
                           struct pmud_event *event, struct pmud_error *error)
{
	if (operand->rule == OPERAND_MUST_ENCODE && is_uncore(event) && !scope->host_wide)
		return error_set(error, -ENODEV,
		                 "it needs %.80s, which counts for a whole socket, never for a "
		                 "cgroup; such events go under [Uncore]",
		                 event->name);
	if (operand->rule == OPERAND_MUST_ENCODE && event->failure == 0 && !event->host_wide &&
	    scope->host_wide)
		return error_set(
			error, -ENODEV,
			"it needs %.80s, which is no socket's or device's, and so cannot be "
			"in a reading of [Uncore]",
			event->name);
	if (event->failure != 0 && operand->rule != OPERAND_MAY_FAIL)
		return error_set(error,
		                 operand->rule == OPERAND_MUST_ENCODE ? -ENODEV : event->failure,
		                 "%s", event->failure_reason);
	if (event_list_make_name_unique(scope->events, event) < 0)
		return error_oom(error);
	if (scope->events->count == SYNTAX_EVENTS_MAX)
		return error_set(error, -E2BIG, "with its events there are more than %d",
		                 SYNTAX_EVENTS_MAX);
	return 0;
}

static int bind_operand(struct operand *operand, const struct metric_scope *scope,
                        struct pmud_error *error)
{
	_cleanup_(event_deinit) struct pmud_event event = {};
	struct pmud_event_list *events = scope->events;

	if (operand->rule == OPERAND_UNAVAILABLE)
		return error_set(error, -ENODEV, "%s", operand->text);

	int r = encoder_encode_one(scope->encoder, operand->text, &event, error);

	for (size_t i = 0; r >= 0 && event.failure == 0 && i < events->count; i++) {
		operand->event = i;
		if (!events->events[i].hidden && event_same_encoding(&events->events[i], &event) &&
		    events->events[i].scale == event.scale)
			return 0;
	}
	if (r >= 0)
		r = operand->rule == OPERAND_LISTED
		            ? not_listed(scope, operand->text, error)
		            : check_new_event(scope, operand, &event, error);
	if (r < 0)
		return r;
	operand->event = events->count;
	event.offset = operand->offset;
	return event_list_add(events, &event) < 0 ? error_oom(error) : 0;
}

static int bind_node(struct expression_node *node, struct operand *operand,
                     const struct metric_scope *scope, struct metric *metric,
                     struct pmud_error *error)
{
	const int r = operand->event == SIZE_MAX ? bind_operand(operand, scope, error) : 0;

	if (r < 0)
		return r;
	for (node->input = 0; node->input < metric->n_inputs; node->input++)
		if (metric->inputs[node->input] == operand->event)
			return 0;
	if (!ARRAY_APPEND(metric->inputs, metric->n_inputs))
		return error_oom(error);
	metric->inputs[node->input] = operand->event;
	return 0;
}

int operands_bind(struct operands *operands, const struct metric_scope *scope,
                  struct metric *metric, size_t *ret_offset, struct pmud_error *error)
{
	const size_t n_listed = scope->events->count;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < metric->expression.count; i++) {
		struct expression_node *node = &metric->expression.nodes[i];

		if (node->operation != EXPRESSION_INPUT)
			continue;
		*ret_offset = operands->items[node->input].offset;
		r = bind_node(node, &operands->items[node->input], scope, metric, error);
	}
	if (r < 0)
		event_list_truncate(scope->events, n_listed);
	return r;
}
