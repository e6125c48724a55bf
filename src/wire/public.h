/* What the agent exports for libboundby, which looks for it by name when it is loaded. The two may
 * come from different installations, so a change here needs a new name. */
#pragma once

struct bb_public_calls {
    void (*begin_region)(const char *name);
    void (*end_region)(void);
    void (*step)(void);
};

#define BB_PUBLIC_CALLS_SYMBOL "boundby_agent_calls_1"
