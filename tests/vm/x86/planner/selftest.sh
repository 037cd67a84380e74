#!/bin/sh
record alone pmuctl --json selftest

# These want another LBR filter and another least latency than the self-test, and IBS's one unit.
profile p loop '[Branches]' Filter=any_call '[Memory]' MinLatency=50 '[Stacks]' \
	'[Count]' 'Preset=basic cache branch tlb'
start_pmud
record beside-samplers pmuctl --json selftest
record status pmuctl --json status
