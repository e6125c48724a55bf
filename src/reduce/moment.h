/* An instant of the run, and when it would come under each change. */
#pragma once

#include "base/macros.h"
#include "profile/schema.h"

struct bb_moment {
    int64_t real;
    int64_t changed[BB_CHANGE_COUNT];
};

static inline struct bb_moment bb_moment_at(int64_t time)
{
    struct bb_moment moment = { .real = time };
    for (int change = 0; change < BB_CHANGE_COUNT; change++)
        moment.changed[change] = time;
    return moment;
}

static inline void bb_moment_delay(struct bb_moment *moment, int64_t ns)
{
    moment->real += ns;
    for (int change = 0; change < BB_CHANGE_COUNT; change++)
        moment->changed[change] += ns;
}

/* Makes it no earlier than `other`, except under the changes that have a bit in `exempt`. */
static inline void bb_moment_await(struct bb_moment *moment, const struct bb_moment *other,
                                   uint32_t exempt)
{
    moment->real = BB_MAX(moment->real, other->real);
    for (int change = 0; change < BB_CHANGE_COUNT; change++)
        if (!(exempt >> change & 1))
            moment->changed[change] = BB_MAX(moment->changed[change], other->changed[change]);
}
