/* What must hold of a result whatever the input was. The sanitizers watch the rest. */
#pragma once

#include "lib/config/profile.h"

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

_Noreturn void check_failed(const char *file, int line, const char *condition);

/* A failure comes with a message. The error must have started empty. */
void check_explained(int result, const struct pmud_error *error);

/* Checks that jansson can parse it. */
void check_json(const char *text, size_t length);

/* Each checks the object, and also uses it as the daemon would. */
void check_diagnostics(const struct diagnostics *diagnostics);
void check_events(const struct pmud_event_list *events);
void check_metric(const struct metric *metric, size_t n_events);
void check_profile(const struct profile *profile);
