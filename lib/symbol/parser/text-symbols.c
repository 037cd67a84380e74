/*
 * Parses the two symbol tables that are text: kallsyms, and the perf maps that JIT compilers write.
 */
#include "lib/base/bisect.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/string-pool.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/symbol-table.h"

#include <sys/param.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	TEXT_SIZE_MAX = 256 * 1024 * 1024,
	LINE_SIZE_MAX = 1024 * 1024,
	READ_SIZE = 64 * 1024,
	KERNEL_NAME_SIZE = 512,
	/* skip_image_symbols() leaves fewer bytes than this to be read line by line. */
	SKIP_SIZE_MIN = 128,
	/*
	 * kallsyms has no sizes. This keeps the last symbol of a region from covering the gap after
	 * it.
	 */
	KERNEL_FUNCTION_SIZE_MAX = 256 * 1024
};

struct line_reader {
	int fd;
	struct buffer text;
	size_t next;
	size_t total;
	bool ended;
	int failure;
};

static bool read_more(struct line_reader *lines)
{
	struct buffer *text = &lines->text;

	if (lines->ended)
		return false;
	text->length -= lines->next;
	if (lines->next > 0)
		memmove(text->data, text->data + lines->next, text->length);
	lines->next = 0;

	char *room = buffer_room(text, READ_SIZE);
	const ssize_t n = room ? TEMP_FAILURE_RETRY(read(lines->fd, room, READ_SIZE)) : -1;

	if (n < 0 || lines->total > TEXT_SIZE_MAX || text->length > LINE_SIZE_MAX) {
		lines->failure = n < 0 ? error_errno() : -EFBIG;
		return false;
	}
	lines->total += (size_t)n;
	lines->ended = n == 0;
	buffer_commit(text, room + n);
	/* The last line may lack its newline. */
	if (lines->ended)
		buffer_putc(text, '\n');
	return true;
}

/* The next line, which is valid until the next call, or NULL at the end and after a failure. */
static char *next_line(struct line_reader *lines)
{
	struct buffer *text = &lines->text;
	char *end = NULL;

	while (lines->next == text->length ||
	       !(end = memchr(text->data + lines->next, '\n', text->length - lines->next)))
		if (!read_more(lines))
			return NULL;

	char *line = text->data + lines->next;

	*end = '\0';
	lines->next = (size_t)(end - text->data) + 1;
	return line;
}

