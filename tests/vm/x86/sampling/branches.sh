#!/bin/sh
profile branches mispredict '[Count]' Events=branch-misses:u '[Branches]' Filter=any,u Period=100003
start_pmud
start_worker mispredict
run_in mispredict mispredict 500000
record_read counted mispredict
record report pmuctl --json report branches work-mispredict.service
