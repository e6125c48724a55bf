#include "agent/collectives.h"

#include "agent/hooks/hooks.h"
#include "agent/hooks/imports.h"
#include "agent/link.h"
#include "base/clock.h"
#include "base/text.h"

/* Gloo runs two at a time in each group. */
#define MOST_IN_FLIGHT 64

#define NO_KIND BB_COUNT(bb_host_collectives)

static struct {
    _Atomic uint64_t begun;
    _Atomic int64_t ns; /* Since the last row. */
} kinds[NO_KIND];

struct running {
    size_t kind;
    uint64_t number;
    int64_t start;
};

static struct {
    _Atomic bb_torch_call call;
    struct running running;
} in_flight[MOST_IN_FLIGHT];

static struct running begin(size_t kind)
{
    return (struct running){ kind, kinds[kind].begun++, bb_now() };
}

static void end(struct running running)
{
    int64_t now = bb_now(), calls = (int64_t)bb_collective_row_ending_at(running.number);
    kinds[running.kind].ns += now - running.start;
    if (!calls)
        return;
    struct {
        struct bb_collective row;
        char name[32];
    } record = { { (int64_t)running.number, calls, atomic_exchange(&kinds[running.kind].ns, 0),
                   running.start, now },
                 "" };
    memcpy(record.name, bb_host_collectives[running.kind],
           strlen(bb_host_collectives[running.kind]));
    bb_link_send(BB_RECORD_COLLECTIVE, &record, sizeof record);
}

void bb_collectives_restart_after_fork(void)
{
    memset((void *)kinds, 0, sizeof kinds);
    memset((void *)in_flight, 0, sizeof in_flight);
}

void bb_collectives_enter_range(bb_torch_call call)
{
    const char *name = bb_torch.name(call);
    size_t kind = bb_starts_with(name, "gloo:") ? bb_host_collective_named(name) : NO_KIND;
    if (kind == NO_KIND)
        return;
    struct running running = begin(kind);
    for (size_t i = 0; i < MOST_IN_FLIGHT; i++) {
        if (atomic_compare_exchange_strong(&in_flight[i].call, &(bb_torch_call){ NULL }, call)) {
            in_flight[i].running = running;
            return;
        }
    }
}

void bb_collectives_leave_range(bb_torch_call call)
{
    if (!bb_starts_with(bb_torch.name(call), "gloo:"))
        return;
    for (size_t i = 0; i < MOST_IN_FLIGHT; i++) {
        if (in_flight[i].call == call) {
            end(in_flight[i].running);
            in_flight[i].call = NULL;
            return;
        }
    }
}

/* The arguments are passed on unread, so it serves every MPI's types. */
struct mpi_hook {
    struct bb_hook hook;
    size_t kind;
};

static void run_mpi(struct bb_hook *hook, struct bb_native_call *call)
{
    /* Some collectives are built of others, and not of the same ones in every rank. */
    static _Thread_local int depth;
    struct mpi_hook *mpi = (struct mpi_hook *)hook;
    struct running running = depth++ == 0 ? begin(mpi->kind) : (struct running){ 0 };
    bb_call_forward(call, hook->target);
    if (--depth == 0)
        end(running);
    bb_hook_take_slot_back(hook);
}

/* Fortran's bindings call the PMPI_ names. */
static size_t mpi_kind_named(const char *name)
{
    name += name[0] == 'P';
    return name[0] == 'M' && name[1] == 'P' ? bb_host_collective_named(name) : NO_KIND;
}

static bool is_mpi_collective(const char *name)
{
    return mpi_kind_named(name) != NO_KIND;
}

static void *replace(const struct bb_import *import)
{
    struct mpi_hook *mpi = bb_hook_allocate(sizeof *mpi);
    if (!mpi)
        return NULL;
    *mpi = (struct mpi_hook){ .hook = { run_mpi, import->function,
                                        .unbound_slot = import->unbound_slot },
                              .kind = mpi_kind_named(import->name) };
    return bb_hook_publish(&mpi->hook);
}

void bb_collectives_watch_mpi(void)
{
    bb_imports_watch((struct bb_import_watcher){ is_mpi_collective, .replace = replace });
}
