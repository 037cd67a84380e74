/* The families that tell of pmud itself. Their replies are small, and are read as trees. */
#pragma once

#include "cli/serve/exposition.h"

#include <jansson.h>

/* Takes one reply into a json_t *. For a struct question. */
void health_take(void *tree, struct json_reader *reader);

/* From io.pmud.status.GetHealth. */
void health_metrics_write(struct exposition *out, const json_t *health);

/* From io.pmud.reports.GetSamplers. */
void health_metrics_write_samplers(struct exposition *out, const json_t *samplers);
