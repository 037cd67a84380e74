%C%_libconfig_a_SOURCES = \
	%D%/configuration.c %D%/configuration.h \
	%D%/last-good.c %D%/last-good.h
