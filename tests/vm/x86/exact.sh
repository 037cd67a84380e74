#!/bin/sh
# Only user mode has a known count. Neither vendor gives code 0x1234 a meaning.
profile exact loop '[Count]' Events=instructions:u,cycles:u,branches:u,r1234:u
start_pmud

start_worker loop
spawn_worker sibling
work loop 60 0
work sibling 30 0
work loop 40 1
record_read looped loop
