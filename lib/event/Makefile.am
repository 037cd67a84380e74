%C%_libevent_la_SOURCES = \
	%D%/breakpoint.c %D%/breakpoint.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/catalog-visitor.h \
	%D%/constraints.c %D%/constraints.h \
	%D%/cpu-db.c %D%/cpu-db.h \
	%D%/cpu-model.c %D%/cpu-model.h \
	%D%/encoder.c %D%/encoder.h \
	%D%/event.c %D%/event.h \
	%D%/generic.c %D%/generic.h \
	%D%/kvm.c %D%/kvm.h \
	%D%/libpfm.c %D%/libpfm.h \
	%D%/libpfm-errata.c %D%/libpfm-errata.h \
	%D%/libpfm-models.c %D%/libpfm-models.h \
	%D%/modifiers.c %D%/modifiers.h \
	%D%/name-lookup.c %D%/name-lookup.h \
	%D%/pmu-set.c %D%/pmu-set.h \
	%D%/raw-config.c %D%/raw-config.h \
	%D%/resolve.c %D%/resolve.h \
	%D%/syntax.c %D%/syntax.h \
	%D%/sysfs-pmu.c %D%/sysfs-pmu.h \
	%D%/table-event.c %D%/table-event.h \
	%D%/tables.c %D%/tables.h \
	%D%/tracepoint.c %D%/tracepoint.h \
	%D%/uncore-units.c %D%/uncore-units.h \
	%D%/unknown-name.c %D%/unknown-name.h \
	%D%/wait.h

nodist_%C%_libevent_la_SOURCES = %D%/core-rows.c
%D%/core-rows.c: %D%/cpu-db.awk %D%/cores.txt %D%/pmus.txt
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/cpu-db.awk %D%/cores.txt %D%/pmus.txt
CLEANFILES += %D%/core-rows.c
