#include "lib/history/columns.h"

#include "lib/base/array.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

enum column_form {
	FORM_ZERO,
	FORM_COPY,
	FORM_CONSTANT,
	FORM_PREDICTED,
};

enum predictor_kind {
	/* Each row is near the parameter. */
	PREDICT_CONSTANT,
	/* Each row is near the one before, and the first is near the parameter. */
	PREDICT_PREVIOUS,
	/* Each row is near another column's, times the parameter, over 2^RATIO_SHIFT. */
	PREDICT_RATIO,
};

enum {
	RATIO_SHIFT = 32,
	/* A Rice code's quotient is in unary if it is below this. */
	UNARY_MAX = 8,
	DISTANCE_RICE_BITS = 2,
	/* The encoder tries its predictors on this many rows, and so many earlier columns. */
	TRIAL_ROWS = 12,
	TRIAL_COLUMNS = 8,
};

struct column_predictor {
	enum predictor_kind kind;
	uint64_t parameter;
	const uint64_t *other;
};

/* Bits fill a byte from its lowest up, and a number's lowest bit comes first. */
struct bit_writer {
	struct buffer *out;
	uint64_t bits;
	uint32_t count;
};

struct bit_reader {
	struct cursor in;
	uint64_t bits;
	uint32_t count;
};

static inline uint32_t bit_length(uint64_t number)
{
	return number > 0 ? 64 - (uint32_t)__builtin_clzll(number) : 0;
}

static inline uint64_t predict(const struct column_predictor *predictor, const uint64_t *column,
                               size_t row)
{
	if (predictor->kind == PREDICT_RATIO)
		return (uint64_t)((unsigned __int128)predictor->other[row] * predictor->parameter >>
		                  RATIO_SHIFT);
	return predictor->kind == PREDICT_PREVIOUS && row > 0 ? column[row - 1]
	                                                      : predictor->parameter;
}

static inline uint64_t error_at(const struct column_predictor *predictor, const uint64_t *column,
                                size_t row)
{
	return zigzag_encode(column[row] - predict(predictor, column, row));
}

static inline void put_short(struct bit_writer *writer, uint64_t number, uint32_t count)
{
	writer->bits |= (number & ((UINT64_C(1) << count) - 1)) << writer->count;
	writer->count += count;
	if (writer->count < 32)
		return;

	const uint32_t word = htole32((uint32_t)writer->bits);

	buffer_append(writer->out, (const char *)&word, sizeof(word));
	writer->bits >>= 32;
	writer->count -= 32;
}

static inline void put_bits(struct bit_writer *writer, uint64_t number, uint32_t count)
{
	put_short(writer, number, MIN(count, 32));
	if (count > 32)
		put_short(writer, number >> 32, count - 32);
}

/* Its length, and then its bits below the highest. The length 63 stands for all 64 bits. */
static void put_number(struct bit_writer *writer, uint64_t number)
{
	const uint32_t length = MIN(bit_length(number), 63);

	put_bits(writer, length, 6);
	if (length > 0)
		put_bits(writer, number, length == 63 ? 64 : length - 1);
}

static inline void put_rice(struct bit_writer *writer, uint64_t number, uint32_t low_bits)
{
	const uint64_t quotient = number >> low_bits;

	if (quotient < UNARY_MAX) {
		put_short(writer, UINT64_C(1) << quotient, (uint32_t)quotient + 1);
	} else {
		put_short(writer, 0, UNARY_MAX);
		put_number(writer, quotient);
	}
	put_bits(writer, number, low_bits);
}

static inline void refill(struct bit_reader *reader)
{
	for (; reader->count <= 56 && reader->in.left > 0; reader->in.left--, reader->count += 8)
		reader->bits |= (uint64_t)*reader->in.at++ << reader->count;
}

static inline uint64_t get_short(struct bit_reader *reader, uint32_t count)
{
	if (reader->count < count)
		refill(reader);
	if (reader->count < count) {
		reader->in.failed = true;
		return 0;
	}

	const uint64_t number = reader->bits & ((UINT64_C(1) << count) - 1);

	reader->bits >>= count;
	reader->count -= count;
	return number;
}

static inline uint64_t get_bits(struct bit_reader *reader, uint32_t count)
{
	const uint64_t low = get_short(reader, MIN(count, 32));

	return count > 32 ? low | get_short(reader, count - 32) << 32 : low;
}

static uint64_t get_number(struct bit_reader *reader)
{
	const uint32_t length = (uint32_t)get_short(reader, 6);

	if (length == 0)
		return 0;
	if (length == 63)
		return get_bits(reader, 64);
	return UINT64_C(1) << (length - 1) | get_bits(reader, length - 1);
}

static inline uint64_t get_rice(struct bit_reader *reader, uint32_t low_bits)
{
	if (reader->count < UNARY_MAX)
		refill(reader);

	uint64_t quotient = (uint64_t)__builtin_ctzll(reader->bits | 1U << UNARY_MAX);

	get_short(reader, MIN((uint32_t)quotient + 1, UNARY_MAX));
	if (quotient == UNARY_MAX)
		quotient = get_number(reader);
	return quotient << low_bits | get_bits(reader, low_bits);
}

