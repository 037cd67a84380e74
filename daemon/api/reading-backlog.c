#include "daemon/api/reading-backlog.h"

#include "lib/base/array.h"

union metric_bits {
	double value;
	uint64_t bits;
};

void reading_backlog_deinit(struct reading_backlog *backlog)
{
	for (size_t i = backlog->next; i < backlog->count; i++)
		series_unref(backlog->series[i]);
	free(backlog->series);
	packed_values_deinit(&backlog->values);
	*backlog = (struct reading_backlog){};
}

int reading_backlog_add(struct reading_backlog *backlog, struct series *series,
                        const struct series_reading *reading)
{
	struct series **slot = ARRAY_APPEND(backlog->series, backlog->count);
	struct buffer *out = &backlog->values.bytes;

	if (!slot)
		return -ENOMEM;
	*slot = series_ref(series);
	packed_values_write(&backlog->values, reading->profile, reading->counts);
	serialize_number(out, (uint64_t)(reading->cpu - TOTALS_SUM) << 1 | reading->gone);
	for (size_t i = 0; i < reading->profile->n_metrics; i++) {
		serialize_number(out, (union metric_bits){ reading->metrics[i] }.bits);
		serialize_number(out,
		                 reading->since_common_start[i] ? reading->common_start_ns : 0);
	}
	return buffer_status(out);
}

struct series *reading_backlog_take(struct reading_backlog *backlog, struct series_reading *ret)
{
	struct deserializer in = packed_values_at(&backlog->values, backlog->offset);
	const uint8_t *start = in.next;

	ret->profile = packed_values_read(&backlog->values, &in, ret->counts);

	const uint64_t place = deserialize_number(&in);

	ret->cpu = (int32_t)(place >> 1) + TOTALS_SUM;
	ret->gone = place & 1;
	ret->common_start_ns = 0;
	for (size_t i = 0; i < ret->profile->n_metrics; i++) {
		ret->metrics[i] = (union metric_bits){ .bits = deserialize_number(&in) }.value;

		const uint64_t start_ns = deserialize_number(&in);

		ret->since_common_start[i] = start_ns != 0;
		ret->common_start_ns |= start_ns;
	}
	backlog->offset += (size_t)(in.next - start);
	return backlog->series[backlog->next++];
}

size_t reading_backlog_size(const struct reading_backlog *backlog)
{
	return packed_values_size(&backlog->values) + backlog->count * sizeof(struct series *);
}
