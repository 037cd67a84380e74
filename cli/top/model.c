#include "cli/top/model.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

void model_deinit(struct model *model)
{
	for (size_t i = 0; i < model->n_tables; i++)
		rate_table_deinit(&model->tables[i]);
	free(model->tables);
}

/*
 * The temporary profiles of pmuctl stat and --for have names that start with a dot. They go last.
 */
static int compare_profiles(const char *a, const char *b)
{
	return (*a == '.') == (*b == '.') ? strcmp(a, b) : (*a == '.') - (*b == '.');
}

static struct rate_table *ensure_table(struct model *model, const struct pmud_reading *reading)
{
	const char *profile = reading->profile;
	const bool of_devices = reading->device != NULL;
	size_t at = 0;

	for (; at < model->n_tables; at++) {
		struct rate_table *table = &model->tables[at];
		const int order = table->of_devices == of_devices
		                          ? compare_profiles(table->profile, profile)
		                          : table->of_devices - of_devices;

		if (order == 0)
			return table;
		if (order > 0)
			break;
	}

	_cleanup_free_ char *name = strdup(profile);

	if (!name || !ARRAY_APPEND(model->tables, model->n_tables))
		return NULL;
	for (size_t i = model->n_tables - 1; i > at; i--)
		model->tables[i] = model->tables[i - 1];
	model->tables[at] = (struct rate_table){ .profile = TAKE(name), .of_devices = of_devices };
	return &model->tables[at];
}

void model_next_tick(struct model *model)
{
	model->tick += 1 + model->n_skipped;
	model->n_skipped = 0;
}

int model_update(struct model *model, const struct pmud_snapshot *snapshot)
{
	size_t kept = 0;

	model_next_tick(model);
	model->time_ns = pmud_snapshot_time_ns(snapshot);
	model->elapsed_ns = pmud_snapshot_elapsed_ns(snapshot);

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct decoded_reading *reading = &snapshot->readings[i];
		struct rate_table *table = ensure_table(model, &reading->public);

		if (!table || rate_table_update(table, snapshot, reading, model->tick) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < model->n_tables; i++) {
		rate_table_prune(&model->tables[i], model->tick);
		if (model->tables[i].n_rows > 0)
			model->tables[kept++] = model->tables[i];
		else
			rate_table_deinit(&model->tables[i]);
	}
	model->n_tables = kept;
	return 0;
}

struct timestamp_text model_time(const struct model *model, bool with_date)
{
	struct timestamp_text out = timestamp_format((uint64_t)model->time_ns);

	if (!with_date)
		snprintf(out.text, sizeof(out.text), "%s", number_time_of_day(model->time_ns).text);
	return out;
}

int model_check_sort(const struct model *model, const char *name, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = name };

	if (model->n_tables == 0 || text_equal_fold(name, "name"))
		return 0;
	for (const struct rate_table *table = model->tables;
	     table < model->tables + model->n_tables; table++) {
		if (rate_table_column(table, name))
			return 0;
		for (size_t i = 0; i < table->n_columns; i++)
			suggestion_offer(&suggestion, table->columns[i]->name);
	}
	return error_set(error, -EINVAL, "--sort: there is no event or metric '%.200s'%s", name,
	                 output_hint(&suggestion, "; 'pmuctl read' shows those that there are"));
}
