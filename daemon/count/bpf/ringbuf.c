#include "daemon/count/bpf/ringbuf.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* The kernel maps the data twice over. One more page is enough for a record that wraps. */
static size_t read_only_size(void)
{
	return 2 * page_size() + (size_t)HOOK_NOTICE_RING_SIZE;
}

int notices_init(struct notices *notices, int ring_fd)
{
	void *released = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);

	if (released == MAP_FAILED)
		return error_errno();
	*notices = (struct notices){ .released = released };

	void *written =
		mmap(NULL, read_only_size(), PROT_READ, MAP_SHARED, ring_fd, (off_t)page_size());

	if (written == MAP_FAILED)
		return error_errno();
	madvise(released, page_size(), MADV_DONTFORK);
	madvise(written, read_only_size(), MADV_DONTFORK);
	notices->written = written;
	notices->data = (const char *)written + page_size();
	notices->position = *notices->released;
	return 0;
}

void notices_deinit(struct notices *notices)
{
	if (notices->released)
		munmap(notices->released, page_size());
	if (notices->written)
		munmap((void *)notices->written, read_only_size());
	*notices = (struct notices){};
}

uint64_t notices_end(const struct notices *notices)
{
	return __atomic_load_n(notices->written, __ATOMIC_ACQUIRE);
}

bool notices_next(struct notices *notices, uint64_t end, struct hook_notice *ret)
{
	if (notices->position >= end)
		return false;

	const char *record = notices->data + notices->position % (uint64_t)HOOK_NOTICE_RING_SIZE;
	const uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return false;
	*ret = (struct hook_notice){};
	memcpy(ret, record + BPF_RINGBUF_HDR_SZ, MIN(length, sizeof(*ret) - 1));
	notices->position += (BPF_RINGBUF_HDR_SZ + (uint64_t)length + 7) / 8 * 8;
	return true;
}

bool notices_crowded(const struct notices *notices)
{
	return notices->position - *notices->released >= HOOK_NOTICE_RING_SIZE / 8;
}

void notices_release(struct notices *notices)
{
	__atomic_store_n(notices->released, notices->position, __ATOMIC_RELEASE);
}
