#include "analysis/tasks.h"

#include "base/map.h"
#include "base/text.h"

#include <fnmatch.h>

enum role {
    ROLE_NONE,
    ROLE_RUNS_LOOP,
    ROLE_RUNS_TASK, /* Even inside another: eagerly, or in a nested loop. */
    ROLE_AWAITS_TASKS,
};

static const struct {
    const char *file; /* How its path ends. */
    const char *function;
    enum role role;
} roles[] = {
    { "/asyncio/base_events.py", "*.@(run_forever|run_until_complete)", ROLE_RUNS_LOOP },
    { "/asyncio/runners.py", "*run", ROLE_RUNS_LOOP },
    { "/asyncio/events.py", "*._run", ROLE_RUNS_TASK },
    { "/asyncio/base_events.py", "*.create_task", ROLE_RUNS_TASK },
    { "/asyncio/tasks.py", "@(*.factory|Task.__step*)", ROLE_RUNS_TASK },
    { "/asyncio/tasks.py", "@(_wait|*_wait_for_one)", ROLE_AWAITS_TASKS },
    { "/asyncio/taskgroups.py", "*", ROLE_AWAITS_TASKS },
    { "", "\\" BB_MARKER_OTHER_TASKS, ROLE_AWAITS_TASKS },
};

struct function_facts {
    bool is_of_task;
    enum role role;
};

struct stack_facts {
    bb_id task;       /* Its coroutine's function, or 0. */
    bb_id site_above; /* That of the stack that ran the task. */
    enum role role;   /* Of the innermost frame that is not native. */
    bool is_idle;     /* In a loop, but in none of its callbacks. */
    bool awaits_tasks;
};

struct sum {
    struct sum_key {
        bb_id task, frame;
    } key;
    struct bb_task_line line;
};

struct finder {
    const struct bb_site_facts *sites;
    struct stack_facts *stacks;
    struct bb_map sums;
};

bool bb_cause_blocks_loop(enum bb_cause cause)
{
    return !bb_cause_is_running(cause) && cause != BB_CAUSE_GIL && cause != BB_CAUSE_CPU_QUEUE;
}

int64_t bb_task_blocking_ns(const struct bb_task_times *times)
{
    int64_t ns = 0;
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
        ns += bb_cause_blocks_loop(cause) ? times->running.ns[cause] : 0;
    return ns;
}

static enum role role_of(const struct bb_profile *profile, const struct bb_function_row *function)
{
    for (size_t i = 0; i < BB_COUNT(roles); i++)
        if (bb_ends_with(profile->files.items[function->file].path, roles[i].file) &&
            fnmatch(roles[i].function, function->name, FNM_EXTMATCH) == 0)
            return roles[i].role;
    return ROLE_NONE;
}

static struct function_facts *learn_functions(const struct bb_profile *profile, bb_id awaiting)
{
    struct function_facts *functions = bb_alloc(profile->functions.count, sizeof *functions);
    for (size_t id = 1; id < profile->functions.count; id++)
        functions[id].role = role_of(profile, &profile->functions.items[id]);
    bb_each(row, &profile->amounts) {
        bb_id stack = row->metric == awaiting ? row->stack : 0;
        while (profile->stacks.items[stack].parent)
            stack = profile->stacks.items[stack].parent;
        functions[bb_innermost_frame(profile, stack)->function].is_of_task |= stack != 0;
    }
    return functions;
}

static struct stack_facts *learn_stacks(const struct bb_profile *profile,
                                        const struct bb_site_facts *sites, bb_id awaiting)
{
    BB_AUTO_FREE struct function_facts *functions = learn_functions(profile, awaiting);
    struct stack_facts *stacks = bb_alloc(profile->stacks.count, sizeof *stacks);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        bb_id parent = profile->stacks.items[id].parent;
        bb_id function = bb_innermost_frame(profile, (bb_id)id)->function;
        struct stack_facts *stack = &stacks[id];
        *stack = stacks[parent];
        if (profile->functions.items[function].kind == BB_FUNCTION_NATIVE)
            continue;
        if (functions[function].is_of_task && (!stack->task || stack->role == ROLE_RUNS_TASK))
            *stack = (struct stack_facts){ .task = function, .site_above = sites[parent].frame };
        stack->role = functions[function].role;
        stack->awaits_tasks |= stack->role == ROLE_AWAITS_TASKS;
        if (stack->role == ROLE_RUNS_LOOP || stack->role == ROLE_RUNS_TASK)
            stack->is_idle = stack->role == ROLE_RUNS_LOOP;
    }
    return stacks;
}

