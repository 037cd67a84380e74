/*
 * The input is an ELF file, on which every operation of the symbol parser is run: symbols with
 * .gopclntab and .gnu_debugdata, lines, inlined calls and the unwind table. They are then run on
 * its extract, which the input's last bytes damage.
 */
#include "checks.h"
#include "lib/base/array.h"
#include "lib/symbol/parser/extract.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/unwind/table.h"
#include "scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

enum {
	N_OFFSETS = 64,
	OFFSET_STEP = 12,
	/* Each patch is a position of two bytes, and the bits to flip there. */
	PATCHES_SIZE = 4 * 3
};

typedef int (*handler)(struct parser_call *call, struct buffer *out, struct pmud_error *error);

static int call_on(const char *path, handler handle, enum parser_op op, uint32_t n_offsets,
                   struct buffer *out)
{
	uint64_t offsets[N_OFFSETS];
	struct parser_call call = { .request = { .op = op, .n_offsets = n_offsets },
		                    .fds = { open(path, O_RDONLY | O_CLOEXEC), -1, -1 },
		                    .offsets = offsets };
	struct pmud_error error = {};
	struct stat status;

	CHECK(fstat(call.fds[0], &status) == 0);
	call.request.modified = status.st_mtim;
	for (size_t i = 0; i < N_OFFSETS; i++)
		offsets[i] = i * OFFSET_STEP;
	buffer_clear(out);

	const int r = handle(&call, out, &error);

	closep(&call.fds[0]);
	check_explained(r, &error);
	return r;
}

static void look_up(const char *path)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	if (call_on(path, handle_identify, PARSER_IDENTIFY, 0, &out) >= 0)
		CHECK(out.length == sizeof(struct elf_identity));
	if (call_on(path, handle_elf_symbols, PARSER_ELF_SYMBOLS, N_OFFSETS, &out) >= 0)
		CHECK(out.length >= N_OFFSETS * sizeof(struct parser_result));
	if (call_on(path, handle_elf_srclines, PARSER_ELF_SRCLINES, N_OFFSETS, &out) >= 0)
		CHECK(out.length >= N_OFFSETS * sizeof(struct parser_result));
}

static void append_damaged(struct buffer *extract, const struct buffer *frame,
                           const uint8_t *patches)
{
	const size_t size = ZSTD_getFrameContentSize(frame->data, frame->length);
	_cleanup_(buffer_deinit) struct buffer content = {};
	char *room = buffer_room(&content, size);

	CHECK(room && ZSTD_decompress(room, size, frame->data, frame->length) == size);
	buffer_commit(&content, room + size);
	for (const uint8_t *patch = patches; size > 0 && patch < patches + PATCHES_SIZE; patch += 3)
		((uint8_t *)room)[(size_t)(patch[0] | patch[1] << 8) % size] ^= patch[2];
	CHECK(extract_write_frame(&content, extract, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = scratch_write("input", data, size);
	_cleanup_(buffer_deinit) struct buffer out = {};
	_cleanup_(buffer_deinit) struct buffer extract = {};
	struct unwind_table table;

	look_up(path);
	if (call_on(path, handle_unwind_table, PARSER_UNWIND_TABLE, 0, &out) >= 0 && out.length > 0)
		CHECK(unwind_table_init(&table, out.data, out.length) == 0);
	if (size < PATCHES_SIZE ||
	    call_on(path, handle_extract_symbols, PARSER_EXTRACT_SYMBOLS, 0, &out) < 0)
		return 0;

	const uint8_t *patches = data + size - PATCHES_SIZE;

	buffer_puts(&extract, EXTRACT_MAGIC);
	append_damaged(&extract, &out, patches);
	if (call_on(path, handle_extract_lines, PARSER_EXTRACT_LINES, 0, &out) >= 0)
		append_damaged(&extract, &out, patches);
	look_up(scratch_write("extract", extract.data, extract.length));
	return 0;
}
