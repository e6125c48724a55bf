/* The tables of `report --by`. */
#pragma once

#include "analysis/analysis.h"
#include "report/screen.h"

struct bb_view {
    const char *name;
    const char *help;
    /* Each of its tables has at most `rows` rows. */
    void (*write)(struct bb_screen *screen, const struct bb_analysis *analysis, size_t rows);
};

/* Ends with a row that has no name. */
extern const struct bb_view bb_views[];
