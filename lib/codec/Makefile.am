%C%_libcodec_la_SOURCES = \
	%D%/branch.c %D%/branch.h \
	%D%/branch-entry.h \
	%D%/cpu-vendor.h \
	%D%/data-src.c %D%/data-src.h \
	%D%/hermon.c %D%/hermon.h \
	%D%/perfevtsel.c %D%/perfevtsel.h \
	%D%/register.c %D%/register.h \
	%D%/ri-block.c %D%/ri-block.h
