#include "record/native/instructions.h"

#include "base/cpu.h"

#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define BOUND_PREFIX "\xf2"
#define JUMP_BY_SLOT "\xff\x25"
#define CALL_BY_SLOT "\xff\x15"
#define SET_FRAME_POINTER "\x48\x89\xe5"
#define SUBTRACT_BYTE_FROM_SP "\x48\x83\xec"
#define SUBTRACT_WORD_FROM_SP "\x48\x81\xec"

struct reader {
    struct bb_bytes rest;
    uint64_t address;
};

static struct reader reader_of(const struct bb_image *image, uint64_t address, uint64_t size)
{
    struct reader reader = { bb_image_at(image, address, PF_X), address };
    reader.rest.size = BB_MIN(reader.rest.size, size);
    return reader;
}

static void skip(struct reader *reader, size_t size)
{
    reader->rest.data += size;
    reader->rest.size -= size;
    reader->address += size;
}

static bool take(struct reader *reader, const char *bytes)
{
    size_t size = strlen(bytes);
    if (reader->rest.size < size || memcmp(reader->rest.data, bytes, size) != 0)
        return false;
    skip(reader, size);
    return true;
}

static bool take_between(struct reader *reader, uint8_t low, uint8_t high)
{
    if (reader->rest.size == 0 || reader->rest.data[0] < low || reader->rest.data[0] > high)
        return false;
    skip(reader, 1);
    return true;
}

/* A signed number of one byte or four. */
static bool take_number(struct reader *reader, size_t size, int32_t *out)
{
    if (reader->rest.size < size)
        return false;
    if (size == 1)
        *out = reader->rest.data[0] - (reader->rest.data[0] & 0x80) * 2;
    else
        memcpy(out, reader->rest.data, sizeof *out);
    skip(reader, size);
    return true;
}

/* The address that a displacement leads to, or 0. */
static uint64_t take_target(struct reader *reader, size_t size)
{
    int32_t distance;
    return take_number(reader, size, &distance) ? reader->address + distance : 0;
}

static uint64_t slot_of_stub(const struct bb_image *image, uint64_t stub)
{
    struct reader reader = reader_of(image, stub, UINT64_MAX);
    take(&reader, END_BRANCH);
    take(&reader, BOUND_PREFIX);
    return take(&reader, JUMP_BY_SLOT) ? take_target(&reader, 4) : 0;
}

bool bb_code_call_before(const struct bb_image *image, uint64_t return_address,
                         struct bb_callee *out)
{
    *out = (struct bb_callee){ 0 };
    struct reader reader =
        reader_of(image, return_address - BB_CALL_SITE_BYTES, BB_CALL_SITE_BYTES);
    int32_t distance = 0;
    enum bb_call_site kind = reader.rest.size == BB_CALL_SITE_BYTES
                                 ? bb_call_site_decode(reader.rest.data, &distance)
                                 : BB_CALL_SITE_NONE;
    if (kind == BB_CALL_SITE_NONE)
        return false;
    if (kind == BB_CALL_SITE_INDIRECT) {
        skip(&reader, 1);
        out->slot = take(&reader, CALL_BY_SLOT) ? take_target(&reader, 4) : 0;
        return true;
    }
    uint64_t target = return_address + distance;
    if (bb_image_at(image, target, PF_X).size == 0) {
        /* That opcode was part of another instruction, which may be a call all the same. */
        uint8_t code[BB_CALL_SITE_BYTES];
        memcpy(code, reader.rest.data, sizeof code);
        code[BB_CALL_SITE_BYTES - 5] = 0;
        return bb_call_site_decode(code, &distance) != BB_CALL_SITE_NONE;
    }
    out->slot = slot_of_stub(image, target);
    out->address = out->slot ? 0 : target;
    return true;
}

static uint64_t jump_target(struct reader reader)
{
    if (take(&reader, "\xeb"))
        return take_target(&reader, 1);
    if (take(&reader, "\xe9") || (take(&reader, "\x0f") && take_between(&reader, 0x80, 0x8f)))
        return take_target(&reader, 4);
    return 0;
}

uint64_t bb_code_next_exit(const struct bb_image *image, struct bb_range function, uint64_t *at)
{
    for (struct reader reader = reader_of(image, *at, function.end - *at); reader.rest.size;) {
        uint64_t target = jump_target(reader);
        skip(&reader, 1);
        *at = reader.address;
        if (target && !bb_range_holds(function, target) && bb_image_at(image, target, PF_X).size)
            return target;
    }
    return 0;
}

bool bb_code_jumps_indirectly(const struct bb_image *image, struct bb_range function)
{
    struct reader reader = reader_of(image, function.start, function.end - function.start);
    for (size_t i = 0; i + 1 < reader.rest.size; i++)
        if (reader.rest.data[i] == 0xff && (reader.rest.data[i + 1] >> 3 & 7) == 4)
            return true;
    return false;
}

uint32_t bb_code_locals_size(const struct bb_image *image, uint64_t function)
{
    enum {
        LONGEST_PROLOGUE = 64
    };
    struct reader reader = reader_of(image, function, LONGEST_PROLOGUE);
    while (reader.rest.size && !take(&reader, SET_FRAME_POINTER))
        skip(&reader, 1);
    while (reader.rest.size) {
        int32_t size;
        if ((take(&reader, SUBTRACT_BYTE_FROM_SP) && take_number(&reader, 1, &size)) ||
            (take(&reader, SUBTRACT_WORD_FROM_SP) && take_number(&reader, 4, &size)))
            return BB_MAX(size, 0);
        skip(&reader, BB_MIN(reader.rest.size, 1));
    }
    return 0;
}
