#include "agent/flops/blas.h"

#include "agent/flops/batch.h"
#include "agent/flops/formulas.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/imports.h"
#include "base/macros.h"

#include <string.h>

enum type { FLOAT, DOUBLE, COMPLEX_FLOAT, COMPLEX_DOUBLE, TYPE_COUNT };

static const char *const type_letters[][TYPE_COUNT] = {
    [BB_FAMILY_ALL] = { "s", "d", "c", "z" },       [BB_FAMILY_REAL] = { "s", "d" },
    [BB_FAMILY_COMPLEX] = { NULL, NULL, "c", "z" }, [BB_FAMILY_NORM] = { "s", "d", "sc", "dz" },
    [BB_FAMILY_MIXED] = { NULL, NULL, "cs", "zd" },
};

/* What a name such as scipy_cblas_dgemm64_ says. */
struct symbol {
    char name[8]; /* "dgemm" */
    const struct bb_formula *formula;
    enum type type;
    enum bb_flop_source source;
    bool is_cblas;
    /* Else only 32 bits are read, which also serves a library whose names hide that it has 64. */
    bool has_wide_integers;
};

struct routine {
    struct bb_hook hook;
    struct symbol symbol;
    struct bb_routine counted;
    bool may_return_in_memory;
    _Atomic bool returns_in_memory;
    struct routine *next;
};