struct trial {
	const uint64_t *column;
	size_t n_rows;
	size_t stride;
	struct column_predictor best;
	uint32_t best_bits;
};

/* The first row is left out, since PREDICT_PREVIOUS gets it for nothing. */
static void try_predictor(struct trial *trial, struct column_predictor predictor)
{
	uint32_t bits = 0;

	for (size_t row = 1; row < trial->n_rows; row += trial->stride)
		bits += bit_length(error_at(&predictor, trial->column, row));
	if (bits < trial->best_bits) {
		trial->best = predictor;
		trial->best_bits = bits;
	}
}

static double trial_sum(const struct trial *trial, const uint64_t *column)
{
	double sum = 0;

	for (size_t row = 0; row < trial->n_rows; row += trial->stride)
		sum += (double)column[row];
	return sum;
}

/* others are earlier columns. */
static struct column_predictor choose_predictor(const uint64_t *column, size_t n_rows,
                                                const uint64_t *const *others, size_t n_others)
{
	struct trial trial = { column, n_rows, MAX(n_rows / TRIAL_ROWS, 1),
		               .best_bits = UINT32_MAX };
	const double sum = trial_sum(&trial, column);
	const size_t n_tried = (n_rows + trial.stride - 1) / trial.stride;

	try_predictor(&trial, (struct column_predictor){ PREDICT_CONSTANT, 0, NULL });
	try_predictor(&trial, (struct column_predictor){
				      PREDICT_CONSTANT,
				      (uint64_t)MIN(sum / (double)n_tried, 0x1p63), NULL });
	try_predictor(&trial, (struct column_predictor){ PREDICT_PREVIOUS, column[0], NULL });
	for (size_t i = 0; i < n_others; i++) {
		const double ratio = sum / MAX(trial_sum(&trial, others[i]), 1);
		const uint64_t one = UINT64_C(1) << RATIO_SHIFT;

		if (ratio > 0.9 && ratio < 1.1)
			try_predictor(&trial,
			              (struct column_predictor){ PREDICT_RATIO, one, others[i] });
		if (ratio < 0x1p31)
			try_predictor(&trial, (struct column_predictor){
						      PREDICT_RATIO,
						      (uint64_t)(ratio * (double)one), others[i] });
	}
	return trial.best;
}

/* The Rice parameter that gives about the fewest bits. */
static uint32_t choose_low_bits(const struct column_predictor *predictor, const uint64_t *column,
                                size_t n_rows)
{
	/* In half bits: the mean cost of a quotient that is 0, 1, 2 or 3 bits long. */
	static const uint32_t unary_cost[] = { 2, 4, 7, 13 };
	size_t n_of_length[65] = {};
	uint32_t shortest = 63;
	uint32_t longest = 0;
	uint32_t best = 0;
	size_t best_cost = SIZE_MAX;

	for (size_t row = 0; row < n_rows; row++) {
		const uint32_t length = bit_length(error_at(predictor, column, row));

		n_of_length[length]++;
		shortest = MIN(shortest, length);
		longest = MAX(longest, length);
	}
	for (uint32_t low_bits = shortest - (shortest > 0); low_bits <= MIN(longest, 63);
	     low_bits++) {
		size_t cost = 2 * n_rows * low_bits;

		for (uint32_t length = shortest; length <= longest; length++) {
			const uint32_t rest = length - MIN(length, low_bits);

			cost += n_of_length[length] * (rest < ARRAY_SIZE(unary_cost)
			                                       ? unary_cost[rest]
			                                       : 2 * (UNARY_MAX + 5 + rest));
		}
		if (cost < best_cost) {
			best = low_bits;
			best_cost = cost;
		}
	}
	return best;
}

/* The earlier columns that the encoder looks at. A distance counts columns that are not zero. */
struct earlier_columns {
	/* The first two, which mostly hold the run time, and then the latest. */
	const uint64_t *cells[TRIAL_COLUMNS];
	size_t places[TRIAL_COLUMNS];
	size_t count;
	size_t n_not_zero;
};

static void remember(struct earlier_columns *earlier, const uint64_t *column)
{
	const size_t n_kept = 2;

	if (earlier->count == TRIAL_COLUMNS) {
		const size_t n_moved = --earlier->count - n_kept;

		memmove(earlier->cells + n_kept, earlier->cells + n_kept + 1,
		        n_moved * sizeof(uint64_t *));
		memmove(earlier->places + n_kept, earlier->places + n_kept + 1,
		        n_moved * sizeof(size_t));
	}
	earlier->cells[earlier->count] = column;
	earlier->places[earlier->count++] = earlier->n_not_zero;
}

static void put_distance(struct bit_writer *writer, const struct earlier_columns *earlier,
                         const uint64_t *other)
{
	size_t i = 0;

	while (earlier->cells[i] != other)
		i++;
	put_rice(writer, earlier->n_not_zero - 1 - earlier->places[i], DISTANCE_RICE_BITS);
}