/* Several times faster than strtoull(), which matters for the 100,000 lines of kallsyms. */
static uint64_t parse_hex(char **text)
{
	/* One more than each digit's value. */
	static const uint8_t digits[UINT8_MAX + 1] = {
		['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
		12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	char *next = *text;
	uint64_t number = 0;

	while (*next == ' ' || *next == '\t')
		next++;
	if (next[0] == '0' && (next[1] == 'x' || next[1] == 'X'))
		next += 2;
	for (; digits[(uint8_t)*next] != 0; next++)
		number = number << 4 | (digits[(uint8_t)*next] - 1U);
	*text = next;
	return number;
}

struct text_table {
	struct line_reader lines;
	struct symbol_table table;
	struct string_pool names;
	/* The first requested address from the last symbol's start on. */
	size_t next_request;
};

/* Whether a requested address is in the range. Other symbols are not kept. */
static bool covers_request(const struct parser_call *call, struct text_table *text, uint64_t start,
                           uint64_t end)
{
	const size_t count = call->request.n_offsets;
	size_t *next = &text->next_request;

	/* Most symbols follow the one before. */
	if ((*next > 0 && call->offsets[*next - 1] >= start) ||
	    (*next < count && call->offsets[*next] < start))
		*next = bisect_from(call->offsets, count, sizeof(uint64_t), start);
	return *next < count && call->offsets[*next] < end;
}

static void text_table_deinit(struct text_table *text)
{
	buffer_deinit(&text->lines.text);
	symbol_table_deinit(&text->table);
	string_pool_deinit(&text->names);
}

/* Of two symbols at one address, the later is used. */
static void add_symbol(struct text_table *text, struct table_symbol symbol)
{
	if (symbol.name) {
		symbol.name = string_pool_intern(&text->names, symbol.name, strlen(symbol.name));
		if (!symbol.name)
			text->table.failed = true;
	}
	symbol.rank = (uint32_t)text->table.count;
	symbol_table_add(&text->table, &symbol);
}

static int check_text(const struct text_table *text, struct pmud_error *error)
{
	if (text->lines.failure == -EFBIG)
		return error_set(error, -EFBIG, "it is over 256 MiB, or has a line over 1 MiB");
	if (text->lines.failure < 0)
		return error_set(error, text->lines.failure, "%s", strerror(-text->lines.failure));
	return text->table.failed ? error_oom(error) : 0;
}

static int append_results(const struct parser_call *call, struct text_table *text,
                          struct buffer *out, struct pmud_error *error)
{
	const int r = check_text(text, error);

	if (r < 0)
		return r;
	if (symbol_table_sort(&text->table) < 0)
		return error_oom(error);
	for (size_t i = 0; i < call->request.n_offsets; i++)
		symbol_table_append_result(
			&text->table, (struct parser_result){ .address = call->offsets[i] }, out);
	return 0;
}

struct kernel_symbol {
	uint64_t start;
	bool is_code;
	bool is_in_module;
	char name[KERNEL_NAME_SIZE];
};

/* "ffffffff81000000 T _text", and then a tab and a module's name if it is in one. */
static bool parse_kernel_symbol(char *line, struct kernel_symbol *ret)
{
	ret->start = parse_hex(&line);
	if (ret->start == 0 || strnlen(line, 4) < 4 || line[3] == '$')
		return false;

	const char *name = line + 3;
	const char *end = strchrnul(name, '\t');
	const size_t length = MIN((size_t)(end - name), sizeof(ret->name) - 1);

	ret->is_code = line[1] == 't' || line[1] == 'T' || line[1] == 'w' || line[1] == 'W';
	ret->is_in_module = *end != '\0';
	memcpy(ret->name, name, length);
	ret->name[length] = '\0';
	return true;
}

/*
 * The kernel image's symbols are sorted by address, so each ends at the next. The symbols of
 * modules are not sorted.
 */
static void add_kernel_symbol(const struct parser_call *call, struct text_table *text,
                              const struct kernel_symbol *symbol, const struct kernel_symbol *next)
{
	uint64_t end = symbol->start + MIN(KERNEL_FUNCTION_SIZE_MAX, UINT64_MAX - symbol->start);

	if (next && !next->is_in_module && next->start >= symbol->start)
		end = MIN(end, next->start);
	if (symbol->start != 0 && covers_request(call, text, symbol->start, end))
		add_symbol(text,
		           (struct table_symbol){ .start = symbol->start,
		                                  .end = end,
		                                  .name = symbol->is_code ? symbol->name : NULL });
}

/*
 * Whether the rest of kallsyms can be skipped. Modules come last in the file, but on arm64 their
 * addresses are below the image's.
 */
static bool is_past_requests(const struct parser_call *call, uint64_t address, uint64_t text_start)
{
	return call->offsets[0] >= text_start &&
	       call->offsets[call->request.n_offsets - 1] < address;
}

/* The address of the image's symbol in the line that begins here. 0 for any other line. */
static uint64_t peek_image_symbol(char *line, const char *text_end)
{
	const char *end = memchr(line, '\n', (size_t)(text_end - line));

	if (!end || memchr(line, '\t', (size_t)(end - line)))
		return 0;

	const uint64_t start = parse_hex(&line);

	return end - line >= 4 && line[3] != '$' ? start : 0;
}

/*
 * Skips buffered lines of the image by bisection. It stops at a symbol that starts below the
 * address, so that which has the address is still to come.
 */
static void skip_image_symbols(struct line_reader *lines, uint64_t address)
{
	char *text = lines->text.data;

	for (size_t high = lines->text.length; high - lines->next >= SKIP_SIZE_MIN;) {
		const size_t middle = (lines->next + high) / 2;
		char *newline = memchr(text + middle, '\n', high - middle);
		const uint64_t start =
			newline ? peek_image_symbol(newline + 1, text + lines->text.length) : 0;

		if (start != 0 && start < address)
			lines->next = (size_t)(newline + 1 - text);
		else
			high = middle;
	}
}

int handle_kallsyms(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(text_table_deinit) struct text_table text = { .lines.fd = call->fds[0] };
	const struct parser_request *request = &call->request;
	struct kernel_symbol symbols[2] = {};
	struct kernel_symbol *last = &symbols[0];
	struct kernel_symbol *next = &symbols[1];
	bool awaits_ref_symbol = request->ref_address != 0 && request->ref_symbol[0] != '\0';
	/* The KASLR difference: not 0 if the kernel has been booted again at another address. */
	uint64_t relocation = 0;
	uint64_t text_start = 0;

	for (char *line = NULL; (line = next_line(&text.lines));) {
		if (!parse_kernel_symbol(line, next))
			continue;
		if (awaits_ref_symbol && text_equal(next->name, request->ref_symbol)) {
			awaits_ref_symbol = false;
			relocation = request->ref_address - next->start;
			text.table.count = 0;
			last->start = text_start = 0;
		}
		/*
		 * After a reboot each module has moved by its own amount, so they get no symbols.
		 */
		if (next->is_in_module && relocation != 0)
			break;
		next->start += relocation;
		if (text_start == 0 && next->is_code)
			text_start = next->start;
		add_kernel_symbol(call, &text, last, next);
		last = next;
		next = &symbols[last == symbols];
		if (awaits_ref_symbol || last->is_in_module || text_start == 0)
			continue;
		/*
		 * Stop early: the kernel takes longer to generate kallsyms than pmud takes for all
		 * the rest of a report.
		 */
		if (is_past_requests(call, last->start, text_start))
			break;

		const size_t wanted = bisect_from(call->offsets, request->n_offsets,
		                                  sizeof(uint64_t), last->start);

		skip_image_symbols(&text.lines, wanted < request->n_offsets
		                                        ? call->offsets[wanted] - relocation
		                                        : UINT64_MAX);
	}
	if (last->start == 0 && text.lines.failure == 0)
		return error_set(error, -EPERM,
		                 "kallsyms hides its addresses from this user; see "
		                 "kernel.kptr_restrict and kernel.perf_event_paranoid");
	add_kernel_symbol(call, &text, last, NULL);
	return append_results(call, &text, out, error);
}

/* Gives each address the last symbol that covers it. The table is in the order of the lines. */
static int append_latest(const struct parser_call *call, struct symbol_table *table,
                         struct buffer *out, struct pmud_error *error)
{
	const size_t count = call->request.n_offsets;
	_cleanup_free_ const struct table_symbol **latest =
		calloc(count + 1, sizeof(const struct table_symbol *));

	if (!latest)
		return error_oom(error);
	for (size_t i = 0; i < table->count; i++) {
		const struct table_symbol *symbol = &table->symbols[i];
		size_t next = bisect_from(call->offsets, count, sizeof(uint64_t), symbol->start);

		for (; next < count && call->offsets[next] < symbol->end; next++)
			latest[next] = symbol;
	}
	for (size_t i = 0; i < count; i++)
		symbol_table_append_symbol(table, latest[i],
		                           (struct parser_result){ .address = call->offsets[i] },
		                           out);
	return 0;
}

/* "START SIZE name", in hexadecimal. Code that was compiled again has a later line. */
int handle_perf_map(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(text_table_deinit) struct text_table text = { .lines.fd = call->fds[0] };

	for (char *line = NULL; (line = next_line(&text.lines));) {
		if (text_after(line, BYTE_ORDER_MARK))
			line += strlen(BYTE_ORDER_MARK);

		const uint64_t start = parse_hex(&line);
		const uint64_t end = start + parse_hex(&line);
		const char *name = text_is_space(*line) ? text_trim(line) : "";

		if (*name != '\0' && covers_request(call, &text, start, end))
			add_symbol(&text,
			           (struct table_symbol){ start, end, name, .is_sized = true });
	}

	const int r = check_text(&text, error);

	return r < 0 ? r : append_latest(call, &text.table, out, error);
}
