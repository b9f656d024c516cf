/* A graph's results become reveals and commits. */
#include "mpc_ops/calibrated.h"
#include "runtime/compile.h"

static void reveal_to(trf_compiler *k, trf_share x, trf_port port) {
    trf_circuit *c = k->l.c;
    uint64_t slot = trf_add_port(k, port);
    for (int to = 0; to < 3; to++)
        if (trf_in_this_mode(k, port.parties) & TRF_PARTY(to)) {
            trf_vec words = trf_share_protocol(&k->l, x)->reveal(c, x, port.bits, to);
            trf_vec_save(c, TRF_RESULT_REVEAL, words, x.count, TRF_PARTY(to), slot);
        }
}

static bool is_never_set(trf_value bit) {
    return !bit.share.secret && bit.share.words == TRF_ZERO;
}

static bool is_guarded(const trf_compiler *k, const trf_sink *sink, trf_value alarm) {
    return !is_never_set(alarm) && !k->usage[trf_stand_in(sink->value, TRF_TO_LOWER)->id].late;
}

/* A wrong result would depend on masks, and tell of the values that made it wrong. */
static trf_share unless_alarmed(trf_lowering *l, trf_value x, trf_value alarm) {
    const trf_view everywhere = {1, 0, {{x.share.count, 0}}};
    trf_value right = trf_fx_not(l, alarm);
    if (x.boolean)
        return trf_share_and(l, trf_fx_gather(l, right, &everywhere).share, x.share);
    right = trf_fx_round(l, trf_fx_number(l, right), 0);
    return trf_share_multiply(l, x.share, trf_fx_gather(l, right, &everywhere).share, NULL);
}

void trf_reveal_alarm(trf_compiler *k, trf_value alarm, trf_parties to) {
    trf_port port = {
        .kind = TRF_PORT_ALARM, .tensor = k->l.node, .parties = to, .bits = 1, .words = 1};
    if (!is_never_set(alarm))
        reveal_to(k, alarm.share, port);
}

/* With one bit to spare, the reader notices some results that are out of range without the guard.
 */
void trf_reveal_output(trf_compiler *k, const trf_sink *sink, trf_value value, trf_value alarm) {
    bool guarded = is_guarded(k, sink, alarm);
    int bits = value.frac + value.bound + 3;
    trf_port port = {.kind = TRF_PORT_REVEALED,
                     .tensor = sink->value,
                     .name = sink->name,
                     .parties = sink->to,
                     .format = {value.frac, value.bound},
                     .mask_dependent = value.share.mask_dependent,
                     .guarded = guarded,
                     .bits = sink->value->kind == TRF_BIT ? 1
                             : bits < 64                  ? bits
                                                          : 64};
    reveal_to(k, guarded ? unless_alarmed(&k->l, value, alarm) : value.share, port);
}

/* A select leaves halves, where a product would have to be opened and halved. */
void trf_hand_out_halves(trf_compiler *k, const trf_sink *sink, trf_value value, trf_value alarm) {
    trf_lowering *l = &k->l;
    trf_share x = trf_fx_number(l, value).share;
    if (is_guarded(k, sink, alarm)) {
        const trf_view everywhere = {1, 0, {{x.count, 0}}};
        x = trf_share_select(l, trf_fx_gather(l, trf_fx_not(l, alarm), &everywhere).share, x);
    }
    trf_port port = {.kind = TRF_PORT_HALF,
                     .tensor = sink->value,
                     .name = sink->name,
                     .parties = sink->to,
                     .format = {value.frac, value.bound},
                     .mask_dependent = value.share.mask_dependent};
    uint64_t slot = trf_add_port(k, port);
    trf_vec halves[2];
    l->protocol->to_halves(l->c, x, halves);
    for (int party = 0; party < 2; party++)
        trf_vec_save(l->c, TRF_RESULT_HALF, halves[party], x.count, TRF_PARTY(party), slot);
}

/* Takes its elements before the value is finished, so that looking changes no other result. */
static void show_sample(trf_compiler *k, const trf_sink *sink) {
    trf_lowering *l = &k->l;
    trf_value words[2];
    int count = trf_sample_words(l, sink->sample, words);
    for (int i = 0; i < count; i++) {
        trf_port port = {.kind = TRF_PORT_SAMPLE,
                         .tensor = sink->value,
                         .format = {words[i].frac, l->format.range},
                         .parties = TRF_PARTY(0),
                         .bits = 64,
                         .words = words[i].share.count};
        reveal_to(k, words[i].share, port);
    }
}

/* Hands out shares, or stores them in a parameter. */
static void keep(trf_compiler *k, const trf_sink *sink) {
    trf_lowering *l = &k->l;
    const trf_tensor *x = sink->value, *parameter = sink->parameter;
    trf_format format = parameter ? trf_storage_format(parameter->source, l->precision) : l->format;
    if (sink->for_cache)
        format = trf_storage_format(&(trf_source){.is_cache = true}, l->precision);
    trf_value value = trf_fx_number(l, trf_result_of(l, format.frac, true));
    value = trf_calibrated_operand(l, value);
    bool is_stored = parameter || sink->for_cache;
    format = is_stored ? format : l->format;
    if (is_stored)
        value = trf_fx_limit(l, value, format.range);
    else if (x->op->flags & TRF_EXACT)
        format.frac = value.frac;
    value =
        value.frac != format.frac ? trf_fx_round(l, value, format.frac) : trf_fx_confirm(l, value);

    const trf_protocol *protocol = parameter ? trf_protocol_of(k, parameter) : l->protocol;
    trf_port port = {.kind = TRF_PORT_SHARES,
                     .tensor = x,
                     .name = sink->name,
                     .parties = TRF_PUBLIC,
                     .format = format,
                     .mask_dependent = value.share.mask_dependent};
    uint64_t first = parameter ? 3 * trf_parameter_number(k, parameter) : trf_add_port(k, port);
    trf_vec slots[3] = {0};
    protocol->to_slots(l->c, value.share, !parameter, slots);
    for (int i = 0; i < 3; i++) {
        trf_parties holders = trf_slot_holders(k, protocol, i);
        if (holders && parameter)
            trf_vec_commit(l->c, slots[i], parameter->count, holders, first + (uint64_t)i);
        else if (holders)
            trf_vec_save(l->c, TRF_RESULT_SHARE, slots[i], x->count, holders, first + (uint64_t)i);
    }
}

trf_value trf_lower_sink(trf_compiler *k, const trf_sink *sink) {
    trf_lowering *l = &k->l;
    l->format = trf_format_of(sink->value, l->precision); /* what is kept has no calibrated one */
    l->narrow = false;
    if (sink->kind == TRF_SINK_HALVES)
        trf_require_parties(k, sink->name);
    switch (sink->kind) {
    case TRF_SINK_HALVES:
    case TRF_SINK_REVEAL: return trf_result_of(l, l->format.frac, false);
    case TRF_SINK_SAMPLE: show_sample(k, sink); break;
    case TRF_SINK_OVERFLOW:
        trf_fx_forbid(l, trf_value_of(l, sink->value, 0, true),
                      "says that earlier work overflowed");
        break;
    default: keep(k, sink);
    }
    return (trf_value){0};
}
