#include "lib/history/counter-layout.h"

#include "lib/event/syntax.h"

#include <sys/param.h>

_Static_assert(EXPRESSION_ADD == 4 && EXPRESSION_SELECT == 19, "histories hold these numbers");
_Static_assert((int)N_COUNTER_STATES == STATUS_STATE_MASK + 1, "histories hold these numbers");

DEFINE_CLEANUP(struct counter_layout *, counter_layout_free)

/* The bytes are swapped, because a round number ends in zeros. */
static void put_double(struct buffer *out, double number)
{
	uint64_t bits = 0;

	memcpy(&bits, &number, sizeof(bits));
	varint_put(out, bswap_64(bits));
}

static double get_double(struct cursor *in)
{
	const uint64_t bits = bswap_64(varint_get(in));
	double number = 0;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

static size_t count_operands(enum expression_operation operation)
{
	if (operation < EXPRESSION_ADD)
		return 0;
	return operation == EXPRESSION_SELECT ? 3 : 2;
}

static void encode_metric(const struct metric *metric, struct buffer *out)
{
	varint_put_string(out, metric->name);
	varint_put_string(out, metric->unit);
	put_double(out, metric->scale);
	varint_put(out, metric->n_inputs);
	for (size_t i = 0; i < metric->n_inputs; i++)
		varint_put(out, metric->inputs[i]);

	varint_put(out, metric->expression.count);
	for (size_t i = 0; i < metric->expression.count; i++) {
		const struct expression_node *node = &metric->expression.nodes[i];

		varint_put(out, node->operation);
		if (node->operation == EXPRESSION_NUMBER)
			put_double(out, node->number);
		if (node->operation == EXPRESSION_INPUT)
			varint_put(out, node->input);
		for (size_t k = 0; k < count_operands(node->operation); k++)
			varint_put(out, node->operands[k]);
	}
}

void counter_layout_encode(const struct profile *profile, struct buffer *out)
{
	varint_put_string(out, profile->name);
	varint_put(out, profile->events.count);
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct pmud_event *event = &profile->events.events[i];

		varint_put_string(out, event->name);
		varint_put_string(out, event->unit);
		put_double(out, event->scale);
		varint_put(out, event->hidden);
	}
	varint_put(out, profile->n_metrics);
	for (size_t i = 0; i < profile->n_metrics; i++)
		encode_metric(&profile->metrics[i], out);
}

static size_t get_count(struct cursor *in, size_t most)
{
	return (size_t)varint_get_below(in, MIN(most, in->left) + 1);
}

static int decode_metric(struct cursor *in, size_t n_events, struct metric *metric)
{
	struct expression *expression = &metric->expression;

	metric->name = strdup(varint_get_string(in));
	snprintf(metric->unit, sizeof(metric->unit), "%s", varint_get_string(in));
	metric->scale = get_double(in);
	metric->n_inputs = get_count(in, n_events);
	metric->inputs = calloc(metric->n_inputs + 1, sizeof(*metric->inputs));
	if (!metric->name || !metric->inputs)
		return -ENOMEM;
	for (size_t i = 0; i < metric->n_inputs; i++)
		metric->inputs[i] = (size_t)varint_get_below(in, n_events);

	expression->count = get_count(in, EXPRESSION_NODES_MAX);
	expression->nodes = calloc(expression->count + 1, sizeof(*expression->nodes));
	if (!expression->nodes)
		return -ENOMEM;
	for (size_t i = 0; i < expression->count; i++) {
		struct expression_node *node = &expression->nodes[i];

		node->operation =
			(enum expression_operation)varint_get_below(in, EXPRESSION_SELECT + 1);
		if (node->operation == EXPRESSION_NUMBER)
			node->number = get_double(in);
		if (node->operation == EXPRESSION_INPUT)
			node->input = (size_t)varint_get_below(in, metric->n_inputs);
		for (size_t k = 0; k < count_operands(node->operation); k++)
			node->operands[k] = (uint32_t)varint_get_below(in, i);
	}
	return 0;
}

int counter_layout_decode(struct cursor in, struct counter_layout **ret)
{
	_cleanup_(counter_layout_freep) struct counter_layout *layout = calloc(1, sizeof(*layout));

	if (!layout)
		return -ENOMEM;
	layout->bytes = in;
	layout->profile = varint_get_string(&in);
	layout->n_events = get_count(&in, SYNTAX_EVENTS_MAX);
	layout->events = calloc(layout->n_events + 1, sizeof(*layout->events));
	if (!layout->events)
		return -ENOMEM;
	for (size_t i = 0; i < layout->n_events; i++) {
		layout->events[i].name = varint_get_string(&in);
		layout->events[i].unit = varint_get_string(&in);
		layout->events[i].scale = get_double(&in);
		layout->events[i].hidden = varint_get(&in) != 0;
	}

	const size_t n_metrics = get_count(&in, PROFILE_METRICS_MAX);

	layout->metrics = calloc(n_metrics + 1, sizeof(*layout->metrics));
	if (!layout->metrics)
		return -ENOMEM;
	while (layout->n_metrics < n_metrics)
		if (decode_metric(&in, layout->n_events, &layout->metrics[layout->n_metrics++]) < 0)
			return -ENOMEM;
	if (in.failed)
		return -EBADMSG;
	*ret = TAKE(layout);
	return 0;
}

void counter_layout_free(struct counter_layout *layout)
{
	if (!layout)
		return;
	for (size_t i = 0; i < layout->n_metrics; i++)
		metric_deinit(&layout->metrics[i]);
	free(layout->metrics);
	free(layout->events);
	free(layout);
}
