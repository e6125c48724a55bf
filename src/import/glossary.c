#include "import/glossary.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "import/frames.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#define MOST_TERMS 500000
#define MOST_NAME_BYTES (64 << 20)
#define MOST_DETAIL_BYTES (32 << 20)

/* Of stacks, scopes and all else that the catalog keeps. One event can make a thousand. */
#define MOST_ENTRIES 10000000

/* Patterns see only this much of a name, since matching can take time beyond its length. */
#define MATCHED_LENGTH 256

#define STEP "ProfilerStep"
#define LAYER_PREFIX "nn.Module: "

struct details {
    uint64_t key;
    char *json;
};

struct stack {
    uint64_t key;
    uint32_t id;
};

struct scope {
    struct scope_key {
        uint32_t parent, term, details;
    } key;
    uint32_t id;
};

/* The first row that matches decides. A wait that matches none may be anything, and so is work. */
static const struct {
    enum bb_term_kind kind;
    const char *pattern;
    enum bb_cause cause;
    bool is_wait;
} meanings[] = {
    { BB_TERM_RANGE, "enumerate(Data*", BB_CAUSE_DATA, false },
    { BB_TERM_RANGE, "*.@(train_dataloader|val|test|predict)_next", BB_CAUSE_DATA, false },
    { BB_TERM_RANGE, "MPI_@(Init*|Finalize|File_*)", BB_CAUSE_NATIVE, false },
    { BB_TERM_RANGE, "@(MPI_|gloo:|mpi:)*", BB_CAUSE_COMM, false },
    { BB_TERM_OPERATOR, "*", BB_CAUSE_NATIVE, false },
    { BB_TERM_CALL, "*", BB_CAUSE_NATIVE, false },
    { BB_TERM_FRAME, "*dataloader.py(*): __next__", BB_CAUSE_DATA, false },
    { BB_TERM_FRAME, "@(<built-in function collect>|Python GC)", BB_CAUSE_GC, false },
    { BB_TERM_FRAME, "*subprocess.py(*): @(wait|communicate)", BB_CAUSE_CHILD, true },
    { BB_TERM_FRAME, "<built-in function @(waitpid|system)>", BB_CAUSE_CHILD, true },
    { BB_TERM_FRAME, "<built-in function sleep>", BB_CAUSE_SLEEP, true },
    { BB_TERM_FRAME, "*threading.py(*): @(wait|_wait_for_tstate_lock|join)", BB_CAUSE_LOCK, true },
    /* A pool's idle worker began its wait before the trace did. */
    { BB_TERM_FRAME, "*futures/thread.py(*): _worker", BB_CAUSE_PYTHON, true },
    { BB_TERM_FRAME, "<built-in method @(acquire|get) of _@(thread|queue|multiprocessing).*",
      BB_CAUSE_LOCK, true },
    { BB_TERM_FRAME, "@(*selectors.py(*): select|<built-in function @(select|read)>)", BB_CAUSE_IO,
      true },
    { BB_TERM_FRAME, "<built-in method @(poll|?(_)accept|recv*) of @(select|?(_)socket)*",
      BB_CAUSE_IO, true },
    { BB_TERM_WAIT, "@(futex|sem_*wait|pthread_@(cond_*wait|join|barrier_wait|*_*lock))",
      BB_CAUSE_LOCK, true },
    { BB_TERM_WAIT, "*sleep", BB_CAUSE_SLEEP, true },
    { BB_TERM_WAIT, "@(wait?(pid|id|3|4)|system|pclose)", BB_CAUSE_CHILD, true },
    { BB_TERM_WAIT, "@(*poll*|?(p)select|accept*|connect|recv*|send*|?(f)open*|f?(data)sync)",
      BB_CAUSE_IO, true },
    { BB_TERM_WAIT, "@(?([pf])@(read|write)?(v|64)|fgets|fflush)", BB_CAUSE_IO, true },
};

static bool matches(const char *pattern, const char *name)
{
    size_t length = strlen(name);
    char head[MATCHED_LENGTH + 1] = "";
    return fnmatch(pattern, length > MATCHED_LENGTH ? memcpy(head, name, MATCHED_LENGTH) : name,
                   FNM_EXTMATCH) == 0;
}

