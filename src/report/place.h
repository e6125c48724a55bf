/* The last column of a table: a place, and its source if that is known. */
#pragma once

#include "profile/reader.h"
#include "report/screen.h"

/* The width that lines up the sources, given `width` for the rows so far. */
size_t bb_place_widen(size_t width, const struct bb_profile *profile, bb_id frame);

void bb_place_put(struct bb_screen *screen, size_t width, const struct bb_profile *profile,
                  bb_id frame);
