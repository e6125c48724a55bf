/* Only a ufunc's inner loop sees what is really computed, after broadcasting, casts and masks. The
 * calls that lead there are caught too, since they bound a batch. */
#include "agent/flops/ufuncs.h"

#include "agent/flops/batch.h"
#include "agent/flops/loops.h"
#include "agent/hooks/hooks.h"
#include "base/macros.h"

#include <stddef.h>
#include <string.h>

/* The place of PyUFunc_ReplaceLoopBySignature in NumPy's table, and Python's Py_tp_methods. */
enum { REPLACE_LOOP = 30, METHODS_SLOT = 64 };

/* In a type object, the words between the head and tp_vectorcall_offset. */
enum { VECTORCALL_OFFSET_WORD = 5 };

static const struct {
    const char *name;
    enum bb_task task;
} methods[] = {
    { "reduce", BB_TASK_REDUCE },
    { "reduceat", BB_TASK_REDUCE },
    { "accumulate", BB_TASK_ACCUMULATE },
    { "outer", BB_TASK_UFUNC },
    { "at", BB_TASK_UFUNC },
};

static struct {
    size_t head_size;
    /* Writing to the ufunc's own list would miss the copies that newer versions keep. */
    int (*replace_loop)(bb_py_object *ufunc, void *loop, const int *types, void **old);
} numpy;

struct entry {
    struct bb_hook hook;
    enum bb_task task;
    struct entry *next;
};

/* No way of calling a built-in function has more than four arguments. */
static void run_entry(struct bb_hook *hook, struct bb_native_call *call)
{
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t) = hook->target;
    const uint64_t *in = call->registers;
    enum bb_task before = bb_batch_switch(((struct entry *)hook)->task);
    call->result = function(in[0], in[1], in[2], in[3]);
    bb_batch_switch(before);
}

/* What to call instead, or the function itself if there is no room. */
static void *as_task(void *function, enum bb_task task)
{
    static struct entry *_Atomic entries;
    if (!function || bb_hook_is_published(function))
        return function;
    for (const struct entry *each = entries; each; each = each->next)
        if (each->hook.target == function)
            return each->hook.stub ? each->hook.stub : function;
    struct entry *entry = bb_hook_allocate(sizeof *entry);
    if (!entry)
        return function;
    *entry = (struct entry){ { run_entry, .target = function }, task, .next = entries };
    void *stub = bb_hook_publish(&entry->hook);
    entries = entry;
    return stub ? stub : function;
}

static void *body_of(bb_py_object *object)
{
    return (char *)object + numpy.head_size;
}

bool bb_ufuncs_start(bb_py_object *api, bb_py_object *type, size_t head_size)
{
    numpy.head_size = head_size;
    void **table = bb_py.PyCapsule_GetPointer(api, NULL);
    struct bb_py_method *method = table ? bb_py.PyType_GetSlot(type, METHODS_SLOT) : NULL;
    bb_py.PyErr_Clear();
    size_t vectorcall_offset = ((const size_t *)body_of(type))[VECTORCALL_OFFSET_WORD];
    if (!method || table[0] != type ||
        vectorcall_offset != head_size + offsetof(struct bb_ufunc, vectorcall))
        return false;
    numpy.replace_loop = table[REPLACE_LOOP];
    for (; method->name; method++)
        for (size_t i = 0; i < BB_COUNT(methods); i++)
            if (strcmp(method->name, methods[i].name) == 0)
                method->call = as_task(method->call, methods[i].task);
    return true;
}

/* NumPy uses, and replaces, only the first of the loops that have the same types. */
static bool is_shadowed(const struct bb_ufunc *ufunc, size_t index)
{
    size_t size = ufunc->operands;
    for (size_t earlier = 0; earlier < index; earlier++)
        if (memcmp(ufunc->types + earlier * size, ufunc->types + index * size, size) == 0)
            return true;
    return false;
}

bool bb_ufunc_watch(bb_py_object *object, const char *name, int loop_count)
{
    struct bb_ufunc *ufunc = body_of(object);
    if (!numpy.replace_loop || ufunc->loop_count != loop_count ||
        ufunc->operands != ufunc->inputs + ufunc->outputs || strcmp(ufunc->name, name) != 0)
        return false;
    if (!ufunc->loops || !ufunc->types)
        return true;
    bb_py.Py_IncRef(object);
    ufunc->vectorcall = as_task(ufunc->vectorcall, BB_TASK_UFUNC);
    for (int index = 0; index < loop_count; index++) {
        void *old, *loop = is_shadowed(ufunc, index) ? NULL : bb_loop_wrap(ufunc, index);
        if (!loop)
            continue;
        int types[BB_UFUNC_MOST_OPERANDS];
        for (int i = 0; i < ufunc->operands; i++)
            types[i] = (uint8_t)ufunc->types[index * ufunc->operands + i];
        if (numpy.replace_loop(object, loop, types, &old) != 0)
            bb_py.PyErr_Clear();
    }
    return true;
}

void bb_kernel_watch(bb_py_object *function)
{
    struct bb_py_method *method = *(struct bb_py_method **)body_of(function);
    method->call = as_task(method->call, BB_TASK_KERNEL);
}
