/* From a graph to a circuit: its sources become loads, its ops lower themselves, and its results
 * become reveals and commits. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/order.h"
#include "mpc_ops/guard/guard.h"
#include "protocols/aby3/protocol.h"
#include "runtime/compile.h"

int trf_share_of_slot(const trf_party *party, bool secret, int k) {
    return secret && !party->plain && k != party->number;
}

uint64_t trf_add_port(trf_compiler *k, trf_port port) {
    (void)TRF_PUSH(k->l.c->error, k->plan->ports, port);
    return 3 * (k->plan->ports.count - 1);
}

trf_parties trf_in_this_mode(const trf_compiler *k, trf_parties parties) {
    return k->plan->party->plain ? TRF_PARTY(0) : parties;
}

void trf_require_parties(const trf_compiler *k, const char *name) {
    if (k->plan->party->plain)
        trf_record(k->l.c->error, TRF_ERROR_INPUT,
                   "'%s' is in halves, which need three parties: plaintext mode has none", name);
}

static const trf_protocol *choose_protocol(const trf_party *party) {
    if (party->plain)
        return &trf_plain;
    return party->options.rounding == TRF_ROUNDING_EXACT ? &trf_aby3_exact : &trf_aby3;
}

const trf_protocol *trf_protocol_of(const trf_compiler *k, const trf_tensor *x) {
    return x->secret ? k->l.protocol : &trf_plain;
}

trf_parties trf_slot_holders(const trf_compiler *k, const trf_protocol *protocol, int slot) {
    if (protocol->in_clear)
        return slot ? 0 : trf_in_this_mode(k, TRF_PUBLIC);
    return protocol->slot_holders[slot];
}

size_t trf_parameter_number(trf_compiler *k, const trf_tensor *x) {
    size_t i = 0;
    while (i < k->plan->parameters.count && k->plan->parameters.items[i]->source != x->source)
        i++;
    if (i == k->plan->parameters.count)
        (void)TRF_PUSH(k->l.c->error, k->plan->parameters, x);
    return i;
}

/* ---- Ops ---- */

static trf_usage *usage_of(const trf_compiler *k, const trf_tensor *x) {
    return &k->usage[trf_stand_in(x, TRF_TO_LOWER)->id];
}

/* A broadcast of constants is not kept: it is cheaper to redo. What an owner would share is. */
static bool is_constant(const trf_compiler *k, const trf_tensor *x) {
    if (x->values || x->folded || x->source)
        return x->source ? x->source->once : !x->per_run;
    int64_t elements = 0;
    for (int i = 0; i < x->input_count; i++) {
        if (!usage_of(k, x->inputs[i])->constant)
            return false;
        elements += x->inputs[i]->count;
    }
    return x->count <= elements || x->op->flags & TRF_OWNER_SIDE;
}

static void enter(trf_compiler *k, const trf_tensor *x, bool setup) {
    k->l.c->origin++;
    k->l.c->layer = x->layer;
    k->l.c->setup = setup;
    for (int party = 0; party < 3; party++)
        k->l.c->dealt_in_setup[party] = party != k->usage[x->id].dealt_to;
    trf_lowering_enter(&k->l, x);
}

static void save_checks(trf_compiler *k) {
    for (; k->checks_saved < k->l.checks.count; k->checks_saved++) {
        const trf_check *check = &k->l.checks.items[k->checks_saved];
        trf_port port = {.kind = TRF_PORT_CHECK,
                         .tensor = check->node,
                         .name = check->problem,
                         .words = 1,
                         .format.range = check->range};
        trf_vec_save(k->l.c, TRF_RESULT_CHECK, check->failures, 1, TRF_PARTY(0),
                     trf_add_port(k, port));
    }
}

/* Nodes that work abreast save a round only if all of them do, so each may pay only its part. */
static trf_value lower_op(trf_lowering *l, const trf_tensor *x) {
    if (!(x->op->flags & TRF_ABREAST))
        return x->op->lower(l, x);
    int64_t all = x->count, round_bytes = l->c->round_bytes;
    for (size_t i = 0; i < x->graph->tensors.count; i++)
        if (x->graph->tensors.items[i]->op == x->op && x->graph->tensors.items[i] != x)
            all += x->graph->tensors.items[i]->count;
    l->c->round_bytes = round_bytes * x->count / all;
    trf_value value = x->op->lower(l, x);
    l->c->round_bytes = round_bytes;
    return value;
}

