/* What a client that keeps the rules gets from a service. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "service.h"

enum { MOST_ROWS = 150 };

/* Whether the small network gives its right answer for some new rows. Any thread may call it. */
static bool answers_right(trf_client *client, int64_t rows, uint64_t *seed) {
    double x[MOST_ROWS * 3], y[MOST_ROWS * 2];
    for (int64_t i = 0; i < rows * 3; i++)
        x[i] = test_uniform(seed, -2, 2);
    run_small_network(x, rows, y);
    trf_error error;
    if (ask_with(client, x, TRF_SHAPE(rows, 3), &error))
        print_error("%s\n", error.message);
    return has_result(client, "y", TRF_SHAPE(rows, 2), y);
}

static void a_client_learns_the_model_and_gets_any_number_of_rows(void **state) {
    service *s = *state;
    service_start(s, small_network, NULL);
    trf_client *client = open_client(s, s->alice);
    const trf_model_value *x = trf_client_input(client, 0);
    assert_string_equal(x->name, "x");
    assert_int_equal(x->dtype, TRF_F32);
    assert_string_equal(x->dim_names[0], "n");
    assert_true(trf_shape_equal(x->shape, TRF_SHAPE(-1, 3)));
    assert_null(trf_client_input(client, 1));
    assert_string_equal(trf_client_output(client, 0)->name, "y");
    double shared = metric(s, 0, "setup_bytes_total");
    uint64_t seed = 1;
    const int64_t counts[] = {1, 3, 64, MOST_ROWS};
    for (size_t i = 0; i < 4; i++)
        assert_true(answers_right(client, counts[i], &seed));
    /* 3 rows are padded to 4, and the last 22 of 150 to 32. */
    assert_true(metric(s, 1, "slots_total") == 218 && metric(s, 1, "padding_slots_total") == 11);
    assert_true(metric(s, 0, "setup_bytes_total") == shared);
    trf_client_free(client);
}

typedef struct asker {
    trf_client *client;
    uint64_t seed;
    int requests, right;
    pthread_t thread;
} asker;

static void *keep_asking(void *user) {
    asker *a = user;
    for (int i = 0; i < a->requests; i++)
        a->right += answers_right(a->client, 1 + (int64_t)(test_word(&a->seed) % 5), &a->seed);
    return NULL;
}

static void start_askers(service *s, asker *askers, int count, int requests) {
    for (int i = 0; i < count; i++)
        askers[i] = (asker){open_client(s, i % 2 ? s->bob : s->alice), (uint64_t)i, requests, 0, 0};
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&askers[i].thread, NULL, keep_asking, &askers[i]), 0);
}

static void expect_all_right(asker *askers, int count) {
    for (int i = 0; i < count; i++)
        pthread_join(askers[i].thread, NULL);
    for (int i = 0; i < count; i++) {
        trf_client_free(askers[i].client);
        assert_int_equal(askers[i].right, askers[i].requests);
    }
}

/* Batches of 6 cut many requests in two. */
static void requests_share_runs_and_each_gets_its_own_answer(void **state) {
    service *s = *state;
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 6, .wait = 0.05));
    asker askers[8];
    start_askers(s, askers, 8, 20);
    expect_all_right(askers, 8);
    assert_true(metric(s, 0, "requests_answered_total") == 160);
    assert_true(metric(s, 0, "runs_total") < 160);
}

static void all_sizes_of_batch_hold_one_copy_of_the_weights(void **state) {
    service *s = *state;
    service_start(s, "input x f32 n,300\ninit w f32 300,300 = 0.25\ny = MatMul x w\noutput y\n",
                  TRF_SERVER_OPTIONS(.batch = 16));
    assert_true(metric(s, 0, "plans") == 5);
    assert_in_range(metric(s, 0, "setup_bytes_total"), 8 * 90000, 1.2 * 8 * 90000);
}

static void the_dealer_works_ahead_while_idle(void **state) {
    service *s = *state;
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 2));
    trf_client *client = open_client(s, s->alice);
    uint64_t seed = 2;
    for (int i = 0; i < 100 && metric(s, 0, "dealt_ahead_runs_total") < 2; i++) {
        sleep_ms(150);
        assert_true(answers_right(client, 1, &seed));
    }
    await_metric(s, 2, "dealt_ahead_runs_total", 2);
    trf_client_free(client);
}