void bb_glossary_init(struct bb_glossary *glossary, struct bb_catalog *catalog)
{
    *glossary = (struct bb_glossary){ .catalog = catalog,
                                      .terms = BB_MAP_OF(struct bb_term),
                                      .details = BB_MAP_OF(struct details),
                                      .stacks = BB_MAP_OF(struct stack),
                                      .scopes = BB_MAP_OF(struct scope) };
}

void bb_glossary_deinit(struct bb_glossary *glossary)
{
    bb_map_each(struct bb_term, term, &glossary->terms)
        free(term->name);
    bb_map_each(struct details, details, &glossary->details)
        free(details->json);
    bb_map_free(&glossary->terms);
    bb_map_free(&glossary->details);
    bb_map_free(&glossary->stacks);
    bb_map_free(&glossary->scopes);
}

uint32_t bb_glossary_details(struct bb_glossary *glossary, const char *shapes, const char *types)
{
    if (!shapes || shapes[0] != '[' || shapes[1] == ']')
        return 0;
    types = types && types[0] == '[' ? types : "null";
    uint64_t key = bb_hash_text(bb_hash_text(0, shapes), types);
    struct details *details = bb_map_find(&glossary->details, &key);
    if (!details && glossary->detail_bytes > MOST_DETAIL_BYTES) {
        glossary->has_dropped_details = true;
        return 0;
    }
    if (!details) {
        details = bb_map_put(&glossary->details, &key, NULL);
        details->json = bb_format("{\"input_shapes\":%s,\"input_types\":%s}", shapes, types);
        glossary->detail_bytes += strlen(details->json) + sizeof *details;
    }
    return bb_map_index(&glossary->details, details) + 1;
}

/* PyTorch calls the fourth Linear that it sees "Linear_3". */
static uint32_t layer_named(struct bb_catalog *catalog, uint32_t scope, const char *name)
{
    const char *number = strrchr(name, '_');
    BB_AUTO_FREE char *type =
        bb_allocated(strndup(name, number ? (size_t)(number - name) : SIZE_MAX));
    return bb_catalog_layer(catalog, bb_catalog_layer_around(catalog, scope), name, type);
}

/* Without the versions and the per-thread stream's mark, as in cudaMemcpy_ptds_v7000. */
static void study_call(struct bb_glossary *glossary, struct bb_term *term, char *name)
{
    for (char *suffix; (suffix = strrchr(name, '_')) && matches("_@(v[0-9]*|ptsz|ptds)", suffix);)
        *suffix = '\0';
    name[strnlen(name, MATCHED_LENGTH)] = '\0';
    term->operation = bb_catalog_operation(glossary->catalog, BB_OPERATION_API, name);
    term->call_kind = bb_call_kind_of(name);
    if (term->call_kind != BB_CALL_LAUNCH)
        term->frame = bb_catalog_bare_frame(glossary->catalog, BB_FUNCTION_NATIVE, name);
    term->launches_graph = strstr(name, "GraphLaunch");
    term->launches_kernel = term->call_kind == BB_CALL_LAUNCH && strstr(name, "Kernel");
}

static enum bb_memory_kind memory_named(const char *word)
{
    static const struct {
        const char *prefix;
        enum bb_memory_kind kind;
    } rows[] = { { "Pageable", BB_MEMORY_PAGEABLE }, { "Pinned", BB_MEMORY_PINNED },
                 { "Managed", BB_MEMORY_MANAGED },   { "H", BB_MEMORY_HOST },
                 { "D", BB_MEMORY_DEVICE },          { "A", BB_MEMORY_DEVICE },
                 { "P", BB_MEMORY_DEVICE } };
    for (size_t i = 0; i < BB_COUNT(rows); i++)
        if (bb_starts_with(word, rows[i].prefix))
            return rows[i].kind;
    return BB_MEMORY_UNKNOWN;
}