/* The line that started the loop is the user's too, but not the task's. NULL outside tasks. */
static struct bb_task_line *line_of(struct finder *finder, bb_id stack)
{
    const struct stack_facts *facts = &finder->stacks[stack];
    const struct bb_site_facts *site = &finder->sites[stack];
    if (!facts->task)
        return NULL;
    struct sum_key key = { facts->task,
                           site->frame == facts->site_above ? site->line : site->frame };
    struct sum *sum = bb_map_put(&finder->sums, &key, NULL);
    sum->line.frame = key.frame;
    sum->line.awaits_tasks |= facts->awaits_tasks;
    return &sum->line;
}

static void add_rows(struct finder *finder, const struct bb_profile *profile, bb_id awaiting)
{
    bb_each(row, &profile->thread_time) {
        struct bb_task_line *line = line_of(finder, row->stack);
        if (line)
            line->times.running.ns[row->cause] += row->ns;
    }
    bb_id turns = bb_profile_metric(profile, BB_METRIC_LONG_TURNS);
    bb_id turn_time = bb_profile_metric(profile, BB_METRIC_LONG_TURN_TIME);
    bb_each(row, &profile->amounts) {
        struct bb_task_line *line =
            row->metric && row->value > 0 ? line_of(finder, row->stack) : NULL;
        if (!line)
            continue;
        line->times.awaiting_ns += row->metric == awaiting ? row->value : 0;
        line->times.long_turns += row->metric == turns ? row->value : 0;
        line->times.long_turns_ns += row->metric == turn_time ? row->value : 0;
    }
}

static void add_times(struct bb_task_times *sum, const struct bb_task_times *times)
{
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
        sum->running.ns[cause] += times->running.ns[cause];
    sum->awaiting_ns += times->awaiting_ns;
    sum->long_turns += times->long_turns;
    sum->long_turns_ns += times->long_turns_ns;
}

static double weight_of(const struct bb_task_times *times, const struct bb_task_times *whole)
{
    return (double)bb_causes_sum(&times->running) /
               fmax((double)bb_causes_sum(&whole->running), 1) +
           times->awaiting_ns / fmax(whole->awaiting_ns, 1);
}

static int by_line_weight(const void *a, const void *b, void *whole)
{
    return BB_COMPARE(weight_of(&((const struct bb_task_line *)b)->times, whole),
                      weight_of(&((const struct bb_task_line *)a)->times, whole));
}

static int by_group_weight(const void *a, const void *b, void *whole)
{
    return BB_COMPARE(weight_of(&((const struct bb_task_group *)b)->times, whole),
                      weight_of(&((const struct bb_task_group *)a)->times, whole));
}

static void gather_groups(struct bb_tasks *tasks, const struct bb_profile *profile,
                          const struct bb_map *sums)
{
    BB_AUTO_FREE size_t *numbers = bb_alloc(profile->functions.count, sizeof *numbers);
    bb_map_each(struct sum, sum, sums) {
        if (!numbers[sum->key.task]) {
            bb_vec_push(&tasks->groups, (struct bb_task_group){ .function = sum->key.task });
            numbers[sum->key.task] = tasks->groups.count;
        }
        struct bb_task_group *group = &tasks->groups.items[numbers[sum->key.task] - 1];
        bb_vec_push(&group->lines, sum->line);
        add_times(&group->times, &sum->line.times);
        add_times(&tasks->total, &sum->line.times);
    }
    bb_each(group, &tasks->groups)
        qsort_r(group->lines.items, group->lines.count, sizeof *group->lines.items, by_line_weight,
                &group->times);
    if (tasks->groups.count)
        qsort_r(tasks->groups.items, tasks->groups.count, sizeof *tasks->groups.items,
                by_group_weight, &tasks->total);
}

struct bb_tasks bb_tasks_find(const struct bb_profile *profile, const struct bb_site_facts *sites)
{
    struct bb_tasks tasks = { .has_turns = bb_profile_metric(profile, BB_METRIC_LONG_TURNS) };
    bb_id awaiting = bb_profile_metric(profile, BB_METRIC_AWAITING);
    if (!awaiting)
        return tasks;
    BB_AUTO_FREE struct stack_facts *stacks = learn_stacks(profile, sites, awaiting);
    struct finder finder = { sites, stacks, BB_MAP_OF(struct sum) };
    add_rows(&finder, profile, awaiting);
    gather_groups(&tasks, profile, &finder.sums);
    bb_map_free(&finder.sums);
    bb_each(row, &profile->path_time)
        tasks.idle_ns += row->cause == BB_CAUSE_IO && stacks[row->stack].is_idle ? row->ns : 0;
    return tasks;
}

void bb_tasks_deinit(struct bb_tasks *tasks)
{
    bb_each(group, &tasks->groups)
        bb_vec_free(&group->lines);
    bb_vec_free(&tasks->groups);
}
