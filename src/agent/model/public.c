/* The regions and steps of boundby.h. */
#include "wire/public.h"

#include "agent/link.h"
#include "agent/model/scopes.h"
#include "agent/model/steps.h"

/* Their addresses tell a thread's open regions apart. Deeper ones count with those around them. */
static char tokens[512];
static _Thread_local size_t depth;

static void begin_region(const char *name)
{
    if (depth < sizeof tokens && name && bb_link_is_open())
        bb_scope_enter_range(&tokens[depth], name);
    depth++;
}

static void end_region(void)
{
    if (depth == 0)
        return;
    if (--depth < sizeof tokens)
        bb_scope_leave(&tokens[depth]);
}

static void step(void)
{
    if (bb_link_is_open())
        bb_steps_mark(BB_STEP_MARKED, 0);
}

BB_EXPORT extern const struct bb_public_calls bb_public_calls __asm__(BB_PUBLIC_CALLS_SYMBOL);

const struct bb_public_calls bb_public_calls = { begin_region, end_region, step };
