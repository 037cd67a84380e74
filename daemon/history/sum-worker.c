#include "daemon/history/sum-worker.h"

#include "daemon/history/summed-budget.h"
#include "daemon/sample/query/replay-files.h"
#include "daemon/sample/query/sum-samples.h"
#include "daemon/sample/query/worker-fetch.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-resolver.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>

/* With less, symbols might expire before the blocks that use them are named. */
#define RETENTION_NS_MIN (6 * SYMBOLS_LEASE_NS)
/* The daemon's blocks of so long wait in the store to be merged. */
#define UNMERGED_NS (600 * NS_PER_S)
/* The daemon is waiting, so as to stop. */
#define LAST_WAIT_NS (3 * NS_PER_S)

enum {
	/* One part in so many of DiskMax= is for the symbols of an hour, and one for unmerged
	 * blocks. */
	SYMBOLS_SHARE = 16,
	UNMERGED_SHARE = 16,
	/* Up to this much in an interval is never thinned on its way to the disk. */
	BATCH_BYTES_MIN = 256 * 1024,
	/* The most symbols that go with one batch, and the room that the kernel's are given. */
	BATCH_SYMBOL_BYTES_MAX = 8 * 1024 * 1024,
	KERNEL_SYMBOL_BYTES = 3 * 1024 * 1024,
	/* In memory, History= is divided into so many slots, each with up to so many blocks. */
	SLOTS = 6,
	SLOT_BLOCKS_MAX = 32,
	/* While the sample store fills quickly, so many entries of branch stacks are summed a
	 * second. */
	BUSY_BRANCHES = 32 * 1024,
	/* For a call, the raw samples are summed in about so many windows, of a second at least. */
	RAW_WINDOWS = 256
};

/* Decides which files are left unnamed. */
struct symbols_choice {
	struct sample_recorder *samples;
	/* What may still be stored in this hour, and in this batch. */
	uint64_t hour_bytes;
	uint64_t batch_bytes;
	/* A struct hash_key for each key that has been allowed. */
	struct hashmap used;
	bool needs_kernel;
};

static void choice_deinit(struct symbols_choice *choice)
{
	hashmap_deinit(&choice->used);
}

static bool will_be_stored(const struct sample_recorder *samples, const struct symbol_lease *lease)
{
	return lease->used_ns > samples->written_ns ||
	       symbol_lease_is_valid(lease->stored_ns, samples->job.to_ns);
}

static void choice_init(struct symbols_choice *choice, struct sample_recorder *samples)
{
	const struct settings *settings = samples->settings;

	*choice = (struct symbols_choice){
		.samples = samples,
		.hour_bytes = settings->retention_ns >= RETENTION_NS_MIN
		                      ? settings->disk_max / SYMBOLS_SHARE
		                      : 0,
		.batch_bytes = BATCH_SYMBOL_BYTES_MAX,
		.used = HASHMAP_OF(struct hash_key),
	};
	for (size_t i = 0; i < samples->leases.by_key.count; i++) {
		const struct symbol_lease *lease = hashmap_at(&samples->leases.by_key, i);

		if (will_be_stored(samples, lease))
			choice->hour_bytes -= MIN(choice->hour_bytes, lease->size);
	}
}

/* One file may exceed what is left of the batch, or a large one could never be stored. */
static bool keeps_extract(struct symbols_choice *choice, const struct symbol_entry *entry)
{
	const struct sample_recorder *samples = choice->samples;
	const uint64_t key = symbols_key(entry->serial);
	const struct symbol_lease *lease = hashmap_get(&samples->leases.by_key, key, 0);

	/* The daemon lacks what this worker has read. */
	if (!lease || lease->entry != entry)
		return false;
	if (recorder_is_on(samples->recorder) && !will_be_stored(samples, lease) &&
	    !hashmap_get(&choice->used, key, 0)) {
		if (entry->size > choice->hour_bytes || choice->batch_bytes == 0)
			return false;
		choice->hour_bytes -= entry->size;
		choice->batch_bytes -= MIN(choice->batch_bytes, entry->size);
	}
	return hashmap_ensure(&choice->used, key, 0);
}

static bool keeps_symbols(void *userdata, const struct symbol_entry *entry)
{
	struct symbols_choice *choice = userdata;
	const struct sample_recorder *samples = choice->samples;
	const struct settings *settings = samples->settings;

	if (entry)
		return keeps_extract(choice, entry);
	if (!recorder_is_on(samples->recorder))
		return true;
	if (settings->retention_ns < RETENTION_NS_MIN ||
	    settings->disk_max / SYMBOLS_SHARE < KERNEL_SYMBOL_BYTES)
		return false;
	choice->needs_kernel =
		samples->leases.kernel.length == 0 &&
		!symbol_lease_is_valid(samples->leases.kernel_stored_ns, samples->job.to_ns);
	return true;
}

