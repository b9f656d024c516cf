/* A graph's inputs, weights and parameters become loads. */
#include <string.h>

#include "base/error.h"
#include "graph/ports.h"
#include "mpc_ops/calibrated.h"
#include "mpc_ops/halves.h"
#include "runtime/compile.h"

static trf_value source_value(const trf_tensor *x, trf_share share, trf_format format) {
    share.secret = x->secret;
    return (trf_value){.share = share, .frac = format.frac, .bound = format.range};
}

static trf_value from_slots(trf_compiler *k, const trf_tensor *x, uint64_t first,
                            trf_format format) {
    const trf_protocol *protocol = trf_protocol_of(k, x);
    trf_vec slots[3] = {0};
    for (int i = 0; i < 3; i++) {
        trf_parties holders = trf_slot_holders(k, protocol, i);
        if (holders)
            slots[i] = (x->source->kind == TRF_SOURCE_PARAMETER ? trf_vec_state : trf_vec_load)(
                k->l.c, holders, first + (uint64_t)i, x->count);
    }
    return source_value(x, protocol->from_slots(k->l.c, slots, x->count), format);
}

static trf_value owners_word(trf_compiler *k, const trf_tensor *x, uint64_t slot,
                             trf_format format) {
    trf_vec words = trf_vec_load(k->l.c, trf_in_this_mode(k, x->owner), slot, x->count);
    trf_share share =
        trf_protocol_of(k, x)->input(k->l.c, words, x->count, __builtin_ctz(x->owner));
    return source_value(x, share, format);
}

/* The rest of a split tensor is in its port's second slot. */
static trf_value from_owner(trf_compiler *k, const trf_tensor *x, uint64_t slot,
                            trf_format format) {
    const trf_width_choice *chosen = trf_choice_of(&k->l, x);
    if (!k->l.c->error->status)
        k->plan->ports.items[slot / 3].chosen = *chosen;
    trf_value value = owners_word(k, x, slot, format);
    trf_format rest = {trf_rest_frac(format.frac, chosen->once), -format.frac - 1};
    if (chosen->width == TRF_SPLIT)
        *trf_second_word(&k->l, x) = owners_word(k, x, slot + 1, rest);
    return value;
}

static void check_keys(const trf_lowering *l, const trf_tensor *x) {
    if (x->calibrated.given || l->precision < TRF_KEY_LEAST_PRECISION ||
        l->precision > TRF_KEY_MOST_PRECISION)
        trf_record(
            l->c->error, TRF_ERROR_INPUT,
            "%s: comparing floats exactly needs a --precision from %d to %d, and no --formats",
            trf_tensor_layer(x), TRF_KEY_LEAST_PRECISION, TRF_KEY_MOST_PRECISION);
}

trf_value trf_lower_source(trf_compiler *k, const trf_tensor *x) {
    trf_lowering *l = &k->l;
    const trf_source *source = x->source;
    if (x->op == &trf_key_op)
        check_keys(l, x);
    if (!source || source->kind == TRF_SOURCE_WEIGHT) {
        bool exact = source && x->op->flags & TRF_EXACT;
        trf_port port = {.kind = TRF_PORT_KNOWN,
                         .tensor = x,
                         .parties = x->owner,
                         .used = true,
                         .needs = trf_needs_of(&k->plan->needs, x),
                         .format = exact ? trf_storage_format(source, l->precision)
                                         : trf_calibrated_source_format(x, l->format)};
        return from_owner(k, x, trf_add_port(k, port), port.format);
    }
    if (source->kind == TRF_SOURCE_PARAMETER) {
        trf_value value = from_slots(k, x, 3 * trf_parameter_number(k, x),
                                     trf_storage_format(source, l->precision));
        value.share.mask_dependent =
            !trf_protocol_of(k, x)->exact; /* an earlier run may have rounded */
        return value;
    }
    if (source->kind == TRF_SOURCE_RANDOM) {
        trf_share share = l->protocol->random(l->c, x->count, source->bits);
        trf_value value = source_value(x, share, (trf_format){source->bits, 0});
        value.nonnegative = true;
        return value;
    }
    size_t number = k->usage[x->id].port;
    trf_port *port = &k->plan->ports.items[number];
    port->used = true;
    if (source->kind == TRF_SOURCE_HALVES)
        return trf_lower_halves(l, 3 * number);
    return (source->kind == TRF_SOURCE_SHARES ? from_slots : from_owner)(k, x, 3 * number,
                                                                         port->format);
}

/* Every input can be fed, even one that only its owner's own work reads, or nothing does. */
void trf_add_inputs(trf_compiler *k) {
    const trf_graph *graph = k->plan->graph;
    for (size_t i = 0; i < graph->named.count; i++) {
        const trf_tensor *x = graph->named.items[i];
        trf_port port = {.kind = TRF_PORT_FED,
                         .tensor = x,
                         .name = x->source->name,
                         .needs = trf_needs_of(&k->plan->needs, x),
                         .parties = x->owner,
                         .format =
                             trf_calibrated_source_format(x, trf_format_of(x, k->l.precision))};
        if (x->source->kind == TRF_SOURCE_PARAMETER)
            continue;
        if (x->source->kind == TRF_SOURCE_SHARES) {
            port.kind = TRF_PORT_FED_SHARES;
            port.parties = TRF_PUBLIC;
            port.format = (trf_format){x->source->bits, TRF_SHARE_RANGE - x->source->bits};
        }
        if (x->source->kind == TRF_SOURCE_HALVES) {
            trf_halves_format format = trf_halves_format_of(x->kind, k->l.precision);
            trf_require_parties(k, port.name);
            port.kind = TRF_PORT_FED_HALF;
            port.parties = TRF_HALF_HOLDERS;
            port.format = (trf_format){format.fraction_bits, format.range};
        }
        k->usage[x->id].port = trf_add_port(k, port) / 3;
    }
}

/* Long weights take turns, to even out the two links. The others go by their names, so that they
 * stay alike in a graph that has only some of them. What is made of weights follows the first. */
void trf_balance_setup(trf_compiler *k) {
    enum { LONG_WEIGHT = 1 << 20 };
    const trf_graph *graph = k->plan->graph;
    int64_t excess_by_owner[TRF_PUBLIC + 1] = {0}; /* of party 0's elements over party 1's */
    for (size_t id = 0; id < graph->tensors.count; id++) {
        const trf_tensor *x = graph->tensors.items[id];
        int *party = &k->usage[id].dealt_to;
        for (int i = x->input_count - 1; i >= 0; i--)
            if (!x->inputs[i]->values && !x->inputs[i]->per_run)
                *party = k->usage[x->inputs[i]->id].dealt_to;
        if (!x->source || !x->source->once)
            continue;
        if (x->count < LONG_WEIGHT) {
            *party = (int)(trf_fingerprint(0, x->source->name, strlen(x->source->name)) % 2);
        } else {
            *party = excess_by_owner[x->owner] > 0;
            excess_by_owner[x->owner] += *party ? -x->count : x->count;
        }
    }
}
