#include "lib/sample/record-size.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <sys/param.h>

enum {
	/* In the body of a PERF_RECORD_MMAP2: after the task, the range and the file's identity. */
	MMAP2_PROT_OFFSET = 56
};

/* No prot reads as text, and nor does the st_mode that perf inject puts in its place. */
bool record_lacks_prot(const struct cursor *body)
{
	const uint8_t *at = body->at + MIN(body->left, MMAP2_PROT_OFFSET);

	return body->left >= MMAP2_PROT_OFFSET + 2 &&
	       (at[0] == '/' || (isascii(at[0] | at[1]) && isprint(at[0]) && isprint(at[1])));
}

static size_t size_with_string(const struct cursor *body, size_t fixed)
{
	const size_t start = MIN(fixed, body->left);

	return roundup(fixed + strnlen((const char *)body->at + start, body->left - start) + 1,
	               sizeof(uint64_t));
}

static size_t size_of_text_poke(struct cursor body)
{
	body.rewrite = false;
	cursor_u64(&body);

	const size_t old_length = cursor_u16(&body);

	return roundup(12 + old_length + cursor_u16(&body), sizeof(uint64_t));
}

size_t record_body_size(uint32_t type, const struct cursor *body)
{
	switch (type) {
	case PERF_RECORD_MMAP:
		return size_with_string(body, 32);
	case PERF_RECORD_MMAP2:
		return size_with_string(body,
		                        MMAP2_PROT_OFFSET + (record_lacks_prot(body) ? 0 : 8));
	case PERF_RECORD_COMM:
	case PERF_RECORD_CGROUP:
		return size_with_string(body, 8);
	case PERF_RECORD_KSYMBOL:
		return size_with_string(body, 16);
	case PERF_RECORD_TEXT_POKE:
		return size_of_text_poke(*body);
	case PERF_RECORD_LOST_SAMPLES:
		return 8;
	case PERF_RECORD_LOST:
	case PERF_RECORD_BPF_EVENT:
		return 16;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return 24;
	default:
		return 0;
	}
}
