/* The answer of `pmuctl why`: one JSON object, which pmuctl-why(1) describes, and its text. */
#pragma once

#include "cli/why/findings.h"

void answer_write_json(struct buffer *out, const struct evidence *evidence,
                       const struct findings *findings);

/* Returns the exit status. */
int answer_print(const json_t *answer);
