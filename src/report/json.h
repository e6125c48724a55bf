/* The whole analysis as JSON, as docs/json.md describes it. */
#pragma once

#include "analysis/analysis.h"

#include <stdio.h>

void bb_json_write(FILE *out, const struct bb_analysis *analysis);
