/*
 * Where the fields of an event's samples are, worked out once for all of them. If every field has a
 * fixed size, a sample is decoded by copying its words into the record of the sample before. The
 * result is the same as record_decode()'s, at a third of the cost.
 */
#pragma once

#include "lib/sample/record.h"

#include <string.h>

enum {
	SAMPLE_LAYOUT_WORDS_MAX = 16,
	/* Words are copied this many at a time. */
	SAMPLE_LAYOUT_STEP = 4
};

/* Offsets count from the header, and are 0 for a field that the samples lack. */
struct sample_layout {
	uint16_t time_offset;
	uint16_t id_offset;
	uint16_t cpu_offset;
	/* The size of every sample. If that varies it is 0, and the members below are unused. */
	uint16_t size;
	bool has_weight_struct;
	/* A multiple of SAMPLE_LAYOUT_STEP, for which the last word is repeated. */
	size_t n_words;
	struct sample_word {
		/* Its offsets in the sample and in struct record. */
		uint16_t from;
		uint16_t to;
	} words[SAMPLE_LAYOUT_WORDS_MAX];
};

struct sample_layout sample_layout_of(const struct perf_event_attr *attr);

/*
 * bytes is a sample of layout->size bytes in the host's byte order, and *record has been decoded
 * from another such sample of the event.
 */
static inline void sample_layout_decode(const struct sample_layout *layout, const uint8_t *bytes,
                                        struct record *record)
{
	const struct sample_word *end = layout->words + layout->n_words;
	struct record_sample *sample = &record->sample;

	record->bytes = bytes;
	memcpy(&record->misc, bytes + offsetof(struct perf_event_header, misc),
	       sizeof(record->misc));
	for (const struct sample_word *word = layout->words; word < end;
	     word += SAMPLE_LAYOUT_STEP) {
#pragma GCC unroll 4
		for (size_t i = 0; i < SAMPLE_LAYOUT_STEP; i++)
			*(record_word *)((uint8_t *)record + word[i].to) =
				*(const record_word *)(bytes + word[i].from);
	}
	if (layout->cpu_offset != 0)
		memcpy(&record->cpu, bytes + layout->cpu_offset, sizeof(record->cpu));
	if (layout->has_weight_struct) {
		sample->weight2 = (uint16_t)(sample->weight >> 32);
		sample->weight3 = (uint16_t)(sample->weight >> 48);
		sample->weight &= UINT32_MAX;
	}
}
