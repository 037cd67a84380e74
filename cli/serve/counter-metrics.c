#include "cli/serve/counter-metrics.h"

#include "lib/base/array.h"

#include <errno.h>
#include <stdlib.h>

void counter_metrics_init(struct counter_metrics *metrics, struct series_layout *known)
{
	*metrics = (struct counter_metrics){};
	compact_answer_init(&metrics->answer, 1, known);
}

void counter_metrics_deinit(struct counter_metrics *metrics)
{
	compact_answer_deinit(&metrics->answer);
	free(metrics->details);
}

/* Reads the next item of a detail, which must be there. */
static int64_t read_item(struct json_reader *reader)
{
	if (!json_next_item(reader))
		json_reader_fail(reader, -EBADMSG);
	return compact_read_number(reader);
}

static void read_detail(struct counter_metrics *metrics, struct json_reader *reader)
{
	struct counter_detail *detail = ARRAY_APPEND(metrics->details, metrics->n_details);

	if (!detail) {
		json_reader_fail(reader, -ENOMEM);
		return;
	}

	struct compact_value *value = compact_answer_attach_detail(
		&metrics->answer, reader, compact_read_number(reader), metrics->n_details - 1);
	const int64_t state = read_item(reader);

	detail->state = (int32_t)state;
	detail->enabled_ns = read_item(reader);
	detail->running_ns = read_item(reader);
	detail->missed_ns = read_item(reader);

	/* Nothing is exported of a counter whose state might say that its numbers are wrong. */
	if (value && (state < 0 || state >= N_COUNTER_STATES)) {
		*detail = (struct counter_detail){ COUNTER_NO_STATE, PMUD_UNKNOWN, PMUD_UNKNOWN,
			                           PMUD_UNKNOWN };
		value->number = PMUD_UNKNOWN;
	}
}

void counter_metrics_decode(void *userdata, struct json_reader *reader)
{
	struct counter_metrics *metrics = userdata;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "timeNs"))
			json_read_count(reader, &metrics->time_ns);
		else if (json_at_key(reader, "details"))
			for (json_enter_array(reader); json_next_item(reader);)
				read_detail(metrics, reader);
		else
			compact_answer_read_member(&metrics->answer, reader);
}
