# Encoding events.

lib_libinternal_la_SOURCES += \
	lib/event/breakpoint.c lib/event/breakpoint.h \
	lib/event/catalog.c lib/event/catalog.h \
	lib/event/constraints.c lib/event/constraints.h \
	lib/event/cores.c lib/event/cores.h \
	lib/event/cpu-model.c lib/event/cpu-model.h \
	lib/event/encoder.c lib/event/encoder.h \
	lib/event/event-json.c lib/event/event-json.h \
	lib/event/event.c lib/event/event.h \
	lib/event/generic.c lib/event/generic.h \
	lib/event/known-models.c lib/event/known-models.h \
	lib/event/known-pmus.c lib/event/known-pmus.h \
	lib/event/kvm.c lib/event/kvm.h \
	lib/event/libpfm-mend.c lib/event/libpfm-mend.h \
	lib/event/libpfm-models.c lib/event/libpfm-models.h \
	lib/event/libpfm.c lib/event/libpfm.h \
	lib/event/listing.h \
	lib/event/modifiers.c lib/event/modifiers.h \
	lib/event/names.c lib/event/names.h \
	lib/event/perfevtsel.c lib/event/perfevtsel.h \
	lib/event/pmu-set.c lib/event/pmu-set.h \
	lib/event/raw.c lib/event/raw.h \
	lib/event/register.c lib/event/register.h \
	lib/event/resolve.c lib/event/resolve.h \
	lib/event/syntax.c lib/event/syntax.h \
	lib/event/sysfs-pmu.c lib/event/sysfs-pmu.h \
	lib/event/table-event.c lib/event/table-event.h \
	lib/event/tables.c lib/event/tables.h \
	lib/event/tracepoint.c lib/event/tracepoint.h \
	lib/event/uncore-units.c lib/event/uncore-units.h \
	lib/event/unknown.c lib/event/unknown.h

daemon_libdaemon_a_SOURCES += \
	daemon/host-watch.c daemon/host-watch.h \
	daemon/uevents.c daemon/uevents.h

pmuctl_SOURCES += \
	cli/check-host.c cli/check-host.h \
	cli/check-models.c cli/check-models.h

nodist_lib_libinternal_la_SOURCES = lib/event/core-rows.c
lib/event/core-rows.c: lib/event/cores.awk lib/event/cores.txt lib/event/pmus.txt
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += lib/event/cores.awk lib/event/cores.txt lib/event/pmus.txt
CLEANFILES += lib/event/core-rows.c
