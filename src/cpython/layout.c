#include "cpython/layout.h"

#include "base/macros.h"

#include <stddef.h>

static const struct bb_py_layout layouts[] = {
#include "cpython/layouts.inc"
};

const struct bb_py_layout *bb_py_layout_for(int minor, bool free_threaded)
{
    for (size_t i = 0; i < BB_COUNT(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
