#!/bin/sh
# Samplers that are multiplexed with more counting events than there are counters. One has a fixed
# period and one a frequency. The codes mean nothing to either vendor.
# A sample takes some 45 us of the guest's time, all while the event runs. The rate is low, since at
# 3 kHz that alone makes the scaled sums 8% low.
profile fixed loop '[Stacks]' Event=branches:u Period=50021
profile adaptive loop '[Stacks]' Event=instructions:u Frequency=500
profile crowd loop '[Count]' "Events=$(seq 20 | sed 's/.*/r&34:u/' | paste -sd,)"
start_pmud
start_worker loop
# The wait after the last sample is in no period, so the loop must last many rotations.
work loop 1200 0

for event in branches:u instructions:u; do
	record "$event" pmuctl --json report stacks work-loop.service --event "$event"
done
record folded pmuctl export folded work-loop.service --event branches:u -o -
record exported pmuctl export perf work-loop.service --event branches:u -o /run/work/samples.data
record reread pmuctl --json report stacks --input /run/work/samples.data
