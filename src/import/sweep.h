/* Passes over every byte of a trace's text, sixteen at a time so that they cost next to nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int64_t bb_count_lines(const char *text, size_t size);

/* Kineto writes inf, nan and N/A where it has no figure, and Python NaN and Infinity, none of which
 * is JSON. Overwrites each that is a key's value with an empty list. A NUL must follow the text. */
void bb_blank_non_numbers(char *text, size_t size);
