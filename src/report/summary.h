/* The answer, in one screen. */
#pragma once

#include "analysis/analysis.h"
#include "report/screen.h"

/* `path` is the profile's, for the command that is suggested. `is_new` if it was just saved. */
void bb_summary_write(struct bb_screen *screen, const struct bb_analysis *analysis,
                      const char *path, bool is_new);