static void encode_column(struct bit_writer *writer, const uint64_t *column, size_t n_rows,
                          struct earlier_columns *earlier)
{
	for (size_t i = earlier->count; i-- > 0;) {
		if (*earlier->cells[i] != *column ||
		    memcmp(earlier->cells[i], column, n_rows * sizeof(*column)) != 0)
			continue;
		put_bits(writer, FORM_COPY, 2);
		put_distance(writer, earlier, earlier->cells[i]);
		return;
	}

	if (memcmp(column, column + 1, (n_rows - 1) * sizeof(*column)) == 0) {
		put_bits(writer, FORM_CONSTANT, 2);
		put_number(writer, *column);
	} else {
		const struct column_predictor predictor =
			choose_predictor(column, n_rows, earlier->cells, earlier->count);
		const uint32_t low_bits = choose_low_bits(&predictor, column, n_rows);

		put_bits(writer, FORM_PREDICTED, 2);
		put_bits(writer, predictor.kind, 2);
		put_bits(writer, low_bits, 6);
		put_number(writer, predictor.parameter);
		if (predictor.kind == PREDICT_RATIO)
			put_distance(writer, earlier, predictor.other);
		for (size_t row = 0; row < n_rows; row++)
			put_rice(writer, error_at(&predictor, column, row), low_bits);
	}
	remember(earlier, column);
}

void columns_encode(const uint64_t *cells, size_t n_columns, size_t n_rows, struct buffer *out)
{
	struct bit_writer writer = { .out = out };
	struct earlier_columns earlier = {};

	for (const uint64_t *column = cells; column < cells + n_columns * n_rows;
	     column += n_rows) {
		size_t n_zeros = 0;

		while (n_zeros < n_rows && column[n_zeros] == 0)
			n_zeros++;
		if (n_zeros == n_rows) {
			put_bits(&writer, FORM_ZERO, 2);
			continue;
		}
		encode_column(&writer, column, n_rows, &earlier);
		earlier.n_not_zero++;
	}
	for (uint32_t i = 0; i < writer.count; i += 8)
		buffer_putc(out, (char)(writer.bits >> i));
}

/* Where the rows of the earlier column start. */
static size_t get_other(struct bit_reader *reader, const struct decoded_columns *decoded)
{
	const uint64_t distance = get_rice(reader, DISTANCE_RICE_BITS);

	if (distance < decoded->count)
		return decoded->columns[decoded->count - 1 - distance].start;
	reader->in.failed = true;
	return 0;
}

static void decode_predicted(struct bit_reader *reader, const struct decoded_columns *decoded,
                             uint64_t *column, size_t n_rows)
{
	struct column_predictor predictor = { .kind = (enum predictor_kind)get_bits(reader, 2) };
	const uint32_t low_bits = (uint32_t)get_bits(reader, 6);

	predictor.parameter = get_number(reader);
	if (predictor.kind == PREDICT_RATIO)
		predictor.other = decoded->cells + get_other(reader, decoded);
	reader->in.failed |= predictor.kind > PREDICT_RATIO;
	for (size_t row = 0; row < n_rows && !reader->in.failed; row++)
		column[row] = predict(&predictor, column, row) +
		              zigzag_decode(get_rice(reader, low_bits));
}

/* Room for one more column's rows, or NULL. */
static uint64_t *grow(struct decoded_columns *decoded, size_t n_rows, size_t *capacity)
{
	if (decoded->n_cells == *capacity) {
		const size_t wanted = *capacity + MAX(*capacity / n_rows / 2, 12) * n_rows;
		uint64_t *cells = reallocarray(decoded->cells, wanted, sizeof(*cells));

		if (!cells)
			return NULL;
		decoded->cells = cells;
		*capacity = wanted;
	}
	decoded->n_cells += n_rows;
	return decoded->cells + decoded->n_cells - n_rows;
}

int columns_decode(struct cursor in, size_t n_columns, size_t n_rows, struct decoded_columns *ret)
{
	struct bit_reader reader = { .in = in };
	size_t capacity = 0;

	*ret = (struct decoded_columns){ .columns = reallocarray(NULL, n_columns,
		                                                 sizeof(*ret->columns)) };
	if (!ret->columns)
		return -ENOMEM;

	for (size_t number = 0; number < n_columns && !reader.in.failed; number++) {
		const enum column_form form = (enum column_form)get_short(&reader, 2);
		size_t start = ret->n_cells;

		if (form == FORM_ZERO)
			continue;
		if (form == FORM_COPY) {
			start = get_other(&reader, ret);
		} else {
			uint64_t *column = grow(ret, n_rows, &capacity);
			const uint64_t constant = form == FORM_CONSTANT ? get_number(&reader) : 0;

			if (!column)
				return -ENOMEM;
			if (form == FORM_PREDICTED)
				decode_predicted(&reader, ret, column, n_rows);
			for (size_t row = 0; form == FORM_CONSTANT && row < n_rows; row++)
				column[row] = constant;
		}
		ret->columns[ret->count++] = (struct decoded_column){ number, start };
	}
	return reader.in.failed ? -EBADMSG : 0;
}

void decoded_columns_deinit(struct decoded_columns *columns)
{
	free(columns->columns);
	free(columns->cells);
	*columns = (struct decoded_columns){};
}
