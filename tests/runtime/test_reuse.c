/* Plans of one party that use the same weights: what a later setup sends and stores, and that its
 * results are right whatever the parties hold. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/plan.h"
#include "support/expect.h"
#include "support/testing.h"

enum { SIDE = 48, SQUARE = SIDE * SIDE, MATRICES = 3, MOST_ROWS = 5, WORDS = 8 * SQUARE };

/* Each way makes the setup keep other arrays of a matrix. */
typedef enum way { UNUSED, PRODUCT, FOLDED, FOLDED_OTHERWISE, TRANSPOSED, ROWS, WAYS } way;

/* y is the sum of what each way makes of x and its matrix. */
typedef struct recipe {
    const char *label;
    int rows;
    trf_parties owner; /* 0: the matrices are fed as shares */
    way ways[MATRICES];
    uint64_t values; /* their seed */
    uint64_t masks;  /* that of their sharing */
} recipe;

static const recipe usual = {"model", 2, TRF_PARTY(0), .ways = {PRODUCT, FOLDED, TRANSPOSED}};
static const char *const names[MATRICES] = {"u", "v", "w"};

static recipe with_rows(recipe r, int rows) {
    r.rows = rows;
    return r;
}

/* Multiples of 1/64, whose products need no rounding. */
static void fill(double *values, int count, uint64_t seed) {
    for (int i = 0; i < count; i++)
        values[i] = round(test_uniform(&seed, -64, 64)) / 64;
}

static void fill_matrix(double *values, const recipe *r, int k) {
    fill(values, SQUARE, 10 * r->values + (uint64_t)k);
}

static double factor_of(way how) {
    return how == FOLDED ? 0.5 : how == FOLDED_OTHERWISE ? 3 : 1;
}

static double expected_at(const recipe *r, double w[][SQUARE], const double *x, int at) {
    double sum = x[at];
    int row = at / SIDE, column = at % SIDE;
    for (int k = 0; k < MATRICES; k++) {
        way how = r->ways[k];
        sum += how == ROWS ? w[k][at] : 0;
        for (int i = 0; how != UNUSED && how != ROWS && i < SIDE; i++)
            sum += factor_of(how) * x[row * SIDE + i] *
                   w[k][how == TRANSPOSED ? column * SIDE + i : i * SIDE + column];
    }
    return sum;
}

static trf_tensor *term_of(trf_tensor *x, trf_tensor *w, way how, int rows) {
    static const int64_t positions[MOST_ROWS] = {0, 1, 2, 3, 4};
    if (how == ROWS)
        return trf_gather(w, trf_constant(trf_tensor_graph(x), TRF_SHAPE(rows), TRF_I64, positions),
                          0);
    if (how == TRANSPOSED)
        return trf_matmul(x, trf_transpose(w, (int[]){1, 0}));
    return trf_matmul(x, how == PRODUCT ? w : trf_scale(w, factor_of(how)));
}

static trf_graph *graph_of(const trf_party *party, const recipe *r) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(r->rows, SIDE), TRF_PARTY(1)), *y = x;
    for (int k = 0; k < MATRICES; k++) {
        if (r->ways[k] == UNUSED)
            continue;
        double values[SQUARE];
        fill_matrix(values, r, k);
        trf_shape shape = TRF_SHAPE(SIDE, SIDE);
        trf_tensor *w =
            r->owner ? trf_weight(g, names[k], shape, r->owner, TRF_F64,
                                  trf_party_is(party, r->owner) ? values : NULL)
                     : trf_input_shared(g, names[k], shape, TRF_REAL, TRF_DEFAULT_PRECISION, true);
        y = trf_add(y, term_of(x, w, r->ways[k], r->rows));
    }
    trf_output(y, "y", TRF_PUBLIC);
    trf_graph_weights_of(g, r->label);
    return g;
}

