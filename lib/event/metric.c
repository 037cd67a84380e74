#include "event/metric.h"

#include "base/array.h"
#include "base/error.h"
#include "base/suggestion.h"

#include <math.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LETTERS DIGITS ".-"

/* Each level of nesting can hold back the left side of a sum and of a product. */
enum {
	STACK_MAX = 2 * (METRIC_DEPTH_MAX + 1) + 1
};

struct parser {
	struct metric *metric;
	const struct pmud_event_list *events;
	const char *cursor;
	size_t depth;
	struct pmud_error *error;
};

static int parse_sum(struct parser *parser);

static char peek(struct parser *parser)
{
	parser->cursor += strspn(parser->cursor, TEXT_SPACE);
	return *parser->cursor;
}

static int emit(struct parser *parser, struct metric_step step)
{
	struct metric_step *slot = ARRAY_APPEND(parser->metric->steps, parser->metric->n_steps);

	if (!slot)
		return error_oom(parser->error);
	*slot = step;
	return 0;
}

static int unexpected(struct parser *parser, const char *wanted)
{
	const char next = peek(parser);
	const char *hint = "";

	if (next == '\0')
		return error_set(parser->error, -EINVAL, "expected %s, but the expression ends",
		                 wanted);
	if (next == ':')
		hint = "; quote a name that holds a colon, as in \"cycles:u\"";
	else if (next == '#' || next == ';')
		hint = "; give a comment a line of its own";
	return error_set(parser->error, -EINVAL, "expected %s at '%.24s'%s", wanted, parser->cursor,
	                 hint);
}

/* An exact match wins, because cycles:h and cycles:H differ. */
static size_t find_event(const struct pmud_event_list *events, const char *name)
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

static int unknown_event(struct parser *parser, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	const char *hint = suggestion.hint;

	for (size_t i = 0; i < parser->events->count; i++) {
		const char *known = parser->events->events[i].name;
		const char *rest = text_after(name, known);
		const char *longer = text_after(known, name);

		suggestion_offer(&suggestion, known);
		if (rest && *rest == '-')
			hint = "; subtraction needs spaces around the '-'";
		else if (longer && (*longer == ':' || *longer == '/'))
			hint = "; quote a name that holds a colon or a slash, as in \"cycles:u\"";
	}
	return error_set(parser->error, -ENOENT, "'%.80s' is not among this profile's Events=%s",
	                 name, hint);
}

static int parse_event(struct parser *parser)
{
	const char *start = parser->cursor;
	const char *end = start + strspn(start, NAME_CHARACTERS);
	const bool quoted = *start == '"';

	if (quoted)
		end = strchr(++start, '"');
	if (!end)
		return error_set(parser->error, -EINVAL, "a name lacks its closing quote");

	_cleanup_free_ char *name = strndup(start, (size_t)(end - start));

	if (!name)
		return error_oom(parser->error);

	const size_t event = find_event(parser->events, name);

	if (event == SIZE_MAX)
		return unknown_event(parser, name);
	parser->cursor = end + quoted;
	return emit(parser, (struct metric_step){ .operation = METRIC_EVENT, .event = event });
}

static int parse_number(struct parser *parser)
{
	struct metric_step step = { .operation = METRIC_NUMBER };

	if (text_to_double(parser->cursor, &parser->cursor, &step.number) < 0)
		return error_set(parser->error, -EINVAL, "a number is malformed or too large");
	return emit(parser, step);
}

static int parse_operand(struct parser *parser)
{
	const char next = peek(parser);
	int r = 0;

	if (next != '\0' && strchr(DIGITS ".", next))
		return parse_number(parser);
	if (next != '\0' && strchr(LETTERS "\"", next))
		return parse_event(parser);
	if (next != '(' && next != '-')
		return unexpected(parser, "an event, a number or '('");
	if (parser->depth == METRIC_DEPTH_MAX)
		return error_set(parser->error, -E2BIG, "nested more than %d deep",
		                 METRIC_DEPTH_MAX);

	parser->cursor++;
	parser->depth++;
	r = next == '-' ? parse_operand(parser) : parse_sum(parser);
	parser->depth--;
	if (r < 0)
		return r;

	if (next == '-')
		return emit(parser, (struct metric_step){ .operation = METRIC_NEGATE });
	if (peek(parser) != ')')
		return unexpected(parser, "')'");
	parser->cursor++;
	return 0;
}

