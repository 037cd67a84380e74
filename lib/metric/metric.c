#include "lib/metric/metric.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"

#include <math.h>

void metric_deinit(struct metric *metric)
{
	free(metric->name);
	free(metric->text);
	free(metric->inputs);
	expression_deinit(&metric->expression);
	*metric = (struct metric){};
}

void metric_set_unit(struct metric *metric, const char *text)
{
	const char *unit = NULL;
	double scale = 0;

	if (text_to_double(text, &unit, &scale) < 0)
		return;
	metric->scale = scale;
	snprintf(metric->unit, sizeof(metric->unit), "%s", unit + strspn(unit, TEXT_SPACE));
}

int metric_copy(struct metric *metric, const struct metric *source)
{
	*metric = *source;
	metric->name = strdup(source->name);
	metric->text = strdup(source->text);
	metric->inputs = calloc(source->n_inputs + 1, sizeof(*metric->inputs));
	metric->expression = (struct expression){};
	if (!metric->name || !metric->text || !metric->inputs)
		return -ENOMEM;
	for (size_t i = 0; i < source->n_inputs; i++)
		metric->inputs[i] = source->inputs[i];
	return MIN(expression_add_all(&metric->expression, &source->expression, NULL), 0);
}

double metric_evaluate(const struct metric *metric, const double *quantities,
                       const struct expression_span *span)
{
	double inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < metric->n_inputs; i++) {
		inputs[i] = quantities[metric->inputs[i]];
		if (isnan(inputs[i]))
			return NAN;
	}
	return expression_evaluate(&metric->expression, inputs, span);
}
