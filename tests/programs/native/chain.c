/* Computes in main > outer > busy, then sleeps in main > outer > idle. */
#include "spin.h"

static __attribute__((noinline)) void busy(void)
{
    SPIN(300);
}

/* The buffer is left as it was found: full of the return addresses of earlier calls. */
static __attribute__((noinline)) void idle(void)
{
    struct timespec naps[64];
    naps[0] = (struct timespec){ .tv_nsec = 300000000 };
    nanosleep(naps, NULL);
}

static __attribute__((noinline)) void outer(void)
{
    busy();
    idle();
}

int main(void)
{
    outer();
    return 0;
}
