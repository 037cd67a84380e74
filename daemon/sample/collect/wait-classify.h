/*
 * Tells what a blocked task waits for. The rules for io, lock and memory are those by which the
 * counting hook sums blocked time (see count/bpf/blocked.bpf.h), as far as one sleep shows them.
 */
#pragma once

#include "daemon/sample/walker/offcpu-layout.h"
#include "lib/sample/wait-kind.h"

enum wait_kind wait_classify(const struct offcpu_header *sleep);