static trf_status feed_sharing(trf_party *party, trf_plan *plan, const recipe *r, int k) {
    double values[SQUARE];
    uint64_t s[3][SQUARE], seed = r->masks;
    fill_matrix(values, r, k);
    for (int i = 0; i < SQUARE; i++) {
        s[1][i] = party->plain ? 0 : test_word(&seed);
        s[2][i] = party->plain ? 0 : test_word(&seed);
        s[0][i] = (uint64_t)(int64_t)ldexp(values[i], TRF_DEFAULT_PRECISION) - s[1][i] - s[2][i];
    }
    return trf_feed_shares(plan, names[k], s[party->number], s[(party->number + 1) % 3], SQUARE);
}

/* A plan that is set up, with its costs before and after. */
typedef struct ready {
    recipe recipe;
    trf_plan *plan;
    trf_cost alone, cost;
    uint64_t exchanges; /* with the peers, for the setup */
} ready;

static trf_status set_up(trf_party *party, recipe r, ready *p) {
    trf_graph *g = graph_of(party, &r);
    *p = (ready){r, trf_compile(party, g), .alone.size = sizeof p->alone,
                 .cost.size = sizeof p->cost};
    trf_graph_free(g);
    for (int k = 0; !r.owner && k < MATRICES; k++)
        if (r.ways[k] != UNUSED)
            TRF_TRY(feed_sharing(party, p->plan, &r, k));
    trf_plan_cost(p->plan, &p->alone);
    const trf_layer_cost *layer = trf_plan_layer(p->plan, 0);
    uint64_t before = party->runs, sent[3] = {0}, rounds;
    TRF_TRY(trf_setup(p->plan));
    p->exchanges = party->runs - before;
    trf_plan_cost(p->plan, &p->cost);
    trf_plan_traffic(p->plan, &sent[party->number], &rounds);
    TRF_TRY(trf_party_gather(party, sent, sizeof *sent));
    EXPECT(party, sent[0] + sent[1] + sent[2] == p->cost.setup_bytes);
    EXPECT(party, rounds <= p->cost.setup_rounds && p->cost.bytes == p->alone.bytes);
    EXPECT(party, layer == trf_plan_layer(p->plan, 0));
    return TRF_OK;
}

static trf_status check(trf_party *party, const ready *p) {
    const recipe *r = &p->recipe;
    double w[MATRICES][SQUARE], x[MOST_ROWS * SIDE], y[MOST_ROWS * SIDE];
    int count = r->rows * SIDE;
    fill(x, count, (uint64_t)r->rows + r->ways[0]);
    for (int k = 0; k < MATRICES; k++)
        fill_matrix(w[k], r, k);
    if (trf_party_is(party, TRF_PARTY(1)))
        TRF_TRY(trf_feed(p->plan, "x", TRF_F64, x, (size_t)count));
    TRF_TRY(trf_run(p->plan));
    TRF_TRY(trf_read(p->plan, "y", TRF_F64, y, (size_t)count));
    for (int i = 0; i < count; i++)
        EXPECT(party, y[i] == expected_at(r, w, x, i));
    return TRF_OK;
}

static trf_status set_up_and_check(trf_party *party, recipe r, ready *p) {
    TRF_TRY(set_up(party, r, p));
    return check(party, p);
}

static void drop(ready *p) {
    trf_plan_free(p->plan);
    p->plan = NULL;
}

static bool is_made_anew(const ready *p) {
    return p->cost.setup_bytes == p->alone.setup_bytes &&
           !memcmp(p->cost.memory, p->alone.memory, sizeof p->cost.memory);
}

/* The elements of the matrices that this party keeps for the plan alone, in whole matrices. */
static int64_t matrices_kept(const ready *p) {
    return p->plan->layout.kept_words / SQUARE;
}

static bool takes_all(const ready *p) {
    return p->cost.setup_bytes < WORDS / 2 && !matrices_kept(p);
}

