%C%_libexport_a_SOURCES = \
	%D%/client.c %D%/client.h \
	%D%/output-file.c %D%/output-file.h \
	%D%/target.c %D%/target.h
