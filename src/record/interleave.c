/* Each Python frame has an anchor: an address inside the native frame that evaluates it. So the two
 * stacks interleave by address alone, in stripped interpreters too. */
#include "record/interleave.h"

#include "base/text.h"
#include "record/calls.h"
#include "record/known.h"

#include <ctype.h>

struct weaver {
    struct bb_codes *codes;
    struct bb_modules *modules;
    const struct bb_frames *frames;
    const struct bb_native_stack *native;
    bool reads_python; /* The interpreter's own frames are noise only if Python's can be read. */
    uint32_t stack, root;
    uint32_t above_libraries;             /* The stack before the library frames that it ends in. */
    const struct bb_definition *compiled; /* The last of a JIT's, since the last Python frame. */
    uint32_t above_compiled;
    uint32_t known;           /* The row that decides so far. */
    uint32_t innermost_known; /* One that counts if nothing more is pushed. */
    bool in_native;           /* Since the last Python frame. */
    bool in_interpreter;      /* The last frame, the C library's aside, was the interpreter's. */
    enum bb_owner last_owner; /* Of the last native frame. */
    bool is_in_lock_wait;
    bool is_feeder;
    bool is_whole;
};

static void push_frame(struct weaver *w, uint32_t frame)
{
    w->stack = w->above_libraries = bb_catalog_stack(w->codes->catalog, w->stack, frame);
    w->compiled = NULL;
}

static void push_marker(struct weaver *w, const char *name)
{
    push_frame(w, bb_catalog_marker(w->codes->catalog, name));
}

static void consider(struct weaver *w, uint32_t known)
{
    if (known && (!w->known || known < w->known))
        w->known = known;
}

static void meet(struct weaver *w, uint32_t known)
{
    w->innermost_known = 0;
    if (!known)
        return;
    enum bb_known_scope scope = bb_known_row(known)->scope;
    bool is_blocked = w->frames->posture == BB_POSTURE_BLOCKED;
    if (scope == BB_KNOWN_ROOT)
        w->stack = w->root, w->known = 0;
    else if (scope == BB_KNOWN_FEEDER)
        w->is_feeder = true;
    else if (scope == BB_KNOWN_INNERMOST)
        w->innermost_known = known;
    else if (scope == BB_KNOWN_ALWAYS || (scope == BB_KNOWN_BLOCKED && is_blocked) ||
             (scope == BB_KNOWN_OWN_THREAD && is_blocked && w->stack == w->root))
        consider(w, known);
}

static void push_python(struct weaver *w, const struct bb_py_frame *frame)
{
    struct bb_code_place place = bb_codes_place(w->codes, frame);
    w->in_native = false;
    w->in_interpreter = true;
    if (place.is_ours)
        return;
    meet(w, place.known);
    if (place.frame)
        push_frame(w, place.frame);
    else
        push_marker(w, BB_MARKER_MISSING);
    w->is_whole &= place.frame != 0;
    w->is_in_lock_wait = place.known && bb_known_row(place.known)->scope == BB_KNOWN_LOCK_WAIT;
}

static uint32_t known_row_of(struct bb_site *site)
{
    if (!site->memo)
        site->memo = 1 + bb_known_native(site->module, site->function);
    return site->memo - 1;
}

static bool is_same_function(const struct bb_definition *a, const struct bb_definition *b)
{
    return a->line == b->line && strcmp(a->name, b->name) == 0 && strcmp(a->path, b->path) == 0;
}

/* A compiled function is one frame, with its wrappers and the loops that were split off from it. */
static void drop_wrappers(struct weaver *w, const struct bb_definition *definition)
{
    if (definition->role == BB_JIT_ENTRY)
        w->stack = w->above_libraries;
    if (w->compiled && (w->compiled->role != BB_JIT_BODY || definition->role != BB_JIT_BODY) &&
        is_same_function(w->compiled, definition))
        w->stack = w->above_compiled;
    w->compiled = definition;
    w->above_compiled = w->stack;
}

/* CPython's own JIT runs bytecode as the evaluator does. Before 3.15 its code has no name, but any
 * other JIT's is entered through an extension. */
static enum bb_owner owner_of(const struct weaver *w, const struct bb_site *site)
{
    bool is_pythons_jit = w->last_owner == BB_OWNER_INTERPRETER && site->owner == BB_OWNER_OTHER &&
                          strcmp(site->module, BB_JIT_CODE) == 0 &&
                          (!site->function || bb_starts_with(site->function, "py::"));
    return is_pythons_jit ? BB_OWNER_INTERPRETER : site->owner;
}

static void push_native(struct weaver *w, struct bb_site *site)
{
    if (site->owner == BB_OWNER_AGENT)
        return;
    w->last_owner = owner_of(w, site);
    /* A wait in os.read() or time.sleep() is simply that line's. */
    bool is_mere_wait = site->owner == BB_OWNER_BUILTIN && w->frames->posture == BB_POSTURE_BLOCKED;
    if (w->last_owner == BB_OWNER_INTERPRETER || is_mere_wait) {
        w->in_interpreter = true;
    } else if (site->owner != BB_OWNER_RUNTIME) {
        w->in_interpreter = false;
        w->in_native = true;
        meet(w, known_row_of(site));
    }
    if (site->definition)
        drop_wrappers(w, site->definition);
    if (!w->in_interpreter || !w->reads_python)
        w->stack = bb_site_push(w->modules, site, w->stack);
    if (site->definition || !site->is_library)
        w->above_libraries = w->stack;
}