/* "Memcpy HtoD (Pinned -> Device)", with or without the brackets, or ROCm's "CopyHostToDevice". */
static void find_ends(struct bb_term *term, const char *name)
{
    const char *bracket = strchr(name, '('), *arrow = strstr(name, "-> ");
    const char *to = strcasestr(name, "to"), *space = strchr(name, ' ');
    if (bracket && arrow) {
        term->source = memory_named(bracket + 1);
        term->destination = memory_named(arrow + strlen("-> "));
    }
    const char *from = bb_starts_with(name, "Copy") ? name + strlen("Copy")
                       : space                      ? space + 1
                                                    : "";
    if (to && !term->source)
        term->source = memory_named(from);
    if (to && !term->destination)
        term->destination = memory_named(to + strlen("to"));
}

static enum bb_term_kind true_kind(enum bb_term_kind kind, const char *name)
{
    static const char ranges[] = "@(" STEP "|enumerate\\(Data*|Optimizer.*|@(nccl|gloo|mpi):[!:]*)";
    static const char operators[] = "@(autograd::engine::*|detach?(_)|record_param_comms|triton_*)";
    if (kind == BB_TERM_FRAME && bb_starts_with(name, LAYER_PREFIX))
        return BB_TERM_LAYER;
    if (kind != BB_TERM_OPERATOR && kind != BB_TERM_OPERATOR_OR_RANGE)
        return kind;
    if (matches(ranges, name))
        return BB_TERM_RANGE;
    bool is_qualified = strstr(name, "::") && !strchr(name, ' ') && !bb_starts_with(name, "FSDP");
    return kind == BB_TERM_OPERATOR || is_qualified || matches(operators, name) ? BB_TERM_OPERATOR
                                                                                : BB_TERM_RANGE;
}

static void study(struct bb_glossary *glossary, struct bb_term *term, char *name)
{
    static const char backward[] = "@(autograd::engine::*|torch::autograd::*|*Backward?([s0-9]))";
    struct bb_catalog *catalog = glossary->catalog;
    for (size_t i = 0; i < BB_COUNT(meanings); i++) {
        if (meanings[i].kind == term->kind && matches(meanings[i].pattern, name)) {
            term->cause = meanings[i].cause;
            term->is_wait = meanings[i].is_wait;
            break;
        }
    }
    switch (term->kind) {
    case BB_TERM_FRAME:
        term->frame = bb_frame_from_python(catalog, name);
        break;
    case BB_TERM_LAYER:
        term->name = bb_strdup(name + strlen(LAYER_PREFIX));
        break;
    case BB_TERM_RANGE:
        term->name = bb_strdup(name);
        term->frame = bb_catalog_marker(catalog, name);
        term->is_step = strcmp(name, STEP) == 0;
        break;
    case BB_TERM_OPERATOR:
        term->name = bb_strdup(name);
        term->frame = bb_catalog_bare_frame(catalog, BB_FUNCTION_NATIVE, name);
        term->is_backward = matches(backward, name);
        break;
    case BB_TERM_WAIT:
        term->frame = term->is_wait ? bb_catalog_bare_frame(catalog, BB_FUNCTION_NATIVE, name) : 0;
        break;
    case BB_TERM_CALL:
        study_call(glossary, term, name);
        break;
    case BB_TERM_KERNEL:
        term->work_kind = bb_kernel_kind(name);
        term->operation = bb_catalog_operation(catalog, term->work_kind, name);
        break;
    case BB_TERM_COPY:
        find_ends(term, name);
        term->work_kind = BB_OPERATION_COPY;
        term->operation = bb_catalog_copy(catalog, term->source, term->destination);
        break;
    default:
        term->work_kind = BB_OPERATION_FILL;
        term->operation = bb_catalog_operation(catalog, term->work_kind, "Fill");
    }
}

static bool ends_with_word(const char *name, size_t length, const char *word)
{
    size_t word_length = strlen(word);
    return length >= word_length &&
           strncasecmp(name + length - word_length, word, word_length) == 0;
}

/* Leaves off the number in "ProfilerStep#7" or "batch 12", but not that in "layer 3". */
static size_t without_count(const char *name, size_t length)
{
    static const char *const counted[] = { "step", "iter", "iteration", "batch", "epoch" };
    size_t stem = length;
    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    if (stem == length)
        return length;
    while (stem > 0 && strchr(" _#:=-", name[stem - 1]))
        stem--;
    for (size_t i = 0; i < BB_COUNT(counted); i++)
        if (ends_with_word(name, stem, counted[i]))
            return stem;
    return length;
}

