#include "daemon/sample/query/redact.h"

#include "lib/base/error.h"
#include "lib/sample/callchain.h"

#define KNOWN_FIELDS                                                                             \
	(SYNTHESIZED_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |              \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK | \
	 PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CGROUP)

enum {
	/* The header is word 0, and is followed by IDENTIFIER, IP, TID, TIME and ADDR. */
	WORD_IP = 2,
	WORD_ADDRESS = 5,
	BRANCH_WORDS = BRANCH_ENTRY_SIZE / sizeof(uint64_t)
};

/* Shortens a list that is preceded by its length, and moves up the rest of the record. */
static void shorten_list(struct synthesized_record *out, record_word *list, size_t count,
                         size_t kept, size_t words_each)
{
	const uint8_t *rest = (const uint8_t *)(list + count * words_each);

	list[-1] = kept;
	memmove(list + kept * words_each, rest, (size_t)(out->bytes + out->size - rest));
	out->size -= (count - kept) * words_each * sizeof(uint64_t);
}

/* Even with a filter for user mode, a return from the kernel has a kernel address as its source. */
static void keep_user_branches(struct synthesized_record *out, record_word *entries, size_t count)
{
	size_t kept = 0;

	for (const record_word *entry = entries; entry < entries + count * BRANCH_WORDS;
	     entry += BRANCH_WORDS)
		if (!address_in_kernel(entry[0]) && !address_in_kernel(entry[1]))
			memmove(entries + kept++ * BRANCH_WORDS, entry, BRANCH_ENTRY_SIZE);
	shorten_list(out, entries, count, kept, BRANCH_WORDS);
}

static void keep_user_frames(struct synthesized_record *out, record_word *chain, size_t count)
{
	bool in_user_mode = false;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		const bool is_mark = chain[i] >= (uint64_t)PERF_CONTEXT_MAX;

		if (is_mark)
			in_user_mode = chain[i] == (uint64_t)PERF_CONTEXT_USER;
		if (stack_end_of_marker(chain[i]) != STACK_END_NONE ||
		    (in_user_mode && (is_mark || !address_in_kernel(chain[i]))))
			chain[kept++] = chain[i];
	}
	shorten_list(out, chain, count, kept, 1);
}

int redact_sample(struct synthesized_record *out, struct pmud_error *error)
{
	const struct perf_event_attr *attr = &out->event->attr;
	record_word *words = (record_word *)out->bytes;
	struct record record;

	if ((attr->sample_type & ~(uint64_t)KNOWN_FIELDS) ||
	    (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX))
		return error_set(error, -EOPNOTSUPP,
		                 "only root and the group pmud may read samples of %s",
		                 out->event->name);

	const int r = record_decode(out->event, out->bytes, out->size, &record, error);

	if (r < 0)
		return r;

	const struct record_sample *sample = &record.sample;
	const bool in_user_mode = record_cpumode(&record) == CPUMODE_USER;

	/* Skid can leave the kernel's address in a sample of user mode. */
	if (!in_user_mode || address_in_kernel(sample->ip))
		words[WORD_IP] = 0;
	if ((record.fields & PERF_SAMPLE_ADDR) &&
	    (!in_user_mode || address_in_kernel(sample->address)))
		words[WORD_ADDRESS] = 0;

	/* The later list is shortened first, so that the earlier one does not move. */
	if (sample->branches)
		keep_user_branches(out, (record_word *)sample->branches, sample->n_branches);
	if (sample->callchain)
		keep_user_frames(out, (record_word *)sample->callchain, sample->n_callchain);
	memcpy(out->bytes + offsetof(struct perf_event_header, size),
	       &(uint16_t){ (uint16_t)out->size }, sizeof(uint16_t));
	return 0;
}
