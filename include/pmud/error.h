/*
 * Every function that can fail returns a negative errno. Most also take a struct pmud_error, which
 * may be NULL, and on failure fill it with a human-readable message.
 */
#pragma once

#define PMUD_EXPORT __attribute__((visibility("default")))

struct pmud_error {
	char message[512];
};
