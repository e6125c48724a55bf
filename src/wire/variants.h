/* Programs put counters into the texts of their ranges. So of the texts that differ only in their
 * numbers, the first few keep them, as "layer 3" should, and the rest share one, such as "step #".
 */
#pragma once

#include "wire/records.h"

#define BB_MOST_VARIANTS 32

/* Cuts a longer text short. */
void bb_mask_numbers(const char *text, char pattern[BB_RANGE_TEXT_SIZE]);