static void lower_tensor(trf_compiler *k, const trf_tensor *x) {
    trf_usage *u = &k->usage[x->id];
    u->constant = is_constant(k, x);
    if (x->values)
        return;
    enter(k, x, u->constant);
    trf_value value = x->source || x->folded ? trf_lower_source(k, x) : lower_op(&k->l, x);
    trf_lowering_leave(&k->l, value, u->constant || u->uses != 1);
    save_checks(k);
}

static void count_uses(trf_compiler *k, const trf_order *order, const trf_sink *sinks,
                       size_t count) {
    for (size_t at = 0; at < order->count; at++) {
        const trf_tensor *x = order->items[at];
        for (int i = x->op->flags & TRF_OBSERVER ? 1 : 0;
             i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++)
            usage_of(k, x->inputs[i])->uses++;
        k->usage[x->id].late = x->op->flags & TRF_LATE;
        for (int i = 0; i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++)
            k->usage[x->id].late |= usage_of(k, x->inputs[i])->late;
        /* The guard reads what a late op reads, and must do so before it gives its bit. */
        for (int i = 0; k->usage[x->id].late && i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++)
            usage_of(k, x->inputs[i])->uses += !usage_of(k, x->inputs[i])->late;
    }
    for (size_t i = 0; i < count; i++)
        usage_of(k, sinks[i].value)->uses += sinks[i].kind != TRF_SINK_SAMPLE;
}

/* ---- The whole graph ---- */

/* Lowers the tensors and results that are `late`, or those that are not. */
static void lower_some(trf_compiler *k, const trf_order *order, const trf_sink *sinks, size_t count,
                       bool late, trf_value *outputs) {
    const trf_error *error = k->l.c->error;
    for (size_t at = 0; !error->status && at < order->count; at++)
        if (k->usage[order->items[at]->id].late == late)
            lower_tensor(k, order->items[at]);
    for (size_t i = 0; !error->status && i < count; i++)
        if (usage_of(k, sinks[i].value)->late == late) {
            enter(k, sinks[i].value, false);
            outputs[i] = trf_lower_sink(k, &sinks[i]);
            save_checks(k);
        }
}

/* Nothing is revealed until the guard has seen all of the run. */
static void reveal_all(trf_compiler *k, const trf_sink *sinks, size_t count,
                       const trf_value *outputs) {
    trf_value alarm = {0};
    trf_parties recipients = 0;
    for (size_t i = 0; !k->l.c->error->status && i < count; i++) {
        if (!trf_sink_is_read(&sinks[i]))
            continue;
        enter(k, sinks[i].value, false);
        if (!alarm.share.count)
            alarm = trf_guard_alarm(&k->l);
        if (sinks[i].kind == TRF_SINK_HALVES) {
            trf_hand_out_halves(k, &sinks[i], outputs[i], alarm);
        } else {
            recipients |= sinks[i].to;
            trf_reveal_output(k, &sinks[i], outputs[i], alarm);
        }
    }
    if (recipients)
        trf_reveal_alarm(k, alarm, recipients);
}

trf_status trf_lower_graph(trf_plan *plan, const trf_sink *sinks, size_t count) {
    trf_error *error = plan->circuit.error;
    const trf_party *party = plan->party;
    size_t tensors = plan->graph->tensors.count;
    trf_guard guard = {0};
    trf_compiler k = {.plan = plan,
                      .l = {.c = &plan->circuit,
                            .protocol = choose_protocol(party),
                            .precision = party->options.precision,
                            .values = calloc(tensors, sizeof(trf_value)),
                            .guard = &guard,
                            .guarded = !party->plain && !party->options.no_guard},
                      .usage = calloc(tensors, sizeof(trf_usage))};
    trf_value *outputs = calloc(count + 1, sizeof *outputs);
    trf_order order = {0};
    if (!k.l.values || !k.usage || !outputs) {
        (void)trf_fail_memory(error);
    } else if (!trf_order_sinks(plan->graph, sinks, count, TRF_TO_LOWER, &order, error)) {
        trf_lowering_prepare(&k.l, &order, sinks, count);
        trf_add_inputs(&k);
        trf_balance_setup(&k);
        count_uses(&k, &order, sinks, count);
        lower_some(&k, &order, sinks, count, false, outputs);
        lower_some(&k, &order, sinks, count, true, outputs);
        reveal_all(&k, sinks, count, outputs);
    }
    trf_guard_free(&guard);
    free(outputs);
    free(order.items);
    free(k.l.checks.items);
    free(k.l.values);
    free(k.usage);
    return error->status;
}
