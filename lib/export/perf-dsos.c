#include "lib/export/perf-dsos.h"

#include "lib/symbol/build-id.h"

enum {
	/* In a PERF_RECORD_MMAP2: after the header, the task, start, length and offset. */
	IDENTITY_OFFSET = 40,
	IDENTITY_SIZE = 24
};

void perf_dsos_deinit(struct perf_dsos *dsos)
{
	hashmap_deinit(&dsos->rows);
	maps_freep(&dsos->maps);
}

static uint64_t device_of(const struct record_mmap *map)
{
	return (uint64_t)map->major << 32 | map->minor;
}

int perf_dsos_observe(struct perf_dsos *dsos, const struct record *record)
{
	const struct record_mmap *map = &record->mmap;

	if (record->type != PERF_RECORD_MMAP2 || !map->executable)
		return 0;
	if ((!dsos->maps && maps_new(&dsos->maps) < 0) || maps_update(dsos->maps, record) < 0)
		return -ENOMEM;

	const struct map *mapping = maps_find(dsos->maps, record->pid, map->start, CPUMODE_USER);

	if (!mapping || mapping->dso->kind != DSO_FILE)
		return 0;

	/* One whose file is lost has no inode, and gets a key that no record has. */
	struct perf_dso *binary =
		map->inode != 0 ? hashmap_ensure(&dsos->rows, device_of(map), map->inode)
				: hashmap_ensure(&dsos->rows, UINT64_MAX, mapping->dso->index);

	if (!binary)
		return -ENOMEM;
	binary->file = mapping->dso;
	return 0;
}

/* perf 6.1 keeps one build-id for a path. */
static int note_namesakes(const struct perf_dsos *dsos, struct record_source *source)
{
	_cleanup_(hashmap_deinit) struct hashmap by_path = HASHMAP_OF(struct perf_dso);

	for (size_t i = 0; i < dsos->rows.count; i++) {
		const struct perf_dso *binary = hashmap_at(&dsos->rows, i);
		struct perf_dso *first = hashmap_ensure(&by_path, (uintptr_t)binary->file->path, 0);

		if (!first)
			return -ENOMEM;
		if (first->file && !build_id_equal(&first->build_id, &binary->build_id))
			return record_source_note(
				source, "Several builds ran as %s, and perf may name all by one.",
				binary->file->path);
		first->file = binary->file;
		first->build_id = binary->build_id;
	}
	return 0;
}

static int note_unmarked(const struct perf_dsos *dsos, struct record_source *source)
{
	const char *example = NULL;
	size_t count = 0;
	char more[32] = "";

	for (size_t i = 0; i < dsos->rows.count; i++) {
		const struct perf_dso *binary = hashmap_at(&dsos->rows, i);

		if (binary->build_id.size == 0 && count++ == 0)
			example = binary->file->path;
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

int perf_dsos_identify(struct perf_dsos *dsos, struct record_source *source)
{
	_cleanup_(symbolizer_freep) struct symbolizer *symbols = NULL;
	uint32_t site = 0;

	if (symbolizer_new(source, NULL, &symbols) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < dsos->rows.count; i++) {
		const struct perf_dso *binary = hashmap_at(&dsos->rows, i);

		if (symbolizer_add(symbols, (struct dso_offset){ binary->file, 0 }, &site) < 0)
			return -ENOMEM;
	}
	if (symbolizer_resolve(symbols) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < dsos->rows.count; i++) {
		struct perf_dso *binary = hashmap_at(&dsos->rows, i);
		const struct elf_info *elf = symbolizer_elf_info(symbols, binary->file);

		if (elf)
			binary->build_id = elf->build_id;
	}
	return note_unmarked(dsos, source) < 0 ? -ENOMEM : note_namesakes(dsos, source);
}

void perf_dsos_put_record(const struct perf_dsos *dsos, const struct record *record,
                          struct buffer *out)
{
	const char *bytes = record->bytes;
	const struct perf_dso *binary =
		record->type == PERF_RECORD_MMAP2
			? hashmap_get(&dsos->rows, device_of(&record->mmap), record->mmap.inode)
			: NULL;

	if (!binary || binary->build_id.size == 0) {
		buffer_append(out, bytes, record->size);
		return;
	}
	perf_encode_header(out, record->type, record->misc | PERF_RECORD_MISC_MMAP_BUILD_ID,
	                   record->size);
	buffer_append(out, bytes + sizeof(struct perf_event_header),
	              IDENTITY_OFFSET - sizeof(struct perf_event_header));
	perf_encode_padded(out, &binary->build_id.size, 1, IDENTITY_SIZE - BUILD_ID_SIZE_MAX);
	perf_encode_padded(out, binary->build_id.bytes, binary->build_id.size, BUILD_ID_SIZE_MAX);
	buffer_append(out, bytes + IDENTITY_OFFSET + IDENTITY_SIZE,
	              (size_t)record->size - IDENTITY_OFFSET - IDENTITY_SIZE);
}
