/* What the verbs that encode events have in common. */
#pragma once

#include "cli/common/verb.h"
#include "lib/plan/fit-prediction.h"

/* Without --tables it takes the daemon's Tables=, so that both agree. Returns the exit status. */
int events_new_encoder(const struct invocation *invocation, struct pmud_encoder **ret);

/* It runs trials only if the encoder's PMUs are this host's. */
struct planner events_planner(const struct pmud_encoder *encoder);

/* A table of encodings. forecast and indent may be NULL. Returns the exit status. */
int events_print(const struct pmud_event_list *list, const struct fit_prediction *forecast,
                 const char *indent);
