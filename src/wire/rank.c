#include "wire/rank.h"

#include "base/macros.h"

#include <stdlib.h>

int32_t bb_rank_from_environment(void)
{
    static const char *const names[] = { "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                         "SLURM_PROCID" };
    for (size_t i = 0; i < BB_COUNT(names); i++) {
        const char *text = getenv(names[i]);
        char *end;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (rank >= 0 && rank <= INT32_MAX && end != text && *end == '\0')
            return (int32_t)rank;
    }
    return -1;
}
