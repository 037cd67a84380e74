#!/bin/sh
# The default profile stays as it was installed, but for its stacks. Reading every service's symbols
# would take many minutes while the model follows each load.
sed '/^\[Stacks\]/,$d' /usr/local/lib/pmud/profiles.d/default.conf \
	>/etc/pmud/profiles.d/default.conf
profile raw loop '[Count]' "Events=$(cat "$INPUTS/events")"
systemctl start pmud

start_worker loop
eventually reading_has loop '"profile":"raw"'
spawn_worker sibling
work loop 60 0
work sibling 30 0
work loop 40 1
record_read looped loop
record_read sibling sibling

profile sampled calls '[Memory]' Period=10007 "$(cat "$INPUTS/latency")" \
	'[Branches]' Filter=any,u Period=200003
rm /etc/pmud/profiles.d/raw.conf
systemctl reload pmud
systemd-run --quiet --unit work-calls --service-type oneshot --uid stranger calls 100000
record memory pmuctl --json report memory work-calls.service
record branches pmuctl --json report branches work-calls.service
record_unit unit
record status pmuctl --json status