/* In plaintext mode, with either rounding, and on memory that the host cannot touch. */
static void in_every_mode(trf_program *program, void *user) {
    enum { PLAIN, RANDOM, EXACT, OPAQUE, MODES };
    const char *given = getenv("TREFOIL_TEST_DEVICE");
    for (int mode = 0; mode < (given ? OPAQUE : MODES); mode++) {
        trf_error error = {0};
        trf_options options = {sizeof options, .threads = 1, .seed = 1,
                               .rounding =
                                   mode == EXACT ? TRF_ROUNDING_EXACT : TRF_ROUNDING_RANDOM};
        if (mode == OPAQUE)
            setenv("TREFOIL_TEST_DEVICE", "opaque", 1);
        test_parties(mode == PLAIN ? TEST_PLAIN : TEST_SECURE, &options, program, user, &error);
        if (mode == OPAQUE)
            unsetenv("TREFOIL_TEST_DEVICE");
        if (error.status)
            fail_msg("mode %d: %s", mode, error.message);
    }
}

#define IN_EVERY_MODE(name)                                                                        \
    static trf_status name##_at(trf_party *party, void *user);                                     \
    static void name(void **state) {                                                               \
        in_every_mode(name##_at, state);                                                           \
    }                                                                                              \
    static trf_status name##_at(trf_party *party, __attribute__((unused)) void *user)

IN_EVERY_MODE(a_later_plan_neither_sends_nor_stores_the_weights) {
    const trf_parties owners[] = {TRF_PARTY(0), TRF_PARTY(1), TRF_PARTY(2), TRF_PUBLIC, 0};
    for (int i = 0; i < 5; i++) {
        recipe r = usual;
        r.owner = owners[i];
        r.ways[1] = r.owner ? FOLDED : PRODUCT;
        ready first, second, third;
        TRF_TRY(set_up_and_check(party, r, &first));
        EXPECT(party, is_made_anew(&first) && (matrices_kept(&first) || party->number == 2));
        r.masks++;
        TRF_TRY(set_up_and_check(party, with_rows(r, 5), &second));
        EXPECT(party, takes_all(&second));
        TRF_TRY(check(party, &first));
        drop(&first);
        TRF_TRY(check(party, &second));
        r.ways[0] = UNUSED;
        TRF_TRY(set_up_and_check(party, with_rows(r, 3), &third));
        /* A public matrix is loaded again if a party needs it that has not needed it so far. */
        EXPECT(party, takes_all(&third) || r.owner == TRF_PUBLIC);
        drop(&second);
        TRF_TRY(check(party, &third));
        drop(&third);
        TRF_TRY(set_up_and_check(party, r, &first));
        EXPECT(party, is_made_anew(&first));
        drop(&first);
    }
    return TRF_OK;
}

IN_EVERY_MODE(equal_names_alone_mean_nothing_and_cost_no_exchange) {
    const char *const labels[] = {NULL, NULL, "", "", "one", "another", NULL};
    ready plans[7];
    for (int i = 0; i < 7; i++) {
        recipe r = usual;
        r.label = labels[i];
        r.values = (uint64_t)i;
        TRF_TRY(set_up_and_check(party, r, &plans[i]));
        EXPECT(party, is_made_anew(&plans[i]) && plans[i].exchanges == plans[0].exchanges);
    }
    for (int i = 0; i < 7; i++)
        drop(&plans[i]);
    return TRF_OK;
}

/* Were anything sent under the first setup's pads, it would show how the values differ. */
IN_EVERY_MODE(a_false_label_sends_nothing_and_keeps_the_first_values) {
    ready first, second;
    recipe changed = usual;
    changed.values++;
    TRF_TRY(set_up(party, usual, &first));
    TRF_TRY(set_up(party, changed, &second));
    trf_privacy privacy = {.size = sizeof privacy};
    trf_plan_privacy(second.plan, &privacy);
    EXPECT(party, !second.cost.setup_bytes && !second.cost.setup_rounds && !privacy.setup.padded);
    second.recipe = usual;
    TRF_TRY(check(party, &second));
    drop(&first);
    drop(&second);
    return TRF_OK;
}

/* z is the sum of a matrix of ones and one of `offset`. y is x z plus relu(x + z), or with the
 * ones for that second z. */
static trf_status sum_of_weights(trf_party *party, const trf_parties owners[2], double offset,
                                 bool with_z, double *y) {
    double w[2][SQUARE], x[SQUARE];
    for (int i = 0; i < SQUARE; i++) {
        w[0][i] = x[i] = 1;
        w[1][i] = offset;
    }
    trf_graph *g = trf_graph_new();
    trf_shape shape = TRF_SHAPE(SIDE, SIDE);
    trf_tensor *terms[2], *input = trf_input(g, "x", shape, TRF_PARTY(1));
    for (int k = 0; k < 2; k++)
        terms[k] = trf_weight(g, names[k], shape, owners[k], TRF_F64,
                              trf_party_is(party, owners[k]) ? w[k] : NULL);
    trf_tensor *z = trf_add(terms[0], terms[1]);
    trf_output(trf_add(trf_matmul(input, z), trf_relu(trf_add(input, with_z ? z : terms[0]))), "y",
               TRF_PUBLIC);
    trf_graph_weights_of(g, "model");
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    if (trf_party_is(party, TRF_PARTY(1)))
        TRF_TRY(trf_feed(plan, "x", TRF_F64, x, SQUARE));
    TRF_TRY(trf_run(plan));
    return trf_read(plan, "y", TRF_F64, y, SQUARE);
}

/* If one party's part of z were old and another's new, the product would depend on the masks. */
IN_EVERY_MODE(a_false_label_never_mixes_two_values_in_one_sharing) {
    const trf_parties all[] = {TRF_PARTY(0), TRF_PARTY(1), TRF_PARTY(2), TRF_PUBLIC};
    for (int pair = 0; pair < 12 && !party->plain; pair++) {
        const trf_parties owners[] = {all[pair / 4], all[pair % 4]};
        double y[SQUARE];
        TRF_TRY(sum_of_weights(party, owners, 2, false, y));
        TRF_TRY(sum_of_weights(party, owners, 7, true, y));
        for (int i = 0; i < SQUARE; i++)
            EXPECT(party, y[i] == 3 * (SIDE + 1) + 1 || y[i] == 8 * (SIDE + 1) + 1);
        while (party->plans.count)
            trf_plan_free(party->plans.items[0]);
    }
    return TRF_OK;
}

IN_EVERY_MODE(one_party_may_set_up_before_the_others_run) {
    ready first, second = {with_rows(usual, 3), NULL, .exchanges = 0};
    TRF_TRY(set_up_and_check(party, usual, &first));
    trf_graph *g = graph_of(party, &second.recipe);
    second.plan = trf_compile(party, g);
    trf_graph_free(g);
    if (party->number == 0)
        TRF_TRY(trf_setup(second.plan));
    TRF_TRY(check(party, &second));
    drop(&first);
    drop(&second);
    return TRF_OK;
}

IN_EVERY_MODE(what_an_owner_computes_otherwise_is_shared_anew) {
    ready first, second;
    recipe r = usual;
    r.ways[1] = FOLDED_OTHERWISE;
    TRF_TRY(set_up(party, usual, &first));
    TRF_TRY(set_up_and_check(party, r, &second));
    EXPECT(party, matrices_kept(&second) * MATRICES == matrices_kept(&first));
    EXPECT(party, second.cost.setup_bytes <= second.alone.setup_bytes / MATRICES);
    drop(&first);
    drop(&second);
    return TRF_OK;
}

IN_EVERY_MODE(two_weights_of_one_name_are_never_taken_for_each_other) {
    trf_plan *plans[2];
    for (int i = 0; i < 2; i++) {
        trf_graph *g = trf_graph_new();
        trf_graph_weights_of(g, "model");
        trf_tensor *w[2];
        for (int k = 0; k < 2; k++)
            w[k ^ i] = trf_weight(g, "w", TRF_SHAPE(1), TRF_PARTY(0), TRF_F64, &(double){k ^ i});
        trf_tensor *zero = trf_input_shared(g, "zero", TRF_SHAPE(1), TRF_REAL, 18, false);
        trf_output(trf_sub(trf_add(zero, w[i]), w[!i]), "y", TRF_PUBLIC);
        plans[i] = trf_compile(party, g);
        trf_graph_free(g);
        double y;
        TRF_TRY(trf_feed_shares(plans[i], "zero", &(uint64_t){0}, &(uint64_t){0}, 1));
        TRF_TRY(trf_run(plans[i]));
        TRF_TRY(trf_read(plans[i], "y", TRF_F64, &y, 1));
        EXPECT(party, y == (i ? 1 : -1));
    }
    trf_plan_free(plans[0]);
    trf_plan_free(plans[1]);
    return TRF_OK;
}

IN_EVERY_MODE(parties_that_hold_different_things_share_again) {
    for (int odd = 0; !party->plain && odd < 3; odd++) {
        ready p[5];
        recipe r = usual;
        TRF_TRY(set_up(party, r, &p[0]));
        if (party->number == odd)
            drop(&p[0]);
        TRF_TRY(set_up_and_check(party, r, &p[1]));
        EXPECT(party, is_made_anew(&p[1]));
        r.label = party->number == odd ? NULL : usual.label;
        TRF_TRY(set_up_and_check(party, r, &p[2]));
        EXPECT(party, is_made_anew(&p[2]));
        TRF_TRY(set_up_and_check(party, with_rows(usual, 3), &p[3]));
        EXPECT(party, takes_all(&p[3]));
        drop(&p[party->number == odd ? 1 : 3]);
        TRF_TRY(set_up_and_check(party, usual, &p[4]));
        EXPECT(party, is_made_anew(&p[4]));
        for (int i = 0; i < 5; i++)
            drop(&p[i]);
    }
    return TRF_OK;
}

IN_EVERY_MODE(a_later_setup_still_names_what_the_parties_disagree_on) {
    ready first;
    TRF_TRY(set_up(party, usual, &first));
    recipe r = with_rows(usual, 1 + party->number);
    trf_graph *g = graph_of(party, &r);
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    trf_status status = trf_setup(plan);
    drop(&first);
    trf_plan_free(plan);
    EXPECT(party, party->plain ? !status : test_failed(party, status, TRF_ERROR_PEER, "party"));
    EXPECT(party, party->plain || strstr(party->error.message, "on the plan: the model"));
    return TRF_OK;
}

/* Plans of every kind come and go, and sometimes go at one party only. */
IN_EVERY_MODE(any_history_of_plans_gives_right_results) {
    enum { PLACES = 5, TURNS = 120 };
    ready plans[PLACES] = {0};
    uint64_t seed = 7;
    int borrowers = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        const trf_parties owners[] = {TRF_PARTY(0), TRF_PARTY(2), 0, TRF_PARTY(1)};
        recipe r = {"model", 1 + (int)(test_word(&seed) % MOST_ROWS), owners[turn * 4 / TURNS],
                    .masks = (uint64_t)turn};
        for (int k = 0; k < MATRICES; k++)
            r.ways[k] = (way)(test_word(&seed) % WAYS);
        ready fresh, *place = &plans[test_word(&seed) % PLACES];
        TRF_TRY(set_up_and_check(party, r, &fresh));
        borrowers += !is_made_anew(&fresh);
        drop(place);
        *place = fresh;
        TRF_TRY(check(party, place));
        if (test_word(&seed) % 12 == (uint64_t)party->number)
            drop(place);
    }
    for (int i = 0; i < PLACES; i++)
        drop(&plans[i]);
    EXPECT(party, borrowers > TURNS / 3);
    return TRF_OK;
}