/* Without it, only a reboot within the hour costs the kernel's names. */
static void write_kernel_symbols(const struct symbols_choice *choice, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer packed = {};
	_cleanup_free_ char *text = NULL;
	size_t size = 0;

	if (choice->needs_kernel &&
	    file_read(AT_FDCWD, "/proc/kallsyms", HISTORY_BLOCK_SIZE_MAX, &text, &size) >= 0)
		summed_compress(text, size, &packed);
	varint_put_bytes(out, buffer_text(&packed), packed.length);
}

static struct sum_params params_until(const struct sample_recorder *samples, uint64_t to_ns)
{
	const struct sample_store *store = &samples->sampling->store;
	const uint64_t expired_ns = store->keeps_unsummed ? 0 : to_ns - MIN(to_ns, store->span_ns);

	return (struct sum_params){
		.from_ns = MIN(MAX(samples->summed_ns, expired_ns), to_ns - 1),
		.to_ns = to_ns,
		.width_ns = samples->settings->record_interval_ns,
		.pull_ends = &samples->pull_ends,
		.kinds = sample_kind_mask(SAMPLE_ANY),
		.wait_ns = samples->job.is_last ? LAST_WAIT_NS : WORKER_FETCH_WAIT_NS,
	};
}

static int add_new_blocks(struct sample_recorder *samples, struct symbols_choice *choice)
{
	_cleanup_(sample_sums_deinit) struct sample_sums sums = {};
	struct sum_params params = params_until(samples, samples->job.to_ns);

	if (samples->sampling->store.is_busy)
		params.branches_max =
			BUSY_BRANCHES * (1 + (params.to_ns - params.from_ns) / NS_PER_S);
	params.keeps_symbols = keeps_symbols;
	params.userdata = choice;

	int r = sample_sums_init(&sums, samples->sampling, &params);

	for (size_t i = 0; r >= 0 && i < sums.blocks.count; i++) {
		struct cgroup_sum *sum = hashmap_at(&sums.blocks, i);
		const struct store_cgroup *cgroup = sum->cgroup;
		const struct summed_block like = {
			.kind = (enum sample_kind)sum->key.b,
			.cgroup = { sum->key.a,
			            cgroup ? cgroup->account.group->subtree : HISTORY_HOST },
			.path = cgroup ? cgroup->path : "",
		};

		r = summed_blocks_pack(&samples->blocks, &sum->block, like);
		sample_block_deinit(&sum->block);
	}
	return r;
}

static struct summed_budget choose_budget(const struct sample_recorder *samples)
{
	const struct sample_store *store = &samples->sampling->store;
	const uint64_t span_ns = samples->job.to_ns - samples->written_ns;
	const double share = (double)span_ns / (double)UNMERGED_NS / UNMERGED_SHARE;
	struct summed_budget budget = {
		.bytes = store->bytes_max / 2,
		.slot_ns = store->span_ns / SLOTS,
		.blocks_max = SLOT_BLOCKS_MAX,
	};

	if (!samples->job.is_for_disk || !recorder_is_writing(samples->recorder))
		return budget;
	budget.bytes =
		MIN(budget.bytes, MAX((size_t)((double)samples->settings->disk_max * MIN(share, 1)),
	                              BATCH_BYTES_MIN));
	budget.slot_ns = span_ns < UNMERGED_NS ? UINT64_MAX : UNMERGED_NS;
	budget.blocks_max = 1;
	return budget;
}

static int send_all(int fd, const struct buffer *reply)
{
	for (size_t done = 0; done < reply->length;) {
		const ssize_t n = send(fd, reply->data + done, reply->length - done, MSG_NOSIGNAL);

		if (n < 0 && errno != EINTR)
			return error_errno();
		done += (size_t)MAX(n, 0);
	}
	return 0;
}

int sum_worker_run(void *userdata, int fd, int setup_result)
{
	struct sample_recorder *samples = userdata;
	struct summed_budget budget = choose_budget(samples);
	_cleanup_(choice_deinit) struct symbols_choice choice = {};
	_cleanup_(buffer_deinit) struct buffer reply = {};

	choice_init(&choice, samples);
	if (setup_result < 0 || add_new_blocks(samples, &choice) < 0 ||
	    summed_budget_apply(&budget, &samples->blocks) < 0)
		return -ENOMEM;

	varint_put(&reply, budget.dropped_ns);
	write_kernel_symbols(&choice, &reply);
	varint_put(&reply, choice.used.count);
	for (size_t i = 0; i < choice.used.count; i++)
		varint_put(&reply, ((const struct hash_key *)hashmap_at(&choice.used, i))->a);
	summed_blocks_write_changes(&samples->blocks, &reply);
	return reply.failed ? -ENOMEM : send_all(fd, &reply);
}

int sum_worker_read_reply(struct sample_recorder *samples)
{
	struct sample_store *store = &samples->sampling->store;
	struct cursor in = cursor_of_buffer(&samples->job.reply);
	const uint64_t dropped_ns = varint_get(&in);
	const struct cursor kernel = varint_get_bytes(&in);

	for (size_t n_keys = varint_get_count(&in); n_keys > 0; n_keys--) {
		struct symbol_lease *lease =
			hashmap_get(&samples->leases.by_key, varint_get(&in), 0);

		if (lease)
			lease->used_ns = samples->job.to_ns;
	}
	if (summed_blocks_read_changes(&samples->blocks, &in) < 0)
		return -EBADMSG;
	sample_store_note_loss(store, dropped_ns);
	if (kernel.left > 0)
		buffer_append(&samples->leases.kernel, (const char *)kernel.at, kernel.left);
	return 0;
}

