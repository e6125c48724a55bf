/* The importer's parts that tests through the command cannot cover, under the sanitizers. */
#include "unit.h"

#include "import/decimal.h"
#include "import/import.h"
#include "import/spool.h"

#include <stdio.h>

TEST(decimals_round_half_to_even)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        { "0", 0 },
        { "1767225600000000.001", 1767225600000000001 },
        { "-2.5", -2500 },
        { "1.0005", 1000 },
        { "1.0015", 1002 },
        { "1.00050000000000000000001", 1001 },
        { "0.9999", 1000 },
        { "1.7e+15", 1700000000000000000 },
        { "6E-4", 1 },
        { "9e-5", 0 },
        { "12345e-4", 1234 },
        { "0.000000000000000000000000000000000000000012e42", 12000 },
        { "0e99999999999999999999", 0 },
        { "7e-99999999999999999999", 0 },
    };
    bb_wide value;
    for (size_t i = 0; i < BB_COUNT(cases); i++) {
        assert_true(bb_decimal_parse(cases[i].text, 3, &value));
        assert_int_equal((int64_t)value, cases[i].ns);
    }
    static const char *const bad[] = {
        "", "-", ".5", "1e", "1,5", "1 ", "NaN", "1e33", "1e999999"
    };
    for (size_t i = 0; i < BB_COUNT(bad); i++)
        assert_false(bb_decimal_parse(bad[i], 3, &value));
}

struct playback {
    struct bb_event last;
    int64_t count, sum;
};

static bool check_order(void *context, struct bb_event *event, struct bb_error *err)
{
    (void)err;
    struct playback *playback = context;
    const struct bb_event *last = &playback->last;
    assert_true(event->start >= last->start);
    if (playback->count++ && event->start == last->start)
        assert_true(event->end < last->end ||
                    (event->end == last->end && event->label > last->label));
    playback->sum += event->label;
    playback->last = *event;
    return true;
}

TEST(the_spool_sorts_each_batch_outer_first_and_stably)
{
    static const int64_t counts[] = { 600000, 0, 512 };
    struct bb_spool spool;
    struct bb_batch batches[BB_COUNT(counts)];
    struct bb_error err;
    uint64_t seed = 1;
    assert_true(bb_spool_init(&spool, &err));
    for (size_t i = 0; i < BB_COUNT(counts); i++) {
        for (uint32_t label = 0; label < counts[i]; label++) {
            int64_t start = draw(&seed, 10000), end = start + draw(&seed, 9);
            bb_spool_add(&spool, &(struct bb_event){ .start = start, .end = end, .label = label });
        }
        assert_true(bb_spool_end_batch(&spool, &batches[i], &err));
    }
    for (size_t i = 0; i < BB_COUNT(counts); i++) {
        struct playback playback = { 0 };
        assert_true(bb_spool_play(&spool, batches[i], check_order, &playback, &err));
        assert_int_equal(playback.count, counts[i]);
        assert_int_equal(playback.sum, counts[i] * (counts[i] - 1) / 2);
    }
    bb_spool_deinit(&spool);
}

