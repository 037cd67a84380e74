/*
 * Steps through this program one instruction at a time, and compares each stack with the one that
 * libgcc finds. That covers every prologue and epilogue on the way, the PLT and the vDSO.
 */
#include "tests/unit/support.h"

#include "lib/base/cleanup.h"
#include "lib/symbol/own-vdso.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/unwind/unwinder.h"

#include <alloca.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <ucontext.h>
#include <unwind.h>

enum {
	FILES_MAX = 64,
	TRAP_FLAG = 0x100
};

static struct loaded_file {
	char path[PATH_MAX];
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct buffer bytes;
	struct unwind_table table;
} files[FILES_MAX];

static size_t n_files;

static void make_table(const char *path, const uint64_t *window, struct buffer *bytes,
                       struct unwind_table *ret)
{
	_cleanup_close_ int fd = *path == '/' ? open(path, O_RDONLY | O_CLOEXEC) : own_vdso_open();
	struct parser_call call = { .request.n_offsets = window ? 2 : 0,
		                    .fds = { fd, -1, -1 },
		                    .offsets = (uint64_t *)window };

	assert_int_equal(handle_unwind_table(&call, bytes, NULL), 0);
	assert_int_equal(unwind_table_init(ret, bytes->data, bytes->length), 0);
	/* Two of libgcrypt's entries give an offset to a CFA that is an expression. */
	assert_true(!ret->header.is_damaged || strstr(path, "libgcrypt"));
}

static int load_file(struct dl_phdr_info *info, size_t size, void *unused)
{
	for (size_t i = 0; i < info->dlpi_phnum && n_files < FILES_MAX; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		struct loaded_file *file = &files[n_files];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		snprintf(file->path, sizeof(file->path), "%s",
		         *info->dlpi_name ? info->dlpi_name : "/proc/self/exe");
		file->start = info->dlpi_addr + segment->p_vaddr;
		file->end = file->start + segment->p_memsz;
		file->offset = segment->p_offset;
		make_table(file->path, NULL, &file->bytes, &file->table);
		n_files++;
	}
	return 0;
}

static int load_files(void **state)
{
	extern const ElfW(Ehdr) __ehdr_start; /* NOLINT: the linker's name. */

	if (unwinder_register_mask(__ehdr_start.e_machine) != 0)
		dl_iterate_phdr(load_file, NULL);
	return 0;
}

static int unload_files(void **state)
{
	while (n_files > 0)
		buffer_deinit(&files[--n_files].bytes);
	return 0;
}

static void a_window_has_the_rules_of_the_whole_table(void **state)
{
	const struct loaded_file *file = &files[0];

	if (n_files == 0)
		skip();
	for (uint64_t start = file->offset; start < file->offset + file->end - file->start;
	     start += 3ULL * UNWIND_PAGE_SIZE) {
		uint64_t window[] = { start, start + UNWIND_PAGE_SIZE };
		_cleanup_(buffer_deinit) struct buffer bytes = {};
		struct unwind_table part;

		make_table(file->path, window, &bytes, &part);
		for (uint64_t offset = window[0]; offset < window[1]; offset++) {
			const struct unwind_rule *rule = unwind_table_find(&part, offset);
			const struct unwind_rule *whole = unwind_table_find(&file->table, offset);

			/* Padding at a window's edge may pass for a function, which does no harm.
			 */
			if (whole->kind != UNWIND_NO_RULE)
				assert_memory_equal(rule, whole, sizeof(*rule));
		}
	}
}

static void a_table_with_an_index_out_of_bounds_is_refused(void **state)
{
	struct {
		struct unwind_header header;
		uint32_t pages[2];
		uint32_t row;
		struct unwind_rule rules[2];
	} bytes = { { .n_pages = 1, .n_rows = 1, .n_rules = 2 }, { 0, 1 }, UNWIND_ROW(8, 1), {} };
	struct unwind_table table;

	assert_int_equal(unwind_table_init(&table, &bytes, sizeof(bytes)), 0);
	assert_ptr_equal(unwind_table_find(&table, 7), &bytes.rules[0]);
	assert_ptr_equal(unwind_table_find(&table, 8), &bytes.rules[1]);
	assert_ptr_equal(unwind_table_find(&table, UNWIND_PAGE_SIZE), &bytes.rules[0]);
	assert_int_equal(unwind_table_init(&table, &bytes, sizeof(bytes) - 4), -EBADMSG);
	bytes.row = UNWIND_ROW(8, 2);
	assert_int_equal(unwind_table_init(&table, &bytes, sizeof(bytes)), -EBADMSG);
	bytes.row = 0;
	bytes.pages[1] = 2;
	assert_int_equal(unwind_table_init(&table, &bytes, sizeof(bytes)), -EBADMSG);
}

#ifdef __x86_64__

struct frames {
	uint64_t words[UNWINDER_FRAMES_MAX];
	size_t count;
};

static struct {
	size_t steps;
	size_t wrong;
	uint64_t first_wrong;
	bool is_stepping;
} trace;

