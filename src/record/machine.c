#include "record/machine.h"

#include "base/macros.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file holds "QUOTA PERIOD", where the first is "max" if there is none. */
static long cores_in_quota(long otherwise)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return otherwise;
    char text[64];
    char *rest = fgets(text, sizeof text, file);
    fclose(file);
    long quota = rest ? strtol(rest, &rest, 10) : 0;
    long period = quota > 0 ? strtol(rest, NULL, 10) : 0;
    return period > 0 ? (quota + period - 1) / period : otherwise;
}

int bb_machine_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    long quota = cores_in_quota(cores);
    return (int)BB_MIN(cores, quota);
}
