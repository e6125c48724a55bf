#include "session/texts.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <stdlib.h>

struct text {
    uint64_t key; /* Its hash, or the first number after that which was free. */
    char *text;
};

void bb_texts_init(struct bb_map *texts)
{
    *texts = BB_MAP_OF(struct text);
}

void bb_texts_deinit(struct bb_map *texts)
{
    bb_map_each(struct text, each, texts)
        free(each->text);
    bb_map_free(texts);
}

uint32_t bb_texts_add(struct bb_map *texts, const char *text)
{
    if (!text)
        return 0;
    for (uint64_t key = bb_hash_text(0, text);; key++) {
        struct text *entry = bb_map_put(texts, &key, NULL);
        if (!entry->text)
            entry->text = bb_strdup(text);
        if (strcmp(entry->text, text) == 0)
            return bb_map_index(texts, entry) + 1;
    }
}

const char *bb_texts_at(const struct bb_map *texts, uint32_t id)
{
    return id ? ((struct text *)bb_map_at(texts, id - 1))->text : NULL;
}
