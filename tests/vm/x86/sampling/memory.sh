#!/bin/sh
# The samples are taken by frequency, as by default, so loads and stores get periods far apart.
profile memory '*' '[Memory]' Frequency=10000
start_pmud
spawn_worker shared
spawn_worker chosen

record addresses run_in shared accesses shared 500000
record shared pmuctl --json report memory work-shared.service

run_on 0 chosen accesses chosen 2000000
record chosen pmuctl --json report memory work-chosen.service

# Without its modules the kernel cannot say who owns a connection, so the exporter needs a token.
token=0123456789abcdef
(umask 077 && echo "$token" >/run/work/token)
ip link set lo up
start_service exporter pmuctl serve --token-file /run/work/token
eventually grep -q ':1E03 .* 0A ' /proc/net/tcp # It listens on port 7683.
wget -q -O /run/work/metrics --header "Authorization: Bearer $token" http://127.0.0.1:7683/metrics
record metrics grep -e '^# HELP pmud_memory' -e '^pmud_memory.*work-chosen' /run/work/metrics
