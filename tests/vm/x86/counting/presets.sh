#!/bin/sh
# All at once, so that they multiplex beside the NMI watchdog.
profile presets loop '[Count]' 'Preset=basic cache branch tlb topdown'
start_pmud

start_worker loop
work loop 200 0
work loop 100 1
record_read looped loop
record written registers
