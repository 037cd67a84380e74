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
	return 2 * page_size() + (size_t)HOOK_RINGBUF_SIZE;
}

int ringbuf_init(struct ringbuf *ringbuf, int ring_fd)
{
	void *released = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);

	if (released == MAP_FAILED)
		return error_errno();
	*ringbuf = (struct ringbuf){ .released = released };

	void *written =
		mmap(NULL, read_only_size(), PROT_READ, MAP_SHARED, ring_fd, (off_t)page_size());

	if (written == MAP_FAILED)
		return error_errno();
	madvise(released, page_size(), MADV_DONTFORK);
	madvise(written, read_only_size(), MADV_DONTFORK);
	ringbuf->written = written;
	ringbuf->data = (const char *)written + page_size();
	ringbuf->position = *ringbuf->released;
	return 0;
}

void ringbuf_deinit(struct ringbuf *ringbuf)
{
	if (ringbuf->released)
		munmap(ringbuf->released, page_size());
	if (ringbuf->written)
		munmap((void *)ringbuf->written, read_only_size());
	*ringbuf = (struct ringbuf){};
}

uint64_t ringbuf_end(const struct ringbuf *ringbuf)
{
	return __atomic_load_n(ringbuf->written, __ATOMIC_ACQUIRE);
}

bool ringbuf_next(struct ringbuf *ringbuf, uint64_t end, struct hook_notification *ret)
{
	if (ringbuf->position >= end)
		return false;

	const char *record = ringbuf->data + ringbuf->position % (uint64_t)HOOK_RINGBUF_SIZE;
	const uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return false;
	*ret = (struct hook_notification){};
	memcpy(ret, record + BPF_RINGBUF_HDR_SZ, MIN(length, sizeof(*ret) - 1));
	ringbuf->position += (BPF_RINGBUF_HDR_SZ + (uint64_t)length + 7) / 8 * 8;
	return true;
}

bool ringbuf_needs_release(const struct ringbuf *ringbuf)
{
	return ringbuf->position - *ringbuf->released >= HOOK_RINGBUF_SIZE / 8;
}

void ringbuf_release(struct ringbuf *ringbuf)
{
	__atomic_store_n(ringbuf->released, ringbuf->position, __ATOMIC_RELEASE);
}
