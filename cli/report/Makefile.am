%C%_libreport_a_SOURCES = \
	%D%/branches.c \
	%D%/memory.c \
	%D%/text.c %D%/text.h
