%C%_libunwind_a_SOURCES = \
	%D%/bindings.c %D%/bindings.h \
	%D%/live-unwinder.c %D%/live-unwinder.h \
	%D%/raw-stack.c %D%/raw-stack.h \
	%D%/table-cache.c %D%/table-cache.h
