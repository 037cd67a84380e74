%C%_libconfig_a_SOURCES = \
	%D%/access.c %D%/access.h \
	%D%/cadvisor.c %D%/cadvisor.h \
	%D%/count.c %D%/count.h \
	%D%/device-section.c %D%/device-section.h \
	%D%/devices.c %D%/devices.h \
	%D%/diagnostics.c %D%/diagnostics.h \
	%D%/hermon.c %D%/hermon.h \
	%D%/ini.c %D%/ini.h \
	%D%/match.c %D%/match.h \
	%D%/pattern.c %D%/pattern.h \
	%D%/profile.c %D%/profile.h \
	%D%/rdma.c %D%/rdma.h \
	%D%/sampling.c %D%/sampling.h \
	%D%/settings.c %D%/settings.h \
	%D%/text-file.c %D%/text-file.h
