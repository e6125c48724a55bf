/* The FLOPs of matrix products. PyTorch counts them from shapes too, but exports only the shapes.
 */
#pragma once

/* `shapes` is a JSON list of each input's dimensions, or NULL. 0 for any other operator. */
double bb_product_flops(const char *name, const char *shapes);
