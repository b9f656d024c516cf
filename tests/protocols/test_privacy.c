/* What each party receives, for fixed inputs, over many runs.
 *
 * Each party's own keys are held still while those that it lacks vary, so a message whose only pad
 * is known to its receiver shows as constant. One test removes a pad to show that it does. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocols/programs.h"
#include "runtime/plan.h"
#include "support/parties.h"
#include "support/testing.h"

enum { RUNS = 96, MOST_BYTES = 1 << 19 };

/* ---- Recording one party's view ---- */

typedef struct view {
    uint8_t bytes[RUNS][MOST_BYTES];
    size_t length, lengths[RUNS];
    int run;
    int64_t filler; /* bits that only fill up the last bytes of messages */
} view;

static void record(void *user, int peer, const void *data, size_t bytes) {
    (void)peer;
    view *v = user;
    if (v->length + bytes <= MOST_BYTES)
        memcpy(v->bytes[v->run] + v->length, data, bytes);
    v->length += bytes;
}

typedef struct experiment {
    trf_graph *graph;
    int watcher;
    bool vary_own_keys;
    trf_rounding rounding;
    int sabotage; /* 0, or which of the pads that hide messages to the watcher is removed */
    view *view;
} experiment;

/* Makes the n-th pad that the watcher lacks one that it has: it then comes from the common key. */
static void expose_pad(trf_plan *plan, int watcher, int n) {
    for (size_t v = 0; v < plan->circuit.nodes.count; v++) {
        trf_node *node = &plan->circuit.nodes.items[v];
        if (node->kind == TRF_NODE_ELEMENT && node->op == TRF_OP_RANDOM &&
            !(node->holders & TRF_PARTY(watcher)) && --n == 0)
            node->holders = TRF_PUBLIC;
    }
}

/* Replays one run number with a new key between the two parties other than the watcher. */
static trf_status rekey(trf_party *party, int watcher, int run, uint64_t runs) {
    int self = party->number;
    uint8_t keys[TRF_RANDOM_KEYS][16] = {0};
    memcpy(keys, party->keys.pair, sizeof party->keys.pair);
    if (self != watcher)
        keys[3 - self - watcher][0] ^= (uint8_t)(run + 1);
    party->runs = runs;
    return party->device->ops->set_keys(party->device, (const uint8_t(*)[16])keys, &party->error);
}

static int64_t filler_bits(const trf_circuit *c, int watcher) {
    trf_schedule schedule;
    int64_t bits = 0;
    if (trf_schedule_make(c, &schedule, NULL))
        return -1;
    for (size_t at = 0; at < schedule.common.count; at++) {
        const trf_node *node = trf_node_of(c, schedule.common.order[at]);
        if (node->kind != TRF_NODE_SEND || node->setup || node->holders != TRF_PARTY(watcher))
            continue;
        const trf_node *packed = trf_node_of(c, node->inputs[0]);
        if (packed->kind == TRF_NODE_ELEMENT && packed->op == TRF_OP_PACK)
            bits += 8 * (int64_t)node->immediate - packed->count * (int64_t)packed->immediate;
    }
    trf_schedule_free(&schedule);
    return bits;
}

static trf_status watch(trf_party *party, void *user) {
    const experiment *e = user;
    trf_plan *plan = trf_compile(party, e->graph);
    if (plan && e->sabotage)
        expose_pad(plan, e->watcher, e->sabotage);
    trf_status status = feed_program(party, plan);
    if (!status)
        status = trf_setup(plan);
    bool watching = plan && !status && party->number == e->watcher;
    if (watching) {
        trf_channel_watch(party->channel, record, e->view);
        e->view->filler = filler_bits(&plan->circuit, e->watcher);
    }
    uint64_t runs = party->runs;
    for (int run = 0; !status && run < RUNS; run++) {
        if (!e->vary_own_keys)
            status = rekey(party, e->watcher, run, runs);
        if (watching) {
            e->view->run = run;
            e->view->length = 0;
        }
        if (!status)
            status = trf_run(plan);
        if (watching)
            e->view->lengths[run] = e->view->length;
    }
    if (watching && !status)
        trf_channel_watch(party->channel, NULL, NULL);
    trf_plan_free(plan);
    return status;
}

/* ---- Statistics ---- */

/* Takes out the bytes whose top bits are never set. Returns whether those bits are as many as
 * the filler. */
static bool drop_filler(view *v) {
    size_t kept = 0;
    int64_t unused = 0;
    for (size_t at = 0; at < v->length; at++) {
        unsigned seen = 0;
        for (int run = 0; run < RUNS; run++)
            seen |= v->bytes[run][kept] = v->bytes[run][at];
        unused += 8 - __builtin_popcount(seen);
        kept += seen == 255;
    }
    v->length = kept;
    return unused == v->filler;
}

/* Every bit is set in about half of the runs. 96 fair coins stay within 14 to 82 heads, but for
 * a chance of 1e-13. */
static bool bits_are_fair(const view *v) {
    for (size_t at = 0; at < v->length; at++)
        for (int bit = 0; bit < 8; bit++) {
            int ones = 0;
            for (int run = 0; run < RUNS; run++)
                ones += v->bytes[run][at] >> bit & 1;
            if (ones < 14 || ones > RUNS - 14)
                return false;
        }
    return true;
}

/* All byte values are about as frequent: chi-squared with 255 degrees, within 7 deviations. */
static bool bytes_are_even(const view *v) {
    double counts[256] = {0}, expected = (double)v->length * RUNS / 256, chi = 0;
    for (int run = 0; run < RUNS; run++)
        for (size_t at = 0; at < v->length; at++)
            counts[v->bytes[run][at]]++;
    for (int i = 0; i < 256; i++)
        chi += (counts[i] - expected) * (counts[i] - expected) / expected;
    return fabs(chi - 255) < 7 * sqrt(2 * 255);
}

