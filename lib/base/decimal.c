#include "lib/base/decimal.h"

#define TENS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5") TENS("6")
	TENS("7") TENS("8") TENS("9");

void decimal_init(struct decimal *decimal, uint64_t number)
{
	size_t start = DECIMAL_DIGITS_MAX;

	decimal->number = number;
	do {
		start -= 2;
		memcpy(decimal->digits + start, pairs + number % 100 * 2, 2);
		number /= 100;
	} while (number > 0);
	decimal->length = DECIMAL_DIGITS_MAX - start - (decimal->digits[start] == '0');
}
