/* The privacy checker refuses a circuit that breaks any of its rules. Each sabotage is an op or a
 * protocol with one mistake, compiled as any other, beside its twin that has none. */
#include <stdlib.h>
#include <string.h>

#include "mpc_ops/lowering.h"
#include "plan/privacy.h"
#include "protocols/aby3/aby3.h"
#include "protocols/programs.h"
#include "runtime/plan.h"
#include "support/testing.h"

enum { COUNT = PROGRAM_COUNT, A_AND_D = TRF_PARTY(TRF_A) | TRF_PARTY(TRF_D) };

typedef enum mistake {
    NONE,
    NO_PAD,
    REUSED_PAD,
    HELD_PAD,
    COMMON_PAD,
    SETUP_PAD,
    PAD_INSIDE,
    PRODUCT_WITH_PAD,
    LONG_MESSAGE,
    REUSED_SEED,
    HELD_SEEDS,
    SWAPPED_SEEDS,
    SETUP_SEED,
    SEED_IN_POINT,
    UNDECLARED_REVEAL,
    UNDECLARED_OUTPUT,
    WIDE_REVEAL,
    WIDER_THAN_DECLARED,
    PART_OF_A_REVEAL,
    TWO_MISSING_PARTS
} mistake;

/* ---- Sabotage. A knows `secret`, and sends B something that B then needs. ---- */

static trf_vec to_b(trf_circuit *c, trf_vec v) {
    return trf_vec_send(c, v, trf_node_of(c, v)->count, 64, TRF_A, TRF_B, true);
}

static trf_vec pad_from_setup(trf_circuit *c, int64_t count) {
    c->setup = true;
    trf_vec pad = trf_vec_random(c, A_AND_D, count);
    c->setup = false;
    return pad;
}

static trf_vec padded(trf_circuit *c, trf_vec secret, mistake m) {
    trf_vec square = trf_vec_mul(c, secret, secret);
    trf_parties holders = m == HELD_PAD     ? TRF_PARTY(TRF_A) | TRF_PARTY(TRF_B)
                          : m == COMMON_PAD ? TRF_PUBLIC
                                            : A_AND_D;
    trf_vec pad = m == SETUP_PAD ? pad_from_setup(c, COUNT) : trf_vec_random(c, holders, COUNT);
    trf_vec second_pad = m == REUSED_PAD ? pad : trf_vec_random(c, A_AND_D, COUNT);
    trf_vec first = trf_vec_add(c, secret, pad);
    if (m == NO_PAD)
        first = square;
    if (m == PAD_INSIDE)
        first = trf_vec_sub(c, first, pad);
    if (m == PRODUCT_WITH_PAD)
        first = trf_vec_mul(c, secret, pad);
    if (m == LONG_MESSAGE)
        return trf_vec_gather(c, trf_vec_send(c, first, COUNT + 1, 64, TRF_A, TRF_B, true),
                              &(trf_view){1, 1, {{COUNT, 1}}});
    first = to_b(c, first);
    return trf_vec_add(c, first, to_b(c, trf_vec_xor(c, square, second_pad)));
}

static bool for_comparisons; /* which kind of key is dealt */

static trf_vec deal_keys(trf_circuit *c, trf_vec points, const trf_vec seeds[2]) {
    if (!for_comparisons)
        return trf_vec_point_deal(c, points, COUNT, seeds, 4);
    return trf_vec_comparison_deal(c, points, seeds, 4);
}

