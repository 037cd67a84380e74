%C%_libsetup_a_SOURCES = \
	%D%/coverage.c %D%/coverage.h \
	%D%/cpu-budget.c %D%/cpu-budget.h \
	%D%/event-desc.c %D%/event-desc.h \
	%D%/sampler.c %D%/sampler.h \
	%D%/sampler-config.c %D%/sampler-config.h \
	%D%/stack-method.c %D%/stack-method.h
