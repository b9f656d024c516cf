/* The privacy checker reads the circuit, so the bytes that the parties send must be the circuit's.
 * An interpreter that knows all keys and inputs computes every node in turn, with none of the
 * library's layout, fusion or kernels. Its messages are compared with what each party receives. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocols/programs.h"
#include "runtime/plan.h"
#include "support/kernel_reference.h"
#include "support/parties.h"
#include "support/testing.h"

/* The setup and two runs. Before its messages, the setup swaps a hash and three round trips. */
enum { PHASES = 3, AGREEMENT_BYTES = 32 + 3 * 4, MOST_BYTES = 1 << 20 };

typedef struct stream {
    uint8_t bytes[MOST_BYTES];
    size_t length;
} stream;

typedef struct recording {
    trf_graph *graph;
    stream received[PHASES][3][3]; /* by receiver and sender */
    trf_channel_keys keys[3];
    uint64_t run_numbers[PHASES];
} recording;

/* ---- The real parties ---- */

static void record(void *from_each, int peer, const void *data, size_t bytes) {
    stream *s = (stream *)from_each + peer;
    if (s->length + bytes <= MOST_BYTES)
        memcpy(s->bytes + s->length, data, bytes);
    s->length += bytes;
}

static trf_status play(trf_party *party, void *user) {
    recording *r = user;
    trf_plan *plan = trf_compile(party, r->graph);
    trf_status status = feed_program(party, plan);
    for (int phase = 0; !status && phase < PHASES; phase++) {
        trf_channel_watch(party->channel, record, r->received[phase][party->number]);
        status = phase ? trf_run(plan) : trf_setup(plan);
        if (party->number == 0)
            r->run_numbers[phase] = party->runs;
    }
    r->keys[party->number] = party->keys;
    trf_plan_free(plan);
    return status;
}

/* ---- The interpreter ---- */

typedef struct interpreter {
    const trf_plan *plan;
    const recording *r;
    uint64_t **values; /* by node */
    uint64_t run;
} interpreter;

static const trf_node *node_at(const interpreter *in, trf_vec v) {
    return &in->plan->circuit.nodes.items[v];
}

static trf_slot operand(const interpreter *in, trf_vec v) {
    if (node_at(in, v)->kind == TRF_NODE_WORD)
        return (trf_slot){TRF_SLOT_CONSTANT, .constant = node_at(in, v)->immediate};
    return (trf_slot){TRF_SLOT_MEMORY, .memory = in->values[v]};
}

static void run_kernel(const interpreter *in, const trf_node *node, trf_kernel kernel) {
    /* A pair's key is what its first party holds for the second. The common key is one's own. */
    int first = __builtin_ctz(node->holders), last = 31 - __builtin_clz(node->holders);
    uint8_t keys[TRF_RANDOM_KEYS][16] = {0};
    memcpy(keys[0], in->r->keys[first].pair[node->holders == TRF_PUBLIC ? first : last], 16);
    reference_kernel(&kernel, (const uint8_t(*)[16])keys, in->run);
}

static void do_element(const interpreter *in, const trf_node *node, uint64_t *out) {
    trf_opcode op = node->op;
    if (op >= TRF_OP_UNPACK && node->immediate == 64) /* left over from a message of whole words */
        return;
    trf_instruction step = {op, .dst = {TRF_SLOT_MEMORY, .memory = out},
                            .immediate = op == TRF_OP_RANDOM ? node->stream : node->immediate,
                            .view = op == TRF_OP_GATHER ? node->data : NULL};
    if (op == TRF_OP_GATHER || op == TRF_OP_UNPACK)
        step.memory = in->values[node->inputs[0]];
    else if (node->input_count)
        step.a = operand(in, node->inputs[0]);
    if (op == TRF_OP_TAKE || op == TRF_OP_BITSUM)
        step.memory = in->values[node->inputs[1]];
    else if (node->input_count == 2)
        step.b = operand(in, node->inputs[1]);
    run_kernel(in, node, (trf_kernel){TRF_KERNEL_CHAIN, .chain = {node->count, 1, 0, &step}});
}

