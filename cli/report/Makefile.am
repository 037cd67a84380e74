%C%_libreport_a_SOURCES = \
	%D%/branches.c \
	%D%/cell.c %D%/cell.h \
	%D%/downloaded-names.c %D%/downloaded-names.h \
	%D%/fetch.c %D%/fetch.h \
	%D%/memory.c %D%/memory.h \
	%D%/offcpu.c \
	%D%/owners.c %D%/owners.h \
	%D%/printer.c %D%/printer.h \
	%D%/section.c %D%/section.h \
	%D%/stacks.c \
	%D%/tree.c %D%/tree.h \
	%D%/unwinding.c %D%/unwinding.h