static bool is_wiped(const trf_kept_array *array) {
    size_t i = 0;
    while (i < array->bytes / 8 && !array->words[i])
        i++;
    return i == array->bytes / 8;
}

IN_EVERY_MODE(an_array_goes_with_its_last_plan) {
    ready first, second;
    recipe r = usual;
    r.ways[1] = r.ways[2] = UNUSED;
    TRF_TRY(set_up(party, usual, &first));
    TRF_TRY(set_up(party, r, &second));
    trf_kept_array arrays[64];
    int count = 0, wiped = 0;
    for (size_t i = 0; party->device->host_visible && i < first.plan->kept.holdings.count; i++) {
        const trf_kept_array *array = first.plan->kept.holdings.items[i].array;
        if (array->bytes == WORDS && !is_wiped(array) && count < 64)
            arrays[count++] = *array;
    }
    drop(&first);
    for (int i = 0; i < count; i++) {
        wiped += is_wiped(&arrays[i]);
        EXPECT(party, is_wiped(&arrays[i]) == (arrays[i].references == 1));
    }
    EXPECT(party, (wiped > 0 && wiped < count) || !party->device->host_visible);
    TRF_TRY(check(party, &second));
    drop(&second);
    return TRF_OK;
}

/* A step that trains a small matrix in front of a frozen one. */
static trf_plan *training_step(trf_party *party, const float *frozen, int64_t side, int rows,
                               bool convolves) {
    trf_graph *g = trf_graph_new();
    trf_graph_weights_of(g, "base");
    trf_shape shape = convolves ? TRF_SHAPE(side, side / 4, 2, 2) : TRF_SHAPE(side, side);
    trf_tensor *w = trf_weight_borrowed(g, "frozen", shape, TRF_PARTY(0), TRF_F32, frozen);
    trf_tensor *scales = trf_parameter(g, "scales", TRF_SHAPE(side),
                                       TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 0.5));
    trf_tensor *h = trf_mul(trf_input(g, "x", TRF_SHAPE(rows, side), TRF_PARTY(1)), scales), *slope;
    trf_tensor *y = convolves ? trf_conv(trf_reshape(h, TRF_SHAPE(rows, side / 4, 2, 2)), w, NULL)
                              : trf_matmul(h, w);
    trf_gradients(trf_mul(y, y), NULL, &scales, 1, &slope);
    trf_output_shared(trf_overflowed(g), "overflowed");
    trf_assign(scales, trf_sub(scales, trf_scale(slope, 0.001)));
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    return plan;
}

