/* Readings as JSON, in as many replies as their size calls for. */
#pragma once

#include "daemon/api/reading-json.h"
#include "daemon/api/recent-answer.h"

struct answer {
	const struct call *call;
	uint64_t time_ns;
	/* 0 for totals. An interval's answer leaves its stream open. */
	uint64_t elapsed_ns;
	struct buffer text;
	struct reading_json json;
	/* If set, it gets a copy of each reply. */
	struct recent_answer *recent;
};

void answer_deinit(struct answer *answer);

/* Both return 1 if a limit was passed, and an error has ended the call. */
int answer_add(struct answer *answer, const struct series *series,
               const struct series_reading *reading);
int answer_finish(struct answer *answer);
