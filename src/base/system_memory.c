#include "base/system_memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The number in a file, or infinity if it has none. */
static double limit_in(const char *path) {
    char text[32] = "", *end;
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    (void)!fgets(text, sizeof text, file);
    (void)fclose(file);
    const double limit = strtod(text, &end);
    return end == text ? INFINITY : limit;
}

double trf_system_memory(void) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    const double physical = pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : INFINITY;
    return fmin(physical, fmin(limit_in("/sys/fs/cgroup/memory.max"),
                               limit_in("/sys/fs/cgroup/memory/memory.limit_in_bytes")));
}
