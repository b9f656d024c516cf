/* Times the host's share of cases of `trefoil bench`: the CUDA back end on a GPU that takes no
 * time, beside the CPU. The parties are threads, joined in memory or by sealed links on the
 * loopback. */
#include "cli/bench_cases.h"
#include "cuda/programs/bench.h"
#include "cuda/programs/timeless_gpu.h"
#include "runtime/party.h"
#include "runtime/simulate.h"
#include "support/devices.h"
#include "support/ledger.h"
#include "trefoil/trefoil.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

/* The first run loads the kernels, and the second records the graphs. */
enum { WARM_UPS = 3 };

typedef struct trial {
    const cli_case *which;
    bool sealed, on_gpu;
    timing time;
    double processor_seconds; /* of the whole process, a run */
    driver_calls counters[3], calls[3];
} trial;

typedef struct runner {
    trf_party *party;
    trf_plan *plan;
} runner;

static double processor_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

/* A run ends when all have finished it, so party 2 gains nothing by running ahead. */
static void run(void *context) {
    const runner *r = context;
    require(!trf_run(r->plan) && !trf_party_agree(r->party, "the benchmark's progress", "", 0),
            trf_party_error(r->party)->message);
}

static trf_status be_a_party(trf_party *party, void *user) {
    trial *t = user;
    int self = trf_party_number(party);
    cli_scene scene = {trf_graph_new(), t->which->name, .scale = 1,
                       .precision = TRF_DEFAULT_PRECISION, .owns = TRF_PARTY(self)};
    t->which->build(&scene);
    runner r = {party, trf_compile(party, scene.graph)};
    require(r.plan, trf_party_error(party)->message);
    require(!scene.fed, "the case starts from shares");
    for (int i = 0; i < WARM_UPS; i++) {
        t->counters[self] = (driver_calls){0};
        run(&r);
    }
    t->calls[self] = t->counters[self];
    double start = processor_seconds();
    timing time = time_calls(run, &r, MOST_TIMINGS);
    if (self == 0) {
        t->time = time;
        t->processor_seconds = (processor_seconds() - start) / MOST_TIMINGS;
    }
    trf_plan_free(r.plan);
    trf_graph_free(scene.graph);
    cli_unwind(NULL);
    return trf_party_finish(party);
}

static void join_by_loopback(const trf_options *options, trf_party *parties[3], trf_error *error) {
    trf_key *keys[3];
    trf_cluster *cluster = trf_cluster_local(keys, error);
    require(cluster, error->message);
    for (int p = 0; p < 3; p++) {
        parties[p] = trf_party_join(cluster, p, keys[p], options, error);
        trf_key_free(keys[p]);
    }
    trf_cluster_free(cluster);
}

static void measure(trial *t) {
    const trf_options *options = TRF_OPTIONS(.threads = 1, .no_guard = true);
    trf_error error = {0};
    trf_party *parties[3];
    if (t->sealed)
        join_by_loopback(options, parties, &error);
    require((t->sealed || !trf_party_simulated(options, parties, &error)) && !error.status,
            error.message);
    for (int p = 0; t->on_gpu && p < 3; p++)
        trf_party_use_device(
            parties[p], test_gpu_device(timeless_gpu_new(&t->counters[p]), (trf_gpu_tuning){0}));
    require(!trf_run_parties(parties, be_a_party, t, &error), error.message);
}

static void compare(const cli_case *which, bool sealed) {
    trial cpu = {which, sealed, .on_gpu = false}, gpu = {which, sealed, .on_gpu = true};
    measure(&cpu);
    measure(&gpu);
    printf("%s, %s: %.1f ms on the CPU and %.1f ms without its work, %.1f times as fast; "
           "%.1f and %.1f ms of processor time\n",
           which->name, sealed ? "sealed" : "in memory", 1e3 * cpu.time.median,
           1e3 * gpu.time.median, cpu.time.median / gpu.time.median, 1e3 * cpu.processor_seconds,
           1e3 * gpu.processor_seconds);
    for (int p = 0; sealed && p < 3; p++)
        printf("  party %d: %ld copies, %ld other launches, %ld waits\n", p, gpu.calls[p].copies,
               gpu.calls[p].launches, gpu.calls[p].waits);
}

void bench_host(int count, char **arguments) {
    static char *usual[] = {"lenet-sgd", "relu"};
    char **names = count ? arguments : usual;
    for (int i = 0; i < (count ? count : 2); i++) {
        const cli_case *which = cli_cases;
        while (which->name && strcmp(which->name, names[i]) != 0)
            which++;
        require(which->name, "each case is one of trefoil bench --help");
        compare(which, false);
        compare(which, true);
    }
}