/* How much of the name stays the same from one use to the next. */
static size_t lasting_length(enum bb_term_kind kind, const char *name)
{
    size_t length = strlen(name);
    if (kind == BB_TERM_FRAME) {
        const char *address = name[0] == '<' ? strstr(name, " at 0x") : NULL;
        return address ? (size_t)(address - name) : length;
    }
    bool may_be_range = kind == BB_TERM_RANGE || kind == BB_TERM_OPERATOR_OR_RANGE ||
                        (kind == BB_TERM_OPERATOR && bb_starts_with(name, STEP));
    return may_be_range ? without_count(name, length) : length;
}

uint32_t bb_glossary_find(struct bb_glossary *glossary, enum bb_term_kind kind, const char *name)
{
    name = name && *name ? name : "[unnamed]";
    size_t length = lasting_length(kind, name);
    uint64_t key = bb_hash_bytes(bb_hash_word(0, kind), name, length);
    bool added;
    struct bb_term *term = bb_map_put(&glossary->terms, &key, &added);
    if (added) {
        BB_AUTO_FREE char *lasting = bb_format("%.*s", (int)length, name);
        term->kind = true_kind(kind, lasting);
        study(glossary, term, lasting);
        glossary->name_bytes += length;
    }
    return bb_map_index(&glossary->terms, term) + 1;
}

uint32_t bb_glossary_find_copy(struct bb_glossary *glossary, enum bb_memory_kind source,
                               enum bb_memory_kind destination)
{
    uint64_t key = (uint64_t)source * BB_MEMORY_KIND_COUNT + destination;
    bool added;
    struct bb_term *term = bb_map_put(&glossary->terms, &key, &added);
    if (added)
        *term =
            (struct bb_term){ .key = key,
                              .kind = BB_TERM_COPY,
                              .operation = bb_catalog_copy(glossary->catalog, source, destination),
                              .work_kind = BB_OPERATION_COPY,
                              .source = source,
                              .destination = destination };
    return bb_map_index(&glossary->terms, term) + 1;
}

bool bb_glossary_check(const struct bb_glossary *glossary, struct bb_error *err)
{
    const struct bb_catalog *catalog = glossary->catalog;
    if (catalog->stacks.count + catalog->scopes.count + catalog->frames.count +
            catalog->geometries.count + catalog->metrics.count >
        MOST_ENTRIES)
        return bb_fail(err, 0, "a trace may have %d million different stacks and scopes at most",
                       MOST_ENTRIES / 1000000);
    return (glossary->terms.count <= MOST_TERMS && glossary->name_bytes <= MOST_NAME_BYTES) ||
           bb_fail(err, 0, "a trace may have %d different names, of %d MiB in all, at most",
                   MOST_TERMS, MOST_NAME_BYTES >> 20);
}

uint32_t bb_glossary_python_stack(struct bb_glossary *glossary, const char *text)
{
    uint64_t key = bb_hash_text(0, text);
    bool added;
    struct stack *stack = bb_map_put(&glossary->stacks, &key, &added);
    if (added)
        stack->id = bb_stack_from_python(glossary->catalog, text);
    return stack->id;
}

uint32_t bb_glossary_scope(struct bb_glossary *glossary, uint32_t parent, uint32_t term,
                           uint32_t details)
{
    struct scope *scope =
        bb_map_put(&glossary->scopes, &(struct scope_key){ parent, term, details }, NULL);
    if (scope->id)
        return scope->id;
    const struct bb_term *known = bb_glossary_at(glossary, term);
    struct bb_scope row = { parent, BB_SCOPE_RANGE, .name = known->name };
    if (known->kind == BB_TERM_LAYER) {
        row.kind = BB_SCOPE_LAYER;
        row.layer = layer_named(glossary->catalog, parent, known->name);
    } else if (known->kind != BB_TERM_RANGE) {
        row.kind = BB_SCOPE_OPERATOR;
        if (details)
            row.details = ((struct details *)bb_map_at(&glossary->details, details - 1))->json;
    }
    scope->id = bb_catalog_scope(glossary->catalog, &row);
    return scope->id;
}

int64_t bb_step_number(const char *name)
{
    const char *mark = strchr(name, '#');
    return mark ? strtoll(mark + 1, NULL, 10) : 0;
}