static void do_kernel(const interpreter *in, const trf_node *node, uint64_t *out) {
    enum { MOST_INPUTS = 32 };
    const uint64_t *x[MOST_INPUTS] = {0};
    struct trf_scatter_part parts[MOST_INPUTS];
    assert_in_range(node->input_count, 1, MOST_INPUTS);
    for (uint32_t i = 0; i < node->input_count; i++)
        x[i] = in->values[node->inputs[i]];
    int64_t count = node_at(in, node->inputs[0])->count;
    trf_kernel k = {.kind = node->op};
    if (k.kind == TRF_KERNEL_SCATTER) {
        for (uint32_t i = 0; i < node->input_count; i++)
            parts[i] = (struct trf_scatter_part){x[i], (const trf_view *)node->data + i};
        k.scatter = (trf_scatter){out, node->count, node->input_count, parts};
    } else if (k.kind == TRF_KERNEL_CONTRACT) {
        k.contract = (trf_contract){out, x[0], x[1], node->data, 0};
    } else if (k.kind == TRF_KERNEL_SUM_ROWS) {
        k.sum_rows = (trf_sum_rows){out, x[0], x[1], *(const trf_lookup_shape *)node->data};
    } else if (k.kind == TRF_KERNEL_PLANES) {
        k.planes = (trf_planes){out, x[0], count, (uint32_t)node->data_bytes, node->data};
    } else if (k.kind == TRF_KERNEL_POINT_DEAL) {
        k.point_deal = (trf_point_deal){out, x[0], {x[1], x[2]}, count, (uint32_t)node->immediate};
    } else if (k.kind == TRF_KERNEL_COMPARISON_DEAL) {
        k.comparison_deal =
            (trf_comparison_deal){out, x[0], {x[1], x[2]}, count / 3, (uint32_t)node->immediate};
    } else if (k.kind == TRF_KERNEL_COMPARISON_WALK) {
        const trf_walk_shape *s = node->data;
        k.comparison_walk = (trf_comparison_walk){
            out, x[0], x[1], x[2], s->count, s->each, (uint32_t)s->bits, (uint32_t)s->side};
    } else {
        const trf_point_shape *s = node->data;
        k.point_expand = (trf_point_expand){
            out, x[0], x[1], x[2], s->count, s->rows, (uint32_t)s->bits, (uint32_t)s->side};
    }
    run_kernel(in, node, k);
}

/* What the sender keeps and what the receiver gets agree in the bits that were sent. The others are
 * spoiled here, so that a later message that depends on them shows. */
static void do_either(const interpreter *in, const trf_node *node, uint64_t *out) {
    const trf_node *got = node_at(in, node->inputs[1]);
    const uint64_t *kept = in->values[node->inputs[0]];
    bool packed = got->kind == TRF_NODE_ELEMENT;
    uint64_t sent = packed ? ((uint64_t)1 << got->immediate) - 1 : UINT64_MAX;
    for (int64_t i = 0; i < node->count; i++) {
        assert_int_equal(kept[i] & sent, in->values[node->inputs[1]][i]);
        out[i] = i % 2 ? kept[i] : kept[i] & sent;
    }
}

static void do_node(const interpreter *in, const trf_node *node, uint64_t *out) {
    size_t bytes = 8 * (size_t)node->count;
    switch (node->kind) {
    case TRF_NODE_TABLE: memcpy(out, node->data, bytes); break;
    case TRF_NODE_ELEMENT: do_element(in, node, out); break;
    case TRF_NODE_KERNEL: do_kernel(in, node, out); break;
    case TRF_NODE_SEND: memcpy(out, in->values[node->inputs[0]], node->immediate); break;
    case TRF_NODE_LOAD:
        for (int64_t i = 0; i < node->count; i++)
            out[i] = (uint64_t)ldexp(program_value(i),
                                     in->plan->ports.items[node->immediate / 3].format.frac);
        break;
    case TRF_NODE_EITHER: do_either(in, node, out); break;
    default: assert_int_not_equal(node->kind, TRF_NODE_STATE);
    }
}

typedef struct message {
    const uint8_t *bytes;
    size_t length, strip, place;
    int64_t departure, elements;
} message;

