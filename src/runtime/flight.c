/* Plans that hold several batches in flight: how many, and taking data through them. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/integers.h"
#include "base/sized.h"
#include "runtime/plan.h"
#include "trefoil/batch.h"

/* What one node takes to compile. */
#define NODE_COMPILE_SECONDS 1e-6

/* What a round takes on one host: sealing, system calls and waking threads. */
#define SHORTEST_ROUND_SECONDS 6e-5

/* Rough rates of one core. They only weigh a wasted copy against the waiting that it saves. */
#define MULTIPLY_ADDS_A_SECOND 20e9
#define WORDS_A_SECOND 2e9

/* ---- How many ---- */

static size_t nodes_of_a_run(const trf_circuit *c) {
    size_t count = 0;
    for (size_t v = 0; v < c->nodes.count; v++)
        count += !c->nodes.items[v].setup;
    return count;
}

/* The most that a party needs for the values and the ports of a run. */
static uint64_t memory_of_a_run(const trf_plan *plan) {
    uint64_t words = (uint64_t)plan->most_run_words;
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        if (trf_port_is_result(port) || !trf_port_enters_at_setup(port))
            words += trf_port_words(port);
    }
    return 8 * words + plan->ports.count * sizeof(trf_port);
}

/* The nearest power of two in milliseconds, so that two measurements seldom choose differently.
 * Below one millisecond, a measurement says more of the hosts' load than of the link. */
static double coarse_latency(double seconds) {
    return seconds < 1e-3 ? SHORTEST_ROUND_SECONDS : 1e-3 * exp2(round(log2(seconds * 1e3)));
}

/* In seconds, for one batch. */
typedef struct batch_times {
    double compile, wait, work;
} batch_times;

static batch_times times_of(const trf_plan *single, double latency) {
    const trf_cost *cost = &single->cost;
    batch_times times = {NODE_COMPILE_SECONDS * (double)nodes_of_a_run(&single->circuit),
                         (double)cost->rounds * coarse_latency(latency), 0};
    for (int p = 0; p < 3; p++)
        times.work = fmax(times.work, (double)cost->multiply_adds[p] / MULTIPLY_ADDS_A_SECOND +
                                          (double)cost->word_operations[p] / WORDS_A_SECOND);
    return times;
}

/* Copies are compiled anew, and those that the last run has no batch for are wasted work. */
static double job_seconds(batch_times one, int64_t batches, int64_t count) {
    double copies = (double)count, runs = (double)trf_divide_up(batches, count);
    return (count > 1 ? one.compile : 0) + runs * (one.wait + copies * one.work);
}

/* The fewest copies that are nearly as fast as any number up to `most`. */
static int64_t fast_enough(batch_times one, int64_t batches, int64_t most) {
    double least = INFINITY;
    for (int64_t count = 1; count <= most; count++)
        least = fmin(least, job_seconds(one, batches, count));
    int64_t count = 1;
    while (count < most && job_seconds(one, batches, count) > 1.1 * least)
        count++;
    return count;
}

static int64_t choose_count(const trf_plan *single, const trf_flight_options *options) {
    if (options->batches <= 1 || single->party->plain || trf_graph_assigns(single->graph))
        return 1;
    int64_t most =
        trf_least(options->batches, (int64_t)(options->memory / memory_of_a_run(single)));
    most = trf_least(most, TRF_MAX_COPIES);
    return options->in_flight
               ? trf_least(options->in_flight, most)
               : fast_enough(times_of(single, options->latency), options->batches, most);
}

/* ---- Compiling ---- */

/* Copies may lie less well in memory than one alone, and then fewer have to do. */
static trf_plan *with_copies(trf_plan *single, const trf_flight_options *options) {
    for (int64_t count = choose_count(single, options); count > 1;) {
        /* The fewest that need no more runs. */
        count = trf_divide_up(options->batches, trf_divide_up(options->batches, count));
        trf_plan *plan = trf_compile_copies(single->party, single->graph, count);
        double share = plan ? (double)options->memory / (double)memory_of_a_run(plan) : 1;
        if (share >= 1) {
            trf_plan_free(single);
            return plan;
        }
        trf_plan_free(plan);
        count = (int64_t)((double)count * share);
    }
    return single;
}

trf_plan *trf_compile_batches(trf_party *party, trf_graph *graph, const trf_flight_options *given) {
    trf_flight_options options = {0};
    trf_read_sized(&options, sizeof options, given);
    if (!options.memory)
        options.memory = TRF_DEFAULT_FLIGHT_MEMORY;
    if (party && (options.batches < 0 || options.in_flight < 0 || !(options.latency >= 0))) {
        trf_record(trf_party_call(party), TRF_ERROR_INPUT,
                   "the batches, those in flight and the latency cannot be negative");
        return NULL;
    }
    trf_plan *single = trf_compile(party, graph);
    return single ? with_copies(single, &options) : NULL;
}

int64_t trf_plan_in_flight(const trf_plan *plan) {
    return plan ? plan->copies : 0;
}

/* ---- Running ---- */

/* Gives the current copy the inputs of the one before it. */
static trf_status feed_again(trf_plan *plan) {
    trf_port *ports = trf_current_ports(plan);
    for (trf_port *port = ports; port < ports + plan->ports_a_copy; port++) {
        const trf_port *before = port - plan->ports_a_copy;
        if (!trf_port_is_fed(port) || !before->ready || trf_port_enters_at_setup(port))
            continue;
        TRF_TRY(trf_port_reserve(port, &plan->party->error));
        memcpy(port->data, before->data, port->data_bytes);
        port->ready = true;
    }
    return TRF_OK;
}

/* One run, for the `count` batches from `first` on. */
static trf_status fly(trf_plan *plan, int64_t first, int64_t count, trf_batch_call *feed,
                      trf_batch_call *read, void *user) {
    uint64_t public_inputs = 0;
    trf_mark_outputs(plan, false);
    for (int64_t copy = 0; copy < plan->copies; copy++) {
        plan->current = copy;
        TRF_TRY(copy < count ? feed(user, plan, first + copy) : feed_again(plan));
        trf_party_call(plan->party);
        TRF_TRY(trf_ports_prepare(plan, false, &public_inputs));
    }
    plan->current = 0;
    TRF_TRY(trf_run_prepared(plan, public_inputs));
    for (int64_t copy = 0; copy < count; copy++) {
        plan->current = copy;
        TRF_TRY(read(user, plan, first + copy));
    }
    return TRF_OK;
}

trf_status trf_run_batches(trf_plan *plan, int64_t batches, trf_batch_call *feed,
                           trf_batch_call *read, void *user) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    if (batches < 0 || !feed || !read)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "running batches needs their number, and calls to feed and read them");
    trf_channel_counters all = {0};
    trf_status status = TRF_OK;
    for (int64_t done = 0, count; !status && done < batches; done += count) {
        count = trf_least(plan->copies, batches - done);
        status = fly(plan, done, count, feed, read, user);
        all.sent += plan->traffic.sent;
        all.rounds += plan->traffic.rounds;
    }
    plan->traffic = all;
    plan->current = 0;
    return status;
}
