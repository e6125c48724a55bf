/* A library whose work is done in a function that the build names: -DWORK=name. */
#include "spin.h"

void run(void);

static __attribute__((noinline)) void WORK(void)
{
    SPIN(400);
}

void run(void)
{
    WORK();
}
