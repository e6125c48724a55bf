#include "import/products.h"

#include "base/macros.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct shape {
    int rank;
    double elements, last;
};

/* Reads the next of the inner lists, and moves *text past it. */
static struct shape next_shape(const char **text)
{
    struct shape shape = { .elements = 1 };
    const char *at = strchrnul(*text, '[');
    while (*at && *at != ']' && isdigit((unsigned char)at[1])) {
        shape.last = (double)strtoul(at + 1, (char **)&at, 10);
        shape.elements *= shape.last;
        shape.rank++;
        at += *at && at[1] == ' ' && *at == ',';
    }
    *text = *at ? at + 1 : at;
    return shape;
}

double bb_product_flops(const char *name, const char *shapes)
{
    /* Every other product, such as aten::linear or aten::matmul, ends in one of these. */
    static const struct {
        const char *name;
        int rank, addends;
    } products[] = { { "aten::mm", 2, 0 },
                     { "aten::addmm", 2, 1 },
                     { "aten::bmm", 3, 0 },
                     { "aten::baddbmm", 3, 1 } };
    for (size_t i = 0; name && shapes && *shapes && i < BB_COUNT(products); i++) {
        if (strcmp(name, products[i].name) != 0)
            continue;
        shapes++;
        if (products[i].addends)
            next_shape(&shapes);
        struct shape left = next_shape(&shapes), right = next_shape(&shapes);
        bool is_sound = left.rank == products[i].rank && right.rank == products[i].rank;
        return is_sound ? 2 * left.elements * right.last : 0;
    }
    return 0;
}
