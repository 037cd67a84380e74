#!/bin/sh
# Samplers that are multiplexed with more counting events than there are counters. One has a fixed
# period and one a frequency. The codes mean nothing to either vendor.
profile fixed loop '[Stacks]' Event=branches:u Period=10007
profile adaptive loop '[Stacks]' Event=instructions:u Frequency=500
profile crowd loop '[Count]' "Events=$(seq 20 | sed 's/.*/r&34:u/' | paste -sd,)"
start_pmud
start_worker loop
work loop 400 0

for event in branches:u instructions:u; do
	record "$event" pmuctl --json report stacks work-loop.service --event "$event"
done
record folded pmuctl export folded work-loop.service --event branches:u -o -
record exported pmuctl export perf work-loop.service --event branches:u -o /run/work/samples.data
record reread pmuctl --json report stacks --input /run/work/samples.data
