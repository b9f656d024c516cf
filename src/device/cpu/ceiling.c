#include "device/cpu/ceiling.h"

#include <math.h>
#include <time.h>

#include "base/error.h"
#include "device/cpu/level.h"

enum { TRIALS = 40, REPEATS = 1000 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

trf_status trf_cpu_ceiling(trf_cpu_level level, double *rate, trf_error *error) {
    trf_level found;
    TRF_TRY(trf_level_find(level, &found, error));
    *rate = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = seconds();
        double done = (double)found.words->spin_tile(REPEATS);
        *rate = fmax(*rate, done / (seconds() - start));
    }
    return TRF_OK;
}
