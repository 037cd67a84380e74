# SPDX-License-Identifier: GPL-2.0-or-later
# codegen.c is not listed, because QEMU's translator includes it.
i386_softmmu_ss.add(files(
  'branches.c',
  'caches.c',
  'counters-msr.c',
  'counters.c',
  'cpuid.c',
  'events.c',
  'ibs.c',
  'lbr.c',
  'models.c',
  'msr-log.c',
  'msr.c',
  'pause.c',
  'pebs.c',
  'pmu.c',
))
