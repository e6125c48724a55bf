#pragma once
#include <stdint.h>
struct bb_py_layout { uint32_t minor; };
