#include "lib/symbol/parser/extract.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/parser-protocol.h"
#include "lib/symbol/parser/elf-section.h"
#include "lib/symbol/parser/go-functions.h"
#include "lib/symbol/parser/mini-debuginfo.h"

#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#define DAMAGED "what pmud kept of it is damaged"

enum {
	MAGIC_SIZE = sizeof(EXTRACT_MAGIC) - 1,
	/* Higher levels take twice the time to save a tenth. */
	COMPRESSION_LEVEL = 1
};

/*
 * The frame of symbols has four parts, each after its size: the list of Go functions, the file, the
 * debug file and the unwind entries. A file is its size, and then ranges: an offset, a size and
 * those bytes. An unwind entry is its distance from the last one's start and its size, each a
 * uint32_t.
 */
struct file_ranges {
	const char *file;
	size_t file_size;
	struct buffer content;
};

static void add_range(struct file_ranges *ranges, uint64_t offset, uint64_t size)
{
	if (offset > ranges->file_size || size > ranges->file_size - offset)
		return;
	buffer_append(&ranges->content, (const char *)(uint64_t[]){ offset, size },
	              2 * sizeof(uint64_t));
	buffer_append(&ranges->content, ranges->file + offset, size);
}

static bool is_needed(const GElf_Shdr *section, const char *name)
{
	switch (section->sh_type) {
	case SHT_SYMTAB:
	case SHT_DYNSYM:
	case SHT_STRTAB:
	case SHT_NOTE:
		return true;
	default:
		return name &&
		       (text_equal(name, ".rela.plt") || text_equal(name, ".gnu_debuglink") ||
		        text_equal(name, MINI_DEBUGINFO_SECTION));
	}
}

static void add_ranges(struct file_ranges *ranges, Elf *elf, const GElf_Ehdr *header)
{
	size_t n_segments = 0;
	size_t n_sections = 0;
	size_t strings = 0;
	GElf_Phdr segment;
	GElf_Shdr section;

	elf_getphdrnum(elf, &n_segments);
	elf_getshdrnum(elf, &n_sections);
	elf_getshdrstrndx(elf, &strings);
	add_range(ranges, 0, gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT));
	add_range(ranges, header->e_phoff, gelf_fsize(elf, ELF_T_PHDR, n_segments, EV_CURRENT));
	add_range(ranges, header->e_shoff, gelf_fsize(elf, ELF_T_SHDR, n_sections, EV_CURRENT));

	/* A file without sections has its build-id in a PT_NOTE segment. */
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			add_range(ranges, segment.p_offset, segment.p_filesz);
	for (Elf_Scn *next = NULL; (next = elf_nextscn(elf, next));)
		if (gelf_getshdr(next, &section) &&
		    is_needed(&section, elf_strptr(elf, strings, section.sh_name)))
			add_range(ranges, section.sh_offset, section.sh_size);
}

int extract_write_frame(const struct buffer *content, struct buffer *out, struct pmud_error *error)
{
	const size_t max_size = ZSTD_compressBound(content->length);
	char *room = content->failed ? NULL : buffer_room(out, max_size);
	const size_t size = room ? ZSTD_compress(room, max_size, content->data, content->length,
	                                         COMPRESSION_LEVEL)
	                         : 0;

	if (!room || ZSTD_isError(size))
		return error_oom(error);
	buffer_commit(out, room + size);
	return 0;
}

/* Takes over the part. */
static void add_part(struct buffer *content, struct buffer *part)
{
	buffer_append(content, (const char *)&(uint64_t){ part->length }, sizeof(uint64_t));
	buffer_append(content, buffer_text(part), part->length);
	if (part->failed)
		content->failed = true;
	buffer_deinit(part);
}

/* Adds an empty part, and returns false, if elf is NULL or cannot be read. */
static bool add_file(struct buffer *content, Elf *elf)
{
	struct file_ranges ranges = {};
	GElf_Ehdr header;

	ranges.file = elf_rawfile(elf, &ranges.file_size);

	const bool is_readable = ranges.file && gelf_getehdr(elf, &header);

	if (is_readable) {
		buffer_append(&ranges.content, (const char *)&(uint64_t){ ranges.file_size },
		              sizeof(uint64_t));
		add_ranges(&ranges, elf, &header);
	}
	add_part(content, &ranges.content);
	return is_readable;
}

static void add_fdes(struct buffer *content, Elf *elf)
{
	_cleanup_(fde_list_deinit) struct fde_list fdes = {};
	struct buffer part = {};
	uint64_t last = 0;

	part.failed = fde_list_read_eh_frame(&fdes, elf, (struct code_range){ 0, UINT64_MAX }) < 0;
	for (size_t i = 0; i < fdes.count && fdes.ranges[i].end - last <= UINT32_MAX; i++) {
		const struct code_range range = fdes.ranges[i];
		const uint32_t entry[] = { (uint32_t)(range.start - last),
			                   (uint32_t)(range.end - range.start) };

		buffer_append(&part, (const char *)entry, sizeof(entry));
		last = range.start;
	}
	add_part(content, &part);
}

int extract_write_symbols(Elf *elf, Elf *debug, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer content = {};
	struct buffer go_functions = {};

	if (elf_section_lacks_symtab(elf))
		go_functions_read(elf, &go_functions);
	add_part(&content, &go_functions);
	if (!add_file(&content, elf))
		return error_set(error, -EIO, "%s", elf_errmsg(-1));
	add_file(&content, debug);
	add_fdes(&content, elf);
	return extract_write_frame(&content, out, error);
}

