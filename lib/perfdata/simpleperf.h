/* What Android's simpleperf adds to the perf.data format, in order to describe its events. */
#pragma once

#include "lib/perfdata/perf-header.h"

enum {
	/* From this type on, a record's misc holds the upper 16 bits of its size. */
	SIMPLEPERF_RECORD_FIRST = 32768,
	SIMPLEPERF_RECORD_EVENT_IDS = 32774,
	SIMPLEPERF_FEATURE_META_INFO = 129
};

/* The ids of events that were opened after the header was written. -EBADMSG, -ENOMEM. */
int simpleperf_take_event_ids(struct data_header *header, struct cursor *body);

/* Names the events, since it writes no HEADER_EVENT_DESC. Only -ENOMEM. */
int simpleperf_take_meta_info(struct data_header *header, struct cursor *content);
