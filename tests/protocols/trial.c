#include "protocols/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "mpc_ops/lowering.h"
#include "runtime/plan.h"

/* ---- Operands ---- */

uint64_t low_bits(uint64_t word, int bits) {
    return bits < 64 ? word & (BIT(bits) - 1) : word;
}

void start(trial *t, primitive *apply, int bits) {
    t->apply = apply;
    t->bits = bits;
    t->x.count = t->y.count = 0;
}

void add(trial *t, operand *x, uint64_t value, uint64_t l) {
    assert_true(x->count < MOST);
    size_t i = x->count++;
    uint64_t la = i % 3 == 2 ? test_word(&t->random) : 0 - (uint64_t)(i % 3);
    x->values[i] = value;
    x->slots[0][i] = 0 - la;
    x->slots[1][i] = value + l;
    x->slots[2][i] = la - l;
}

void add_masked(trial *t, operand *x, uint64_t value, int edge) {
    const uint64_t words[MASKS / 2] = {
        0, UINT64_MAX, BIT(edge), BIT(edge) - 1, BIT(63), BIT(62) - 1, test_word(&t->random)};
    for (size_t i = 0; i < LENGTH(words); i++) {
        add(t, x, value, words[i]);
        add(t, x, value, words[i] - value);
    }
}

void add_random(trial *t, operand *x, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t value = test_word(&t->random);
        add(t, x, value, test_word(&t->random));
    }
}

/* ---- Running ---- */

static trf_share share_of(trf_lowering *l, const trial *t, int i) {
    const operand *x = i ? &t->y : &t->x;
    int64_t count = (int64_t)x->count;
    trf_vec words = trf_vec_table(l->c, x->values, count);
    if (t->source == IN_CLEAR)
        return trf_share_public(words, count);
    if (t->source < FED)
        return l->protocol->input(l->c, words, count, t->source);
    trf_secret fed = trf_aby3_unwrap(l->values[l->node->inputs[i]->id].share);
    if (t->source == DOUBLED)
        fed = trf_aby3_times(l->c, fed, trf_vec_word(l->c, 2));
    if (t->source == IN_THREE_PARTS)
        fed =
            (trf_secret){TRF_PARTS, count,
                         .c = {fed.c[0], trf_vec_neg(l->c, fed.c[2]), trf_vec_neg(l->c, fed.c[1])}};
    if (t->source != FED)
        fed = trf_aby3_as(l->c, fed, TRF_PARTS);
    fed.doubled = t->source == DOUBLED;
    return trf_aby3_wrap(l->c, fed);
}

static trf_value lower(trf_lowering *l, const trf_tensor *node) {
    const trial *t = *(const trial *const *)node->attributes;
    l->c->round_bytes = t->price * (int64_t)t->x.count;
    trf_share x[2];
    for (int i = 0; i < 2; i++)
        x[i] = share_of(l, t, i);
    trf_share y = t->apply(l->c, t->source == IN_CLEAR ? &trf_plain : l->protocol, x, t);
    y.secret = t->source != IN_CLEAR;
    return (trf_value){.share = y, .bound = t->bits - 3};
}

static trf_status feed(trf_plan *plan, const char *name, const operand *x) {
    int self = plan->party->number;
    return trf_feed_shares(plan, name, x->slots[self], x->slots[(self + 1) % 3], x->count);
}

/* It takes the result from the plan's last port, because trf_read would round it to doubles. */
static trf_status play(trf_party *party, void *user) {
    trial *t = user;
    trf_plan *plan = trf_compile(party, t->graph);
    if (!plan)
        return party->error.status;
    trf_status status = feed(plan, "x", &t->x);
    if (!status)
        status = feed(plan, "y", &t->y);
    if (!status)
        status = trf_run(plan);
    if (!status && party->number == t->recipient) {
        const trf_port *port = &plan->ports.items[plan->ports.count - 1];
        memcpy(t->result, port->results[0], t->x.count * sizeof *t->result);
        t->bytes = plan->cost.bytes;
        t->rounds = plan->cost.rounds;
    }
    trf_plan_free(plan);
    return status;
}

void run(trial *t, int source) {
    static const trf_op op = {.name = "primitive", .flags = TRF_EXACT, .lower = lower};
    if (!t->y.count)
        add_random(t, &t->y, 1);
    t->source = source;
    t->recipient = (int)(test_word(&t->random) % 3);
    trf_graph *g = t->graph = trf_graph_new();
    trf_shape shape = TRF_SHAPE((int64_t)t->x.count);
    trf_tensor *x = trf_input_shared(g, "x", shape, TRF_INTEGER, 0, false);
    trf_tensor *y = trf_input_shared(g, "y", TRF_SHAPE((int64_t)t->y.count), TRF_INTEGER, 0, false);
    trf_kind kind = t->bits == 1 ? TRF_BIT : TRF_INTEGER;
    trf_output(trf_apply(&op, TRF_INPUTS(x, y), shape, kind, (const void *)&t, sizeof(void *)),
               "result", TRF_PARTY(t->recipient));
    trf_error error = {0};
    trf_options options = *TRF_OPTIONS(.seed = t->random, .threads = 1, .rounding = t->rounding);
    trf_status status = test_parties(TEST_SECURE, &options, play, t, &error);
    trf_graph_free(g);
    if (status)
        fail_msg("%s", error.message);
}

void expect(const trial *t, size_t i, bool right) {
    if (!right)
        fail_msg("source %d, price %" PRId64 ", low %d, width %d, shift %d, factor %" PRIu64
                 ": %#" PRIx64 " under m = %#" PRIx64 " gave %#" PRIx64,
                 t->source, t->price, t->low, t->width, t->shift, t->factor, t->x.values[i],
                 t->x.slots[1][i], t->result[i]);
}

void check(trial *t, int source, judge *is_right) {
    static const int64_t prices[] = {1 << 16, 40, 4, 0};
    for (size_t k = source == IN_CLEAR ? LENGTH(prices) - 1 : 0; k < LENGTH(prices); k++) {
        t->price = prices[k];
        run(t, source);
        for (size_t i = 0; i < t->x.count; i++)
            expect(t, i, is_right(t, i));
    }
}

void check_all_sources(trial *t, judge *is_right) {
    for (int source = 0; source < SOURCES; source++)
        check(t, source, is_right);
}

void check_all_and_doubled(trial *t, judge *is_right) {
    check_all_sources(t, is_right);
    check(t, DOUBLED, is_right);
    check(t, IN_THREE_PARTS, is_right);
}

bool is_exact(const trial *t) {
    return t->rounding == TRF_ROUNDING_EXACT || t->source == IN_CLEAR;
}

int make_trial(void **state) {
    trial *t = *state = calloc(1, sizeof *t);
    if (t)
        t->random = 1;
    return !t;
}

int make_exact_trial(void **state) {
    if (make_trial(state))
        return 1;
    ((trial *)*state)->rounding = TRF_ROUNDING_EXACT;
    return 0;
}

int free_trial(void **state) {
    free(*state);
    return 0;
}
