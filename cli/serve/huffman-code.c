#include "cli/serve/huffman-code.h"

/* The share of all code words that one word of that length takes up. */
static uint32_t weight_of(uint32_t n_bits)
{
	return HUFFMAN_WEIGHT_TOTAL >> n_bits;
}

/* Rounds each symbol's weight down to a power of two, and returns the weight that is left over. */
static uint32_t choose_lengths(struct huffman_symbol *symbols, size_t n_symbols)
{
	uint32_t left = HUFFMAN_WEIGHT_TOTAL;
	uint64_t shared = HUFFMAN_WEIGHT_TOTAL;
	uint64_t n_seen = 0;

	for (size_t i = 0; i < n_symbols; i++) {
		shared -= symbols[i].least_weight;
		n_seen += symbols[i].count;
	}
	for (size_t i = 0; i < n_symbols; i++) {
		uint32_t weight = symbols[i].least_weight;

		if (symbols[i].count > 0)
			weight += (uint32_t)(symbols[i].count * shared / n_seen);
		symbols[i].n_bits = (uint8_t)(__builtin_clz(weight) - (31 - HUFFMAN_BITS_MAX));
		left -= weight_of(symbols[i].n_bits);
	}
	return left;
}

/*
 * Shortens words, the shortest first, until no weight is left. That always succeeds, since what is
 * left is a multiple of the longest word's weight.
 */
static void spend_weight(struct huffman_symbol *symbols, size_t n_symbols, uint32_t left)
{
	while (left > 0) {
		for (uint32_t n_bits = 2; n_bits <= HUFFMAN_BITS_MAX; n_bits++) {
			const uint32_t cost = weight_of(n_bits);

			for (size_t i = 0; i < n_symbols && cost <= left; i++) {
				if (symbols[i].n_bits == n_bits) {
					symbols[i].n_bits--;
					left -= cost;
				}
			}
		}
	}
}

/* RFC 1951, 3.2.2: the lengths alone decide the words. */
static void assign_words(struct huffman_symbol *symbols, size_t n_symbols)
{
	uint32_t n_words[HUFFMAN_BITS_MAX + 1] = {};
	uint32_t next_word[HUFFMAN_BITS_MAX + 1] = {};

	for (size_t i = 0; i < n_symbols; i++)
		n_words[symbols[i].n_bits]++;
	for (size_t n_bits = 1; n_bits <= HUFFMAN_BITS_MAX; n_bits++)
		next_word[n_bits] = (next_word[n_bits - 1] + n_words[n_bits - 1]) << 1;
	for (size_t i = 0; i < n_symbols; i++)
		symbols[i].word =
			huffman_reverse(next_word[symbols[i].n_bits]++, symbols[i].n_bits);
}

void huffman_code_build(struct huffman_symbol *symbols, size_t n_symbols)
{
	spend_weight(symbols, n_symbols, choose_lengths(symbols, n_symbols));
	assign_words(symbols, n_symbols);
}
