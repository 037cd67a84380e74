%C%_libcommand_a_SOURCES = \
	%D%/backend.c %D%/backend.h
