#include "lib/perf/sample-kind.h"

#define ROW(kind, name, section) { #name, #section, "io.pmud.reports." #section },

const struct sample_kind_names sample_kinds[N_SAMPLE_KINDS] = { FOR_EACH_SAMPLE_KIND(ROW) };
