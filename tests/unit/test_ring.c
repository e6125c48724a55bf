#include "unit.h"

#include "wire/channel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#define RING_SIZE 8192
#define WRITERS 3
#define RECORDS_EACH 20000

static struct bb_channel open_channel(void)
{
    struct bb_channel channel;
    int fd = memfd_create("test", 0);
    assert_int_equal(ftruncate(fd, (off_t)bb_channel_file_size(RING_SIZE)), 0);
    assert_true(bb_channel_map(fd, RING_SIZE, &channel));
    close(fd);
    return channel;
}

struct writer {
    pthread_t thread;
    const struct bb_ring *ring;
    uint32_t number;
};

static size_t size_of_record(uint32_t sequence)
{
    return sequence % 301;
}

static void *write_records(void *argument)
{
    const struct writer *writer = argument;
    for (uint32_t sequence = 0; sequence < RECORDS_EACH; sequence++) {
        void *record;
        while (!(record = bb_ring_claim(writer->ring, writer->number, size_of_record(sequence), 0)))
            sched_yield();
        memset(record, (int)(sequence % 256), size_of_record(sequence));
        bb_ring_commit(record);
    }
    return NULL;
}

TEST(each_writers_records_arrive_whole_and_in_order)
{
    struct bb_channel channel = open_channel();
    struct writer writers[WRITERS];
    for (uint32_t i = 0; i < WRITERS; i++) {
        writers[i] = (struct writer){ .ring = &channel.ring, .number = i };
        pthread_create(&writers[i].thread, NULL, write_records, &writers[i]);
    }
    uint32_t next[WRITERS] = { 0 };
    for (int count = 0; count < WRITERS * RECORDS_EACH; count++) {
        struct bb_ring_record record;
        while (!bb_ring_peek(&channel.ring, false, &record))
            sched_yield();
        uint32_t sequence = next[record.type]++;
        uint8_t expected[301];
        memset(expected, (int)(sequence % 256), sizeof expected);
        assert_int_equal(record.size, size_of_record(sequence));
        assert_memory_equal(record.payload, expected, record.size);
        bb_ring_release(&channel.ring, &record);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, NULL);
    bb_channel_unmap(&channel);
}

TEST(a_full_ring_refuses_but_keeps_its_spare_room)
{
    struct bb_channel channel = open_channel();
    assert_non_null(bb_ring_claim(&channel.ring, 0, RING_SIZE / 2, 0));
    assert_null(bb_ring_claim(&channel.ring, 0, RING_SIZE / 4, RING_SIZE / 4));
    assert_non_null(bb_ring_claim(&channel.ring, 0, RING_SIZE / 4, 0));
    assert_null(bb_ring_claim(&channel.ring, 0, RING_SIZE / 4, 0));
    bb_channel_unmap(&channel);
}

TEST(a_dead_writers_unfinished_record_is_skipped)
{
    struct bb_channel channel = open_channel();
    assert_non_null(bb_ring_claim(&channel.ring, 1, 40, 0));
    bb_ring_commit(bb_ring_claim(&channel.ring, 2, 8, 0));
    struct bb_ring_record record;
    assert_false(bb_ring_peek(&channel.ring, false, &record));
    assert_true(bb_ring_peek(&channel.ring, true, &record));
    assert_int_equal(record.type, 2);
    bb_channel_unmap(&channel);
}

TEST(a_scribbled_size_is_refused)
{
    struct bb_channel channel = open_channel();
    uint32_t *payload = bb_ring_claim(&channel.ring, 1, 8, 0);
    bb_ring_commit(payload);
    payload[-1] = UINT32_MAX;
    struct bb_ring_record record;
    assert_false(bb_ring_peek(&channel.ring, true, &record));
    bb_channel_unmap(&channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_writers_records_arrive_whole_and_in_order),
        cmocka_unit_test(a_full_ring_refuses_but_keeps_its_spare_room),
        cmocka_unit_test(a_dead_writers_unfinished_record_is_skipped),
        cmocka_unit_test(a_scribbled_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
