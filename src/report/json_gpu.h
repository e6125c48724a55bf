/* The keys of the JSON report that describe devices, and the scopes that drive them. */
#pragma once

#include "report/json_writer.h"

void bb_json_write_gpu(const struct bb_json *json);
void bb_json_write_scopes(const struct bb_json *json);
