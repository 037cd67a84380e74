/* A block of samples, as an exported history may bring it. It is reported on, thinned and copied.
 */
#include "checks.h"
#include "lib/base/json-writer.h"
#include "lib/history/sample-source.h"
#include "lib/history/sample-thinning.h"
#include "lib/report/report.h"

static struct history_db *db;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	CHECK(history_db_new(&db, NULL) == 0);
	CHECK(history_cgroups_put(
		      db, &(struct history_cgroup){ 1, 1, "/a", "", "", .until_ns = 1 }) == 0);
	return 0;
}

static bool may_see_all(const void *userdata, const struct history_cgroup *cgroup,
                        const char *profile)
{
	return true;
}

static void report(enum sample_kind kind, bool as_tenant)
{
	static const struct history_tenant tenant = { may_see_all, NULL };
	const struct sample_request request = { .scope.tenant = as_tenant ? &tenant : NULL,
		                                .kinds = sample_kind_mask(SAMPLE_STACKS) };
	const struct report_options options = { .kind = kind,
		                                .with_trees = true,
		                                .by = OWNER_THREAD };
	_cleanup_(sample_source_deinit) struct sample_source samples = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error = {};
	int r = sample_source_init(&samples, db, &request, &error);

	json_begin_object(&out, NULL);
	if (r >= 0)
		r = report_write(&samples.source, &options, &out, &error);
	check_explained(r, &error);
	if (r < 0)
		return;
	sample_source_write_json(&samples, &out);
	json_end_object(&out);
	check_json(out.data, out.length);
}

static uint64_t count_samples(const struct sample_block *block)
{
	uint64_t count = 0;

	for (size_t i = 0; i < block->rows.count; i++)
		count += ((const struct kept_row *)hashmap_at(&block->rows, i))->count;
	return count;
}

/* Whatever can be decoded can be thinned, encoded and decoded again, and keeps its total. */
static void thin_and_copy(struct sample_block *block)
{
	const uint64_t count = count_samples(block);
	_cleanup_(buffer_deinit) struct buffer bytes = {};
	_cleanup_(sample_block_deinit) struct sample_block copy = {};
	struct history_block stored = {};

	sample_block_init(&copy, block->names);
	CHECK(sample_block_shrink(block, 2) == 0 && count_samples(block) == count);
	CHECK(sample_block_encode(block, &bytes, &stored) == 0);
	if (count < UINT32_MAX)
		CHECK(sample_block_decode(&copy, &stored, SAMPLE_PART_ROWS, NULL) == 0 &&
		      count_samples(&copy) == count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct history_block stored = {
		0, sample_history_kind(SAMPLE_STACKS), 1, 1, 0, 1, 1000000, data, size
	};
	_cleanup_(sample_names_deinit) struct sample_names names = {};
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	sample_names_init(&names);
	sample_block_init(&block, &names);

	const int r = sample_block_decode(&block, &stored, SAMPLE_PART_ROWS, NULL);

	CHECK(r == 0 || r == -EBADMSG);
	if (r < 0)
		return 0;
	thin_and_copy(&block);
	CHECK(history_db_exec(db, "DELETE FROM blocks") == 0 &&
	      history_blocks_add(db, &stored) == 0);
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		report(kind, size % 2 == 0);
	return 0;
}
