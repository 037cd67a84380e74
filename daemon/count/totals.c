#include "daemon/count/totals.h"

#include "daemon/count/packed-rows.h"

/* Each row is its CPU's number, and then as packed-rows.h says. */
struct packed_rows {
	struct per_cpu_budget *budget;
	size_t n_rows;
	size_t size;
	uint8_t bytes[];
};

static void free_packed(struct totals *totals)
{
	if (totals->packed && totals->packed->budget)
		totals->packed->budget->used -= totals->packed->size;
	free(TAKE(totals->packed));
}

void totals_deinit(struct totals *totals)
{
	free_packed(totals);
	profile_unref(totals->profile);
	free(totals->cpus);
	free(totals->raw_counts);
	*totals = (struct totals){};
}

struct raw_count *totals_add_row(struct totals *totals, int32_t cpu)
{
	totals->cpus[totals->n_rows] = cpu;
	return memset(totals_row(totals, totals->n_rows++), 0,
	              totals->profile->events.count * sizeof(struct raw_count));
}

int totals_reset(struct totals *totals, struct profile *profile, size_t n_cpus)
{
	const size_t n_rows = n_cpus + 1;
	const size_t n_counts = n_rows * profile->events.count;

	if (n_cpus >= totals->cpus_capacity || n_counts > totals->raw_counts_capacity) {
		_cleanup_free_ int32_t *cpus = calloc(n_rows, sizeof(*cpus));
		_cleanup_free_ struct raw_count *raw_counts =
			calloc(n_counts + 1, sizeof(*raw_counts));

		if (!cpus || !raw_counts)
			return -ENOMEM;
		free(totals->cpus);
		free(totals->raw_counts);
		totals->cpus = TAKE(cpus);
		totals->raw_counts = TAKE(raw_counts);
		totals->cpus_capacity = n_rows;
		totals->raw_counts_capacity = n_counts;
	}

	if (totals->profile != profile) {
		profile_unref(totals->profile);
		totals->profile = profile_ref(profile);
	}
	if (totals->packed)
		free_packed(totals);
	totals->lacks_cpus = false;
	totals->n_rows = 0;
	totals_add_row(totals, TOTALS_SUM);
	return 0;
}

static bool is_wanted(const struct totals *totals, size_t row, enum totals_rows rows)
{
	const struct raw_count *raw = totals_row(totals, row);

	for (size_t i = 0; rows != TOTALS_NO_CPUS && i < totals->profile->events.count; i++)
		if (raw[i].counts.enabled_ns > 0 || raw[i].value > 0 ||
		    (rows == TOTALS_AFFECTED_CPUS && raw[i].missed_ns > 0))
			return true;
	return false;
}

static void unpack_rows(struct totals *totals, const struct packed_rows *packed)
{
	struct deserializer in = { packed->bytes, packed->bytes + packed->size, false };

	for (size_t row = 0; row < packed->n_rows; row++)
		packed_row_read(&in, totals_add_row(totals, (int32_t)deserialize_number(&in)),
		                totals_row(totals, 0), totals->profile->events.count);
}

int totals_copy(struct totals *totals, const struct totals *source, enum totals_rows rows)
{
	const size_t row_size = source->profile->events.count * sizeof(struct raw_count);
	const struct packed_rows *packed = rows != TOTALS_NO_CPUS ? source->packed : NULL;
	size_t n_cpus = packed ? packed->n_rows : 0;

	for (size_t row = 1; row < source->n_rows; row++)
		n_cpus += is_wanted(source, row, rows);

	const int r = totals_reset(totals, source->profile, n_cpus);

	if (r < 0)
		return r;
	totals->read_ns = source->read_ns;
	memcpy(totals_row(totals, 0), totals_row(source, 0), row_size);
	totals->lacks_cpus = source->lacks_cpus;
	if (packed)
		unpack_rows(totals, packed);
	for (size_t row = 1; row < source->n_rows; row++)
		if (is_wanted(source, row, rows))
			memcpy(totals_add_row(totals, source->cpus[row]), totals_row(source, row),
			       row_size);
	return 0;
}

int totals_pack(struct totals *totals, const struct totals *source, enum totals_rows rows,
                struct per_cpu_budget *budget)
{
	_cleanup_(totals_deinit) struct totals result = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	size_t n_rows = 0;

	for (size_t row = 1; row < source->n_rows; row++) {
		if (!is_wanted(source, row, rows))
			continue;
		serialize_number(&out, (uint64_t)source->cpus[row]);
		packed_row_write(&out, totals_row(source, row), totals_row(source, 0),
		                 source->profile->events.count);
		n_rows++;
	}
	if (out.failed || totals_copy(&result, source, TOTALS_NO_CPUS) < 0)
		return -ENOMEM;

	_cleanup_free_ struct packed_rows *packed =
		n_rows > 0 ? malloc(sizeof(*packed) + out.length) : NULL;

	if (n_rows > 0 && !packed)
		return -ENOMEM;
	totals_deinit(totals);
	*totals = result;
	result = (struct totals){};
	if (packed && budget && !per_cpu_budget_take(budget, out.length)) {
		totals->lacks_cpus = true;
	} else if (packed) {
		*packed = (struct packed_rows){ budget, n_rows, out.length };
		memcpy(packed->bytes, out.data, out.length);
		totals->packed = TAKE(packed);
	}
	return 0;
}

const struct raw_count *totals_find_row(const struct totals *totals, int32_t cpu, size_t hint)
{
	for (size_t i = 0; i < totals->n_rows; i++) {
		const size_t row = (hint + i) % totals->n_rows;

		if (totals->cpus[row] == cpu)
			return totals_row(totals, row);
	}
	return NULL;
}

size_t totals_find_event(const struct totals *totals, const struct profile *profile, size_t event)
{
	if (!totals->profile)
		return SIZE_MAX;
	if (totals->profile == profile)
		return event;
	return event_list_find_counter(&totals->profile->events, &profile->events.events[event]);
}

bool totals_metric_uses_time(const struct metric *metric)
{
	for (size_t i = 0; i < metric->expression.count; i++)
		if (metric->expression.nodes[i].operation == EXPRESSION_SECONDS)
			return true;
	return false;
}

bool totals_suffice_for_metric(const struct totals *totals, size_t row, const struct metric *metric)
{
	uint64_t first_ns = 0;

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const struct raw_count *raw = &totals_row(totals, row)[metric->inputs[i]];
		const uint64_t since_ns = raw->since_ns;

		if (raw_count_is_incomplete(raw))
			return false;
		if (since_ns != 0 && raw->from_device && totals_metric_uses_time(metric))
			return false;
		if (first_ns == 0)
			first_ns = since_ns;
		if (since_ns != 0 && since_ns != first_ns)
			return false;
	}
	return true;
}