static void small_inputs_keep_their_digits(void **state) {
    service *s = *state;
    service_start(s, "input x f32 n,2\ninit w f32 2,1 = 3e6 -1e6\ny = MatMul x w\noutput y\n",
                  TRF_SERVER_OPTIONS(.batch = 1));
    trf_client *client = open_client(s, s->alice);
    trf_error error;
    assert_int_equal(ask_with(client, (double[]){1.25e-6, 5e-7}, TRF_SHAPE(1, 2), &error), TRF_OK);
    assert_true(has_result(client, NULL, TRF_SHAPE(1, 1), (double[]){3.25}));
    trf_client_free(client);
}

/* ---- Shapes ---- */

static void expect_answer(trf_client *client, const double *x, trf_shape shape, const char *output,
                          trf_shape output_shape, const double *y) {
    trf_error error;
    (void)ask_with(client, x, shape, &error);
    assert_string_equal(error.message, "");
    assert_true(has_result(client, output, output_shape, y));
}

static void a_fixed_batch_is_filled_up(void **state) {
    service *s = *state;
    service_start(s, "input x f32 2,1\ninit w f32 1,1 = 3\ny = MatMul x w\noutput y\n",
                  TRF_SERVER_OPTIONS(.batch = 4));
    trf_client *client = open_client(s, s->alice);
    expect_answer(client, (double[]){1, 2, 3, 4, 5}, TRF_SHAPE(5, 1), "y", TRF_SHAPE(5, 1),
                  (double[]){3, 6, 9, 12, 15});
    trf_client_free(client);
}

static void rows_that_the_model_mixes_stay_together(void **state) {
    service *s = *state;
    service_start(s, "input x f32 n,1\nm = ReduceMean x axes=0,\ny = Sub x m\noutput y\n", NULL);
    trf_client *client = open_client(s, s->alice);
    expect_answer(client, (double[]){1, 2, 6}, TRF_SHAPE(3, 1), "y", TRF_SHAPE(3, 1),
                  (double[]){-2, -1, 3});
    expect_answer(client, (double[]){1, 2}, TRF_SHAPE(2, 1), "y", TRF_SHAPE(2, 1),
                  (double[]){-0.5, 0.5});
    trf_client_free(client);
}

static const char *const sequence_model = "input x f32 n,t\n"
                                          "init w f32 1 = 2\n"
                                          "constant axis i64 1 = 1\n"
                                          "each = Mul x w\n"
                                          "total = ReduceSum each axis\n"
                                          "output each\n"
                                          "output total\n";

static void inputs_are_padded_to_a_length_and_outputs_cut_back(void **state) {
    service *s = *state;
    service_start(s, sequence_model,
                  TRF_SERVER_OPTIONS(.batch = 2, .lengths = (int64_t[]){5, 2}, .length_count = 2));
    trf_client *client = open_client(s, s->alice);
    const double x[] = {1, 2, 3, 4, 5, 6}, doubled[] = {2, 4, 6, 8, 10, 12};
    expect_answer(client, x, TRF_SHAPE(2, 3), "each", TRF_SHAPE(2, 3), doubled);
    assert_true(has_result(client, "total", TRF_SHAPE(2, 1), (double[]){12, 30}));
    expect_answer(client, x, TRF_SHAPE(3, 1), "each", TRF_SHAPE(3, 1), doubled);
    expect_answer(client, x, TRF_SHAPE(1, 5), "total", TRF_SHAPE(1, 1), (double[]){30});
    assert_true(metric(s, 0, "plans") == 4);
    trf_error error;
    (void)ask_with(client, x, TRF_SHAPE(1, 6), &error);
    expect_words(&error, TRF_ERROR_INPUT, "the parties serve at most 5");
    trf_client_free(client);
}

static void many_shapes_keep_a_bounded_number_of_plans(void **state) {
    service *s = *state;
    service_start(s, sequence_model, NULL);
    trf_client *client = open_client(s, s->alice);
    double x[70];
    for (int64_t length = 1; length <= 70; length++) {
        x[length - 1] = 0.5;
        expect_answer(client, x, TRF_SHAPE(1, length), "total", TRF_SHAPE(1, 1),
                      (double[]){(double)length});
    }
    assert_true(metric(s, 2, "plans") == 64);
    expect_answer(client, x, TRF_SHAPE(1, 1), "total", TRF_SHAPE(1, 1), (double[]){1});
    trf_client_free(client);
}

