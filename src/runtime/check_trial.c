/* A check's runs in the ring, whose samples are compared with floating point. */
#include <math.h>

#include "base/error.h"
#include "runtime/check.h"

typedef struct player {
    const trf_checker *checker;
    trf_trial *trial;
} player;

trf_status trf_feed_as(trf_plan *plan, const trf_plan *fed) {
    for (size_t i = 0; i < fed->ports.count; i++) {
        const trf_port *port = &fed->ports.items[i];
        if (port->kind == TRF_PORT_FED && port->ready && trf_party_is(plan->party, port->parties))
            TRF_TRY(trf_feed(plan, port->name, TRF_F64, port->data, (size_t)port->tensor->count));
    }
    return TRF_OK;
}

static double element_of(const trf_port *port, int64_t i) {
    return port ? ldexp((double)((const int64_t *)port->data)[i], -port->format.frac) : 0;
}

/* A node that has a second word has a `second` port. */
static double error_of(const trf_port *port, const trf_port *second, const double *expected) {
    double most = 0;
    for (int64_t i = 0; i < port->words; i++) {
        if (isnan(expected[i]))
            return INFINITY;
        double value = element_of(port, i) + element_of(second, i);
        /* The ring marks a masked element with the end of the range. */
        if (expected[i] > TRF_MASKED_BELOW || value > -ldexp(0.5, port->format.range))
            most = fmax(most, fabs(value - expected[i]));
    }
    return most;
}

static void compare(const player *p, const trf_plan *plan) {
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        if (port->kind != TRF_PORT_SAMPLE)
            continue;
        size_t number = p->checker->node_of[port->tensor->id] - 1;
        trf_node_finding *node = &p->trial->nodes[number];
        double *error = plan->party->plain ? &node->plain_error : &node->secure_error;
        const trf_port *second = NULL;
        if (i + 1 < plan->ports.count && port[1].kind == TRF_PORT_SAMPLE &&
            port[1].tensor == port->tensor)
            second = &plan->ports.items[++i];
        *error = fmax(*error, error_of(port, second, p->checker->samples[number].expected));
    }
}

static trf_status play(trf_party *party, void *user) {
    const player *p = user;
    const trf_checker *k = p->checker;
    trf_plan *plan = trf_compile_sinks(party, k->plan->graph, k->sinks, k->sink_count);
    if (!plan)
        return party->error.status;
    trf_status status = trf_feed_as(plan, k->plan);
    if (!status)
        status = trf_run(plan);
    /* Plaintext mode names a culprit only after it has done all of the run's steps. */
    if (party->number == 0 && (!status || (party->culprit && plan->set_up)))
        compare(p, plan);
    trf_plan_free(plan);
    return status;
}

static trf_status run_plain(player *p, const trf_options *options, trf_error *error) {
    trf_party *party = trf_party_plain(options, error);
    if (!party)
        return error->status;
    if (play(party, p) == TRF_ERROR_RANGE) {
        p->trial->stop = party->error;
        p->trial->culprit = party->culprit;
    } else {
        *error = party->error;
    }
    trf_party_free(party);
    return error->status;
}

trf_status trf_trial_run(const trf_checker *checker, trf_trial *trial, trf_error *error) {
    player p = {checker, trial};
    trf_options options = checker->plan->party->options;
    options.precision = trial->precision;
    TRF_TRY(run_plain(&p, &options, error));
    options.threads = (options.threads + 2) / 3;
    if (!trial->stop.status)
        TRF_TRY(trf_simulate(&options, play, &p, error));
    for (size_t i = 0; i < checker->count; i++) {
        trf_node_finding *node = &trial->nodes[i];
        double scale = node->largest > 0 && isfinite(node->largest) ? node->largest : 1;
        node->parts = fmax(node->plain_error, node->secure_error) > checker->tolerance * scale;
        if (node->parts && node->is_output && !trial->parted)
            trial->parted = node;
    }
    return TRF_OK;
}
