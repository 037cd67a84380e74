/*
 * Formats numbers for people. The text is returned by value, so use it within the same expression.
 */
#pragma once

#include <stdint.h>

struct number_text {
	char text[64];
};

/* Every digit: "1,234,567". */
struct number_text number_exact(uint64_t number);

/* With a noun, whose plural ends in s: "1 sample", "1,234 samples". */
struct number_text number_of(uint64_t number, const char *noun);

/* Three significant digits: "0.734", "12.5", "1.23M". */
struct number_text number_short(double number);

/* "850 ns", "12.3 ms", "4.20 s". */
struct number_text number_duration(double ns);

/* A span as --step takes it, in its two largest units: "250ms", "1.5s", "10min", "1d 6h". */
struct number_text number_span(double ns);

/* HH:MM:SS in the local zone. */
struct number_text number_time_of_day(int64_t realtime_ns);
