#include "cli/serve/counters.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/client/counter-state.h"

void counters_deinit(struct counters *counters)
{
	label_sets_deinit(&counters->sets);
	free(counters->items);
	*counters = (struct counters){};
}

/* N_COUNTER_STATES if it is none that this version knows. */
static enum pmud_state take_state(struct json_reader *reader)
{
	struct json_text name = { "", 0 };
	enum pmud_state state = PMUD_STATE_COUNTED;

	json_read_string(reader, &name);
	while ((int)state < N_COUNTER_STATES && !json_text_is(name, pmud_state_name(state)))
		state++;
	return state;
}

static void take_counter(struct label_sets *sets, struct counter *counter,
                         struct json_reader *reader)
{
	uint64_t unused = 0;

	*counter = (struct counter){
		.state = (enum pmud_state)N_COUNTER_STATES,
		.value = COUNTER_UNKNOWN,
		.enabled_ns = COUNTER_UNKNOWN,
		.running_ns = COUNTER_UNKNOWN,
		.missed_ns = COUNTER_UNKNOWN,
	};
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "event"))
			counter->event = label_sets_take_label(sets, "event", reader);
		else if (json_at_key(reader, "state"))
			counter->state = take_state(reader);
		else if (json_at_key(reader, "value"))
			json_read_count(reader, &counter->value);
		else if (json_at_key(reader, "raw") || json_at_key(reader, "sinceNs"))
			json_read_count(reader, &unused);
		else if (json_at_key(reader, "enabledNs"))
			json_read_count(reader, &counter->enabled_ns);
		else if (json_at_key(reader, "runningNs"))
			json_read_count(reader, &counter->running_ns);
		else if (json_at_key(reader, "missedNs"))
			json_read_count(reader, &counter->missed_ns);
		else if (json_at_key(reader, "scale"))
			counter->scale = label_sets_take_json(sets, reader);
		else if (json_at_key(reader, "unit"))
			counter->unit = label_sets_take_label(sets, "scaled_unit", reader);
		else
			json_skip_member(reader);
}

static void take_counters(struct counters *counters, struct json_reader *reader)
{
	for (json_enter_array(reader); json_next_item(reader);) {
		struct counter *counter = ARRAY_APPEND(counters->items, counters->count);

		if (counter)
			take_counter(&counters->sets, counter, reader);
		else
			json_reader_fail(reader, -ENOMEM);
	}
}

static void take_reading(struct counters *counters, struct json_reader *reader)
{
	struct label_set set = { .first = counters->count };
	uint64_t cpu = COUNTER_ALL_CPUS;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "counters"))
			take_counters(counters, reader);
		else if (json_at_key(reader, "cpu"))
			json_read_count(reader, &cpu);
		else if (!label_sets_take_member(&counters->sets, &set, reader))
			json_skip_member(reader);

	set.count = counters->count - set.first;
	for (size_t i = set.first; i < counters->count; i++)
		counters->items[i].cpu = (uint32_t)cpu;
	if (label_sets_add(&counters->sets, &set) < 0)
		json_reader_fail(reader, -ENOMEM);
}

void counters_take(void *counters, struct json_reader *reader)
{
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "readings"))
			for (json_enter_array(reader); json_next_item(reader);)
				take_reading(counters, reader);
		else
			json_skip_member(reader);
}
