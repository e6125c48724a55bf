#include "import/decimal.h"

#include <stdint.h>
#include <stdlib.h>

/* As many as cannot overflow 64 bits. */
#define QUICK_DIGITS 18

/* Beyond this, an exponent makes any number that fits in a line either too large or zero. */
#define LARGEST_EXPONENT 100000000

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static const char *skip_digits(const char *text)
{
    while (is_digit(*text))
        text++;
    return text;
}

/* Whether the digits that were dropped, from `text` to `end`, round `kept` up. */
static bool rounds_up(const char *text, const char *end, bb_wide kept)
{
    text += *text == '.';
    if (text >= end || *text != '5')
        return text < end && *text > '5';
    while (++text < end)
        if (*text > '0')
            return true;
    return kept & 1;
}

/* The first `wanted` of the digits from `text` to `end`, followed by zeros if there are fewer. */
static bool take_digits(const char *text, const char *end, long wanted, bb_wide *out)
{
    static const bb_wide tenth_of_limit =
        (bb_wide)INT64_C(1000000000000000000) * INT64_C(100000000000000000);
    uint64_t head = 0;
    long taken = 0;
    for (; taken < BB_MIN(wanted, QUICK_DIGITS); taken++) {
        text += *text == '.';
        head = head * 10 + (uint64_t)(text < end ? *text++ - '0' : 0);
    }
    bb_wide value = head;
    for (; taken < wanted && (value || text < end); taken++) {
        if (value >= tenth_of_limit)
            return false;
        text += *text == '.';
        value = value * 10 + (text < end ? *text++ - '0' : 0);
    }
    *out = value + (wanted >= 0 && rounds_up(text, end, value));
    return true;
}

bool bb_decimal_parse(const char *text, int shift, bb_wide *out)
{
    bool is_negative = *text == '-';
    text += is_negative;
    const char *point = skip_digits(text);
    const char *end = *point == '.' ? skip_digits(point + 1) : point;
    long exponent = 0;
    const char *rest = end;
    if ((*end == 'e' || *end == 'E') && is_digit(end[1 + (end[1] == '-' || end[1] == '+')])) {
        exponent = strtol(end + 1, (char **)&rest, 10);
        exponent = BB_CLAMP(exponent, -LARGEST_EXPONENT, LARGEST_EXPONENT);
    }
    if (point == text || *rest || !take_digits(text, end, point - text + exponent + shift, out))
        return false;
    *out = is_negative ? -*out : *out;
    return true;
}