static trf_status train_on_frozen_weights(trf_party *party, void *user) {
    enum { WIDE = 512 };
    static const float frozen[WIDE * WIDE];
    bool convolves = *(bool *)user;
    trf_plan *plans[] = {training_step(party, frozen, WIDE, 4, convolves),
                         training_step(party, frozen, WIDE, 3, convolves),
                         training_step(party, frozen, WIDE / 2, 4, convolves)};
    trf_cost costs[3];
    for (int i = 0; i < 3; i++) {
        EXPECT(party, plans[i] && (i == 2 || !trf_setup(plans[i])));
        costs[i].size = sizeof *costs;
        trf_plan_cost(plans[i], &costs[i]);
    }
    for (int i = 0; i < 3; i++)
        trf_plan_free(plans[i]);
    /* Half the width has half the activations, and a quarter of the weights. */
    EXPECT(party, costs[0].bytes < 2.1 * (double)costs[2].bytes);
    EXPECT(party,
           costs[0].setup_bytes >= 8 * WIDE * WIDE && costs[1].setup_bytes < WIDE * WIDE / 2);
    return TRF_OK;
}

static void a_frozen_weight_costs_a_training_step_no_traffic(void **state) {
    (void)state;
    for (int convolves = 0; convolves < 2; convolves++) {
        trf_error error = {0};
        if (test_parties(TEST_SECURE, NULL, train_on_frozen_weights, &(bool){convolves}, &error))
            fail_msg("%s", error.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_plan_neither_sends_nor_stores_the_weights),
        cmocka_unit_test(equal_names_alone_mean_nothing_and_cost_no_exchange),
        cmocka_unit_test(a_false_label_sends_nothing_and_keeps_the_first_values),
        cmocka_unit_test(a_false_label_never_mixes_two_values_in_one_sharing),
        cmocka_unit_test(one_party_may_set_up_before_the_others_run),
        cmocka_unit_test(what_an_owner_computes_otherwise_is_shared_anew),
        cmocka_unit_test(two_weights_of_one_name_are_never_taken_for_each_other),
        cmocka_unit_test(parties_that_hold_different_things_share_again),
        cmocka_unit_test(a_later_setup_still_names_what_the_parties_disagree_on),
        cmocka_unit_test(any_history_of_plans_gives_right_results),
        cmocka_unit_test(an_array_goes_with_its_last_plan),
        cmocka_unit_test(a_frozen_weight_costs_a_training_step_no_traffic)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
