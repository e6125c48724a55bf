#include "agent/own_memory.h"

#include "base/cpu.h"
#include "base/macros.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel copies the new mask in before it looks at `how`, so an invalid `how` changes nothing
 * and tells a readable address (EINVAL) from a bad one (EFAULT). This is several times cheaper than
 * process_vm_readv, and no sandbox forbids it. */
static bool page_is_readable(uint64_t page)
{
    return page != 0 && syscall(SYS_rt_sigprocmask, -1, page, NULL, _NSIG / 8) < 0 &&
           errno == EINVAL;
}

size_t bb_own_memory_extent(struct bb_own_memory *own, uint64_t address, size_t size)
{
    size_t readable = 0;
    while (readable < size) {
        uint64_t page = (address + readable) & ~(BB_PAGE_SIZE - 1);
        uint64_t *known = &own->readable_pages[page / BB_PAGE_SIZE % BB_COUNT(own->readable_pages)];
        if (page == 0 || (*known != page && !page_is_readable(page)))
            return readable;
        *known = page;
        readable = page + BB_PAGE_SIZE - address;
    }
    return size;
}

static bool read_own(struct bb_memory *memory, uint64_t address, void *out, size_t size)
{
    if (bb_own_memory_extent((struct bb_own_memory *)memory, address, size) < size)
        return false;
    bb_copy_unchecked(out, address, size);
    return true;
}

void bb_own_memory_init(struct bb_own_memory *own)
{
    *own = (struct bb_own_memory){ .memory = { .read = read_own, .is_own = true } };
}
