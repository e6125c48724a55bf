#include "agent/model/cpython.h"

#include <dlfcn.h>
#include <stddef.h>

struct bb_py_api bb_py;

#define LOOK_UP(result, name, parameters)                                                          \
    has_all &= (bb_py.name = (__typeof__(bb_py.name))dlsym(RTLD_DEFAULT, #name)) != NULL;

bool bb_py_api_find(void)
{
    bool has_all = true;
    BB_PY_FUNCTIONS(LOOK_UP)
    dlerror(); /* The program must not find our failed lookups there. */
    return has_all;
}
