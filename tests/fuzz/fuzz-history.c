/* A chunk of counters, as an exported history may bring it. It is queried, and exported again. */
#include "checks.h"
#include "lib/history/blocks.h"
#include "lib/history/counter-query.h"
#include "lib/history/history-export.h"

static struct history_db *db;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	CHECK(history_db_new(&db, NULL) == 0);
	for (uint64_t id = 1; id < 4; id++)
		CHECK(history_cgroups_put(db, &(struct history_cgroup){ 1, id, "/a", "", "",
		                                                        .until_ns = 1 }) == 0);
	return 0;
}

static int check_reply(void *userdata, const struct buffer *json, bool continues)
{
	check_json(json->data, json->length);
	return 0;
}

/* Returns how many blocks were damaged. */
static uint64_t query(struct history_db *from, uint64_t step_ns)
{
	const struct counter_query all = {
		.step_ns = step_ns, .with_waits = true, .part_size = 1000, .reply = check_reply
	};

	from->n_damaged = 0;
	CHECK(counter_query_run(from, &all) == 0);
	return from->n_damaged;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct history_block block = { 0, HISTORY_COUNTERS, 1,    HISTORY_HOST, 1,
		                       0, 1000000,          data, size };
	_cleanup_(history_db_freep) struct history_db *copy = NULL;
	const void *file = NULL;
	size_t file_size = 0;

	CHECK(history_db_exec(db, "DELETE FROM blocks") == 0 &&
	      history_blocks_add(db, &block) == 0);

	/* The input's second half also stands for the rows of one cgroup. */
	block.cgroup = 2;
	block.data = data + size / 2;
	block.size = size - size / 2;
	CHECK(history_blocks_add(db, &block) == 0);

	query(db, 150);
	/* An export takes ten times as long as the rest, so only some inputs get one. */
	if (query(db, COUNTER_STEP_WHOLE) > 0 || size % 16 != 5)
		return 0;
	CHECK(history_db_new(&copy, NULL) == 0);

	const int r = history_export(db, &(struct history_scope){}, copy, &file, &file_size);

	CHECK(r == -ENODATA || (r == 0 && query(copy, 0) == 0));
	return 0;
}