static trf_vec point_keys(trf_circuit *c, trf_vec secret, mistake m) {
    const trf_parties a_and_b = TRF_PARTY(TRF_A) | TRF_PARTY(TRF_B);
    trf_vec points[] = {secret, trf_vec_mul(c, secret, secret)}, seeds[2] = {0}, sum = TRF_ZERO;
    const trf_view words = {2, 0, {{for_comparisons ? 3 : 1, 0}, {COUNT, 1}}};
    trf_vec lacked[2];
    for (int i = 0; i < 2; i++)
        points[i] = trf_vec_gather(c, points[i], &words);
    for (int i = 0; i < 2; i++)
        lacked[i] = trf_vec_random(c, A_AND_D, 2L * COUNT);
    for (int i = 0; i < 2; i++) {
        seeds[0] = trf_vec_random(c, a_and_b, 2L * COUNT);
        if (m == SETUP_SEED)
            seeds[1] = pad_from_setup(c, 2L * COUNT);
        else if (m != REUSED_SEED || i == 0)
            seeds[1] = trf_vec_random(c, m == HELD_SEEDS ? TRF_PUBLIC : A_AND_D, 2L * COUNT);
        if (m == SWAPPED_SEEDS) /* each message claims a seed of its own, but the two cancel */
            memcpy(seeds, (trf_vec[]){lacked[i], lacked[!i]}, sizeof seeds);
        if (m == SEED_IN_POINT)
            points[i] = trf_vec_gather(c, seeds[1], &words);
        trf_vec keys = to_b(c, deal_keys(c, points[i], seeds));
        sum = trf_vec_add(c, sum, trf_vec_gather(c, keys, &(trf_view){1, 0, {{COUNT, 1}}}));
    }
    return sum;
}

/* ---- Sabotage of the reveal of the plan's one output, which is B's ---- */

static mistake chosen;

static trf_vec bad_reveal(trf_circuit *c, trf_share x, int bits, int to) {
    trf_masking masking = trf_mask(c, trf_aby3_unwrap(x), 64);
    if (chosen == TWO_MISSING_PARTS) { /* their difference is the output, but each says more */
        trf_vec other = trf_vec_mul(c, masking.l, masking.l);
        trf_vec first = trf_vec_send(c, other, x.count, bits, TRF_D, to, false);
        other = trf_vec_add(c, other, masking.l);
        trf_vec second = trf_vec_send(c, other, x.count, bits, TRF_D, to, false);
        return trf_vec_low(c, trf_vec_sub(c, trf_vec_add(c, masking.m, first), second), bits);
    }
    if (chosen == PART_OF_A_REVEAL) { /* the output repeats only the message's first word */
        trf_vec l = trf_vec_send(c, masking.l, x.count, bits, TRF_D, to, false);
        l = trf_vec_gather(c, l, &(trf_view){1, 0, {{x.count, 0}}});
        return trf_vec_low(c, trf_vec_sub(c, masking.m, l), bits);
    }
    int sent = bits + (chosen == WIDE_REVEAL || chosen == WIDER_THAN_DECLARED);
    masking.l = trf_vec_send(c, masking.l, x.count, sent, TRF_D, to, false);
    c->messages.count--; /* or the compiler would trim the bit that nobody reads */
    return trf_vec_low(c, trf_vec_sub(c, masking.m, masking.l),
                       chosen == WIDE_REVEAL ? bits : sent);
}

static trf_value lower(trf_lowering *l, const trf_tensor *node) {
    static trf_protocol sabotaged;
    (void)node;
    trf_circuit *c = l->c;
    trf_value x = trf_operand(l, 0);
    trf_secret shared = trf_aby3_unwrap(x.share);
    trf_vec secret = trf_vec_sub(c, shared.c[0], shared.c[1]);
    trf_vec at_b = padded(c, secret, chosen);
    at_b = trf_vec_add(c, at_b, point_keys(c, secret, chosen));
    if (chosen == UNDECLARED_REVEAL || chosen == UNDECLARED_OUTPUT) {
        trf_vec revealed = l->protocol->reveal(c, x.share, 64, TRF_B);
        at_b = trf_vec_add(c, at_b, revealed);
        if (chosen == UNDECLARED_OUTPUT)
            trf_vec_save(c, TRF_RESULT_REVEAL, revealed, COUNT, TRF_PARTY(TRF_B), 0);
    }
    x.share = l->protocol->input(c, at_b, COUNT, TRF_B);
    x.share.secret = true;
    sabotaged = *l->protocol;
    sabotaged.reveal = bad_reveal;
    l->protocol = &sabotaged;
    return x;
}

/* ---- Compiling ---- */

typedef struct fixture {
    trf_party *parties[3];
    trf_plan *plan;
} fixture;

static void compile(fixture *f, trf_graph *g) {
    trf_plan_free(f->plan);
    f->plan = trf_compile(f->parties[0], g);
    trf_graph_free(g);
}

