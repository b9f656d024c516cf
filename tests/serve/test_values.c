/* Which values a service refuses, and that it is right in each way of computing. */
#include <string.h>

#include "service.h"

static void expect_answer(trf_client *client, const double *x, trf_shape shape, trf_shape y_shape,
                          const double *y) {
    trf_error error;
    if (ask_with(client, x, shape, &error))
        fail_msg("%s", error.message);
    assert_true(has_result(client, "y", y_shape, y));
}

static void expect_alarm(trf_client *client, const double *x, trf_shape shape) {
    trf_error error;
    assert_int_equal(ask_with(client, x, shape, &error), TRF_ERROR_RANGE);
    assert_null(trf_client_result(client, "y"));
}

/* ---- Ids ---- */

enum { ROWS = 5, LINES = 130 };

#define TABLE "init t f32 5,1 = 3 -1 4 1.5 -9\n"
#define CLASSES "init k i64 - = 5\ninit v f32 2 = 0 1\n"
#define ONE_HOT(ids) TABLE CLASSES "h = OneHot " ids " k v\ny = MatMul h t\noutput y\n"

static const double table[ROWS] = {3, -1, 4, 1.5, -9};
static const double bad_ids[] = {ROWS, -ROWS - 1, -9, 8, 1 << 20};

/* The model gives the table's entry for each of `count` ids, whose last is tried at all values. */
static void check_ids(service *s, const char *model, trf_shape shape, trf_shape y_shape) {
    service_start(s, model, TRF_SERVER_OPTIONS(.batch = 1));
    trf_client *client = open_client(s, s->alice);
    int64_t last = trf_shape_count(shape) - 1;
    double ids[LINES] = {0}, y[LINES];
    for (int id = -ROWS; id < ROWS; id++) {
        ids[last] = id;
        for (int64_t i = 0; i <= last; i++)
            y[i] = table[((int)ids[i] + ROWS) % ROWS];
        expect_answer(client, ids, shape, y_shape, y);
    }
    for (size_t i = 0; i < sizeof bad_ids / sizeof *bad_ids; i++) {
        ids[last] = bad_ids[i];
        expect_alarm(client, ids, shape);
    }
    trf_client_free(client);
}

static void one_hot_refuses_an_id_outside_its_depth(void **state) {
    check_ids(*state, "input x i64 1\n" ONE_HOT("x"), TRF_SHAPE(1), TRF_SHAPE(1, 1));
}

static void one_hot_refuses_it_after_a_cast_and_a_move(void **state) {
    check_ids(*state,
              "input x i32 1,2\nwide = Cast x to=7\nmoved = Transpose wide\n" ONE_HOT("moved"),
              TRF_SHAPE(1, 2), TRF_SHAPE(2, 1, 1));
}

static void one_hot_refuses_it_as_a_real(void **state) {
    check_ids(*state, "input x f32 1\n" ONE_HOT("x"), TRF_SHAPE(1), TRF_SHAPE(1, 1));
}

static void gather_refuses_it(void **state) {
    check_ids(*state, "input x i64 1\n" TABLE "y = Gather t x\noutput y\n", TRF_SHAPE(1),
              TRF_SHAPE(1, 1));
}

static void gather_nd_refuses_it(void **state) {
    check_ids(*state, "input x i64 1,1\n" TABLE "y = GatherND t x\noutput y\n", TRF_SHAPE(1, 1),
              TRF_SHAPE(1, 1));
}

static void gather_elements_refuses_it(void **state) {
    check_ids(*state, "input x i64 1,1\n" TABLE "y = GatherElements t x\noutput y\n",
              TRF_SHAPE(1, 1), TRF_SHAPE(1, 1));
}

/* So many lines are searched by comparisons, and not by a lookup. */
static void gather_elements_refuses_it_among_many_lines(void **state) {
    check_ids(*state,
              "input x i64 1,130\n" TABLE "init size i64 2 = 5 130\nlines = Expand t size\n"
              "y = GatherElements lines x\noutput y\n",
              TRF_SHAPE(1, LINES), TRF_SHAPE(1, LINES));
}

/* ---- Ways of computing ---- */

enum { SAMPLE_ROWS = 40 };

static void draw_rows(double x[SAMPLE_ROWS * 3], uint64_t seed) {
    for (int i = 0; i < SAMPLE_ROWS * 3; i++)
        x[i] = test_uniform(&seed, -2, 2);
}

