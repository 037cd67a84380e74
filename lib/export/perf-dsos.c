#include "lib/export/perf-dsos.h"

#include "lib/symbol/build-id.h"

enum {
	/*
	 * The union of inode and build-id in an MMAP2. It follows the header, pid, tid, addr, len
	 * and pgoff.
	 */
	FILE_ID_OFFSET = 40,
	FILE_ID_SIZE = 24
};

void perf_dsos_deinit(struct perf_dsos *dsos)
{
	hashmap_deinit(&dsos->table);
	maps_freep(&dsos->maps);
}

static uint64_t device_of(const struct record_mmap *map)
{
	return (uint64_t)map->major << 32 | map->minor;
}

int perf_dsos_add_record(struct perf_dsos *dsos, const struct record *record)
{
	const struct record_mmap *map = &record->mmap;

	if (record->type != PERF_RECORD_MMAP2 || !map->executable || dso_kind_of(map) != DSO_FILE)
		return 0;
	if ((!dsos->maps && maps_new(&dsos->maps) < 0) || maps_update(dsos->maps, record) < 0)
		return -ENOMEM;

	const struct map *mapping = maps_find(dsos->maps, record->pid, map->start, CPUMODE_USER);

	if (!mapping)
		return 0;

	/* A map whose file is gone has no inode. It gets a key that matches no record. */
	struct perf_dso *entry =
		map->inode != 0 ? hashmap_ensure(&dsos->table, device_of(map), map->inode)
				: hashmap_ensure(&dsos->table, UINT64_MAX, mapping->dso->index);

	if (!entry)
		return -ENOMEM;
	entry->dso = mapping->dso;
	return 0;
}

/* perf 6.1 keeps only one build-id for each path. */
static int note_shared_paths(const struct perf_dsos *dsos, struct record_source *source)
{
	_cleanup_(hashmap_deinit) struct hashmap by_path = HASHMAP_OF(struct perf_dso);

	for (size_t i = 0; i < dsos->table.count; i++) {
		const struct perf_dso *entry = hashmap_at(&dsos->table, i);
		struct perf_dso *first = hashmap_ensure(&by_path, (uintptr_t)entry->dso->path, 0);

		if (!first)
			return -ENOMEM;
		if (first->dso && !build_id_equal(&first->build_id, &entry->build_id))
			return record_source_note(
				source, "Several builds ran as %s, and perf may name all by one.",
				entry->dso->path);
		first->dso = entry->dso;
		first->build_id = entry->build_id;
	}
	return 0;
}

static int note_missing_build_ids(const struct perf_dsos *dsos, struct record_source *source)
{
	const char *example = NULL;
	size_t count = 0;
	char more[32] = "";

	for (size_t i = 0; i < dsos->table.count; i++) {
		const struct perf_dso *entry = hashmap_at(&dsos->table, i);

		if (entry->build_id.size > 0)
			continue;
		if (!example)
			example = entry->dso->path;
		count++;
	}
	if (count == 0)
		return 0;
	if (count > 1)
		snprintf(more, sizeof(more), " and %zu more", count - 1);
	return record_source_note(
		source,
		"No build-id for %s%s: perf will take names from whatever file has "
		"that path, which may be another.",
		example, more);
}

int perf_dsos_read_build_ids(struct perf_dsos *dsos, struct record_source *source)
{
	_cleanup_(symbolizer_freep) struct symbolizer *symbolizer = NULL;
	uint32_t location = 0;

	if (symbolizer_new(source, NULL, &symbolizer) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < dsos->table.count; i++) {
		const struct perf_dso *entry = hashmap_at(&dsos->table, i);

		if (symbolizer_add(symbolizer, (struct dso_offset){ entry->dso, 0 }, &location) < 0)
			return -ENOMEM;
	}
	if (symbolizer_resolve(symbolizer) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < dsos->table.count; i++) {
		struct perf_dso *entry = hashmap_at(&dsos->table, i);
		const struct elf_info *elf = symbolizer_elf_info(symbolizer, entry->dso);

		if (elf)
			entry->build_id = elf->build_id;
	}
	return note_missing_build_ids(dsos, source) < 0 ? -ENOMEM : note_shared_paths(dsos, source);
}

void perf_dsos_put_record(const struct perf_dsos *dsos, const struct record *record,
                          struct buffer *out)
{
	const char *bytes = record->bytes;
	const struct perf_dso *entry =
		record->type == PERF_RECORD_MMAP2
			? hashmap_get(&dsos->table, device_of(&record->mmap), record->mmap.inode)
			: NULL;

	if (!entry || entry->build_id.size == 0) {
		buffer_append(out, bytes, record->size);
		return;
	}
	perf_encode_header(out, record->type, record->misc | PERF_RECORD_MISC_MMAP_BUILD_ID,
	                   record->size);
	buffer_append(out, bytes + sizeof(struct perf_event_header),
	              FILE_ID_OFFSET - sizeof(struct perf_event_header));
	perf_encode_padded(out, &entry->build_id.size, 1, FILE_ID_SIZE - BUILD_ID_SIZE_MAX);
	perf_encode_padded(out, entry->build_id.bytes, entry->build_id.size, BUILD_ID_SIZE_MAX);
	buffer_append(out, bytes + FILE_ID_OFFSET + FILE_ID_SIZE,
	              (size_t)record->size - FILE_ID_OFFSET - FILE_ID_SIZE);
}