static bool find_code(void *context, uint64_t address, struct unwind_code *ret)
{
	for (const struct loaded_file *file = files; file < files + n_files; file++)
		if (address >= file->start && address < file->end) {
			ret->table = &file->table;
			ret->offset = address - file->start + file->offset;
			return true;
		}
	return false;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct frames *frames = argument;
	int is_interrupted = 0;
	const uint64_t address = _Unwind_GetIPInfo(context, &is_interrupted);

	if (address != 0)
		frames->words[frames->count++] = address + (uint64_t)is_interrupted;
	return _URC_NO_REASON;
}

/* libgcc's stack begins with the frames of this handler, and then has the same callers. */
static void on_trap(int number, siginfo_t *info, void *interrupted)
{
	static struct frames ours;
	static struct frames theirs;
	greg_t *saved = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
	static const int order[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
		                     REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
		                     REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const uint8_t *stack = (void *)saved[REG_RSP];
	uint64_t registers[ARRAY_SIZE(order)];
	const struct evsel event = { .attr.sample_regs_user = unwinder_register_mask(EM_X86_64) };
	const struct record record = {
		.event = &event,
		.sample = { .user_regs = registers, .stack = stack, .stack_size = 1 << 20 },
	};
	const struct unwinder unwinder = { .machine = EM_X86_64, .find_code = find_code };
	struct stack_copy copy;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		registers[i] = (uint64_t)saved[order[i]];
	ours.count = theirs.count = 0;
	_Unwind_Backtrace(add_frame, &theirs);

	const struct unwind_regs regs = unwinder_start(&unwinder, &record, &copy);
	const enum stack_end end = unwinder_walk(&unwinder, copy, regs, ours.words, &ours.count);

	ours.words[0]++;
	trace.steps++;
	if ((end != STACK_WHOLE || ours.count >= theirs.count ||
	     memcmp(ours.words, theirs.words + theirs.count - ours.count,
	            ours.count * sizeof(uint64_t)) != 0) &&
	    trace.wrong++ == 0)
		trace.first_wrong = regs.pc;
	saved[REG_EFL] =
		trace.is_stepping ? saved[REG_EFL] | TRAP_FLAG : saved[REG_EFL] & ~TRAP_FLAG;
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

__attribute__((noinline)) static void work(size_t size)
{
	_Alignas(128) char text[64];
	char *more = alloca(size);
	int numbers[] = { 3, 1, 2 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	qsort(numbers, ARRAY_SIZE(numbers), sizeof(*numbers), compare);
	snprintf(text, sizeof(text), "%d %f", numbers[0], strtod("2.5e3", NULL));
	snprintf(more, size, "%s", text);
}

/* As in OpenSSL: a CFA in rax across a call, and then at rsp + 8 + r9 * 8. */
void like_openssl(void);
__asm__(".pushsection .text\n"
        "like_openssl:\n"
        ".cfi_startproc\n"
        "mov %rsp, %rax\n"
        ".cfi_def_cfa_register %rax\n"
        "sub $64, %rsp\n"
        "call 1f\n"
        "mov $3, %r9\n"
        "mov %rax, 8(%rsp, %r9, 8)\n"
        ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
        "call 1f\n"
        "mov %rax, %rsp\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        "1:\n"
        ".cfi_startproc\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection");

static void step_through_work(int unused)
{
	trace.is_stepping = true;
	raise(SIGTRAP);
	work(100);
	like_openssl();
	trace.is_stepping = false;
}

static void every_instruction_has_the_stack_that_libgcc_finds(void **state)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
	          NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = step_through_work }, NULL);
	/* libgcc must not be interrupted while it sets itself up. */
	raise(SIGTRAP);
	step_through_work(0);
	/* The same below a signal's frame. */
	raise(SIGUSR1);
	assert_true(trace.steps > 2000);
	require(trace.wrong == 0, "%zu of %zu stacks differ, first at %" PRIx64, trace.wrong,
	        trace.steps, trace.first_wrong);
}

static enum stack_end end_in_coroutine;

static void unwind_coroutine(void)
{
	const struct unwinder unwinder = { .machine = EM_X86_64, .find_code = find_code };
	const struct unwind_regs caller = { .pc = (uintptr_t)__builtin_return_address(0),
		                            .sp = (uintptr_t)__builtin_dwarf_cfa(),
		                            .address_mask = UINT64_MAX,
		                            .is_caller = true,
		                            .is_after_call = true };
	struct frames frames = {};

	end_in_coroutine = unwinder_walk(&unwinder, (struct stack_copy){}, caller, frames.words,
	                                 &frames.count);
}

static void a_coroutine_begins_at_an_entry_point(void **state)
{
	static char stack[64 * 1024];
	ucontext_t back;
	ucontext_t coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &back;
	makecontext(&coroutine, unwind_coroutine, 0);
	swapcontext(&back, &coroutine);
	assert_int_equal(end_in_coroutine, STACK_WHOLE);
}

#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_has_the_rules_of_the_whole_table),
		cmocka_unit_test(a_table_with_an_index_out_of_bounds_is_refused),
#ifdef __x86_64__
		cmocka_unit_test(every_instruction_has_the_stack_that_libgcc_finds),
		cmocka_unit_test(a_coroutine_begins_at_an_entry_point),
#endif
	};

	return cmocka_run_group_tests(tests, load_files, unload_files);
}
