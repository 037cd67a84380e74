#!/bin/sh
# The five events of these presets can use only the first four counters from Ice Lake on.
profile p loop '[Count]' 'Preset=cache tlb'
start_pmud
start_worker loop
record outside pmuctl --json status

cat >/run/work/reload-in-hold <<'END'
. /opt/vm/library.sh
registers >/dev/null
pmuctl reload
record written registers
record "$1" pmuctl --json status
END
pmuctl hold -- sh /run/work/reload-in-hold inside
record after pmuctl --json status

stop_service loop
spawn_worker new
profile p new '[Count]' 'Preset=cache tlb'
pmuctl hold -- pmuctl reload
eventually reading_has new cgroupId
work new 200 0
record_read new new

# Only a trial run can see a counter that another tool has pinned.
profile p new '[Count]' 'Metric=sum = r24 + r25 + r26 + r27'
pin-counters 5 sleep 1000 &
pinner=$!
eventually grep -q sleep "/proc/$pinner/comm"
pmuctl hold -- sh /run/work/reload-in-hold pinned-inside
record pinned-after pmuctl --json status
kill "$pinner"
