/* Hashes several words into one 64-bit key. It is not resistant to deliberate collisions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
	hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = hash_add(hash, (uint8_t)text[i]);
	return hash;
}
