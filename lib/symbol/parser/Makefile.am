%C%_libparser_a_SOURCES = \
	%D%/elf-section.c %D%/elf-section.h \
	%D%/elf-symbols.c \
	%D%/extract.c %D%/extract.h \
	%D%/go-functions.c %D%/go-functions.h \
	%D%/handlers.h \
	%D%/line-table.c %D%/line-table.h \
	%D%/mini-debuginfo.c %D%/mini-debuginfo.h \
	%D%/sandbox.c %D%/sandbox.h \
	%D%/symbol-parser.c %D%/symbol-parser.h \
	%D%/symbol-table.c %D%/symbol-table.h \
	%D%/text-symbols.c
