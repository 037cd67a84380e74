/* Finds source lines and inlined calls in ELF files and their extracts. */
#include "lib/symbol/parser/dwarf-lines.h"
#include "lib/symbol/parser/extract.h"
#include "lib/symbol/parser/go-lines.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/symbol-table.h"

#include <sys/stat.h>

enum {
	MIB = 1024 * 1024,
	/*
	 * Files up to this size are copied into memory. The DWARF of a larger one might exceed
	 * RLIMIT_DATA, so it is mapped.
	 */
	COPIED_FILE_SIZE_MAX = 512 * MIB,
	/*
	 * Extracts compete for the daemon's memory, where names matter most. So one has inlined
	 * calls, or any lines from a pclntab, only if its compressed line table is no larger than
	 * this.
	 */
	FULL_FRAME_SIZE_MAX = 4 * MIB,
	/* Larger sections would give such a frame, so no time is spent on them. */
	FULL_DEBUG_INFO_SIZE_MAX = 64 * MIB,
	FULL_PCLNTAB_SIZE_MAX = 16 * MIB
};

struct srcline_list {
	struct srcline *items;
	size_t count;
};

static void srcline_list_deinit(struct srcline_list *list)
{
	for (size_t i = 0; list->items && i < list->count; i++)
		free(list->items[i].calls);
	free(list->items);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct srcline *a = left;
	const struct srcline *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static int compare_orders(const void *left, const void *right)
{
	const struct srcline *a = left;
	const struct srcline *b = right;

	return (a->order > b->order) - (a->order < b->order);
}

static void append_srcline(const struct srcline *line, bool with_lines, struct buffer *out)
{
	const bool has_line = with_lines && line->source;
	const struct parser_result result = { .line = line->number,
		                              .flags = has_line ? RESULT_HAS_SRCLINE : 0,
		                              .n_inlines = (uint16_t)line->n_calls };

	buffer_append(out, (const char *)&result, sizeof(result));
	if (has_line)
		symbol_table_append_string(out, line->source, "");
	for (size_t i = 0; i < line->n_calls; i++) {
		const struct inlined_call *call = &line->calls[i];

		symbol_table_append_names(out, call->function, "");
		symbol_table_append_string(out, call->source ?: "", "");
		buffer_append(out, (const char *)&call->line, sizeof(call->line));
	}
}

/* Returns false if the file has no DWARF. */
static bool write_from_dwarf(Elf *elf, int supplement_fd, const struct line_selection *selection,
                             struct buffer *table)
{
	_cleanup_(inflated_sections_deinit) struct inflated_sections inflated = {};
	_cleanup_(elf_endp) Elf *supplement = NULL;

	if (!dwarf_lines_load(elf, selection->with_lines, &inflated))
		return false;
	if (supplement_fd >= 0 && elf_open(supplement_fd, ELF_C_READ_MMAP, &supplement, NULL) >= 0)
		dwarf_lines_load(supplement, selection->with_lines, &inflated);
	dwarf_lines_write(elf, supplement, selection, table);
	return true;
}

static int make_table(const struct parser_call *call, Elf *elf, const struct extract *extract,
                      const struct line_selection *selection, struct buffer *table,
                      struct pmud_error *error)
{
	_cleanup_(elf_endp) Elf *debug = NULL;
	struct go_table go;

	if (call->fds[1] >= 0 && elf_open(call->fds[1], ELF_C_READ_MMAP, &debug, NULL) >= 0 &&
	    write_from_dwarf(debug, call->fds[2], selection, table))
		return 0;
	if (extract->bytes)
		return extract_read_lines(extract, table, error);
	if (!write_from_dwarf(elf, -1, selection, table) && go_table_init(&go, elf))
		go_lines_write(&go, selection, table);
	return 0;
}

int handle_elf_srclines(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	const size_t count = call->request.n_offsets;
	_cleanup_(srcline_list_deinit) struct srcline_list wanted = {
		calloc(count + 1, sizeof(*wanted.items)), count
	};
	const struct line_selection selection = { call->request.op == PARSER_ELF_SRCLINES, true,
		                                  wanted.items, count };
	_cleanup_(extract_deinit) struct extract extract = {};
	_cleanup_(buffer_deinit) struct buffer table = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	int r = wanted.items ? extract_open_elf(&extract, call->fds[0], &elf, error)
	                     : error_oom(error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++)
		wanted.items[i] =
			(struct srcline){ .address = elf_segment_address(elf, call->offsets[i]),
			                  .order = i };
	qsort(wanted.items, count, sizeof(*wanted.items), compare_addresses);
	r = make_table(call, elf, &extract, &selection, &table, error);
	if (r < 0)
		return r;
	if (table.failed || line_table_find(&table, wanted.items, count) < 0)
		return error_oom(error);
	qsort(wanted.items, count, sizeof(*wanted.items), compare_orders);

	for (size_t i = 0; i < count; i++)
		append_srcline(&wanted.items[i], selection.with_lines, out);
	return 0;
}

static void write_all_of_go(int fd, struct buffer *table)
{
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct go_table go;

	if (elf_open(fd, ELF_C_READ_MMAP, &elf, NULL) >= 0 && go_table_init(&go, elf) &&
	    go.bytes.left <= FULL_PCLNTAB_SIZE_MAX)
		go_lines_write(&go,
		               &(struct line_selection){ .with_lines = true, .with_calls = true },
		               table);
}

/*
 * Closes the file before decoding its DWARF, which can take seconds, so as not to keep open the
 * file of a program that has exited.
 */
int handle_extract_lines(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer table = {};
	_cleanup_(inflated_sections_deinit) struct inflated_sections inflated = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct line_selection selection = { .with_lines = true };
	GElf_Shdr info;
	struct stat status;
	const bool is_copied =
		fstat(call->fds[0], &status) == 0 && status.st_size <= COPIED_FILE_SIZE_MAX;
	int r = elf_open(call->fds[0], is_copied ? ELF_C_READ : ELF_C_READ_MMAP, &elf, error);

	if (r < 0)
		return r;

	const bool has_dwarf = dwarf_lines_load(elf, true, &inflated);

	if (!has_dwarf)
		write_all_of_go(call->fds[0], &table);
	if (fstat(call->fds[0], &status) < 0 ||
	    status.st_mtim.tv_sec != call->request.modified.tv_sec ||
	    status.st_mtim.tv_nsec != call->request.modified.tv_nsec)
		return error_set(error, -ESTALE, "it was overwritten");
	elf_cntl(elf, ELF_C_FDDONE);
	closep(&call->fds[0]);

	selection.with_calls = elf_section_find(elf, ".debug_info", &info) &&
	                       info.sh_size <= FULL_DEBUG_INFO_SIZE_MAX;
	if (has_dwarf)
		dwarf_lines_write(elf, NULL, &selection, &table);
	r = extract_write_frame(&table, out, error);
	if (r < 0 || out->length <= FULL_FRAME_SIZE_MAX || (has_dwarf && !selection.with_calls))
		return r;

	buffer_clear(&table);
	buffer_clear(out);
	selection.with_calls = false;
	if (has_dwarf)
		dwarf_lines_write(elf, NULL, &selection, &table);
	return extract_write_frame(&table, out, error);
}
