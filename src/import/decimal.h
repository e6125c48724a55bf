/* Decimal text to integers, with no floating point between: a double holds today's time in
 * microseconds only to the nearest 250 ns. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

typedef __int128 bb_wide;

/* Parses a number in JSON's syntax, times ten to the power of `shift`, and rounds half to even.
 * Fails if the text is anything else, or the result has more than 36 digits. */
BB_MUST_CHECK bool bb_decimal_parse(const char *text, int shift, bb_wide *out);