/* The revealed value comes from B, but is masked by A too: so B lacks a part of it. */
static void compile_with(fixture *f, mistake m) {
    static const trf_op op = {.name = "sabotage", .lower = lower};
    chosen = m;
    trf_graph *g = trf_graph_new();
    trf_tensor *a = trf_input(g, "a", TRF_SHAPE(COUNT), TRF_PARTY(TRF_A));
    trf_graph_layer(g, "suspect");
    trf_tensor *y = trf_apply(&op, TRF_INPUTS(a), a->shape, TRF_REAL, NULL, 0);
    trf_output(trf_add(y, a), "y", TRF_PARTY(TRF_B));
    compile(f, g);
}

static void the_twin_without_a_mistake_passes(void **state) {
    fixture *f = *state;
    compile_with(f, NONE);
    assert_non_null(f->plan);
    trf_privacy privacy = {.size = sizeof privacy};
    trf_plan_privacy(f->plan, &privacy);
    assert_int_equal(privacy.run.padded, 3); /* A's input, and the two of padded() */
    assert_int_equal(privacy.run.point_keys, 2);
    assert_int_equal(privacy.run.reveals, 1);
    assert_int_equal(privacy.setup.padded + privacy.setup.point_keys + privacy.setup.reveals, 0);
}

static void each_mistake_is_refused_for_its_own_reason(void **state) {
    static const char *const reasons[] = {[NO_PAD] = "message to party 1 has no pad of its own",
                                          [REUSED_PAD] = "a pad that another message uses",
                                          [HELD_PAD] = "a pad that its receiver holds",
                                          [COMMON_PAD] = "a pad that its receiver holds",
                                          [SETUP_PAD] = "a pad from the setup",
                                          [PAD_INSIDE] = "not newer than what it hides",
                                          [PRODUCT_WITH_PAD] = "has no pad of its own",
                                          [LONG_MESSAGE] = "not as long as its payload",
                                          [REUSED_SEED] = "a pad that another message uses",
                                          [HELD_SEEDS] = "a pad that its receiver holds",
                                          [SWAPPED_SEEDS] = "no random seed of its own",
                                          [SETUP_SEED] = "a pad from the setup",
                                          [SEED_IN_POINT] = "not newer than what it hides",
                                          [UNDECLARED_REVEAL] = "a pad that another message uses",
                                          [UNDECLARED_OUTPUT] = "result at party 1 is not declared",
                                          [WIDE_REVEAL] = "wider than the output",
                                          [WIDER_THAN_DECLARED] = "wider than the output",
                                          [PART_OF_A_REVEAL] = "a message to party 1",
                                          [TWO_MISSING_PARTS] =
                                              "has no pad of its own, and is no part of an output"};
    fixture *f = *state;
    for (mistake m = NO_PAD; m <= TWO_MISSING_PARTS; m++) {
        compile_with(f, m);
        const trf_error *error = trf_party_error(f->parties[0]);
        if (f->plan || !strstr(error->message, reasons[m]))
            fail_msg("mistake %d: '%s'", (int)m, error->message);
        assert_int_equal(error->status, TRF_ERROR_INTERNAL);
        assert_int_not_equal(trf_run(f->plan), TRF_OK);
    }
    compile_with(f, HELD_PAD);
    assert_non_null(strstr(trf_party_error(f->parties[0])->message, "will not run: suspect: "));
}

static void comparison_keys_are_held_to_the_same_rule(void **state) {
    for_comparisons = true;
    the_twin_without_a_mistake_passes(state);
    each_mistake_is_refused_for_its_own_reason(state);
    for_comparisons = false;
}

/* A secret index that is the constant 0 is looked up in the setup and in the run, in either order,
 * beside an index of which some components are that constant. */
