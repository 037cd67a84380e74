/* The two symbol tables that are text: the kernel's, and those that JIT compilers write. */
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/string-pool.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/symbol-table.h"

#include <ctype.h>
#include <sys/param.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	TEXT_SIZE_MAX = 256 * 1024 * 1024,
	LINE_SIZE_MAX = 1024 * 1024,
	READ_SIZE = 64 * 1024,
	KERNEL_NAME_SIZE = 512,
	/* kallsyms has no sizes, and what follows the last symbol of a region is not part of it. */
	KERNEL_FUNCTION_SIZE_MAX = 256 * 1024
};

struct lines {
	int fd;
	struct buffer text;
	size_t next;
	size_t total;
	bool ended;
	int failure;
};

static bool read_more(struct lines *lines)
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
	/* The last line may lack its own. */
	if (lines->ended)
		buffer_putc(text, '\n');
	return true;
}

/* The next line, which stays until the next call, or NULL at the end and after a failure. */
static char *next_line(struct lines *lines)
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

/* Several times faster than strtoull(), which shows in 100,000 lines. */
static uint64_t take_hex(char **text)
{
	char *next = *text + strspn(*text, " \t");
	uint64_t number = 0;

	if (next[0] == '0' && (next[1] == 'x' || next[1] == 'X'))
		next += 2;
	for (; isxdigit(*next); next++)
		number = number << 4 | (uint64_t)((*next & 15) + (*next >> 6) * 9);
	*text = next;
	return number;
}

/* Only symbols that might hold a wanted address are kept. */
static bool holds_wanted(const struct job *job, uint64_t start, uint64_t end)
{
	size_t first = 0;

	for (size_t high = job->request.n_offsets; first < high;) {
		const size_t middle = (first + high) / 2;

		if (job->offsets[middle] < start)
			first = middle + 1;
		else
			high = middle;
	}
	return first < job->request.n_offsets && job->offsets[first] < end;
}

struct text_table {
	struct lines lines;
	struct symbol_table table;
	struct string_pool names;
};

static void text_table_deinit(struct text_table *text)
{
	buffer_deinit(&text->lines.text);
	symbol_table_deinit(&text->table);
	string_pool_deinit(&text->names);
}

/* Of two at one address, the later holds. */
static void add_symbol(struct text_table *text, struct table_symbol symbol)
{
	if (symbol.name) {
		symbol.name = string_pool_intern(&text->names, symbol.name, strlen(symbol.name));
		text->table.failed |= !symbol.name;
	}
	symbol.rank = (uint32_t)text->table.count;
	symbol_table_add(&text->table, &symbol);
}

static int answer_all(const struct job *job, struct text_table *text, struct buffer *out,
                      struct pmud_error *error)
{
	if (text->lines.failure == -EFBIG)
		return error_set(error, -EFBIG, "it is over 256 MiB, or has a line over 1 MiB");
	if (text->lines.failure < 0)
		return error_set(error, text->lines.failure, "%s", strerror(-text->lines.failure));
	if (symbol_table_sort(&text->table) < 0)
		return error_oom(error);
	for (size_t i = 0; i < job->request.n_offsets; i++)
		symbol_table_answer(&text->table,
		                    (struct helper_answer){ .address = job->offsets[i] }, out);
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
	ret->start = take_hex(&line);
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

/* The image's symbols are in order, so each ends at the next. Those of modules are not. */
static void add_kernel_symbol(const struct job *job, struct text_table *text,
                              const struct kernel_symbol *symbol, const struct kernel_symbol *next)
{
	uint64_t end = symbol->start + MIN(KERNEL_FUNCTION_SIZE_MAX, UINT64_MAX - symbol->start);

	if (next && !next->is_in_module && next->start >= symbol->start)
		end = MIN(end, next->start);
	if (symbol->start != 0 && holds_wanted(job, symbol->start, end))
		add_symbol(text,
		           (struct table_symbol){ .start = symbol->start,
		                                  .end = end,
		                                  .name = symbol->is_code ? symbol->name : NULL });
}

/* Modules come last in the file, but on arm64 they lie below the image. */
static bool is_past_all(const struct job *job, uint64_t address, uint64_t text_start)
{
	return text_start != 0 && job->offsets[0] >= text_start &&
	       job->offsets[job->request.n_offsets - 1] < address;
}

int job_kallsyms(const struct job *job, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(text_table_deinit) struct text_table text = { .lines.fd = job->fds[0] };
	const struct parser_request *request = &job->request;
	struct kernel_symbol symbols[2] = {};
	struct kernel_symbol *last = &symbols[0];
	struct kernel_symbol *next = &symbols[1];
	bool awaits_anchor = request->anchor_address != 0 && request->anchor[0] != '\0';
	/* Not 0 if the kernel has been started again at another address. */
	uint64_t distance = 0;
	uint64_t text_start = 0;

	for (char *line = NULL; (line = next_line(&text.lines));) {
		if (!parse_kernel_symbol(line, next))
			continue;
		if (awaits_anchor && text_equal(next->name, request->anchor)) {
			awaits_anchor = false;
			distance = request->anchor_address - next->start;
			text.table.count = 0;
			last->start = text_start = 0;
		}
		/* Modules have then moved each by itself. */
		if (next->is_in_module && distance != 0)
			break;
		next->start += distance;
		if (text_start == 0 && next->is_code)
			text_start = next->start;
		add_kernel_symbol(job, &text, last, next);
		last = next;
		next = &symbols[last == symbols];
		/* The kernel takes longer to write this file than all the rest of a report takes.
		 */
		if (!awaits_anchor && !last->is_in_module &&
		    is_past_all(job, last->start, text_start))
			break;
	}
	if (last->start == 0 && text.lines.failure == 0)
		return error_set(error, -EPERM,
		                 "kallsyms hides its addresses from this user; see "
		                 "kernel.kptr_restrict and kernel.perf_event_paranoid");
	add_kernel_symbol(job, &text, last, NULL);
	return answer_all(job, &text, out, error);
}

/* "START SIZE name", in hexadecimal. Code that was compiled again has a later line. */
int job_perf_map(const struct job *job, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(text_table_deinit) struct text_table text = { .lines.fd = job->fds[0] };

	for (char *line = NULL; (line = next_line(&text.lines));) {
		if (text_after(line, BYTE_ORDER_MARK))
			line += strlen(BYTE_ORDER_MARK);

		const uint64_t start = take_hex(&line);
		const uint64_t end = start + take_hex(&line);
		const char *name = text_is_space(*line) ? text_trim(line) : "";

		if (*name != '\0' && holds_wanted(job, start, end))
			add_symbol(&text,
			           (struct table_symbol){ start, end, name, .is_sized = true });
	}
	return answer_all(job, &text, out, error);
}
