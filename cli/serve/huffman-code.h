/*
 * A Huffman code for deflate (RFC 1951) that is made from the symbols which came before, so that
 * text can be coded in one pass. Every symbol therefore has a code word, seen or not.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	HUFFMAN_BITS_MAX = 15,
	/* The weights of all symbols together. A symbol of weight w gets about 15 - log2(w) bits.
	 */
	HUFFMAN_WEIGHT_TOTAL = 1 << HUFFMAN_BITS_MAX,
};

struct huffman_symbol {
	/* The code word, with its first bit as the least significant. */
	uint16_t word;
	uint8_t n_bits;
	/* The caller sets this once, to at least 1: the weight of the symbol if it was not seen. */
	uint8_t least_weight;
	/* The caller counts the symbols that it codes. */
	uint32_t count;
};

/* Gives two or more symbols their words. The code is complete, as zlib demands. */
void huffman_code_build(struct huffman_symbol *symbols, size_t n_symbols);

/* Deflate sends a code word from its most significant bit, and all else from the least. */
static inline uint16_t huffman_reverse(uint32_t word, uint32_t n_bits)
{
	word = (word & 0x5555) << 1 | (word >> 1 & 0x5555);
	word = (word & 0x3333) << 2 | (word >> 2 & 0x3333);
	word = (word & 0x0f0f) << 4 | (word >> 4 & 0x0f0f);
	return (uint16_t)(__builtin_bswap16((uint16_t)word) >> (16 - n_bits));
}
