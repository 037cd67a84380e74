#!/bin/sh
start_pmud

number=0
for events in topdown-retiring:u '{topdown-retiring,cycles,slots}:u' \
	cpu/event=0,umask=0x80/u,slots:u; do
	number=$((number + 1))
	profile p "loop$number" '[Count]' "Events=$events"
	pmuctl reload
	start_worker "loop$number"
	work "loop$number" 50 0
	record_read "read$number" "loop$number"
done
