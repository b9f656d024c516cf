/* The privacy checker reads the circuit, so the bytes that the parties send must be the circuit's.
 * An interpreter that knows all keys and inputs computes every node in turn, with none of the
 * library's layout, fusion or kernels. Its messages are compared with what each party receives. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocols/programs.h"
#include "runtime/plan.h"
#include "support/interpreter.h"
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

/* ---- What they should have received ---- */

typedef struct replay {
    interpreter in;
    const trf_plan *plan;
    const recording *r;
    uint64_t run;
} replay;

static void draw_pad(const replay *p, const trf_node *node, uint64_t *out) {
    /* A pair's key is what its first party holds for the second. The common key is one's own. */
    int first = __builtin_ctz(node->holders), last = 31 - __builtin_clz(node->holders);
    uint8_t keys[TRF_RANDOM_KEYS][16] = {0};
    memcpy(keys[0], p->r->keys[first].pair[node->holders == TRF_PUBLIC ? first : last], 16);
    trf_instruction step = {TRF_OP_RANDOM, .dst = {TRF_SLOT_MEMORY, .memory = out},
                            .immediate = node->stream};
    reference_kernel(&(trf_kernel){TRF_KERNEL_CHAIN, .chain = {node->count, 1, 0, &step}},
                     (const uint8_t(*)[16])keys, p->run);
}

static void give_source(void *user, const trf_node *node, uint64_t *out) {
    const replay *p = user;
    assert_int_not_equal(node->kind, TRF_NODE_STATE);
    if (trf_node_is_pad(node))
        draw_pad(p, node, out);
    for (int64_t i = 0; node->kind == TRF_NODE_LOAD && i < node->count; i++)
        out[i] = (uint64_t)ldexp(program_value(i),
                                 p->plan->ports.items[node->immediate / 3].format.frac);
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

static bool link_matches(const replay *p, const trf_schedule *schedule, int phase, int from,
                         int to) {
    message *messages = calloc(schedule->common.count, sizeof *messages);
    size_t count = 0;
    for (size_t at = 0; at < schedule->common.count; at++) {
        trf_vec v = schedule->common.order[at];
        const trf_node *node = trf_node_of(schedule->circuit, v);
        if (node->kind != TRF_NODE_SEND || node->setup != !phase || node->sender != from ||
            node->holders != TRF_PARTY(to))
            continue;
        const trf_node *sent = trf_node_of(schedule->circuit, node->inputs[0]);
        size_t strip = 4096 / 8 * (size_t)trf_node_bits(sent);
        messages[count++] = (message){(const uint8_t *)p->in.values[v], node->immediate, strip, at,
                                      schedule->of[from].time[v],       sent->count};
    }
    bool same = stream_matches(&p->r->received[phase][to][from], phase ? 0 : AGREEMENT_BYTES,
                               messages, count);
    free(messages);
    return same;
}

/* Computes a phase. Returns whether each link carried its messages, in order, and nothing else. */
static bool phase_matches(replay *p, const trf_schedule *schedule, int phase) {
    p->run = p->r->run_numbers[phase];
    interpret(&p->in, !phase, give_source, p);
    bool same = true;
    for (int from = 0; from < 3; from++)
        for (int step = 1; step < 3; step++)
            same &= link_matches(p, schedule, phase, from, (from + step) % 3);
    return same;
}

static bool all_phases_match(const trf_plan *plan, const recording *r) {
    const trf_circuit *c = &plan->circuit;
    replay p = {interpreter_of(c), plan, r, 0};
    trf_schedule schedule;
    assert_int_equal(trf_schedule_make(c, &schedule, NULL), TRF_OK);
    bool same = true;
    for (int phase = 0; phase < PHASES; phase++)
        same &= phase_matches(&p, &schedule, phase);
    trf_schedule_free(&schedule);
    interpreter_free(&p.in);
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
