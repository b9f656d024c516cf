/* Each allocation of a job fails in turn. The sanitizers' build finds the leaks. */
#include <string.h>

#include "cli/samples.h"
#include "support/scarcity.h"
#include "trefoil/trefoil.h"

typedef trf_status job_runner(trf_session *session, trf_job **job, trf_error *error);

static void add_rows(trf_job *job) {
    static const float x[2 * FEATURES] = {1, 2};
    static const char *const names[2][FEATURES] = {{"a", "b", "c", "d"}, {"b", "a", "c", "d"}};
    static const char *const ids[] = {"p", "q"};
    for (int i = 0; i < 2; i++)
        trf_job_add(job, TRF_ROLE_INPUT,
                    TRF_DATA(.who = TRF_PARTY(i), .values = x, .dtype = TRF_F32,
                             .shape = TRF_SHAPE(2, FEATURES), .columns = names[i], .ids = ids));
}

static trf_status infer(trf_session *session, trf_job **job, trf_error *error) {
    *job = trf_job_infer(session, TRF_INFERENCE_OPTIONS(.batch = 3), error);
    add_rows(*job);
    trf_job_add(*job, TRF_ROLE_OUTPUT, TRF_DATA(.path = "y.csv"));
    trf_job_add(*job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(0)));
    trf_status status = trf_job_run(*job, error);
    return status ? status : trf_job_commit(*job, error);
}

static trf_job *training(trf_session *session, trf_error *error) {
    static const uint8_t classes[] = {0, 1, 2, 1};
    static const char *const frozen[] = {"w"}, *const ids[] = {"p", "q", "p", "q"};
    trf_job *job =
        trf_job_train(session,
                      TRF_TRAINING_OPTIONS(.loss = TRF_LOSS_CROSS_ENTROPY,
                                           .optimizer = TRF_OPTIMIZER_OPTIONS(.rate = 0.1),
                                           .freeze = frozen, .freeze_count = 1),
                      error);
    add_rows(job);
    trf_job_add(job, TRF_ROLE_LABELS,
                TRF_DATA(.values = classes, .dtype = TRF_U8, .shape = TRF_SHAPE(4), .ids = ids));
    trf_job_add(job, TRF_ROLE_TRAINED_MODEL, TRF_DATA(.path = "new.onnx"));
    trf_job_add(job, TRF_ROLE_TRAINED_WEIGHTS, TRF_DATA(.path = "part.onnx"));
    return job;
}

static trf_status train(trf_session *session, trf_job **job, trf_error *error) {
    *job = training(session, error);
    trf_status status = trf_job_run(*job, error);
    return status ? status : trf_job_commit(*job, error);
}

static trf_status cost(trf_session *session, trf_job **job, trf_error *error) {
    *job = training(session, error);
    return trf_job_cost(*job, NULL, error);
}

/* Large jobs take a sample of their allocations. */
static void fail_allocations(job_runner *run, long step) {
    put_network("m.onnx", "N", 0);
    for (long spared = 0;; spared += step) {
        trf_error error = {0};
        trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
        test_fail_allocation(spared);
        trf_session *session = trf_session_open(party, TRF_DATA(.path = "m.onnx"), NULL, &error);
        trf_job *job = NULL;
        trf_status status = run(session, &job, &error);
        bool failed = test_allocation_failed();
        trf_job_free(job);
        trf_session_free(session);
        trf_party_free(party);
        if (!failed) {
            assert_int_equal(status, TRF_OK);
            assert_true(spared > 100);
            return;
        }
        if (status == TRF_OK || error.status != TRF_ERROR_MEMORY ||
            !strstr(error.message, "memory"))
            fail_msg("allocation %ld: status %d, \"%s\"", spared, error.status, error.message);
    }
}

static void in_inference(void **state) {
    (void)state;
    fail_allocations(infer, 1);
}

static void in_training(void **state) {
    (void)state;
    fail_allocations(train, 1);
}

static void in_a_forecast(void **state) {
    (void)state;
    fail_allocations(cost, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(in_inference), command_test(in_training),
                                       command_test(in_a_forecast)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
