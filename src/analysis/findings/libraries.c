/* Findings on how a program uses its libraries. */
#include "analysis/findings/draft.h"
#include "analysis/findings/landmarks.h"
#include "base/clock.h"
#include "base/path.h"

#include <inttypes.h>
#include <string.h>

/* Every program imports something. */
#define NOTABLE_IMPORTS 0.10
#define SLOW_IMPORTS (100 * BB_MS)

/* With what helper threads add. */
#define ONE_CORE 1.3

static const struct bb_choice importing = { .phases = BB_ONLY(BB_PHASE_IMPORT) };

static bool workers_import(const struct bb_draft *draft, int64_t ns)
{
    const struct bb_profile *profile = draft->profile;
    int64_t workers_ns = 0;
    bb_each(row, &profile->path_time)
        if (bb_choice_takes(draft->analysis, &importing, row) &&
            !draft->analysis->sites[bb_blamed_stack(row)].is_startup)
            workers_ns += row->ns;
    return workers_ns > ns / 2;
}

static int64_t time_making_bytecode(const struct bb_draft *draft)
{
    static const struct bb_landmark compiler = { "<frozen importlib.", "source_to_code" };
    BB_AUTO_FREE bool *is_compiling = bb_stacks_under(draft->profile, &compiler, 1);
    struct bb_choice choice = { .phases = importing.phases, .stacks = is_compiling };
    return bb_portion_find(draft->analysis, &choice).ns;
}

/* The verdict sets the program's own imports aside, unless it does little else. */
static bool slow_imports(struct bb_draft *draft)
{
    struct bb_portion portion = bb_portion_find(draft->analysis, &importing);
    if (portion.ns < SLOW_IMPORTS ||
        bb_share(portion.ns, draft->analysis->verdict.ns) < NOTABLE_IMPORTS)
        return false;
    bb_draft_begin_on(draft, "import", &portion);
    struct bb_phrase share = bb_draft_share(draft, portion.ns), place = bb_draft_place(draft);
    if (workers_import(draft, portion.ns)) {
        draft->evidence = bb_say("%s spends %s of the time waiting for workers to import their "
                                 "libraries.",
                                 place.text, share.text);
        draft->remedy = bb_say("Start them once, and give each more to do");
    } else {
        bool is_users =
            bb_frame_is_users(draft->profile, &draft->profile->frames.items[draft->frame]);
        draft->evidence = bb_say("Importing takes %s of the time%s%s.", share.text,
                                 is_users ? ", most of all in " : "", is_users ? place.text : "");
        draft->remedy = bb_say("Import less, or only where it is needed");
    }
    int64_t bytecode_ns = time_making_bytecode(draft);
    if (bytecode_ns > portion.ns / 3) {
        draft->saved_ns = bytecode_ns;
        draft->remedy = bb_say("Much of that is compiling modules that have no .pyc file. Run "
                               "python -m compileall on them");
    }
    return true;
}

/* The place above the outermost of the marked frames. Those below may be the user's too. */
static bb_id caller_of(const struct bb_draft *draft, bb_id stack, const bool *is_under)
{
    while (is_under[stack])
        stack = draft->profile->stacks.items[stack].parent;
    return draft->analysis->sites[stack].frame;
}

/* scikit-learn's searches, cross-validation and ensembles use one core unless told otherwise. */
static bool serial_jobs(struct bb_draft *draft)
{
    static const struct bb_landmark runners[] = {
        { "/joblib/parallel.py", "_get_sequential_output" },
        { "/joblib/_parallel_backends.py", "ImmediateResult.__init__" }, /* Before joblib 1.3. */
    };
    const struct bb_analysis *analysis = draft->analysis;
    int64_t cores = bb_analysis_run(analysis)->cores;
    if (cores < 2 || analysis->gains.cores_used > ONE_CORE)
        return false;
    BB_AUTO_FREE bool *is_serial = bb_stacks_under(draft->profile, runners, BB_COUNT(runners));
    struct bb_choice choice = { .stacks = is_serial };
    struct bb_portion portion = bb_portion_find(analysis, &choice);
    bb_draft_begin_on(draft, "serial_jobs", &portion);
    /* Each worker first imports the libraries again. */
    draft->saved_ns -= portion.ns / cores + analysis->verdict.phases.ns[BB_PHASE_IMPORT];
    if (draft->saved_ns <= 0)
        return false;
    draft->frame = caller_of(draft, portion.stack.id, is_serial);
    draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("%s spends %s of the time in joblib's tasks, which run one after "
               "another on 1 of %" PRId64 " cores.",
               bb_draft_place(draft).text, bb_draft_share(draft, portion.ns).text, cores);
    draft->remedy = bb_say("Unless one of them takes most of it, pass n_jobs=-1 to the search, the "
                           "estimator or Parallel");
    return true;
}

