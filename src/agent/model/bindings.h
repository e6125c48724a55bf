/* The Python module `_boundby_agent`, which python/_boundby_agent.pyi describes. */
#pragma once

#include <stdbool.h>

/* Puts it into sys.modules. Needs the GIL and bb_py. On failure a Python exception is set. */
bool bb_bindings_install(void);