static int compare_words(const void *a, const void *b) {
    return memcmp(a, b, 8);
}

/* No pad serves twice: no word's change between two runs, as a sum or bit by bit, recurs. */
static bool changes_are_unrelated(const view *v) {
    size_t count = v->length / 8, used = 0;
    uint64_t *changes = calloc(2 * count + 1, 8);
    for (size_t i = 0; i < count; i++) {
        uint64_t a, b;
        memcpy(&a, v->bytes[0] + 8 * i, 8);
        memcpy(&b, v->bytes[1] + 8 * i, 8);
        uint64_t difference = a - b < b - a ? a - b : b - a;
        changes[used++] = difference;
        if ((a ^ b) != difference)
            changes[used++] = a ^ b;
    }
    qsort(changes, used, 8, compare_words);
    bool unrelated = true;
    for (size_t i = 1; i < used; i++)
        unrelated &= changes[i] != changes[i - 1];
    free(changes);
    return unrelated;
}

/* Sets `received` to the bytes of one run. */
static bool looks_uniform(experiment e, size_t *received) {
    trf_error error = {0};
    e.view = calloc(1, sizeof *e.view);
    if (test_parties(TEST_SECURE, TRF_OPTIONS(.seed = 7, .rounding = e.rounding), watch, &e,
                     &error))
        fail_msg("%s", error.message);
    *received = e.view->length;
    assert_true(e.view->length <= MOST_BYTES);
    for (int run = 0; run < RUNS; run++)
        assert_int_equal(e.view->lengths[run], e.view->length);
    bool uniform = !e.view->length || (drop_filler(e.view) && bits_are_fair(e.view) &&
                                       bytes_are_even(e.view) && changes_are_unrelated(e.view));
    free(e.view);
    return uniform;
}

/* ---- Views ---- */

static void received_bytes_are_uniform_given_the_receivers_keys(void **state) {
    (void)state;
    trf_graph *g = graph_of(everything, 0);
    for (int i = 0; i < 2 * 3; i++) {
        size_t received;
        experiment e = {.graph = g, .watcher = i % 3, .rounding = (trf_rounding)(i / 3)};
        assert_true(looks_uniform(e, &received));
        assert_true(received > 10000);
    }
    trf_graph_free(g);
}

static void the_same_shares_give_new_messages_in_each_run(void **state) {
    (void)state;
    trf_graph *g = graph_of(everything, 0);
    for (int watcher = 0; watcher < 3; watcher++) {
        size_t received;
        experiment e = {.graph = g, .watcher = watcher, .vary_own_keys = true};
        assert_true(looks_uniform(e, &received));
    }
    trf_graph_free(g);
}

/* The first pad that party 1 lacks hides party 0's input. */
static void a_pad_that_the_receiver_has_is_caught(void **state) {
    (void)state;
    trf_graph *g = graph_of(product_and_relu, 0);
    size_t received;
    assert_true(looks_uniform((experiment){.graph = g, .watcher = 1}, &received));
    assert_false(looks_uniform((experiment){.graph = g, .watcher = 1, .sabotage = 1}, &received));
    trf_graph_free(g);
}

/* ---- Shares that are handed out ---- */

typedef struct handout {
    trf_tensor *(*build)(trf_tensor *x);
    bool once;
    uint64_t firsts[2][3][PROGRAM_COUNT]; /* by run and party */
} handout;

static trf_status hand_out(trf_party *party, void *user) {
    handout *h = user;
    trf_graph *g = trf_graph_new();
    trf_output_shared(
        h->build(trf_input_shared(g, "x", TRF_SHAPE(PROGRAM_COUNT), TRF_REAL, 18, h->once)), "y");
    trf_plan *plan = trf_compile(party, g);
    uint64_t zeros[PROGRAM_COUNT] = {0}, second[PROGRAM_COUNT];
    trf_status status = trf_feed_shares(plan, "x", zeros, zeros, PROGRAM_COUNT);
    for (int run = 0; !status && run < 2; run++) {
        status = trf_run(plan);
        if (!status)
            status = trf_read_shares(plan, "y", h->firsts[run][party->number], second,
                                     PROGRAM_COUNT, NULL);
    }
    trf_plan_free(plan);
    trf_graph_free(g);
    return status;
}

/* A truncation alone would pass the low bits of one share through. */
static trf_tensor *quarter(trf_tensor *x) {
    return trf_scale(x, 0.25);
}

/* The factor alone would leave every share even. */
static trf_tensor *twice_relu(trf_tensor *x) {
    return trf_scale(trf_relu(x), 2);
}

static void shared_outputs_are_new_in_every_run_down_to_their_lowest_bits(void **state) {
    (void)state;
    trf_tensor *(*const builds[])(trf_tensor *) = {quarter, trf_relu, twice_relu};
    for (int i = 0; i < 2 * 3; i++) {
        handout h = {builds[i / 2], .once = i % 2};
        assert_int_equal(test_parties(TEST_SECURE, NULL, hand_out, &h, &(trf_error){0}), TRF_OK);
        for (int p = 0; p < 3; p++) {
            uint64_t changed = 0;
            for (int k = 0; k < PROGRAM_COUNT; k++)
                changed |= h.firsts[0][p][k] ^ h.firsts[1][p][k];
            assert_int_equal(changed, UINT64_MAX);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_outputs_are_new_in_every_run_down_to_their_lowest_bits),
        cmocka_unit_test(received_bytes_are_uniform_given_the_receivers_keys),
        cmocka_unit_test(the_same_shares_give_new_messages_in_each_run),
        cmocka_unit_test(a_pad_that_the_receiver_has_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
