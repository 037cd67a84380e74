# Builds the fuzz targets in the current directory, without configure or libtool. See ./run.

top := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
CLANG ?= clang

sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
flags := -std=gnu11 -gline-tables-only $(sanitizers) -D_GNU_SOURCE -DPACKAGE_VERSION='"0"' \
	-I$(top) -I$(top)/include
tracing = -fsanitize=fuzzer-no-link $(MODE_FLAGS)

# These scan tables for each name. Traced, they would take nearly all of the time.
lib/base/suggestion.o lib/event/cpu-db.o lib/event/libpfm-models.o: tracing = -O2
# These hash addresses, so their paths differ from run to run.
lib/base/hashmap.o lib/base/string-pool.o: tracing = -O2

# See scratch.c. libpfm4 is linked statically, so that this holds for it too.
wrapped := open openat fopen opendir socketpair geteuid getpwnam_r getgrnam_r catalog_walk
libraries := -l:libpfm.a -lbpf -levent_core -ljansson -ldw -lelf -liberty -llzma -lsqlite3 -lzstd -lz -lm

patterns := $(patsubst %,lib/%/*.c,base client codec config device event format history metric perf perfdata report \
	s390 sample symbol symbol/parser unwind) \
	daemon/varlink/call.c daemon/varlink/client-socket.c daemon/varlink/connection.c \
	daemon/state/checkpoint.c daemon/state/pin-directory.c daemon/state/pinned-file.c \
	daemon/state/saved-file.c daemon/state/serialize.c \
	daemon/count/saved-series.c lib/count/raw-count.c daemon/count/packed-rows.c \
	daemon/count/cgroup-stats.c \
	lib/count/accumulator.c lib/count/counter-value.c daemon/count/totals.c
unneeded := lib/event/core-rows.c
sources := $(filter-out $(unneeded),$(subst $(top)/,,$(wildcard $(addprefix $(top)/,$(patterns)))))
objects := $(sources:.c=.o) core-rows.o tests/fuzz/scratch.o tests/fuzz/checks.o

fuzz-%: tests/fuzz/fuzz-%.o product.a
	$(CLANG) $(sanitizers) -fsanitize=fuzzer $(wrapped:%=-Wl,--wrap=%) -Wl,-u,__wrap_open \
		$^ $(libraries) -o $@

product.a: $(objects)
	rm -f $@ && $(AR) crT $@ $^

vpath %.c $(top)
%.o: %.c $(top)/tests/fuzz/targets.mk
	mkdir -p $(@D) && $(CLANG) $(flags) $(tracing) -MMD -MP -c $< -o $@

core-rows.c: $(top)/lib/event/cpu-db.awk $(top)/lib/event/cores.txt $(top)/lib/event/pmus.txt
	awk -f $^ >$@.tmp && mv $@.tmp $@

.SECONDARY:
-include $(objects:.o=.d) $(wildcard tests/fuzz/fuzz-*.d)
