/* Times the host's share of cases of `trefoil bench`: the CUDA back end on a GPU that takes no
 * time, beside the CPU. */
#include "cuda/host_share.h"
#include "cuda/programs/bench.h"

#include <stdio.h>
#include <time.h>

typedef struct times {
    double seconds, processor_seconds; /* a run's median, and its mean over the whole process */
} times;

static void time_runs(host_trial *trial, int party, void (*run)(void *), void *context) {
    clock_t start = clock();
    timing time = time_calls(run, context, MOST_TIMINGS);
    double used = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (party == 0)
        *(times *)trial->user = (times){time.median, used / MOST_TIMINGS};
}

static void compare(const char *name, bool sealed) {
    times cpu, gpu;
    host_trial_run(&(host_trial){name, sealed, false, time_runs, .user = &cpu});
    host_trial trial = {name, sealed, true, time_runs, .user = &gpu};
    host_trial_run(&trial);
    printf("%s, %s: %.1f ms on the CPU and %.1f ms without its work, %.1f times as fast; "
           "%.1f and %.1f ms of processor time\n",
           name, sealed ? "sealed" : "in memory", 1e3 * cpu.seconds, 1e3 * gpu.seconds,
           cpu.seconds / gpu.seconds, 1e3 * cpu.processor_seconds, 1e3 * gpu.processor_seconds);
    for (int p = 0; sealed && p < 3; p++) {
        const driver_calls *calls = &trial.calls[p];
        printf("  party %d: %ld copies, %ld other launches, %ld events, %ld waits in %lu rounds\n",
               p, calls->copies, calls->launches, calls->events, calls->waits, trial.rounds);
    }
}

void bench_host(int count, char **arguments) {
    static char *usual[] = {"lenet-sgd", "relu"};
    char **names = count ? arguments : usual;
    for (int i = 0; i < (count ? count : 2); i++) {
        compare(names[i], false);
        compare(names[i], true);
    }
}