static int by_wire_order(const void *first, const void *second) {
    const message *a = first, *b = second;
    if (a->departure != b->departure)
        return a->departure < b->departure ? -1 : 1;
    if (a->elements != b->elements)
        return a->elements < b->elements ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* Whether the stream holds these messages from `offset` to its end, in bundles and strips. */
static bool stream_matches(const stream *got, size_t offset, message *messages, size_t count) {
    qsort(messages, count, sizeof *messages, by_wire_order);
    bool same = true;
    for (message *first = messages, *end = first; first < messages + count; first = end) {
        while (end < messages + count && end->departure == first->departure &&
               end->elements == first->elements)
            end++;
        while (first->length)
            for (message *m = first; m < end; m++) {
                size_t length = m->length < m->strip ? m->length : m->strip;
                assert_true(offset + length <= MOST_BYTES);
                same &= memcmp(got->bytes + offset, m->bytes, length) == 0;
                offset += length;
                m->bytes += length;
                m->length -= length;
            }
    }
    return same && offset == got->length;
}

static bool link_matches(const interpreter *in, const trf_schedule *schedule, int phase, int from,
                         int to) {
    message *messages = calloc(schedule->common.count, sizeof *messages);
    size_t count = 0;
    for (size_t at = 0; at < schedule->common.count; at++) {
        trf_vec v = schedule->common.order[at];
        const trf_node *node = node_at(in, v);
        if (node->kind != TRF_NODE_SEND || node->setup != !phase || node->sender != from ||
            node->holders != TRF_PARTY(to))
            continue;
        const trf_node *sent = node_at(in, node->inputs[0]);
        size_t strip = 4096 / 8 * (size_t)trf_node_bits(sent);
        messages[count++] = (message){(const uint8_t *)in->values[v], node->immediate, strip, at,
                                      schedule->of[from].time[v],     sent->count};
    }
    bool same = stream_matches(&in->r->received[phase][to][from], phase ? 0 : AGREEMENT_BYTES,
                               messages, count);
    free(messages);
    return same;
}

/* Computes a phase. Returns whether each link carried its messages, in order, and nothing else. */
static bool phase_matches(interpreter *in, const trf_schedule *schedule, int phase) {
    in->run = in->r->run_numbers[phase];
    for (trf_vec v = 0; v < (trf_vec)in->plan->circuit.nodes.count; v++)
        if (node_at(in, v)->setup == !phase)
            do_node(in, node_at(in, v), in->values[v]);
    bool same = true;
    for (int from = 0; from < 3; from++)
        for (int step = 1; step < 3; step++)
            same &= link_matches(in, schedule, phase, from, (from + step) % 3);
    return same;
}

static bool all_phases_match(const trf_plan *plan, const recording *r) {
    const trf_circuit *c = &plan->circuit;
    interpreter in = {plan, r, calloc(c->nodes.count, sizeof *in.values), 0};
    for (size_t v = 0; v < c->nodes.count; v++)
        in.values[v] = calloc((size_t)c->nodes.items[v].count + 1, 8);
    trf_schedule schedule;
    assert_int_equal(trf_schedule_make(c, &schedule, NULL), TRF_OK);
    bool same = true;
    for (int phase = 0; phase < PHASES; phase++)
        same &= phase_matches(&in, &schedule, phase);
    trf_schedule_free(&schedule);
    for (size_t v = 0; v < c->nodes.count; v++)
        free(in.values[v]);
    free(in.values);
    return same;
}

static void compare_wire(trf_rounding rounding) {
    recording *r = calloc(1, sizeof *r);
    assert_non_null(r);
    r->graph = graph_of(everything, TRF_PUBLIC);
    const trf_options options = *TRF_OPTIONS(.rounding = rounding, .threads = 1, .seed = 5);
    trf_error error = {0};
    if (test_parties(TEST_SECURE, &options, play, r, &error))
        fail_msg("%s", error.message);

    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(&options, parties, NULL), TRF_OK);
    trf_plan *plan = trf_compile(parties[0], r->graph);
    assert_non_null(plan);
    assert_true(plan->cost.bytes > 100000 && plan->cost.setup_bytes > 5000);
    assert_true(all_phases_match(plan, r));
    r->received[2][1][2].bytes[777] ^= 1;
    assert_false(all_phases_match(plan, r));

    trf_plan_free(plan);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
    trf_graph_free(r->graph);
    free(r);
}

static void every_byte_sent_is_the_circuits(void **state) {
    (void)state;
    compare_wire(TRF_ROUNDING_RANDOM);
}

static void the_same_holds_with_exact_rounding(void **state) {
    (void)state;
    compare_wire(TRF_ROUNDING_EXACT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_sent_is_the_circuits),
                                       cmocka_unit_test(the_same_holds_with_exact_rounding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
