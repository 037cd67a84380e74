#!/bin/sh
profile stacks calls '[Stacks]' CallGraph=lbr Event=cycles:u Period=100003
start_pmud
spawn_worker calls
run_in calls calls 20000
record report pmuctl --json report stacks work-calls.service
