%C%_libparser_a_SOURCES = \
	%D%/cfi-rules.c %D%/cfi-rules.h \
	%D%/code-rules.c %D%/code-rules.h \
	%D%/dwarf-lines.c %D%/dwarf-lines.h \
	%D%/elf-lines.c \
	%D%/elf-section.c %D%/elf-section.h \
	%D%/elf-symbols.c \
	%D%/extract.c %D%/extract.h \
	%D%/fde-list.c %D%/fde-list.h \
	%D%/go-functions.c %D%/go-functions.h \
	%D%/go-lines.c %D%/go-lines.h \
	%D%/go-rules.c %D%/go-rules.h \
	%D%/go-table.c %D%/go-table.h \
	%D%/handlers.h \
	%D%/inflated-sections.c %D%/inflated-sections.h \
	%D%/line-table.c %D%/line-table.h \
	%D%/mini-debuginfo.c %D%/mini-debuginfo.h \
	%D%/rule-span.h \
	%D%/symbol-parser.c %D%/symbol-parser.h \
	%D%/symbol-table.c %D%/symbol-table.h \
	%D%/text-symbols.c \
	%D%/unwind-table.c
