#include "wire/variants.h"

#include <ctype.h>

void bb_mask_numbers(const char *text, char pattern[BB_RANGE_TEXT_SIZE])
{
    size_t length = 0;
    for (; *text && length < BB_RANGE_TEXT_SIZE - 1; text++)
        if (!isdigit((unsigned char)*text))
            pattern[length++] = *text;
        else if (!isdigit((unsigned char)text[1]))
            pattern[length++] = '#';
    pattern[length] = '\0';
}
