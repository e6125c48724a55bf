/* Passes regions and steps on to the agent, where the program has one. */
#include "boundby.h"

#include "wire/public.h"

#include <dlfcn.h>

static const struct bb_public_calls *agent;

__attribute__((constructor)) static void find_agent(void)
{
    agent = dlsym(RTLD_DEFAULT, BB_PUBLIC_CALLS_SYMBOL);
    dlerror(); /* The program must not find our failed lookup there. */
}

void boundby_region_begin(const char *name)
{
    if (agent)
        agent->begin_region(name);
}

void boundby_region_end(void)
{
    if (agent)
        agent->end_region();
}

void boundby_step(void)
{
    if (agent)
        agent->step();
}
