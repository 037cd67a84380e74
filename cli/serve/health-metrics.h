/*
 * The metric families that describe pmud itself. The replies that they come from are small, so they
 * are parsed as JSON trees.
 */
#pragma once

#include "cli/serve/exposition.h"

#include <jansson.h>

/* Takes the reply of io.pmud.status.GetHealth. */
void health_metrics_write(struct exposition *out, const json_t *health);

/* Takes the reply of io.pmud.reports.GetSamplers. */
void health_metrics_write_samplers(struct exposition *out, const json_t *samplers);