/* Only in the innermost frame, and not in CUDA's libraries, whose functions of that name launch.
 * FBGEMM puts its name on embeddings too. */
static bool is_multiplying(const struct bb_profile *profile, bb_id stack)
{
    const struct bb_frame_row *frame = bb_innermost_frame(profile, stack);
    const struct bb_file_row *file = &profile->files.items[frame->file];
    const char *name = bb_path_name(file->path);
    const char *function = profile->functions.items[frame->function].name;
    return file->is_library && strstr(function, "gemm") && !strstr(function, "fbgemm") &&
           !strstr(name, "cuda") && !strstr(name, "cublas");
}

/* BLAS is as good as an algorithm gets, and the names of its kernels tell a user nothing. */
static bool matrix_products(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    BB_AUTO_FREE bool *is_product = bb_alloc(draft->profile->stacks.count, sizeof *is_product);
    for (bb_id id = 1; id < (bb_id)draft->profile->stacks.count; id++)
        is_product[id] = is_multiplying(draft->profile, id);
    struct bb_choice choice = { .causes = BB_ONLY(BB_CAUSE_NATIVE), .stacks = is_product };
    struct bb_portion portion = bb_portion_find(analysis, &choice);
    if (!portion.frame.id || portion.ns < bb_draft_time_of(draft, BB_CAUSE_NATIVE) / 2)
        return false;
    bb_draft_begin_on(draft, "cpu_products", &portion);
    draft->saved_ns = BB_MIN(portion.ns, analysis->gains.of_part_ns[BB_CAUSE_NATIVE]);
    draft->replaces_its_cause = true;
    draft->evidence = bb_say("Matrix products on the CPU take %s of the time, most of all in %s.",
                             bb_draft_share(draft, portion.ns).text, bb_draft_place(draft).text);
    draft->remedy = bb_say("%s, or use a GPU", bb_layers_exist(&analysis->layers)
                                                   ? "Give the model smaller or less padded inputs"
                                                   : "Make them smaller or of a lower precision");
    return true;
}

/* A wait stays on the path only while nobody works, so this is the price of the threads. */
static bool idle_pool(struct bb_draft *draft)
{
    BB_AUTO_FREE bool *is_in_loop = bb_stacks_in_parallel_loops(draft->profile);
    struct bb_choice choice = { .causes = BB_ONLY(BB_CAUSE_LOCK), .stacks = is_in_loop };
    struct bb_portion portion = bb_portion_find(draft->analysis, &choice);
    if (!portion.frame.id)
        return false;
    bb_draft_begin_on(draft, "idle_pool", &portion);
    draft->saved_ns = BB_MIN(portion.ns, draft->analysis->gains.of_part_ns[BB_CAUSE_LOCK]);
    draft->replaces_its_cause = true;
    draft->evidence = bb_say("Threads of OpenMP or BLAS only wait for one another for %s of the "
                             "time, most of all in %s.",
                             bb_draft_share(draft, portion.ns).text, bb_draft_place(draft).text);
    draft->remedy =
        bb_say("Their tasks are too small to share, or they lack cores. Try OMP_NUM_THREADS=1");
    return true;
}

bb_rule *const bb_library_rules[] = { slow_imports, serial_jobs, matrix_products, idle_pool, NULL };