static void a_shape_that_the_model_refuses_is_told_apart_from_its_reason(void **state) {
    service *s = *state;
    service_start(s, "input x f32 n,t\ninit hidden f32 16 = 1\ny = Add x hidden\noutput y\n", NULL);
    trf_client *client = open_client(s, s->alice);
    trf_error error;
    (void)ask_with(client, (double[16]){0}, TRF_SHAPE(1, 3), &error);
    expect_words(&error, TRF_ERROR_INPUT, "cannot run the model on inputs of these shapes");
    assert_null(strstr(error.message, "node_y"));
    assert_int_equal(ask_with(client, (double[16]){0}, TRF_SHAPE(1, 16), &error), TRF_OK);
    assert_true(host_has_logged(s, 0, "node_y"));
    trf_client_free(client);
}

static void the_operator_chooses_what_is_revealed(void **state) {
    service *s = *state;
    service_start(
        s, sequence_model,
        TRF_SERVER_OPTIONS(.outputs = (const char *[]){"each"}, .output_count = 1, .argmax = true));
    trf_client *client = open_client(s, s->alice);
    assert_null(trf_client_output(client, 1));
    expect_answer(client, (double[]){1, 7, 3, 9, 5, 6}, TRF_SHAPE(2, 3), NULL, TRF_SHAPE(2),
                  (double[]){1, 0});
    assert_null(trf_client_result(client, "total"));
    trf_client_free(client);
}

/* ---- Mistakes ---- */

static void mistakes_are_named_and_the_client_goes_on(void **state) {
    service *s = *state;
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 2));
    trf_client *client = open_client(s, s->alice);
    trf_error error = {0};
    assert_int_equal(trf_client_ask(client, &error), TRF_ERROR_INPUT);
    expect_words(&error, TRF_ERROR_INPUT, "there is no data for 'x'");
    (void)ask_with(client, (double[4]){0}, TRF_SHAPE(1, 4), &error);
    expect_words(&error, TRF_ERROR_INPUT, "'x' must have the shape");
    (void)ask_with(client, (double[9]){[7] = NAN}, TRF_SHAPE(3, 3), &error);
    expect_words(&error, TRF_ERROR_RANGE, "the value at [2,1] is NaN");
    (void)ask_with(client, (double[3]){1e9}, TRF_SHAPE(1, 3), &error);
    expect_words(&error, TRF_ERROR_RANGE, "out of range");
    trf_client_add(client, TRF_ROLE_OUTPUT, TRF_DATA(.name = "z", .path = "z.npy"));
    (void)ask_with(client, (double[3]){0}, TRF_SHAPE(1, 3), &error);
    expect_words(&error, TRF_ERROR_INPUT, "the model has no output 'z'");
    assert_true(metric(s, 1, "runs_total") == 0);

    /* The parties see all three requests, and so cannot tell which one overflowed. */
    trf_client_add(client, TRF_ROLE_OUTPUT, TRF_DATA(.path = "y.npy"));
    (void)ask_with(client, (double[15]){[3] = 4e6, 4e6, 4e6}, TRF_SHAPE(5, 3), &error);
    expect_words(&error, TRF_ERROR_RANGE, "no result for row 1 ");
    assert_int_equal(access("y.npy", F_OK), -1);
    assert_null(trf_client_result(client, "y"));
    await_metric(s, 1, "requests_answered_total", 3);
    assert_true(answers_right(client, 2, &(uint64_t){3}));
    trf_client_free(client);
}

static void requests_are_cut_to_the_parties_limit(void **state) {
    service *s = *state;
    s->hosts[2].options.request_bytes = 1024;
    service_start(s, small_network, NULL);
    trf_client *client = open_client(s, s->alice);
    assert_true(answers_right(client, 50, &(uint64_t){4}));
    await_metric(s, 0, "requests_answered_total", 3);
    trf_client_free(client);
}

static void expect_refusal(service *s, const trf_server_options *options, const char *words) {
    s->hosts[0].options = *options;
    assert_false(host_start(s, 0));
    expect_words(&s->hosts[0].error, TRF_ERROR_INPUT, words);
}