/* Starts the small network, and checks its answers for some rows, which it leaves in the client. */
static trf_client *check_small_network(service *s, double x[SAMPLE_ROWS * 3]) {
    double y[SAMPLE_ROWS * 2];
    draw_rows(x, 1);
    run_small_network(x, SAMPLE_ROWS, y);
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 4));
    trf_client *client = open_client(s, s->alice);
    expect_alarm(client, (double[]){4e6, 4e6, 4e6}, TRF_SHAPE(1, 3));
    expect_answer(client, x, TRF_SHAPE(SAMPLE_ROWS, 3), TRF_SHAPE(SAMPLE_ROWS, 2), y);
    return client;
}

/* Calibrates "model.onnx" on the rows, for all hosts. */
static void calibrate(service *s, const double *x) {
    trf_error error = {0};
    trf_party *party = trf_party_plain(NULL, &error);
    trf_session *session = trf_session_open(party, TRF_DATA(.path = "model.onnx"), NULL, &error);
    trf_job *job = trf_job_infer(session, NULL, &error);
    trf_job_add(job, TRF_ROLE_INPUT,
                TRF_DATA(.values = x, .dtype = TRF_F64, .shape = TRF_SHAPE(SAMPLE_ROWS, 3)));
    if (trf_job_calibrate(job, TRF_CALIBRATION_OPTIONS(.tolerance = 1e-5), "formats.json", &error))
        fail_msg("%s", error.message);
    trf_job_free(job);
    trf_session_free(session);
    trf_party_free(party);
    for (int p = 0; p < 3; p++)
        s->hosts[p].formats = "formats.json";
}

static void round_exactly(service *s) {
    for (int p = 0; p < 3; p++)
        s->hosts[p].party_options.rounding = TRF_ROUNDING_EXACT;
}

static void share_weights(service *s) {
    trf_error error = {0};
    trf_model *model = trf_model_load(sketch(small_network), true, &error);
    if (trf_share_model(model, "model.shares", s->cluster, NULL, &error))
        fail_msg("%s", error.message);
    trf_model_free(model);
    for (int p = 0; p < 3; p++)
        s->hosts[p].model = "model.shares";
}

/* The default formats would take the last row. */
static void formats_give_right_answers_and_hold_inputs_to_their_range(void **state) {
    service *s = *state;
    double x[SAMPLE_ROWS * 3];
    draw_rows(x, 2);
    sketch(small_network);
    calibrate(s, x);
    trf_client *client = check_small_network(s, x);
    expect_alarm(client, (double[]){0, 100, 0}, TRF_SHAPE(1, 3));
    trf_client_free(client);
}

static void exact_rounding_gives_right_answers_that_never_move(void **state) {
    service *s = *state;
    round_exactly(s);
    double x[SAMPLE_ROWS * 3];
    trf_client *client = check_small_network(s, x);
    float first[SAMPLE_ROWS * 2];
    memcpy(first, trf_client_result(client, "y")->values, sizeof first);
    assert_int_equal(ask_with(client, x, TRF_SHAPE(SAMPLE_ROWS, 3), &(trf_error){0}), TRF_OK);
    assert_memory_equal(trf_client_result(client, "y")->values, first, sizeof first);
    trf_client_free(client);
}

static void a_sharing_of_the_weights_gives_right_answers(void **state) {
    share_weights(*state);
    trf_client_free(check_small_network(*state, (double[SAMPLE_ROWS * 3]){0}));
}

static void all_three_ways_work_together(void **state) {
    service *s = *state;
    double x[SAMPLE_ROWS * 3];
    draw_rows(x, 2);
    share_weights(s);
    calibrate(s, x);
    round_exactly(s);
    trf_client_free(check_small_network(s, x));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVICE_TEST(one_hot_refuses_an_id_outside_its_depth),
        SERVICE_TEST(one_hot_refuses_it_after_a_cast_and_a_move),
        SERVICE_TEST(one_hot_refuses_it_as_a_real),
        SERVICE_TEST(gather_refuses_it),
        SERVICE_TEST(gather_nd_refuses_it),
        SERVICE_TEST(gather_elements_refuses_it),
        SERVICE_TEST(gather_elements_refuses_it_among_many_lines),
        SERVICE_TEST(formats_give_right_answers_and_hold_inputs_to_their_range),
        SERVICE_TEST(exact_rounding_gives_right_answers_that_never_move),
        SERVICE_TEST(a_sharing_of_the_weights_gives_right_answers),
        SERVICE_TEST(all_three_ways_work_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
