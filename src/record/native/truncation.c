#include "record/native/truncation.h"

#include "base/cpu.h"
#include "base/vec.h"

#include <signal.h>
#include <sys/mman.h>

struct guarded {
    uintptr_t start;
    size_t size;
};

/* The handler runs only for a read of a mapping, so never while this changes. */
static BB_VEC(struct guarded) mappings;
static struct sigaction previous;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t address = (uintptr_t)info->si_addr;
    bb_each(mapping, &mappings)
        if (info->si_code == BUS_ADRERR && address - mapping->start < mapping->size &&
            mmap((void *)(address & -BB_PAGE_SIZE), BB_PAGE_SIZE, PROT_READ,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    sigaction(number, &previous, NULL);
    raise(number);
}

void bb_truncation_guard(const void *mapping, size_t size)
{
    struct sigaction ours = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, current;
    if (sigaction(SIGBUS, &ours, &current) == 0 && current.sa_sigaction != on_bus_error)
        previous = current;
    bb_vec_push(&mappings, (struct guarded){ (uintptr_t)mapping, size });
}

void bb_truncation_forget(const void *mapping)
{
    bb_vec_keep(each, &mappings, each->start != (uintptr_t)mapping);
}