static void bad_options_are_refused(void **state) {
    service *s = *state;
    sketch(small_network);
    expect_refusal(s, TRF_SERVER_OPTIONS(.clients = "nowhere"), "cannot read the folder nowhere");
    expect_refusal(s, TRF_SERVER_OPTIONS(.queue = 5000), "--queue");
    expect_refusal(s, TRF_SERVER_OPTIONS(.batch = -1), "--batch");
    expect_refusal(s, TRF_SERVER_OPTIONS(.wait = NAN), "--wait");
    expect_refusal(s, TRF_SERVER_OPTIONS(.outputs = (const char *[]){"z"}, .output_count = 1),
                   "no output 'z'");
    expect_refusal(s, TRF_SERVER_OPTIONS(.lengths = (int64_t[]){4}, .length_count = 1),
                   "no open dimension");
    sketch("input x f32 n,t\ny = Concat x x axis=1\noutput y\n");
    expect_refusal(s, TRF_SERVER_OPTIONS(.lengths = (int64_t[]){4}, .length_count = 1),
                   "padding cannot be cut off 'y'");
    s->hosts[0].party_options.no_guard = true;
    expect_refusal(s, TRF_SERVER_OPTIONS(.wait = 0), "--no-guard");
}

/* ---- Parties that come and go ---- */

static void a_restarted_party_rejoins_and_no_request_fails(void **state) {
    service *s = *state;
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 4));
    asker askers[4];
    start_askers(s, askers, 4, 60);
    for (int party = 0; party < 3; party++) {
        host_stop(s, party);
        assert_int_equal(s->hosts[party].status, TRF_OK);
        await_metric(s, (party + 1) % 3, "ready", 0);
        assert_true(host_start(s, party));
        service_await_ready(s);
        sleep_ms(120);
    }
    expect_all_right(askers, 4);
    assert_true(host_has_logged(s, 0, "waiting for party 2, which stopped"));
}

/* A slow client runs out of time just after it has greeted the waiting parties again. */
static bool dawdle(void *user) {
    (void)user;
    sleep_ms(120);
    return false;
}

static void a_newcomer_that_disagrees_leaves_and_the_others_wait(void **state) {
    service *s = *state;
    service_start(s, small_network, TRF_SERVER_OPTIONS(.batch = 2));
    trf_client *client = open_client(s, s->alice);
    host_stop(s, 1);
    s->hosts[1].options.batch = 4;
    assert_true(host_start(s, 1));
    host_wait(s, 1);
    expect_words(&s->hosts[1].error, TRF_ERROR_PEER, "on --batch");

    trf_error error = {0};
    assert_null(trf_client_open(s->cluster, s->bob,
                                TRF_CLIENT_OPTIONS(.timeout = 1.5, .cancel = dawdle), &error));
    expect_words(&error, TRF_ERROR_PEER, "no answer within 1.5 s: party 1 does not answer");
    s->hosts[1].options.batch = 2;
    assert_true(host_start(s, 1));
    assert_true(answers_right(client, 2, &(uint64_t){5}));
    trf_client_free(client);
}

static void a_server_without_peers_stops_at_once(void **state) {
    service *s = *state;
    sketch(small_network);
    s->hosts[0].party_options.timeout = 1e6;
    assert_true(host_start(s, 0));
    assert_false(trf_server_ready(s->hosts[0].server));
    host_stop(s, 0);
    assert_int_equal(s->hosts[0].status, TRF_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVICE_TEST(a_client_learns_the_model_and_gets_any_number_of_rows),
        SERVICE_TEST(requests_share_runs_and_each_gets_its_own_answer),
        SERVICE_TEST(all_sizes_of_batch_hold_one_copy_of_the_weights),
        SERVICE_TEST(the_dealer_works_ahead_while_idle),
        SERVICE_TEST(small_inputs_keep_their_digits),
        SERVICE_TEST(a_fixed_batch_is_filled_up),
        SERVICE_TEST(rows_that_the_model_mixes_stay_together),
        SERVICE_TEST(inputs_are_padded_to_a_length_and_outputs_cut_back),
        SERVICE_TEST(many_shapes_keep_a_bounded_number_of_plans),
        SERVICE_TEST(a_shape_that_the_model_refuses_is_told_apart_from_its_reason),
        SERVICE_TEST(the_operator_chooses_what_is_revealed),
        SERVICE_TEST(mistakes_are_named_and_the_client_goes_on),
        SERVICE_TEST(requests_are_cut_to_the_parties_limit),
        SERVICE_TEST(bad_options_are_refused),
        SERVICE_TEST(a_restarted_party_rejoins_and_no_request_fails),
        SERVICE_TEST(a_newcomer_that_disagrees_leaves_and_the_others_wait),
        SERVICE_TEST(a_server_without_peers_stops_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
