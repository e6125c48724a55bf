#include "agent/flops/loops.h"

#include "agent/flops/batch.h"
#include "agent/flops/fourier.h"
#include "agent/hooks/hooks.h"
#include "base/macros.h"

#include <string.h>
#include <sys/types.h>

/* By NumPy's numbers. Long doubles, which have no precision of ours, and objects have no size. */
static const struct type {
    uint8_t size;
    bool is_float, is_complex;
    enum bb_precision precision;
} types[] = {
    [0 ... 2] = { .size = 1 },          [3 ... 4] = { .size = 2 },
    [5 ... 6] = { .size = 4 },          [7 ... 10] = { .size = 8 },
    [11] = { 4, true, false, BB_FP32 }, [12] = { 8, true, false, BB_FP64 },
    [14] = { 8, true, true, BB_FP32 },  [15] = { 16, true, true, BB_FP64 },
    [23] = { 2, true, false, BB_FP16 },
};

/* FLOPs for each element. Any other function has one for each real number in an element. */
static const struct cost {
    const char *names;
    uint8_t real, complex;
} costs[] = {
    { "multiply square", 1, 6 },
    { "divide true_divide", 1, 11 },
    { "reciprocal", 1, 5 },
    { "absolute", 0, 4 },
    { "sign", 0, 6 },
    { "clip", 2, 4 },
    { "divmod", 2, 0 },
    { "negative positive conjugate fabs copysign signbit nextafter spacing frexp heaviside", 0, 0 },
    { "floor ceil trunc rint modf isnan isinf isfinite _ones_like", 0, 0 },
    { "equal not_equal less less_equal greater greater_equal", 0, 0 },
    { "logical_and logical_or logical_xor logical_not", 0, 0 },
};

typedef void loop_function(char **operands, const ssize_t *sizes, const ssize_t *steps, void *data);

struct loop {
    struct bb_hook hook;
    struct bb_routine routine;
    const struct bb_ufunc *ufunc;
    uint8_t flops; /* For each element, or for each term of a product. */
    uint8_t sizes[BB_UFUNC_MOST_OPERANDS];
};

static bool is_among(const char *name, const char *names)
{
    size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at, name)); at += length)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static const ssize_t *sizes_of(const struct bb_native_call *call)
{
    return (const ssize_t *)call->registers[1];
}

static const ssize_t *steps_of(const struct bb_native_call *call)
{
    return (const ssize_t *)call->registers[2];
}

static void forward(const struct bb_hook *hook, const struct bb_native_call *call)
{
    loop_function *function = (loop_function *)hook->target;
    function((char **)call->registers[0], sizes_of(call), steps_of(call),
             (void *)call->registers[3]);
}

/* An operand that does not move is a scalar. When folding, the first is the result so far, as is
 * the last in a reduction. */
static uint64_t bytes_per_element(const struct loop *loop, const ssize_t *steps, enum bb_task task)
{
    bool folds = task == BB_TASK_REDUCE || task == BB_TASK_ACCUMULATE;
    int end = task == BB_TASK_REDUCE ? loop->ufunc->inputs : loop->ufunc->operands;
    uint64_t bytes = 0;
    for (int i = folds; i < end; i++)
        bytes += steps[i] ? loop->sizes[i] : 0;
    return bytes;
}

static void run_elementwise(struct bb_hook *hook, struct bb_native_call *call)
{
    const struct loop *loop = (struct loop *)hook;
    enum bb_task task = bb_batch_task();
    uint64_t count = sizes_of(call)[0];
    struct bb_flop_count done = { .flops = count * loop->flops,
                                  .bytes = count * bytes_per_element(loop, steps_of(call), task) };
    bool is_counted = bb_batch_begin(&loop->routine);
    forward(hook, call);
    if (is_counted)
        bb_batch_end(done, task != BB_TASK_NONE);
}

/* For a ufunc whose elements are vectors or matrices. */
static uint64_t core_bytes(const struct loop *loop, const struct bb_native_call *call)
{
    const struct bb_ufunc *ufunc = loop->ufunc;
    const ssize_t *sizes = sizes_of(call);
    uint64_t total = 0;
    for (int i = 0; i < ufunc->operands; i++) {
        uint64_t bytes = ufunc->core_ranks[i] || i >= ufunc->inputs ? loop->sizes[i] : 0;
        for (int axis = 0; axis < ufunc->core_ranks[i]; axis++)
            bytes *= sizes[1 + ufunc->core_size_indices[ufunc->core_offsets[i] + axis]];
        total += steps_of(call)[i] ? bytes * sizes[0] : bytes;
    }
    return total;
}

