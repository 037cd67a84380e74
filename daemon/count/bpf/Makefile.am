%C%_libbpf_a_SOURCES = \
	%D%/accounts.c %D%/accounts.h \
	%D%/backend.c %D%/backend.h \
	%D%/bpf-state.c %D%/bpf-state.h \
	%D%/cgroup-sync.c %D%/cgroup-sync.h \
	%D%/columns.c %D%/columns.h \
	%D%/cpu-rows.c %D%/cpu-rows.h \
	%D%/drain.c %D%/drain.h \
	%D%/flush.c %D%/flush.h \
	%D%/hook.c %D%/hook.h \
	%D%/layout.h \
	%D%/meter.c %D%/meter.h \
	%D%/meter-add.c \
	%D%/meter-totals.c \
	%D%/ringbuf.c %D%/ringbuf.h \
	%D%/saved-hook.c %D%/saved-hook.h \
	%D%/snapshots.c %D%/snapshots.h \
	%D%/task-credit.c %D%/task-credit.h \
	%D%/wait-layout.h \
	%D%/wait-table.c %D%/wait-table.h

bpf_headers = \
	%D%/attribution.bpf.h \
	%D%/blocked.bpf.h \
	%D%/event-times.bpf.h \
	%D%/hidden-switches.bpf.h \
	%D%/kernel-types.bpf.h \
	%D%/maps.bpf.h \
	%D%/moves.bpf.h \
	%D%/run-delay.bpf.h \
	%D%/run-log.bpf.h \
	%D%/task-records.bpf.h \
	%D%/wait-maps.bpf.h

# BPF is the same for every processor, so the build machine's clang serves a cross build too.
BPF_BUILD = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) -target $(BPF_TARGET) -O2 -g \
	-fdebug-prefix-map=$(abs_builddir)=. -Wall -Wextra -Wconversion -Wno-unused-parameter \
	$(WERROR) -I$(srcdir) $(LIBBPF_CFLAGS:-I%=-isystem%) $(BPF_CPPFLAGS) -c $< -o $@

%D%/hook.bpf.o: %D%/hook.bpf.c $(bpf_headers) %D%/layout.h %D%/wait-layout.h \
		lib/sample/wait-rules.h
	$(BPF_BUILD)

nodist_%C%_libbpf_a_SOURCES = %D%/hook-object.c
%D%/hook-object.c: %D%/embed.sh %D%/hook.bpf.o
	$(AM_V_GEN)$(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/hook.bpf.c $(bpf_headers) %D%/embed.sh
CLEANFILES += %D%/hook.bpf.o %D%/hook-object.c
