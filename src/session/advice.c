#include "session/advice.h"

#include "analysis/wording.h"
#include "base/clock.h"

#define LARGE_SHARE 0.25
#define SLOW_CALL (100 * BB_MS)
#define FRAGMENTED 0.3
#define NEARLY_FULL 0.9
#define MOST_BOTTLENECKS 10

enum kind { NOT_FINITE, FULL_DEVICE, GROWTH, FRAGMENTATION, HEAVY, BETWEEN_CALLS };

static const struct {
    const char *bottleneck_type, *recommendation_type;
    const char *remedy;
    const char *example; /* For PyTorch, except the last. */
} kinds[] = {
    [NOT_FINITE] = { "Numerical", "NumericalStability",
                     "Find the first operator that gives such a value. With loss scaling, a few "
                     "are normal",
                     "torch.autograd.set_detect_anomaly(True)" },
    [FULL_DEVICE] = { "Memory", "MemoryOptimization",
                      "Use a smaller batch or a lower precision, or recompute activations",
                      "torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)" },
    [GROWTH] = { "Memory", "MemoryOptimization",
                 "Look for outputs, caches or graphs that outlive their step",
                 "total += loss.item()" },
    [FRAGMENTATION] = { "Memory", "MemoryOptimization",
                        "Reuse buffers, or pad inputs to a few fixed sizes",
                        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True" },
    [HEAVY] = { "Compute", "ComputeOptimization",
                "Give it less to do, a lower precision or fused operators",
                "with torch.autocast(\"cuda\", torch.bfloat16): ..." },
    [BETWEEN_CALLS] = { "OutsideModel", "FurtherProfiling",
                        "Profile the whole program to see what it does between the model's calls",
                        "boundby run -- COMMAND" },
};

struct bottleneck {
    enum kind kind;
    const char *location; /* Or NULL. */
    double severity;      /* The share that the description names. */
    double impact;        /* The share of the session's time, or NAN. */
    struct bb_phrase description;
};

typedef BB_VEC(struct bottleneck) bottleneck_list;

/* Threads that record side by side, or a GPU's times, can add up to more than the session. */
static double impact_of(const struct bb_session *session, int64_t ns)
{
    return bb_figure_ratio(ns, BB_MAX(bb_session_duration(session), session->recorded_ns));
}

static void judge_time(bottleneck_list *found, const struct bb_session *session, const char *name,
                       int64_t ns, int64_t calls)
{
    double share = bb_figure_ratio(ns, session->recorded_ns);
    int64_t mean_ns = ns / BB_MAX(calls, 1);
    if (share >= LARGE_SHARE || mean_ns > SLOW_CALL)
        bb_vec_push(found, (struct bottleneck){
                               HEAVY, name, share, impact_of(session, ns),
                               bb_say("%s itself takes %s of the recorded time, %s a call.", name,
                                      bb_say_percent(share).text, bb_say_time(mean_ns).text) });
}

/* Operations are named only if no layer stands out. */
static void find_heavy(bottleneck_list *found, const struct bb_session *session)
{
    size_t count = found->count;
    for (uint32_t id = 1; id <= session->layers.all.count; id++) {
        const struct bb_session_layer *layer = bb_layer_at(&session->layers, id);
        judge_time(found, session, bb_session_layer_name(session, id), layer->own_ns, layer->calls);
    }
    if (found->count > count)
        return;
    bb_map_each(const struct bb_operation_total, total, &session->operations.totals)
        judge_time(found, session, bb_texts_at(&session->texts, total->key), total->own_ns,
                   total->calls);
}

static void find_gaps(bottleneck_list *found, const struct bb_session *session)
{
    int64_t steps_ns = 0;
    bb_each(step, &session->steps.kept)
        steps_ns += step->ns;
    int64_t gaps_ns = steps_ns - session->recorded_ns - session->reading_ns;
    double share = bb_figure_ratio(gaps_ns, steps_ns);
    if (session->config.enable_layer_timing && session->recorded_ns && session->steps.count > 1 &&
        share >= 0.5)
        bb_vec_push(found, (struct bottleneck){
                               BETWEEN_CALLS, NULL, share, impact_of(session, gaps_ns),
                               bb_say("%s of the steps' time is in nothing that was recorded.",
                                      bb_say_percent(share).text) });
}

static void find_memory(bottleneck_list *found, const struct bb_session *session)
{
    const struct bb_memory_series *series = bb_session_memory(session);
    double ratio = series->highest.fragmentation_ratio;
    if (ratio > FRAGMENTED)
        bb_vec_push(found, (struct bottleneck){ FRAGMENTATION, NULL, ratio, NAN,
                                                bb_say("At its peak, memory was %s fragmented.",
                                                       bb_say_percent(ratio).text) });
    ratio = bb_figure_ratio(series->fullest.allocated, series->fullest.total_capacity);
    if (ratio > NEARLY_FULL)
        bb_vec_push(found, (struct bottleneck){ FULL_DEVICE, NULL, ratio, NAN,
                                                bb_say("Device %jd was %s full.",
                                                       (intmax_t)series->fullest.device_id,
                                                       bb_say_percent(ratio).text) });
    struct bb_growth growth = bb_memory_growth(series);
    ratio = bb_figure_ratio(growth.bytes, series->peak);
    if (growth.bytes)
        bb_vec_push(found, (struct bottleneck){
                               GROWTH, NULL, ratio, NAN,
                               bb_say("Memory in use grew steadily, by %s in %s: %s of its peak.",
                                      bb_say_bytes((double)growth.bytes).text,
                                      bb_say_time(growth.ns).text, bb_say_percent(ratio).text) });
}

static int64_t bad_values(const struct bb_session *session, uint32_t layer)
{
    const struct bb_gradient_sums *sums = &bb_layer_at(&session->layers, layer)->gradients;
    return sums->all_nans + sums->all_infinities;
}

/* They spread backward, so the last layer that has any is the nearest to their source. */
static void find_bad_gradients(bottleneck_list *found, const struct bb_session *session)
{
    uint32_t id = (uint32_t)session->layers.all.count;
    while (id > 0 && !bad_values(session, id))
        id--;
    if (id == 0)
        return;
    const struct bb_gradient_sums *all = &bb_layer_at(&session->layers, 1)->gradients;
    const char *name = bb_session_layer_name(session, id);
    bb_vec_push(found, (struct bottleneck){
                           NOT_FINITE, name, NAN, NAN,
                           bb_say("Gradients had %s NaN and %s infinite values. The last layer "
                                  "with any is %s.",
                                  bb_say_count(all->all_nans).text,
                                  bb_say_count(all->all_infinities).text, name) });
}

static int by_gravity(const void *a, const void *b)
{
    const struct bottleneck *left = a, *right = b;
    int order = BB_COMPARE(BB_MIN(left->kind, HEAVY), BB_MIN(right->kind, HEAVY));
    return order ? order : BB_COMPARE(right->impact, left->impact);
}

static const char *priority_of(const struct bottleneck *bottleneck)
{
    double share = isnan(bottleneck->impact) ? bottleneck->severity : bottleneck->impact;
    return bottleneck->kind == NOT_FINITE ? "Critical"
           : share >= 0.5                 ? "High"
           : share >= LARGE_SHARE         ? "Medium"
                                          : "Low";
}

static void put_bottleneck(bb_document *out, const struct bottleneck *bottleneck)
{
    bb_put_object(out, NULL);
    bb_put_text(out, "bottleneck_type", kinds[bottleneck->kind].bottleneck_type);
    bb_put_text(out, "location", bottleneck->location);
    bb_put_real(out, "severity", bottleneck->severity);
    bb_put_real(out, "impact", bottleneck->impact);
    bb_put_text(out, "description", bottleneck->description.text);
    bb_put_list(out, "suggestions");
    bb_put_text(out, NULL, bb_say("%s.", kinds[bottleneck->kind].remedy).text);
    bb_put_list_end(out);
    bb_put_object_end(out);
}

static void put_recommendation(bb_document *out, const struct bottleneck *bottleneck,
                               bool is_pytorch)
{
    BB_AUTO_FREE char *text =
        bb_format("%s %s.", bottleneck->description.text, kinds[bottleneck->kind].remedy);
    bb_put_object(out, NULL);
    bb_put_text(out, "recommendation_type", kinds[bottleneck->kind].recommendation_type);
    bb_put_text(out, "priority", priority_of(bottleneck));
    bb_put_real(out, "max_speedup", 1 / (1 - bottleneck->impact));
    bb_put_null(out, "expected_improvement");
    bb_put_null(out, "implementation_effort");
    bb_put_text(out, "description", text);
    bb_put_list(out, "code_examples");
    if (is_pytorch || bottleneck->kind == BETWEEN_CALLS)
        bb_put_text(out, NULL, kinds[bottleneck->kind].example);
    bb_put_list_end(out);
    bb_put_object_end(out);
}

void bb_advice_put(bb_document *out, const struct bb_session *session)
{
    bottleneck_list found = { 0 };
    find_bad_gradients(&found, session);
    find_memory(&found, session);
    find_heavy(&found, session);
    find_gaps(&found, session);
    bb_vec_sort(&found, by_gravity);
    found.count = BB_MIN(found.count, MOST_BOTTLENECKS);
    bb_put_list(out, "bottlenecks");
    bb_each(bottleneck, &found)
        put_bottleneck(out, bottleneck);
    bb_put_list_end(out);
    bb_put_list(out, "recommendations");
    bb_each(bottleneck, &found)
        put_recommendation(out, bottleneck, session->is_watching);
    bb_put_list_end(out);
    bb_vec_free(&found);
}
