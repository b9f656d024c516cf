/* Plans that are built from one loaded model use its weights' shares, for as long as the weights
 * stay as they are. Results are compared with those of a plaintext party that has no other plan. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/party.h"
#include "support/expect.h"
#include "support/testing.h"
#include "trefoil/onnx.h"

#define MODEL SOURCE_DIR "/examples/fashion/model.onnx"

enum { PIXELS = 784, CLASSES = 10, MOST_ROWS = 3, MOST_PLANS = 8 };

/* One party's. Only party 0 has the weights. */
typedef struct session {
    trf_party *party;
    trf_model *model;
    trf_plan *plans[MOST_PLANS];
    int count;
    uint64_t sent, sent_alone; /* by the latest setup, and by that of its plan without others */
} session;

static trf_model *load(const trf_party *party) {
    return trf_model_load(MODEL, trf_party_is(party, TRF_PARTY(0)), NULL);
}

static trf_plan *compile(trf_party *party, const trf_model *model, int rows) {
    trf_graph *g = trf_graph_new();
    trf_graph_weights_of(g, "a label that the importer's weights ignore");
    trf_shape shape = trf_model_input(model, 0)->shape;
    shape.dims[0] = rows;
    trf_tensor *x = trf_input(g, "x", shape, TRF_PARTY(0)), *y;
    if (!trf_model_build(model, g, &x, &y, NULL))
        trf_output(y, "y", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    return plan;
}

static trf_status score(trf_party *party, trf_plan *plan, double *y) {
    size_t rows = (size_t)trf_plan_input(plan, 0)->shape.dims[0];
    double x[MOST_ROWS * PIXELS];
    uint64_t seed = 1;
    for (size_t i = 0; i < rows * PIXELS; i++)
        x[i] = test_uniform(&seed, 0, 1);
    bool owns = trf_party_is(party, TRF_PARTY(0));
    TRF_TRY(owns ? trf_feed(plan, "x", TRF_F64, x, rows * PIXELS) : TRF_OK);
    TRF_TRY(trf_run(plan));
    return owns ? trf_read(plan, "y", TRF_F64, y, rows * CLASSES) : TRF_OK;
}

static void add_plan(session *s, int rows) {
    s->plans[s->count++] = compile(s->party, s->model, rows);
}

/* Sets the newest plan up, and sees that it computes the model as it is now. */
static trf_status try_newest(session *s) {
    trf_plan *plan = s->plans[s->count - 1];
    double got[MOST_ROWS * CLASSES] = {0}, expected[MOST_ROWS * CLASSES] = {0};
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    s->sent_alone = cost.setup_bytes;
    TRF_TRY(score(s->party, plan, got));
    trf_plan_cost(plan, &cost);
    s->sent = cost.setup_bytes;
    if (!trf_party_is(s->party, TRF_PARTY(0)))
        return TRF_OK;
    trf_party *alone = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
    plan = compile(alone, s->model, (int)trf_plan_input(plan, 0)->shape.dims[0]);
    trf_status status = score(alone, plan, expected);
    trf_plan_free(plan);
    trf_party_free(alone);
    EXPECT(s->party, !status && test_same(got, expected, MOST_ROWS * CLASSES));
    return TRF_OK;
}

/* Gives every element of one of the model's vectors the value, at its owner alone. */
static trf_status set_vector(const session *s, int which, double value) {
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(s->model, i)) != NULL; i++)
        if (stored->secret && stored->shape.rank == 1 && which-- == 0)
            break;
    double values[1024];
    EXPECT(s->party, stored && stored->shape.dims[0] <= 1024);
    for (int64_t i = 0; i < stored->shape.dims[0]; i++)
        values[i] = value;
    if (!trf_party_is(s->party, TRF_PARTY(0)))
        return TRF_OK;
    return trf_model_set(s->model, stored->name, values, (size_t)stored->shape.dims[0], NULL);
}

static trf_status change_and_reload(session *s) {
    trf_party *party = s->party;
    add_plan(s, 1);
    TRF_TRY(try_newest(s));
    add_plan(s, 3);
    TRF_TRY(try_newest(s));
    EXPECT(party, s->sent <= s->sent_alone / 20);

    TRF_TRY(set_vector(s, 0, 0.25));
    add_plan(s, 3);
    TRF_TRY(try_newest(s));
    EXPECT(party, party->plain || (s->sent > 0 && s->sent < s->sent_alone / 20));

    /* A plan takes the values that its setup finds, and not those that its graph was built with. */
    add_plan(s, 3);
    TRF_TRY(set_vector(s, 0, -0.5));
    TRF_TRY(try_newest(s));

    for (int reloader = 0; reloader < 3; reloader++) {
        if (trf_party_is(party, TRF_PARTY(reloader))) {
            trf_model_free(s->model);
            s->model = load(party);
        }
        add_plan(s, 2);
        TRF_TRY(try_newest(s));
        EXPECT(party, s->sent == s->sent_alone);
    }
    return TRF_OK;
}

/* The failed setup has taken the first vector, which then changes. */
static trf_status fail_and_try_again(session *s) {
    add_plan(s, 1);
    TRF_TRY(try_newest(s));
    TRF_TRY(set_vector(s, 1, NAN));
    add_plan(s, 2);
    EXPECT(s->party, test_failed(s->party, trf_setup(s->plans[1]), TRF_ERROR_RANGE, "NaN"));
    TRF_TRY(set_vector(s, 1, 0.125));
    TRF_TRY(set_vector(s, 0, 0.25));
    return try_newest(s);
}

typedef struct story {
    trf_status (*tell)(session *);
} story;

static trf_status in_a_session(trf_party *party, void *user) {
    session s = {party, .model = load(party)};
    trf_status status = ((story *)user)->tell(&s);
    for (int i = 0; i < s.count; i++)
        trf_plan_free(s.plans[i]);
    trf_model_free(s.model);
    return status;
}

static void tell(test_mode mode, story told) {
    trf_error error = {0};
    if (test_parties(mode, TRF_OPTIONS(.threads = 1, .rounding = TRF_ROUNDING_EXACT), in_a_session,
                     &told, &error))
        fail_msg("%s", error.message);
}

static void only_what_has_changed_is_shared_again(void **state) {
    (void)state;
    tell(TEST_PLAIN, (story){change_and_reload});
    tell(TEST_SECURE, (story){change_and_reload});
}

static void a_setup_that_is_tried_again_takes_the_new_values(void **state) {
    (void)state;
    tell(TEST_PLAIN, (story){fail_and_try_again});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_has_changed_is_shared_again),
        cmocka_unit_test(a_setup_that_is_tried_again_takes_the_new_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
