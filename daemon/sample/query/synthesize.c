#include "daemon/sample/query/synthesize.h"

#include <limits.h>
#include <sys/mman.h>

static void put(struct forge *forge, const void *bytes, size_t size)
{
	memcpy(forge->bytes + forge->size, bytes, size);
	forge->size += size;
}

static void put_word(struct forge *forge, uint64_t word)
{
	put(forge, &word, sizeof(word));
}

static void put_halves(struct forge *forge, uint32_t first, uint32_t second)
{
	put(forge, (uint32_t[]){ first, second }, sizeof(uint64_t));
}

static void put_text(struct forge *forge, const char *text)
{
	const size_t length = strnlen(text, PATH_MAX - 1);

	put(forge, text, length);
	put(forge, &(uint64_t){ 0 }, sizeof(uint64_t) - length % sizeof(uint64_t));
}

static void begin(struct forge *forge)
{
	forge->size = sizeof(struct perf_event_header);
}

static void seal(struct forge *forge, uint32_t type, uint16_t misc)
{
	const struct perf_event_header header = { type, misc, (uint16_t)forge->size };

	memcpy(forge->bytes, &header, sizeof(header));
}

static void end(struct forge *forge, uint32_t type, uint16_t misc)
{
	put_halves(forge, forge->pid, forge->tid);
	put_word(forge, forge->time_ns);
	put_halves(forge, 0, 0);
	put_word(forge, forge->event->ids[0]);
	seal(forge, type, misc);
}

void forge_sample(struct forge *forge, const struct entry *entry,
                  const struct perf_event_attr *attr)
{
	const uint8_t *body = (const uint8_t *)(entry->record + 1);
	const size_t size = entry->record->size - sizeof(*entry->record);

	/* IP, TID, TIME, perhaps ADDR, and CPU come before the period. */
	const size_t before = sizeof(uint64_t) * (attr->sample_type & PERF_SAMPLE_ADDR ? 5 : 4);
	const size_t after =
		before + (attr->sample_type & PERF_SAMPLE_PERIOD ? sizeof(uint64_t) : 0);

	begin(forge);
	put_word(forge, forge->event->ids[0]);
	put(forge, body, before);
	put_word(forge, entry->period);
	put(forge, body + after, size - after);
	seal(forge, PERF_RECORD_SAMPLE, entry->record->misc);
}

void forge_fork(struct forge *forge)
{
	begin(forge);
	put_halves(forge, forge->pid, 0);
	put_halves(forge, forge->pid, 0);
	put_word(forge, forge->time_ns);
	end(forge, PERF_RECORD_FORK, 0);
}

void forge_comm(struct forge *forge, const char *name, bool is_exec)
{
	begin(forge);
	put_halves(forge, forge->pid, forge->tid);
	put_text(forge, name);
	end(forge, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
}

void forge_cgroup(struct forge *forge, uint64_t id, const char *path)
{
	begin(forge);
	put_word(forge, id);
	put_text(forge, path);
	end(forge, PERF_RECORD_CGROUP, 0);
}

void forge_mmap(struct forge *forge, const struct region *region, bool with_identity)
{
	begin(forge);
	put_halves(forge, forge->pid, forge->tid);
	put_word(forge, region->start);
	put_word(forge, region->length);
	put_word(forge, region->offset);
	put_halves(forge, with_identity ? region->major : 0, with_identity ? region->minor : 0);
	put_word(forge, with_identity ? region->inode : 0);
	put_word(forge, with_identity ? 0 : RECORD_GENERATION_LOST);
	put_halves(forge, PROT_READ | (region->executable ? PROT_EXEC : PROT_WRITE),
	           region->shared ? MAP_SHARED : MAP_PRIVATE);
	put_text(forge, region->path);
	end(forge, PERF_RECORD_MMAP2,
	    PERF_RECORD_MISC_USER | (region->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA));
}
