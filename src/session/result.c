#include "session/result.h"

#include "base/text.h"
#include "session/parts.h"

struct bb_result *bb_result_create(void)
{
    struct bb_result *result = calloc(1, sizeof *result);
    if (result)
        result->references = 1;
    return result;
}

static void fill_layers(struct boundby_result *shown, const struct bb_session *session)
{
    struct boundby_layer_total *totals = bb_alloc(session->layers.all.count, sizeof *totals);
    shown->layers = totals;
    bb_map_each(const struct bb_session_layer, layer, &session->layers.all) {
        if (!layer->is_named)
            continue;
        struct boundby_layer_total *total = &totals[shown->layer_count++];
        *total = (struct boundby_layer_total){ NULL, NULL, layer->calls, layer->forward_ns,
                                               layer->backward_ns };
        total->name = bb_strdup(bb_texts_at(&session->texts, layer->key));
        total->type = layer->type ? bb_strdup(bb_texts_at(&session->texts, layer->type)) : NULL;
    }
}

void bb_result_fill(struct bb_result *result, const struct bb_session *session)
{
    struct boundby_result *shown = &result->shown;
    shown->session_id = bb_strdup(session->id.text);
    shown->model_id = bb_strdup(session->model_id);
    shown->duration_ns = bb_session_duration(session);
    fill_layers(shown, session);
    bb_document json = { 0 };
    bb_parts_put(&json, session);
    char *valid = bb_text_valid(bb_document_text(&json));
    bb_vec_free(&json);
    /* The history keeps it, and it was given room for the worst case. */
    char *tight = realloc(valid, strlen(valid) + 1);
    shown->json = tight ? tight : valid;
}

const struct boundby_result *bb_result_share(struct bb_result *result)
{
    result->references++;
    return &result->shown;
}

void bb_result_release(struct bb_result *result)
{
    if (!result || --result->references > 0)
        return;
    const struct boundby_result *shown = &result->shown;
    for (size_t i = 0; i < shown->layer_count; i++) {
        free((void *)shown->layers[i].name);
        free((void *)shown->layers[i].type);
    }
    const void *owned[] = { shown->session_id, shown->model_id, shown->path, shown->json,
                            shown->layers };
    for (size_t i = 0; i < BB_COUNT(owned); i++)
        free((void *)owned[i]);
    free(result);
}

void boundby_result_free(const struct boundby_result *result)
{
    bb_result_release((struct bb_result *)result);
}
