/* A toy inference server that profiles each client in a model session of its own.
 *
 *     cc inference_server.c $(pkg-config --cflags --libs boundby) -pthread -o server
 *     ./server                  # prints each session's layers, and saves profiles/ID.boundby
 *     boundby run ./server      # the regions and steps show here
 */
#include <boundby.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { REQUESTS = 20, BATCH = 8, WIDEST = 1024, LAYERS = 3 };

static const struct layer {
    const char *name;
    int64_t inputs, outputs;
} model[LAYERS] = { { "encoder.0", 64, 256 },
                    { "encoder.1", 256, WIDEST },
                    { "head", WIDEST, 16 } };

typedef float batch[BATCH][WIDEST];

static float weights[WIDEST][WIDEST];
static struct boundby_profiler *profiler;

/* A failure to profile is no reason to stop serving. */
static bool check(enum boundby_status status)
{
    if (status != BOUNDBY_OK)
        fprintf(stderr, "profiling: %s\n", boundby_last_error());
    return status == BOUNDBY_OK;
}

static void multiply(const struct layer *layer, batch in, batch out)
{
    for (int row = 0; row < BATCH; row++) {
        for (int column = 0; column < layer->outputs; column++) {
            float sum = 0;
            for (int i = 0; i < layer->inputs; i++)
                sum += in[row][i] * weights[column][i];
            out[row][column] = sum;
        }
    }
}

static void run_layer(const char *session, const struct layer *layer, batch in, batch out)
{
    const int64_t input_shape[] = { BATCH, layer->inputs };
    const int64_t output_shape[] = { BATCH, layer->outputs };
    const struct boundby_tensor input = { .shape = input_shape, .rank = 2, .dtype = "float32" };
    const struct boundby_tensor output = { .shape = output_shape, .rank = 2, .dtype = "float32" };
    struct boundby_layer_execution execution;
    boundby_layer_execution_init(&execution);
    execution.name = layer->name;
    execution.type = "Dense";
    execution.parameter_count = layer->inputs * layer->outputs;
    execution.inputs = &input;
    execution.outputs = &output;
    execution.input_count = execution.output_count = 1;
    check(boundby_begin_layer(profiler, session, &execution));

    /* The session times the layer. Its operation is timed here, as a GPU's would be. */
    struct boundby_operation operation;
    boundby_operation_init(&operation);
    operation.op_type = "matmul";
    operation.start_ns = boundby_now();
    multiply(layer, in, out);
    operation.duration_ns = boundby_now() - operation.start_ns;
    check(boundby_record_operation(profiler, session, &operation));

    check(boundby_end_layer(profiler, session));
}

static void *serve(void *model_id)
{
    struct boundby_session_id session;
    if (!check(boundby_start_profiling(profiler, model_id, &session)))
        return NULL;
    for (int request = 0; request < REQUESTS; request++) {
        batch values[2] = { { { 1 } } };
        boundby_region_begin("request");
        for (int i = 0; i < LAYERS; i++)
            run_layer(session.text, &model[i], values[i % 2], values[1 - i % 2]);
        boundby_region_end();
        boundby_step();
        check(boundby_record_step(profiler, session.text, BATCH));
    }
    check(boundby_stop_profiling(profiler, session.text, NULL));
    return NULL;
}

static void print(const struct boundby_result *result)
{
    printf("%s: %s\n", result->model_id, result->path ? result->path : "not saved");
    for (size_t i = 0; i < result->layer_count; i++) {
        const struct boundby_layer_total *layer = &result->layers[i];
        printf("  %-10s %3d calls %8.3f ms\n", layer->name, (int)layer->calls,
               (double)layer->forward_ns / 1e6);
    }
}

int main(void)
{
    enum { CLIENTS = 2 };
    char *model_ids[CLIENTS] = { "acme/ranker", "acme/ranker-canary" };
    for (int i = 0; i < WIDEST; i++)
        weights[i][i] = 1;

    struct boundby_config config;
    boundby_config_init(&config);
    config.max_profile_history = CLIENTS;
    if (!check(boundby_profiler_create(&config, &profiler)))
        return EXIT_FAILURE;

    pthread_t threads[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        if (pthread_create(&threads[i], NULL, serve, model_ids[i]) != 0)
            return EXIT_FAILURE;
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(threads[i], NULL);

    const struct boundby_result *results[CLIENTS];
    size_t count = boundby_get_completed_profiles(profiler, results, CLIENTS);
    for (size_t i = 0; i < count; i++) {
        print(results[i]);
        boundby_result_free(results[i]);
    }
    boundby_profiler_destroy(profiler);
    return EXIT_SUCCESS;
}
