#include "daemon/names/reader/wanted-names.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

/* A file's times are coarse, so one that has changed so lately may change again unseen. */
#define SETTLE_NS (50 * NS_PER_MS)

static void forget(struct wanted_names *wanted, uint64_t token)
{
	for (size_t i = wanted->count; i-- > 0;) {
		if (wanted->items[i].request.token != token)
			continue;
		container_names_deinit(&wanted->items[i].names);
		wanted->items[i] = wanted->items[--wanted->count];
	}
}

int wanted_names_apply(struct wanted_names *wanted, const struct name_request *request)
{
	if (request->type == NAME_REQUEST_FORGET) {
		forget(wanted, request->token);
		return 0;
	}

	struct wanted_name *item = ARRAY_APPEND(wanted->items, wanted->count);

	if (!item)
		return -ENOMEM;
	*item = (struct wanted_name){ .request = *request, .needs_answer = true };
	wanted->has_new = true;
	return 0;
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(((const struct wanted_name *)a)->request.id,
	              ((const struct wanted_name *)b)->request.id);
}

void wanted_names_sort(struct wanted_names *wanted)
{
	if (wanted->count > 1)
		qsort(wanted->items, wanted->count, sizeof(*wanted->items), compare_items);
}

static size_t lower_bound(const struct wanted_names *wanted, const char *id)
{
	size_t low = 0;

	for (size_t high = wanted->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (strcmp(wanted->items[middle].request.id, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct wanted_name *wanted_names_next(const struct wanted_names *wanted, const char *prefix,
                                      struct wanted_name *previous)
{
	const size_t index =
		previous ? (size_t)(previous - wanted->items) + 1 : lower_bound(wanted, prefix);

	if (index == wanted->count || !text_after(wanted->items[index].request.id, prefix))
		return NULL;
	return &wanted->items[index];
}

void wanted_name_set(struct wanted_name *item, enum container_name which, const char *text)
{
	const int r = container_names_set(&item->names, which, text);

	if (r < 0)
		_exit(EXIT_FAILURE);
	item->needs_answer |= r > 0;
}

bool file_version_update(struct file_version *version, const struct stat *status)
{
	const uint64_t changed_ns =
		(uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
	const uint64_t before = version->hash;
	const uint64_t words[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
		                   changed_ns };
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		hash = hash_add(hash, words[i]);
	version->hash = clock_now_ns(CLOCK_REALTIME) - changed_ns < SETTLE_NS ? 0 : hash;
	return hash != before;
}

static const char *explain(int code)
{
	switch (code) {
	case -EACCES:
		return "it takes CAP_DAC_READ_SEARCH";
	case -EBADFD:
		return "it is not a regular file";
	case -EBADMSG:
		return "it is not the JSON that was expected";
	case -EFBIG:
		return "it is too large";
	default:
		return strerror(-code);
	}
}

void file_version_report(struct file_version *version, const char *path, int code)
{
	struct name_answer answer = {};

	if (code == 0 || code == -ENOENT || code == version->problem)
		return;
	version->problem = code;
	snprintf(answer.problem, sizeof(answer.problem), "%s: %s", path, explain(code));
	if (write(STDIN_FILENO, &answer, sizeof(answer)) < 0)
		_exit(EXIT_FAILURE);
}
