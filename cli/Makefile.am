%C%_libcli_a_SOURCES = \
	%D%/command-line.c %D%/command-line.h \
	%D%/lazy-libpfm.c
