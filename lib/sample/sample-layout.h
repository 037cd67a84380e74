/*
 * Where the fields of an event's samples are, worked out once for all of them. If every field has a
 * fixed size, a sample's size says that it is intact, and it is decoded by copying its words into
 * the record of the sample before. The result is the same as record_decode()'s, at a third of the
 * cost.
 */
#pragma once

#include "lib/sample/record.h"

#include <string.h>

/* Offsets count from the header, and are 0 for a field that the samples lack. */
struct sample_layout {
	uint16_t time_offset;
	uint16_t id_offset;
	/* The size of every sample, or 0 if that varies. */
	uint16_t size;
};

struct sample_layout sample_layout_of(const struct perf_event_attr *attr);

/*
 * bytes is a sample in the host's byte order, of the size that its event's layout has. *record has
 * been decoded from another such sample of the event.
 */
static inline void sample_layout_decode(const uint8_t *bytes, struct record *record)
{
	const record_word *word = (const record_word *)(bytes + sizeof(struct perf_event_header));
	struct record_sample *sample = &record->sample;
	const uint64_t fields = record->event->attr.sample_type;

	record->bytes = bytes;
	memcpy(&record->misc, bytes + offsetof(struct perf_event_header, misc),
	       sizeof(record->misc));
	if (fields & PERF_SAMPLE_IDENTIFIER)
		record->id = *word++;
	if (fields & PERF_SAMPLE_IP)
		sample->ip = *word++;
	if (fields & PERF_SAMPLE_TID) {
		memcpy(&record->pid, word, sizeof(record->pid));
		memcpy(&record->tid, (const uint8_t *)word + sizeof(record->pid),
		       sizeof(record->tid));
		word++;
	}
	if (fields & PERF_SAMPLE_TIME)
		record->time_ns = *word++;
	if (fields & PERF_SAMPLE_ADDR)
		sample->address = *word++;
	if (fields & PERF_SAMPLE_ID)
		record->id = *word++;
	if (fields & PERF_SAMPLE_STREAM_ID)
		word++;
	if (fields & PERF_SAMPLE_CPU)
		memcpy(&record->cpu, word++, sizeof(record->cpu));
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = *word++;
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		sample->weight = (uint32_t)*word;
		sample->weight2 = (uint16_t)(*word >> 32);
		sample->weight3 = (uint16_t)(*word >> 48);
		word++;
	} else if (fields & PERF_SAMPLE_WEIGHT) {
		sample->weight = *word++;
	}
	if (fields & PERF_SAMPLE_DATA_SRC)
		sample->data_src = *word++;
	/* Most samples end here. */
	if ((const uint8_t *)word == bytes + record->size)
		return;
	if (fields & PERF_SAMPLE_TRANSACTION)
		sample->transaction = *word++;
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		sample->physical_address = *word++;
	if (fields & PERF_SAMPLE_CGROUP)
		sample->cgroup_id = *word++;
	if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
		sample->data_page_size = *word++;
	if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
		sample->code_page_size = *word;
}
