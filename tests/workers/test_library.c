/* A program that links the library, as workers. The test starts its own file for each of them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/samples.h"
#include "trefoil/trefoil.h"
#include "workers/mpirun.h"

enum { JOBS = 2 };
_Static_assert(INFER_ROWS == 61 && CLASSES == 3, "the shape of the result");

/* Party 1's first worker saves what it got in memory. Any other must have got nothing. */
static trf_status keep_result(const trf_job *done, bool is_recipient, int number,
                              trf_error *error) {
    const trf_data *y = trf_job_result(done, "y");
    if (!y || !is_recipient)
        return !y == !is_recipient ? TRF_OK : (error->status = TRF_ERROR_INTERNAL);
    double values[INFER_ROWS * CLASSES];
    for (int i = 0; i < INFER_ROWS * CLASSES; i++)
        values[i] = ((const float *)y->values)[i];
    put_npy(number ? "y1.npy" : "y0.npy", "61,3", values);
    return TRF_OK;
}

static trf_status run_jobs(trf_party *party, bool is_recipient, trf_error *error) {
    trf_session *session = trf_session_open(party, TRF_DATA(.path = "m.onnx"), NULL, error);
    trf_error refusal = {0};
    if (!trf_job_generate(session, TRF_GENERATION_OPTIONS(.max_tokens = 1), &refusal))
        (void)fprintf(stderr, "%s\n", refusal.message);
    trf_job *jobs[JOBS] = {0};
    trf_status status = TRF_OK;
    for (int i = 0; i < JOBS && !status; i++) {
        jobs[i] = trf_job_infer(session, NULL, error);
        trf_job_add(jobs[i], TRF_ROLE_INPUT, TRF_DATA(.path = "x.npy"));
        trf_job_add(jobs[i], TRF_ROLE_OUTPUT, TRF_DATA(.name = "y"));
        status = trf_job_run(jobs[i], error);
    }
    if (!status && (status = trf_party_finish(party)) != TRF_OK)
        *error = *trf_party_error(party);
    for (int i = 0; i < JOBS; i++) {
        if (!status && (status = trf_job_commit(jobs[i], error)) == TRF_OK)
            status = keep_result(jobs[i], is_recipient, i, error);
        trf_job_free(jobs[i]);
    }
    trf_session_free(session);
    return status;
}

static int be_worker(int number) {
    trf_error error = {0};
    trf_workers *workers = trf_workers_start(&error);
    trf_cluster *cluster = trf_cluster_load(getenv("TREFOIL_CLUSTER"), &error);
    trf_key *key = trf_key_load(getenv("TREFOIL_KEY"), &error);
    trf_party *party = trf_workers_join(workers, cluster, number, key, NULL, &error);
    if (party)
        (void)run_jobs(party, number == 1 && trf_workers_number(workers) == 0, &error);
    trf_party_free(party);
    trf_key_free(key);
    trf_cluster_free(cluster);
    bool reports;
    trf_status status = trf_workers_end(workers, &error, &reports);
    if (reports)
        (void)fprintf(stderr, "%d workers ended. %s\n", trf_workers_count(workers), error.message);
    trf_workers_free(workers);
    return (int)status;
}

static void a_session_runs_jobs_with_results_in_memory(void **state) {
    (void)state;
    look_for_leaks();
    put_job(INFER_ROWS);
    for (int p = 0; p < 3; p++)
        start_workers(p, 2, "", text_of("'%s/tests/workers_test_library' %d", BUILD_DIR, p));
    all_end(0, "generate cannot be divided among workers");
    assert_int_equal(count_of(parties[0]->err, "2 workers ended"), 1);
    for (int i = 0; i < JOBS; i++)
        check_result(text_of("y%d.npy", i), INFER_ROWS);
}

int main(int argc, char **argv) {
    if (argc > 1)
        return be_worker(argv[1][0] - '0');
    const struct CMUnitTest tests[] = {workers_test(a_session_runs_jobs_with_results_in_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
