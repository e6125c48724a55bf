/* The importer's parts that tests through the command cannot cover, under the sanitizers. */
#include "unit.h"

#include "import/decimal.h"
#include "import/trace.h"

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
                    (event->end == last->end && event->term > last->term));
    playback->sum += event->term;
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
        for (uint32_t term = 0; term < counts[i]; term++) {
            int64_t start = draw(&seed, 10000), end = start + draw(&seed, 9);
            bb_spool_add(&spool, &(struct bb_event){ .start = start, .end = end, .term = term });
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

/* No test could write so many. */
TEST(a_trace_has_a_billion_events_at_most)
{
    struct bb_catalog catalog = { 0 };
    struct bb_glossary glossary = { .catalog = &catalog };
    struct bb_trace trace = { .glossary = &glossary, .event_count = 999999999, .link_count = 1 };
    struct bb_error err;
    assert_true(bb_trace_check(&trace, &err));
    trace.link_count++;
    assert_false(bb_trace_check(&trace, &err));
    assert_non_null(strstr(err.message, "a billion events"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_round_half_to_even),
        cmocka_unit_test(the_spool_sorts_each_batch_outer_first_and_stably),
        cmocka_unit_test(a_trace_has_a_billion_events_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
