/*
 * Reads the control blocks of s390 runtime instrumentation from a core file. Such a file has an
 * NT_PRSTATUS note for each thread, followed by the thread's other notes.
 */
#include "lib/device/ri-threads.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <endian.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
	/* The limit for all notes together. A thread's notes take little more than 1 KiB. */
	NOTES_MIB_MAX = 256
};

/* Where s390's struct elf_prstatus has pr_pid, and pr_reg, which starts with the PSW. */
static const struct status_layout {
	size_t tid;
	size_t psw;
} status_layouts[] = { [ELFCLASS32] = { 24, 72 }, [ELFCLASS64] = { 32, 112 } };

struct core_file {
	Elf *elf;
	uint64_t size;
	uint64_t notes_size;
	struct ri_threads *threads;
};

struct core_note {
	GElf_Nhdr header;
	const char *owner;
	const uint8_t *body;
	/* The note's offset in the file. */
	uint64_t offset;
};

DEFINE_CLEANUP(Elf *, elf_end)

static uint32_t big_u32(const uint8_t *bytes)
{
	uint32_t number = 0;

	memcpy(&number, bytes, sizeof(number));
	return be32toh(number);
}

static bool note_is(const struct core_note *note, const char *owner, uint32_t type)
{
	return note->header.n_type == type && note->header.n_namesz == strlen(owner) + 1 &&
	       memcmp(note->owner, owner, note->header.n_namesz) == 0;
}

static int read_status_note(struct core_file *core, const struct core_note *note,
                            struct pmud_error *error)
{
	const struct status_layout *layout = &status_layouts[gelf_getclass(core->elf)];

	if (note->header.n_descsz < layout->psw + sizeof(uint32_t))
		return error_set(error, -EBADMSG,
		                 "the thread's status at offset %" PRIu64 " is too short",
		                 note->offset);

	struct ri_thread *thread = ARRAY_APPEND(core->threads->items, core->threads->count);

	if (!thread)
		return error_oom(error);
	thread->tid = big_u32(note->body + layout->tid);
	thread->is_on = big_u32(note->body + layout->psw) & RI_PSW_ON;
	return 0;
}

static int read_block_note(struct core_file *core, const struct core_note *note,
                           struct pmud_error *error)
{
	struct ri_threads *threads = core->threads;
	struct ri_thread *thread = threads->count > 0 ? &threads->items[threads->count - 1] : NULL;

	if (!thread || thread->has_block)
		return error_set(error, -EBADMSG,
		                 "the control block at offset %" PRIu64 " belongs to no thread",
		                 note->offset);
	if (note->header.n_descsz != PMUD_RI_BLOCK_SIZE)
		return error_set(error, -EBADMSG,
		                 "the control block at offset %" PRIu64 " has %" PRIu32
		                 " bytes, not %d",
		                 note->offset, note->header.n_descsz, PMUD_RI_BLOCK_SIZE);
	memcpy(thread->block.bytes, note->body, PMUD_RI_BLOCK_SIZE);
	thread->has_block = true;
	return 0;
}

static int read_notes(struct core_file *core, const GElf_Phdr *segment, struct pmud_error *error)
{
	const uint64_t start = MIN(segment->p_offset, core->size);
	const uint64_t size = MIN(segment->p_filesz, core->size - start);
	Elf_Data *data = NULL;
	size_t at = 0;

	core->notes_size += size;
	if (core->notes_size > NOTES_MIB_MAX << 20)
		return error_set(error, -EFBIG, "has more than %d MiB of notes", NOTES_MIB_MAX);
	if (size > 0 && !(data = elf_getdata_rawchunk(core->elf, (int64_t)start, size, ELF_T_NHDR)))
		return error_set(error, -EIO, "cannot read the notes at offset %" PRIu64 ": %s",
		                 start, elf_errmsg(-1));

	while (at < size) {
		struct core_note note = { .offset = start + at };
		size_t owner = 0;
		size_t body = 0;
		const size_t next = gelf_getnote(data, at, &note.header, &owner, &body);
		int r = 0;

		if (next == 0)
			break;
		note.owner = (const char *)data->d_buf + owner;
		note.body = (const uint8_t *)data->d_buf + body;
		if (note_is(&note, "CORE", NT_PRSTATUS))
			r = read_status_note(core, &note, error);
		else if (note_is(&note, "LINUX", NT_S390_RI_CB))
			r = read_block_note(core, &note, error);
		if (r < 0)
			return r;
		at = next;
	}
	if (at < segment->p_filesz)
		return error_set(error, -EBADMSG, "is %s in the note at offset %" PRIu64,
		                 size < segment->p_filesz ? "cut short" : "damaged", start + at);
	return 0;
}

static int read_segments(struct core_file *core, struct pmud_error *error)
{
	size_t count = 0;

	if (elf_getphdrnum(core->elf, &count) < 0)
		return error_set(error, -EBADMSG, "cannot count the segments: %s", elf_errmsg(-1));
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(core->elf, (int)i, &segment))
			return error_set(error, -EBADMSG,
			                 "is cut short or damaged in its table of segments");

		const int r = segment.p_type == PT_NOTE ? read_notes(core, &segment, error) : 0;

		if (r < 0)
			return r;
	}
	if (core->threads->count == 0)
		return error_set(error, -EBADMSG, "describes no thread; it may be cut short");
	return 0;
}

static int read_file(struct ri_threads *threads, const char *path, struct pmud_error *error)
{
	/* Opening a FIFO would wait for its writer. */
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct stat status;
	GElf_Ehdr header;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(error, error_errno(), "%m");
	if (!S_ISREG(status.st_mode))
		return error_set(error, -EBADFD, "is not a regular file");

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf || !gelf_getehdr(elf, &header))
		return error_set(error, -EBADMSG,
		                 "is not an ELF core file; if it is compressed, unpack it first");
	if (header.e_type != ET_CORE)
		return error_set(error, -EBADMSG, "is an ELF file, but not a core file");
	if (header.e_machine != EM_S390 || header.e_ident[EI_DATA] != ELFDATA2MSB)
		return error_set(error, -EBADMSG,
		                 "is not the core of an s390x process, but of ELF machine %d",
		                 header.e_machine);

	struct core_file core = { .elf = elf,
		                  .size = (uint64_t)status.st_size,
		                  .threads = threads };

	return read_segments(&core, error);
}

int ri_threads_read_core(struct ri_threads *threads, const char *path, struct pmud_error *error)
{
	const int r = read_file(threads, path, error);

	if (r >= 0)
		return 0;
	/* The last thread's block may lie in what could not be read. */
	if (threads->count > 0 && !threads->items[threads->count - 1].has_block)
		threads->count--;
	error_prefix(error, "%s", path);
	return r;
}