static void lookups_of_constants_pass_in_either_phase(void **state) {
    static const double values[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    for (int order = 0; order < 3; order++) {
        trf_graph *g = trf_graph_new();
        trf_shape two = TRF_SHAPE(2);
        trf_tensor *never = trf_constant(g, TRF_SCALAR, TRF_BOOL, &(uint8_t){0});
        trf_tensor *w = trf_weight(g, "w", two, TRF_PARTY(0), TRF_F64, values);
        trf_tensor *v = trf_weight(g, "v", two, TRF_PARTY(1), TRF_F64, values);
        trf_tensor *ids = trf_input_kind(g, "ids", two, TRF_PARTY(0), TRF_INTEGER);
        trf_tensor *zero = trf_integer(g, 0);
        trf_tensor *indices[] = {ids, trf_where(never, trf_floor(trf_relu(trf_add(w, v))), zero),
                                 trf_where(never, trf_relu(ids), zero)};
        for (int i = 0; i < 3; i++) {
            int k = (order + i) % 3;
            trf_tensor *table =
                trf_weight(g, "table", TRF_SHAPE(k ? 9 : 4), TRF_PARTY(2), TRF_F64, values);
            trf_output(trf_gather(table, indices[k], 0), (char[]){(char)('a' + k), 0}, TRF_PUBLIC);
        }
        fixture *f = *state;
        compile(f, g);
        if (!f->plan)
            fail_msg("order %d: %s", order, trf_party_error(f->parties[0])->message);
    }
}

/* ---- Changing one node of a real circuit at a time ---- */

typedef struct recheck {
    trf_schedule schedule;
    trf_declaration declared[64];
    const trf_plan *plan;
} recheck;

static bool passes(const recheck *r) {
    trf_privacy counts = {0};
    trf_error error = {0};
    return !trf_privacy_check(&r->schedule, r->declared, 64, r->plan->graph->layers.items, &counts,
                              &error);
}

static void no_pad_of_a_real_plan_can_be_spoiled(void **state) {
    fixture *f = *state;
    compile(f, graph_of(everything, 0));
    assert_non_null(f->plan);
    trf_circuit *c = &f->plan->circuit;
    recheck r = {.plan = f->plan};
    assert_int_equal(trf_schedule_make(c, &r.schedule, NULL), TRF_OK);
    assert_true(3 * f->plan->ports.count <= 64);
    for (size_t k = 1; k <= 6; k++) /* the guard's bit is the last port, after the result */
        r.declared[3 * f->plan->ports.count - k] =
            (trf_declaration){TRF_RESULT_SHARE, TRF_PUBLIC, k <= 3 ? 1 : COUNT, 0};
    assert_true(passes(&r));

    uint64_t exposed = 0, moved = 0;
    for (size_t v = 0; v < c->nodes.count; v++) {
        trf_node *pad = &c->nodes.items[v], kept = *pad;
        if (pad->kind != TRF_NODE_ELEMENT || pad->op != TRF_OP_RANDOM)
            continue;
        pad->holders = TRF_PUBLIC;
        exposed += !passes(&r);
        *pad = kept;
        pad->setup = !pad->setup;
        moved += !passes(&r);
        *pad = kept;
        pad->stream -= pad->stream > 0;
        assert_true(kept.stream == 0 || !passes(&r));
        *pad = kept;
    }
    trf_schedule_free(&r.schedule);
    /* Each message has one pad or seed, which is no other's. */
    trf_privacy p = {.size = sizeof p};
    trf_plan_privacy(f->plan, &p);
    assert_true(p.run.padded > 300 && p.setup.padded > 10);
    /* The second lookup's index has an owner. Four comparisons send a key to A and one to B. */
    const uint64_t keys = 6 + 2 + 4 * 2;
    assert_int_equal(p.run.point_keys + p.setup.point_keys, keys);
    assert_int_equal(exposed, p.setup.padded + p.run.padded + keys);
    assert_int_equal(moved, exposed);
}

static int open_parties(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    return !f || trf_party_simulated(TRF_OPTIONS(.threads = 1, .no_guard = true), f->parties, NULL);
}

static int close_parties(void **state) {
    fixture *f = *state;
    trf_plan_free(f->plan);
    for (int p = 0; p < 3; p++)
        trf_party_free(f->parties[p]);
    free(f);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_twin_without_a_mistake_passes),
        cmocka_unit_test(each_mistake_is_refused_for_its_own_reason),
        cmocka_unit_test(comparison_keys_are_held_to_the_same_rule),
        cmocka_unit_test(lookups_of_constants_pass_in_either_phase),
        cmocka_unit_test(no_pad_of_a_real_plan_can_be_spoiled),
    };
    return cmocka_run_group_tests(tests, open_parties, close_parties);
}
