/* Compares the line table of an extract with libdw's own look-up, on this test's executable. */
#include "tests/unit/support.h"

#include "lib/symbol/parser/dwarf-lines.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

static GElf_Phdr find_text(Elf *elf)
{
	GElf_Phdr segment = {};

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			break;
	return segment;
}

static struct srcline *want_all(GElf_Phdr text)
{
	struct srcline *wanted = calloc(text.p_memsz + 1, sizeof(*wanted));

	assert_non_null(wanted);
	for (size_t i = 0; i < text.p_memsz; i++)
		wanted[i].address = text.p_vaddr + i;
	return wanted;
}

static void find_with_libdw(Dwarf *dwarf, struct srcline *wanted, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die unit;
		Dwarf_Line *line = dwarf_addrdie(dwarf, wanted[i].address, &unit)
		                           ? dwarf_getsrc_die(&unit, wanted[i].address)
		                           : NULL;
		int number = 0;

		if (dwarf_lineno(line, &number) == 0 && number > 0) {
			wanted[i].source = dwarf_linesrc(line, NULL, NULL);
			wanted[i].number = (uint32_t)number;
		}
	}
}

static void every_address_has_the_line_that_libdw_gives(void **state)
{
	const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	const GElf_Phdr text = find_text(elf);
	struct srcline *expected = want_all(text);
	struct srcline *found = want_all(text);
	struct buffer table = {};
	size_t n_lines = 0;

	assert_non_null(dwarf);
	find_with_libdw(dwarf, expected, text.p_memsz);
	dwarf_lines_write(elf, NULL, &(struct line_selection){ .with_lines = true }, &table);
	assert_int_equal(line_table_find(&table, found, text.p_memsz), 0);
	for (size_t i = 0; i < text.p_memsz; i++) {
		assert_int_equal(found[i].number, expected[i].number);
		if (expected[i].source)
			assert_string_equal(found[i].source, expected[i].source);
		n_lines += expected[i].source != NULL;
	}
	assert_true(n_lines > 500);

	/* A table that is cut anywhere gives fewer lines, and no crash. */
	for (; table.length > 0; table.length -= table.length / 7 + 1) {
		struct srcline *again = want_all(text);

		assert_int_equal(line_table_find(&table, again, text.p_memsz), 0);
		free(again);
	}
	buffer_deinit(&table);
	free(found);
	free(expected);
	dwarf_end(dwarf);
	elf_end(elf);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_address_has_the_line_that_libdw_gives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