// clang-format off
static const char sound_trace[] = BB_SQL({"deviceProperties":[{"id":0,"name":"A","numSms":10}],
    "distributedInfo":{"rank":10},"traceEvents":[
    {"ph":"M","name":"thread_name","pid":1,"tid":1,"args":{"name":"thread 1 (py)"}},
    {"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":1,"tid":1,"ts":100,"dur":900},
    {"ph":"X","cat":"python_function","name":"a.py(1): f","pid":1,"tid":1,"ts":100,"dur":500},
    {"ph":"X","cat":"python_function","name":"nn.Module: L_0","pid":1,"tid":1,"ts":105,"dur":100},
    {"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":110.5,"dur":50,"args":{
        "Input Dims":[[2,3],[3,4]],"Input type":["f"],"Sequence number":10,"Call stack":"b(1): g;c"}},
    {"ph":"X","cat":"cpu_op","name":"MmBackward0","pid":1,"tid":2,"ts":300,"dur":200,"args":{
        "Sequence number":10}},
    {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":2,"ts":320,"dur":10,
        "args":{"correlation":10}},
    {"ph":"X","cat":"kernel","name":"nccl","ts":340,"dur":300,"args":{"device":0,"stream":7,
        "correlation":10,"grid":[1,1,1],"block":[32,1,1],"In msg nelems":10,"dtype":"Float"}},
    {"ph":"X","cat":"gpu_memcpy","name":"Memcpy HtoD (Pinned -> Device)","ts":700,"dur":10,"args":{
        "device":0,"stream":8,"bytes":100}},
    {"ph":"X","cat":"cuda_runtime","name":"cudaStreamSynchronize_v3","pid":1,"tid":1,"ts":610,
        "dur":100,"args":{"correlation":11}},
    {"ph":"X","cat":"cuda_sync","name":"Stream Sync","ts":610,"dur":10,"args":{"stream":7,
        "correlation":11}},
    {"ph":"X","cat":"cuda_profiler_range","name":"k","ts":100,"dur":10,"args":{"a__b":10}},
    {"ph":"i","name":"[memory]","ts":200,"args":{"Device Type":1,"Bytes":100}}]});
// clang-format on

static void ignore_progress(double share)
{
    assert_true(share >= 0 && share <= 1);
}

static void ignore_warning(const char *message)
{
    assert_non_null(strstr(message, "cut short"));
}

/* Whatever is imported must be a profile that opens. */
static bool import_text(const char *text, size_t size)
{
    char input[] = "/tmp/boundby-test-XXXXXX", output[] = "/tmp/boundby-test-XXXXXX";
    int fd = mkstemp(input);
    assert_true(fd >= 0 && write(fd, text, size) == (ssize_t)size && close(fd) == 0);
    assert_int_equal(close(mkstemp(output)), 0);
    struct bb_import_listener listener = { ignore_progress, ignore_warning };
    bb_import_list list = { 0 };
    struct bb_error err;
    struct bb_profile profile;
    bool is_imported =
        bb_import_list_add(&list, input, &err) && bb_import(&list, output, &listener, &err);
    if (is_imported && bb_profile_read(output, &profile, &err))
        bb_profile_deinit(&profile);
    else if (is_imported || !strstr(err.message, input))
        fail_msg("%s, for %.*s", err.message, (int)size, text);
    bb_import_list_free(&list);
    unlink(input);
    unlink(output);
    return is_imported;
}

TEST(damaged_traces_are_imported_or_refused)
{
    static const char noise[] = "0199-e.\"\"{}[],:\\ (#_;\xff";
    const char *wanted = getenv("BOUNDBY_FUZZ_ROUNDS");
    long rounds = wanted ? strtol(wanted, NULL, 10) : 300, imported = 0;
    uint64_t seed = 1;
    bb_text_init();
    assert_true(import_text(sound_trace, strlen(sound_trace)));
    for (long round = 0; round < rounds; round++) {
        char text[sizeof sound_trace];
        int64_t size = sizeof text - 1;
        memcpy(text, sound_trace, sizeof text);
        /* Changed digits leave the syntax whole, and so reach further. */
        for (int left = 200; left > 0; left--) {
            char *at = &text[draw(&seed, size - 1)];
            if (*at >= '0' && *at <= '9')
                *at = (char)('1' + draw(&seed, 9));
        }
        for (int64_t left = draw(&seed, 3); left > 0; left--) {
            char letter = noise[draw(&seed, sizeof noise)];
            text[draw(&seed, size)] = letter;
        }
        imported += import_text(text, (size_t)(round % 8 ? size : draw(&seed, size)));
    }
    assert_in_range(imported, rounds / 4, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_round_half_to_even),
        cmocka_unit_test(the_spool_sorts_each_batch_outer_first_and_stably),
        cmocka_unit_test(damaged_traces_are_imported_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