static int parse_product(struct parser *parser)
{
	int r = parse_operand(parser);

	while (r >= 0 && (peek(parser) == '*' || peek(parser) == '/')) {
		const struct metric_step step = { .operation = *parser->cursor++ == '*'
			                                               ? METRIC_MULTIPLY
			                                               : METRIC_DIVIDE };

		r = parse_operand(parser);
		if (r >= 0)
			r = emit(parser, step);
	}
	return r;
}

static int parse_sum(struct parser *parser)
{
	int r = parse_product(parser);

	while (r >= 0 && (peek(parser) == '+' || peek(parser) == '-')) {
		const struct metric_step step = { .operation = *parser->cursor++ == '+'
			                                               ? METRIC_ADD
			                                               : METRIC_SUBTRACT };

		r = parse_product(parser);
		if (r >= 0)
			r = emit(parser, step);
	}
	return r;
}

static int parse_definition(struct parser *parser)
{
	struct metric *metric = parser->metric;

	peek(parser);

	const char *name = parser->cursor;
	const size_t length = strspn(name, NAME_CHARACTERS);
	const size_t word_length = strcspn(name, "=" TEXT_SPACE);

	parser->cursor += word_length;
	if (length < word_length && peek(parser) == '=')
		return error_set(
			parser->error, -EINVAL,
			"'%.*s' cannot name a metric: use ASCII letters, digits, '_', '.' and '-'",
			(int)MIN(word_length, 80), name);
	if (length == 0 || peek(parser) != '=')
		return error_set(
			parser->error, -EINVAL,
			"expected NAME = EXPRESSION, as in Metric=ipc = instructions / cycles");
	parser->cursor++;
	peek(parser);

	metric->name = strndup(name, length);
	metric->expression = strdup(parser->cursor);
	if (!metric->name || !metric->expression)
		return error_oom(parser->error);
	for (char *p = metric->expression; (p = strchr(p, '\n'));)
		*p = ' ';

	const int r = parse_sum(parser);

	return r >= 0 && peek(parser) != '\0' ? unexpected(parser, "an operator") : r;
}

int metric_init(struct metric *metric, const char *text, const struct pmud_event_list *events,
                size_t *ret_offset, struct pmud_error *error)
{
	struct parser parser = {
		.metric = metric, .events = events, .cursor = text, .error = error
	};

	*metric = (struct metric){};
	*ret_offset = 0;
	if (strlen(text) > METRIC_LENGTH_MAX)
		return error_set(error, -E2BIG, "the metric is longer than %d bytes",
		                 METRIC_LENGTH_MAX);

	const int r = parse_definition(&parser);

	*ret_offset = (size_t)(parser.cursor - text);
	if (r < 0)
		metric_deinit(metric);
	return r;
}

void metric_deinit(struct metric *metric)
{
	free(metric->name);
	free(metric->expression);
	free(metric->steps);
	*metric = (struct metric){};
}

static double combine(enum metric_operation operation, double left, double right)
{
	switch (operation) {
	case METRIC_ADD:
		return left + right;
	case METRIC_SUBTRACT:
		return left - right;
	case METRIC_MULTIPLY:
		return left * right;
	default:
		return right == 0 ? NAN : left / right;
	}
}

double metric_evaluate(const struct metric *metric, const double *inputs)
{
	double stack[STACK_MAX] = {};
	size_t depth = 0;

	for (size_t i = 0; i < metric->n_steps; i++) {
		const struct metric_step *step = &metric->steps[i];
		double value = step->number;

		if (step->operation == METRIC_EVENT) {
			value = inputs[step->event];
		} else if (step->operation == METRIC_NEGATE) {
			value = -stack[--depth];
		} else if (step->operation != METRIC_NUMBER) {
			depth -= 2;
			value = combine(step->operation, stack[depth], stack[depth + 1]);
		}

		/* At each step, or dividing by an overflow would give a believable 0. */
		if (!isfinite(value))
			return NAN;
		stack[depth++] = value;
	}
	return stack[0];
}
