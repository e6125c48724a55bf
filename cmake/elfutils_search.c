/* Debian 13's libelf.a (elfutils 0.192) calls these private functions but leaves them out. This
 * file is linked after it, as an archive, so with any other version it adds nothing. The originals
 * can also lock, for callers that share a handle between threads. */
#include <search.h>
#include <stddef.h>

/* The start of elfutils' search_tree. */
struct tree {
    void *root;
};

typedef int compare_fn(const void *, const void *);

void eu_search_tree_init(struct tree *tree)
{
    tree->root = NULL;
}

void eu_search_tree_fini(struct tree *tree, void (*free_node)(void *))
{
    tdestroy(tree->root, free_node);
    eu_search_tree_init(tree);
}

void eu_tdestroy(struct tree *tree, void (*free_node)(void *))
{
    eu_search_tree_fini(tree, free_node);
}

void *eu_tsearch(const void *key, struct tree *tree, compare_fn *compare)
{
    return tsearch(key, &tree->root, compare);
}

void *eu_tfind(const void *key, struct tree *tree, compare_fn *compare)
{
    return tfind(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct tree *tree, compare_fn *compare)
{
    return tdelete(key, &tree->root, compare);
}