static struct cursor first_frame(const struct extract *extract)
{
	return (struct cursor){ .at = (const uint8_t *)extract->bytes + MAGIC_SIZE,
		                .left = extract->size - MAGIC_SIZE };
}

static int read_frame(struct cursor frames, struct buffer *ret, struct pmud_error *error)
{
	const size_t compressed_size = ZSTD_findFrameCompressedSize(frames.at, frames.left);
	const uint64_t size = ZSTD_getFrameContentSize(frames.at, frames.left);

	if (ZSTD_isError(compressed_size) || size > INT32_MAX)
		return error_set(error, -EBADMSG, DAMAGED);

	char *room = buffer_room(ret, size);

	if (!room)
		return error_oom(error);
	if (ZSTD_decompress(room, size, frames.at, compressed_size) != size)
		return error_set(error, -EBADMSG, DAMAGED);
	buffer_commit(ret, room + size);
	return 0;
}

/* Only pages that get content are made writable, because those count towards RLIMIT_DATA. */
static int restore_image(struct extract_image *ret, struct cursor content, struct pmud_error *error)
{
	const uint64_t page = (uint64_t)getpagesize();
	const uint64_t file_size = cursor_u64(&content);
	char *image = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (image == MAP_FAILED)
		return error_oom(error);
	*ret = (struct extract_image){ image, file_size };

	while (content.left > 0) {
		const uint64_t offset = cursor_u64(&content);
		const uint64_t size = cursor_u64(&content);
		const void *bytes = cursor_take(&content, size, 1);

		if (content.failed || offset > file_size || size > file_size - offset)
			return error_set(error, -EBADMSG, DAMAGED);
		if (size > 0 && mprotect(image + offset - offset % page, size + offset % page,
		                         PROT_READ | PROT_WRITE) < 0)
			return error_oom(error);
		memcpy(image + offset, bytes, size);
	}
	return 0;
}

static struct cursor take_part(struct cursor *content)
{
	const uint64_t size = cursor_u64(content);

	return (struct cursor){ .at = cursor_take(content, size, 1), .left = size };
}

static int restore_fdes(struct fde_list *fdes, struct cursor entries)
{
	for (uint64_t start = 0; entries.left > 0;) {
		struct code_range *range = ARRAY_APPEND(fdes->ranges, fdes->count);

		if (!range)
			return -ENOMEM;
		start += cursor_u32(&entries);
		*range = (struct code_range){ start, start + cursor_u32(&entries) };
	}
	return 0;
}

static int restore_symbols(struct extract *extract, struct cursor content, struct pmud_error *error)
{
	const struct cursor go_functions = take_part(&content);
	const struct cursor file = take_part(&content);
	const struct cursor debug = take_part(&content);
	const struct cursor fdes = take_part(&content);

	if (content.failed)
		return error_set(error, -EBADMSG, DAMAGED);
	buffer_append(&extract->go_functions, (const char *)go_functions.at, go_functions.left);
	if (extract->go_functions.failed || restore_fdes(&extract->fdes, fdes) < 0)
		return error_oom(error);

	const int r = restore_image(&extract->image, file, error);

	return r < 0 || debug.left == 0 ? r : restore_image(&extract->debug, debug, error);
}

/* Leaves the struct empty if the file is not an extract. */
static int read_extract(struct extract *extract, int fd, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer content = {};
	char magic[MAGIC_SIZE];
	struct stat status;

	if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    memcmp(magic, EXTRACT_MAGIC, sizeof(magic)) != 0 || fstat(fd, &status) < 0 ||
	    status.st_size < MAGIC_SIZE)
		return 0;

	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_oom(error);
	extract->bytes = bytes;
	extract->size = (size_t)status.st_size;

	const int r = read_frame(first_frame(extract), &content, error);
	const struct cursor ranges = { .at = (uint8_t *)content.data, .left = content.length };

	return r < 0 ? r : restore_symbols(extract, ranges, error);
}

int extract_open_elf(struct extract *extract, int fd, Elf **ret, struct pmud_error *error)
{
	const int r = read_extract(extract, fd, error);

	if (r < 0)
		return r;
	if (!extract->bytes)
		return elf_open(fd, ELF_C_READ_MMAP, ret, error);
	return elf_open_memory(extract->image.bytes, extract->image.size, ret, error);
}

void extract_deinit(struct extract *extract)
{
	if (extract->image.bytes)
		munmap(extract->image.bytes, extract->image.size);
	if (extract->debug.bytes)
		munmap(extract->debug.bytes, extract->debug.size);
	if (extract->bytes)
		munmap(extract->bytes, extract->size);
	buffer_deinit(&extract->go_functions);
	fde_list_deinit(&extract->fdes);
	*extract = (struct extract){};
}

int extract_read_lines(const struct extract *extract, struct buffer *ret, struct pmud_error *error)
{
	struct cursor frames = first_frame(extract);

	cursor_take(&frames, ZSTD_findFrameCompressedSize(frames.at, frames.left), 1);
	if (frames.left == 0)
		return error_set(
			error, -ENODATA,
			"its line tables could not be read, or are too large for SymbolMemoryMax=");
	return read_frame(frames, ret, error);
}
