/* Keeps each text once. Ids start at 1, and 0 stands for NULL. */
#pragma once

#include "base/map.h"

void bb_texts_init(struct bb_map *texts);
void bb_texts_deinit(struct bb_map *texts);

uint32_t bb_texts_add(struct bb_map *texts, const char *text);

/* It lasts as long as `texts`. */
const char *bb_texts_at(const struct bb_map *texts, uint32_t id);