void unwritten_samples_deinit(struct unwritten_samples *unwritten)
{
	history_batch_deinit(&unwritten->summed);
	history_batch_deinit(&unwritten->raw);
}

static int open_extract(const void *userdata, uint64_t key)
{
	const struct sample_recorder *samples = userdata;
	const struct id_map *entries = &samples->sampling->fetcher.cache.entries_by_digest;
	const struct symbol_lease *lease = hashmap_get(&samples->leases.by_key, key, 0);

	for (size_t i = 0; i < id_map_count(entries); i++) {
		const struct symbol_entry *entry = id_map_at(entries, i);

		if (symbols_key(entry->serial) == key)
			return replay_files_open_extract(entry);
	}
	return lease && lease->entry ? -ENOSPC : -ESTALE;
}

static int add_batch(struct history_db *db, const struct history_batch *batch)
{
	return batch->blocks.failed || batch->cgroups.failed ? error_oom(&db->error)
	                                                     : history_db_add_unwritten(db, batch);
}

static bool takes_block(const struct unwritten_samples *unwritten, const struct summed_block *block)
{
	return (unwritten->kinds & sample_kind_mask(block->kind)) &&
	       (block->cgroup.id == HISTORY_HOST ||
	        unwritten->takes_cgroup(unwritten->userdata, block->path, block->cgroup.id));
}

int unwritten_samples_add_summed(struct unwritten_samples *unwritten, struct history_db *db)
{
	const struct sample_recorder *samples = unwritten->samples;
	_cleanup_(buffer_deinit) struct buffer room = {};

	recorder_init_batch(samples->recorder, &unwritten->summed);
	for (size_t i = 0; i < samples->blocks.count; i++) {
		const struct summed_block *block = samples->blocks.items[i];
		struct history_block stored;

		if (!takes_block(unwritten, block))
			continue;
		if (summed_block_expand(block, &room, &stored) < 0)
			return error_oom(&db->error);
		if (block->cgroup.id != HISTORY_HOST)
			recorder_describe_cgroup(samples->recorder, &unwritten->summed,
			                         block->cgroup.id, block->path);
		history_batch_add_block(&unwritten->summed, &stored);
	}

	const int r = add_batch(db, &unwritten->summed);
	const uint64_t kept_ns =
		MAX(recorder_is_on(samples->recorder) ? samples->settings->retention_ns : 0,
	            samples->sampling->store.span_ns);
	const uint64_t now_ns =
		timeline_from_monotonic(&db->timeline, unwritten->summed.interval.to_ns);

	db->samples = (struct history_sample_view){
		.oldest_ns = now_ns - MIN(now_ns, kept_ns),
		.written_ns = timeline_from_monotonic(&db->timeline, samples->written_ns),
		.open_extract = open_extract,
		.userdata = samples,
	};
	return r;
}

static bool takes_cgroup(void *userdata, const char *path, uint64_t id)
{
	const struct unwritten_samples *unwritten = userdata;

	return unwritten->takes_cgroup(unwritten->userdata, path, id);
}

static bool can_be_found(void *userdata, const struct symbol_entry *entry)
{
	return !entry || id_map_get(&entry->cache->entries_by_digest, entry->digest) == entry;
}

int unwritten_samples_add_raw(struct unwritten_samples *unwritten, struct history_db *db)
{
	struct sample_recorder *samples = unwritten->samples;
	struct sum_params params = params_until(samples, unwritten->summed.interval.to_ns);
	_cleanup_(sample_sums_deinit) struct sample_sums sums = {};
	_cleanup_(buffer_deinit) struct buffer room = {};

	params.width_ns =
		MAX((params.to_ns - params.from_ns) / RAW_WINDOWS, MIN(params.width_ns, NS_PER_S));
	params.kinds = unwritten->kinds;
	params.takes_cgroup = takes_cgroup;
	params.keeps_symbols = can_be_found;
	params.userdata = unwritten;
	if (sample_sums_init(&sums, samples->sampling, &params) < 0)
		return error_oom(&db->error);

	recorder_init_batch(samples->recorder, &unwritten->raw);
	for (size_t i = 0; i < sums.blocks.count; i++) {
		struct cgroup_sum *sum = hashmap_at(&sums.blocks, i);
		struct history_block stored = { .kind = sample_history_kind(
							(enum sample_kind)sum->key.b),
			                        .cgroup = sum->key.a };

		if (sample_block_encode(&sum->block, &room, &stored) < 0)
			return error_oom(&db->error);
		if (sum->cgroup)
			recorder_describe_cgroup(samples->recorder, &unwritten->raw, sum->key.a,
			                         sum->cgroup->path);
		history_batch_add_block(&unwritten->raw, &stored);
		sample_block_deinit(&sum->block);
	}
	return add_batch(db, &unwritten->raw);
}