static bool skip(const char **text, const char *prefix)
{
    bool has_it = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

static bool cut(const char *text, size_t *length, const char *suffix)
{
    size_t size = strlen(suffix);
    bool has_it = *length > size && memcmp(text + *length - size, suffix, size) == 0;
    *length -= has_it ? size : 0;
    return has_it;
}

static bool find_formula(const struct bb_formula *table, struct symbol *symbol)
{
    for (symbol->formula = table; symbol->formula->stem; symbol->formula++) {
        for (symbol->type = 0; symbol->type < TYPE_COUNT; symbol->type++) {
            const char *letters = type_letters[symbol->formula->family][symbol->type];
            const char *stem = symbol->name;
            if (letters && letters[0] == stem[0] && skip(&stem, letters) &&
                strcmp(stem, symbol->formula->stem) == 0)
                return true;
        }
    }
    return false;
}

static bool parse(const char *text, struct symbol *out)
{
    if (!strchr("sdcz", text[0]))
        return false;
    skip(&text, "scipy_");
    *out = (struct symbol){ .is_cblas = skip(&text, "cblas_"), .source = BB_FLOPS_BLAS };
    size_t length = strlen(text);
    out->has_wide_integers = cut(text, &length, "64_") || cut(text, &length, "_64");
    if (out->is_cblas)
        cut(text, &length, "_sub");
    /* A plain daxpy may be anyone's, with any arguments. */
    else if (!cut(text, &length, "_") && !out->has_wide_integers)
        return false;
    if (length >= sizeof out->name)
        return false;
    memcpy(out->name, text, length);
    if (find_formula(bb_blas_formulas, out))
        return true;
    out->source = BB_FLOPS_LAPACK;
    return !out->is_cblas && find_formula(bb_lapack_formulas, out);
}

static bool is_complex(enum type type)
{
    return type >= COMPLEX_FLOAT;
}

static size_t part_size(enum type type)
{
    return type == FLOAT || type == COMPLEX_FLOAT ? sizeof(float) : sizeof(double);
}

struct reader {
    const struct symbol *symbol;
    const struct bb_native_call *call;
    unsigned integers, floats; /* Taken so far. */
};

static uint64_t take(struct reader *reader)
{
    return bb_native_argument(reader->call, reader->integers++);
}

static double take_integer(struct reader *reader)
{
    uint64_t word = take(reader);
    if (reader->symbol->has_wide_integers)
        return (double)(reader->symbol->is_cblas ? (int64_t)word : *(const int64_t *)word);
    return reader->symbol->is_cblas ? (int32_t)word : *(const int32_t *)word;
}

static char take_letter(struct reader *reader)
{
    enum { NO_TRANSPOSITION = 111, CONJUGATE_ONLY = 114, LEFT = 141 };
    uint64_t word = take(reader);
    if (!reader->symbol->is_cblas)
        return (char)(*(const char *)word & ~('a' - 'A'));
    int option = (int)word;
    return (char)(option == LEFT                                           ? 'L'
                  : option == NO_TRANSPOSITION || option == CONJUGATE_ONLY ? 'N'
                                                                           : '?');
}

/* Whether it is other than 0; by its bits, since comparing may raise the program's flags. */
static bool take_scalar(struct reader *reader, bool is_real)
{
    size_t size = part_size(reader->symbol->type);
    const char *parts = is_real && reader->symbol->is_cblas
                            ? (const char *)&reader->call->floats[reader->floats++]
                            : (const char *)take(reader);
    uint64_t real = 0, imaginary = 0;
    memcpy(&real, parts, size);
    if (!is_real)
        memcpy(&imaginary, parts + size, size);
    return (real | imaginary) << (65 - 8 * size);
}

/* False if the call only asked for the size of a workspace, or was refused. */
static bool read_problem(struct reader *reader, struct bb_problem *out)
{
    const struct symbol *symbol = reader->symbol;
    double *sizes[] = { &out->k, &out->l, &out->m, &out->n };
    for (const char *letter = symbol->formula->arguments; *letter; letter++) {
        switch (*letter) {
        case 'k' ... 'n':
            if ((*sizes[*letter - 'k'] = take_integer(reader)) < 0)
                return false;
            break;
        case 'w':
        case 'i':
            if (take_integer(reader) < 0)
                return false;
            break;
        case 's':
            out->side = take_letter(reader);
            break;
        case 't':
            out->transposition = take_letter(reader);
            break;
        case 'j':
        case 'J':
            out->jobs[*letter == 'J'] = take_letter(reader);
            break;
        case 'a':
        case 'b':
        case 'A':
        case 'B':
            /* Beta comes last. */
            out->reads_result = take_scalar(reader, *letter < 'a' || !is_complex(symbol->type));
            break;
        default:
            reader->integers += *letter == '.' || symbol->is_cblas;
        }
    }
    return true;
}

static uint64_t whole(double count)
{
    return count > 0 && count < 0x1p63 ? (uint64_t)(count + 0.5) : 0;
}

static struct bb_flop_count count_call(const struct routine *routine,
                                       const struct bb_native_call *call)
{
    const struct symbol *symbol = &routine->symbol;
    struct reader reader = { symbol, call, .integers = routine->returns_in_memory };
    struct bb_problem problem = { 0 };
    if (!read_problem(&reader, &problem))
        return (struct bb_flop_count){ 0 };
    struct bb_operations done = symbol->formula->count(problem);
    double flops = is_complex(symbol->type) ? 6 * done.multiplications + 2 * done.additions
                                            : done.multiplications + done.additions;
    size_t size = part_size(symbol->type) << is_complex(symbol->type);
    return (struct bb_flop_count){ 1, whole(flops), whole(done.elements) * size, .ns = 0 };
}

/* Intel's and f2c's complex functions put their result where a hidden first argument points. The
 * name does not tell, but the length that gfortran has there never changes. */
static void forward_complex_function(struct routine *routine, struct bb_native_call *call)
{
    const volatile int32_t *first = (void *)bb_native_argument(call, 0);
    int32_t before = *first;
    bb_call_forward(call, routine->hook.target);
    if (*first != before)
        routine->returns_in_memory = true;
}

static void run(struct bb_hook *hook, struct bb_native_call *call)
{
    struct routine *routine = (struct routine *)hook;
    bool is_counted = bb_batch_begin(&routine->counted);
    if (routine->may_return_in_memory)
        forward_complex_function(routine, call);
    else
        bb_call_forward(call, hook->target);
    bb_hook_take_slot_back(hook);
    if (is_counted)
        bb_batch_end(count_call(routine, call), bb_batch_task() == BB_TASK_KERNEL);
}

static bool is_routine(const char *name)
{
    struct symbol symbol;
    return parse(name, &symbol);
}

static bool serves(const struct routine *routine, const struct bb_import *import,
                   const struct symbol *symbol)
{
    return routine->hook.target == import->function &&
           routine->hook.unbound_slot == import->unbound_slot &&
           routine->symbol.formula == symbol->formula && routine->symbol.type == symbol->type;
}

static void *replace(const struct bb_import *import)
{
    static struct routine *routines;
    struct symbol symbol;
    /* PyTorch's operators are counted whole, but hand parts to threads that do not know it. */
    if (strstr(import->library, "/libtorch_") || !parse(import->name, &symbol))
        return NULL;
    for (const struct routine *each = routines; each; each = each->next)
        if (serves(each, import, &symbol))
            return each->hook.stub;
    struct routine *routine = bb_hook_allocate(sizeof *routine);
    if (!routine)
        return NULL;
    enum bb_precision precision = part_size(symbol.type) == sizeof(float) ? BB_FP32 : BB_FP64;
    *routine = (struct routine){
        .hook = { run, import->function, .unbound_slot = import->unbound_slot },
        .symbol = symbol,
        .counted = { routine->symbol.name, symbol.source, symbol.formula->kind, precision, false },
        .may_return_in_memory =
            !symbol.is_cblas && is_complex(symbol.type) && strstr(symbol.name, "dot"),
        .next = routines,
    };
    routines = routine;
    return bb_hook_publish(&routine->hook);
}

void bb_blas_watch(void)
{
    bb_imports_watch((struct bb_import_watcher){ is_routine, .replace = replace });
}