/* It may hand the work to BLAS, whose count then takes the batch over. */
static void run_product(struct bb_hook *hook, struct bb_native_call *call)
{
    const struct loop *loop = (struct loop *)hook;
    struct bb_flop_count done = { .flops = loop->flops, .bytes = core_bytes(loop, call) };
    for (int i = 0; i <= loop->ufunc->core_size_count; i++)
        done.flops *= sizes_of(call)[i];
    enum bb_task before = bb_batch_switch(BB_TASK_KERNEL);
    if (bb_batch_begin(&loop->routine))
        bb_batch_end((struct bb_flop_count){ 0 }, true);
    forward(hook, call);
    if (bb_batch_is_of(&loop->routine) && bb_batch_begin(&loop->routine))
        bb_batch_end(done, false);
    bb_batch_switch(before);
}

/* Its work is LAPACK's, once for each matrix of a stack. */
static void run_kernel(struct bb_hook *hook, struct bb_native_call *call)
{
    enum bb_task before = bb_batch_switch(BB_TASK_KERNEL);
    forward(hook, call);
    bb_batch_switch(before);
}

/* The input is padded or cut to fit the output, of which a real transform gives only half. */
static void run_transform(struct bb_hook *hook, struct bb_native_call *call)
{
    const struct loop *loop = (struct loop *)hook;
    const char *name = loop->routine.name;
    uint64_t length = sizes_of(call)[2];
    if (name[0] == 'r')
        length = 2 * length - (strstr(name, "odd") ? 1 : 2);
    struct bb_flop_count done = {
        .flops = bb_fourier_flops(sizes_of(call)[0] * length, length, strchr(name, 'r')),
        .bytes = core_bytes(loop, call),
    };
    bool is_counted = bb_batch_begin(&loop->routine);
    forward(hook, call);
    if (is_counted)
        bb_batch_end(done, bb_batch_task() != BB_TASK_NONE);
}

static void choose_count(struct loop *loop, bool is_complex)
{
    const char *name = loop->ufunc->name;
    if (!loop->ufunc->has_core) {
        loop->hook.run = run_elementwise;
        loop->flops = is_complex ? 2 : 1;
        for (const struct cost *cost = costs; cost < costs + BB_COUNT(costs); cost++)
            if (is_among(name, cost->names))
                loop->flops = is_complex ? cost->complex : cost->real;
    } else if (is_among(name, "matmul vecdot matvec vecmat")) {
        loop->hook.run = run_product;
        loop->routine.kind = BB_FLOPS_PRODUCT;
        loop->flops = is_complex ? 8 : 2;
    } else if (is_among(name, "fft ifft rfft_n_even rfft_n_odd irfft")) {
        loop->hook.run = run_transform;
        loop->routine.source = BB_FLOPS_FFT;
        loop->routine.kind = BB_FLOPS_OTHER;
    } else {
        loop->hook.run = run_kernel;
    }
}

void *bb_loop_wrap(const struct bb_ufunc *ufunc, int index)
{
    void *function = ufunc->loops[index];
    if (!function || bb_hook_is_published(function) || ufunc->operands > BB_UFUNC_MOST_OPERANDS)
        return NULL;
    struct loop draft = { .hook.target = function, .ufunc = ufunc };
    const struct type *widest = NULL;
    for (int i = 0; i < ufunc->operands; i++) {
        uint8_t number = ufunc->types[index * ufunc->operands + i];
        if (number >= BB_COUNT(types) || !(draft.sizes[i] = types[number].size))
            return NULL;
        if (i < ufunc->inputs && types[number].is_float &&
            (!widest || types[number].size > widest->size))
            widest = &types[number];
    }
    struct loop *loop = widest ? bb_hook_allocate(sizeof *loop) : NULL;
    if (!loop)
        return NULL;
    *loop = draft;
    loop->routine = (struct bb_routine){ ufunc->name, BB_FLOPS_NUMPY, BB_FLOPS_ELEMENTWISE,
                                         widest->precision, false };
    choose_count(loop, widest->is_complex);
    return bb_hook_publish(&loop->hook);
}
