#include "daemon/sample/query/synthesize.h"

#include <limits.h>
#include <sys/mman.h>

static void put_bytes(struct synthesized_record *out, const void *bytes, size_t size)
{
	memcpy(out->bytes + out->size, bytes, size);
	out->size += size;
}

static void put_word(struct synthesized_record *out, uint64_t word)
{
	put_bytes(out, &word, sizeof(word));
}

static void put_halves(struct synthesized_record *out, uint32_t first, uint32_t second)
{
	put_bytes(out, (uint32_t[]){ first, second }, sizeof(uint64_t));
}

static void put_text(struct synthesized_record *out, const char *text)
{
	const size_t length = strnlen(text, PATH_MAX - 1);

	put_bytes(out, text, length);
	put_bytes(out, &(uint64_t){ 0 }, sizeof(uint64_t) - length % sizeof(uint64_t));
}

static void begin_record(struct synthesized_record *out)
{
	out->size = sizeof(struct perf_event_header);
}

static void write_header(struct synthesized_record *out, uint32_t type, uint16_t misc)
{
	const struct perf_event_header header = { type, misc, (uint16_t)out->size };

	memcpy(out->bytes, &header, sizeof(header));
}

/* Appends the sample_id. */
static void end_record(struct synthesized_record *out, uint32_t type, uint16_t misc)
{
	put_halves(out, out->pid, out->tid);
	put_word(out, out->time_ns);
	put_halves(out, 0, 0);
	put_word(out, out->event->ids[0]);
	write_header(out, type, misc);
}

void synthesize_sample(struct synthesized_record *out, const struct stored_sample *sample,
                       uint64_t period, const struct perf_event_attr *attr)
{
	const uint8_t *body = (const uint8_t *)(sample->record + 1);
	const size_t size = sample->record->size - sizeof(*sample->record);

	/* IP, TID, TIME, perhaps ADDR, and CPU come before the period. */
	const size_t before = sizeof(uint64_t) * (attr->sample_type & PERF_SAMPLE_ADDR ? 5 : 4);
	const size_t after =
		before + (attr->sample_type & PERF_SAMPLE_PERIOD ? sizeof(uint64_t) : 0);

	begin_record(out);
	put_word(out, out->event->ids[0]);
	put_bytes(out, body, before);
	put_word(out, period);
	put_bytes(out, body + after, size - after);
	write_header(out, PERF_RECORD_SAMPLE, sample->record->misc);
}

void synthesize_fork(struct synthesized_record *out)
{
	begin_record(out);
	put_halves(out, out->pid, 0);
	put_halves(out, out->pid, 0);
	put_word(out, out->time_ns);
	end_record(out, PERF_RECORD_FORK, 0);
}

void synthesize_comm(struct synthesized_record *out, const char *name, bool is_exec)
{
	begin_record(out);
	put_halves(out, out->pid, out->tid);
	put_text(out, name);
	end_record(out, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
}

void synthesize_cgroup(struct synthesized_record *out, uint64_t id, const char *path)
{
	begin_record(out);
	put_word(out, id);
	put_text(out, path);
	end_record(out, PERF_RECORD_CGROUP, 0);
}

void synthesize_mmap(struct synthesized_record *out, const struct vma *vma, uint64_t inode)
{
	const bool is_lost = inode == 0 && vma->inode != 0;
	/* A private file passes for a JIT's only if it is writable: see dso_may_be_jit(). */
	const bool is_writable = !vma->executable || (vma->may_be_jit && !vma->shared);

	begin_record(out);
	put_halves(out, out->pid, out->tid);
	put_word(out, vma->start);
	put_word(out, vma->length);
	put_word(out, vma->offset);
	put_halves(out, is_lost ? 0 : vma->major, is_lost ? 0 : vma->minor);
	put_word(out, inode);
	put_word(out, is_lost ? RECORD_GENERATION_LOST : 0);
	put_halves(out,
	           PROT_READ | (vma->executable ? PROT_EXEC : 0) | (is_writable ? PROT_WRITE : 0),
	           vma->shared ? MAP_SHARED : MAP_PRIVATE);
	put_text(out, vma->path);
	end_record(out, PERF_RECORD_MMAP2,
	           PERF_RECORD_MISC_USER | (vma->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA));
}
