/* Reads what Android's simpleperf adds to the perf.data format to describe its events. */
#pragma once

#include "lib/perfdata/perf-header.h"

enum {
	/* From this type on, a record's misc holds the upper 16 bits of its size. */
	SIMPLEPERF_RECORD_FIRST = 32768,
	SIMPLEPERF_RECORD_EVENT_IDS = 32774,
	SIMPLEPERF_FEATURE_META_INFO = 129
};

/* Reads the IDs of events that were opened after the header was written. -EBADMSG or -ENOMEM. */
int simpleperf_read_event_ids(struct perf_header *header, struct cursor *body);

/*
 * Reads the events' names, since simpleperf writes no HEADER_EVENT_DESC. Fails only with -ENOMEM.
 */
int simpleperf_read_meta_info(struct perf_header *header, struct cursor *content);