static bool is_plumbing(const struct bb_site *site)
{
    return site->owner == BB_OWNER_RUNTIME || site->owner == BB_OWNER_AGENT;
}

/* musl's has no symbol. */
static bool calls_main(const struct bb_site *site)
{
    return site->owner == BB_OWNER_RUNTIME &&
           (!site->function || strstr(site->function, "libc_start"));
}

/* How many frames remain without those that start a program or thread. *is_exiting tells whether
 * exit() was among these. */
static size_t count_below_start(const struct bb_native_stack *native, bool *is_exiting)
{
    size_t count = native->count;
    if (!native->is_whole)
        return count;
    /* The program's own entry point calls the C library, which calls main(). */
    if (count >= 2 && calls_main(native->frames[count - 2].site))
        count--;
    for (; count > 1 && is_plumbing(native->frames[count - 1].site); count--) {
        const char *function = native->frames[count - 1].site->function;
        *is_exiting |= function && strcmp(function, "exit") == 0;
    }
    return count;
}

/* The CUDA runtime is often linked into the program, so names count as well as libraries. */
static bool is_cuda(const struct bb_site *site)
{
    const char *function = site->function ? site->function : "";
    return bb_starts_with(site->module, "libcuda") || bb_starts_with(site->module, "libcupti") ||
           (bb_starts_with(function, "cuda") && isupper((unsigned char)function[4])) ||
           bb_starts_with(function, "__cuda") || bb_starts_with(function, "__device_stub");
}

static size_t count_inside_cuda(const struct bb_native_stack *native)
{
    size_t count = 0;
    for (size_t i = 0; i < native->count; i++)
        if (is_cuda(native->frames[i].site))
            count = i + 1;
    return count;
}

static void interleave(struct weaver *w)
{
    const struct bb_frames *frames = w->frames;
    const struct bb_native_stack *native = w->native;
    bool is_exiting = false;
    size_t natives = count_below_start(native, &is_exiting), pythons = frames->walk.count;
    size_t last = frames->posture == BB_POSTURE_CALLING ? count_inside_cuda(native) : 0;

    bool is_bare = pythons == 0 && w->reads_python && natives > 0 &&
                   native->frames[natives - 1].site->owner == BB_OWNER_INTERPRETER;
    if (frames->walk.watcher && pythons > 0)
        push_frame(w, bb_watcher_frame(w->codes->catalog, (uint32_t)frames->walk.watcher));
    w->root = w->stack;
    if (frames->walk.status != BB_PY_WHOLE)
        push_marker(w, BB_MARKER_MISSING);
    else if (is_exiting || is_bare)
        push_marker(w, BB_MARKER_START_OR_EXIT);

    for (size_t at = natives; at > last; at--) {
        const struct bb_native_frame *frame = &native->frames[at - 1];
        uint64_t height = frame->end - frames->snapshot->registers.value[BB_REGISTER_SP];
        for (; pythons > 0 && frames->python[pythons - 1].anchor >= height; pythons--)
            push_python(w, &frames->python[pythons - 1]);
        bool is_cut = at == native->count && !native->is_whole;
        if (is_cut && pythons == 0 && frame->site->owner != BB_OWNER_INTERPRETER &&
            frames->posture == BB_POSTURE_RUNNING)
            push_marker(w, BB_MARKER_MISSING);
        push_native(w, frame->site);
    }
    for (; pythons > 0; pythons--)
        push_python(w, &frames->python[pythons - 1]);
}

/* A thread that Python started fetches for itself, perhaps ahead of need. */
static enum bb_role role_of(const struct weaver *w, enum bb_cause cause)
{
    if (cause != BB_CAUSE_DATA)
        return w->is_feeder ? BB_ROLE_FEEDS : BB_ROLE_NONE;
    return w->frames->walk.count ? BB_ROLE_NONE : BB_ROLE_FETCHES;
}

struct bb_label bb_interleave(struct bb_process *process, const struct bb_frames *frames,
                              bool *is_whole)
{
    struct bb_native_stack *native = &process->recording->unwound;
    native->count = 0;
    native->is_whole = false;
    if (frames->snapshot->size)
        bb_unwind(process->image.space, frames->snapshot, native);
    struct weaver w = {
        .codes = &process->image.codes,
        .modules = process->recording->modules,
        .frames = frames,
        .native = native,
        .reads_python = bb_image_reads_python(&process->image),
        .is_whole = frames->walk.status == BB_PY_WHOLE && native->is_whole,
    };
    interleave(&w);
    consider(&w, w.innermost_known);
    *is_whole = w.is_whole;

    /* What an extension asks of the interpreter is the extension's time. Without Python frames
     * there is no telling where the extension's call began. */
    bool is_python = frames->walk.count ? !w.in_native : w.in_interpreter;
    struct bb_label label = { .stack = w.stack,
                              .is_in_lock_wait = w.is_in_lock_wait,
                              .is_known = w.known || frames->walk.collecting };
    label.cause = w.known                   ? bb_known_row(w.known)->cause
                  : frames->walk.collecting ? BB_CAUSE_GC
                  : is_python               ? BB_CAUSE_PYTHON
                                            : BB_CAUSE_NATIVE;
    label.role = role_of(&w, label.cause);
    return label;
}
