/* Puts findings into plain sentences, each with the command that shows more. */
#pragma once

#include "cli/why/findings.h"

/* The cause's name in JSON. */
const char *wording_cause_name(enum finding_cause cause);

/* Whether the finding is about findings->grown. */
bool wording_names_function(const struct findings *findings, const struct finding *finding);

void wording_describe(struct buffer *out, const struct evidence *evidence,
                      const struct findings *findings, const struct finding *finding);
void wording_next_command(struct buffer *out, const struct evidence *evidence,
                          const struct findings *findings, const struct finding *finding);

/* What there is to say besides the findings: that nothing stands out, or that misses have risen. */
void wording_summarize(struct buffer *out, const struct evidence *evidence,
                       const struct findings *findings);
