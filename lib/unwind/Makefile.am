%C%_libunwind_a_SOURCES = \
	%D%/regs.h \
	%D%/step.h \
	%D%/table.c %D%/table.h \
	%D%/table-format.h \
	%D%/unwinder.c %D%/unwinder.h
