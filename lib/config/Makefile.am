%C%_libconfig_a_SOURCES = \
	%D%/access-section.c %D%/access-section.h \
	%D%/cadvisor.c %D%/cadvisor.h \
	%D%/count-section.c %D%/count-section.h \
	%D%/cpu-pattern.c %D%/cpu-pattern.h \
	%D%/device-section.c %D%/device-section.h \
	%D%/diagnostics.c %D%/diagnostics.h \
	%D%/hermon-section.c %D%/hermon-section.h \
	%D%/ini.c %D%/ini.h \
	%D%/match.c %D%/match.h \
	%D%/pattern.c %D%/pattern.h \
	%D%/profile.c %D%/profile.h \
	%D%/rdma-section.c %D%/rdma-section.h \
	%D%/sampling-section.c %D%/sampling-section.h \
	%D%/settings.c %D%/settings.h \
	%D%/text-file.c %D%/text-file.h \
	%D%/uncore-section.c %D%/uncore-section.h
