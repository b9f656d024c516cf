/* A fit that fails on its values: all its recipients hear of that, and learn nothing else. */
#include <unistd.h>

#include "cli/command.h"
#include "support/parties.h"
#include "tables/regression.h"

enum { ROWS = 24, RECIPIENT = 2 };

/* Counts that grow with x, which two steps cannot fit. */
static void fill_cells(double cells[ROWS][2]) {
    for (int row = 0; row < ROWS; row++) {
        cells[row][0] = 100 + row;
        cells[row][1] = 1 + row * row * (row % 3 + 1);
    }
}

typedef struct seen {
    int64_t steps;
    trf_status status;
    int figures; /* that were revealed, and are not 0 */
} seen;

static int count_figures(const trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    const struct trf_revealed_regression *r = &trf_regression_of(job)->revealed;
    const double figures[] = {r->coefficients[1],     r->centres[1],      r->exponents[1],
                              r->log_variances[1],    *r->log_dispersion, *fit->target_exponent,
                              *fit->holdout.rmse_rest};
    int count = 0;
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        count += figures[i] != 0;
    return count;
}

static trf_status fit_at(trf_party *party, void *user) {
    seen *s = user;
    double cells[ROWS][2];
    fill_cells(cells);
    trf_session *session = trf_session_open(party, NULL, NULL, NULL);
    trf_job *job =
        trf_job_fit(session,
                    TRF_FIT_OPTIONS(.method = TRF_FIT_GAMMA, .target = "2", .steps = s->steps,
                                    .holdout = 0.2, .holdout_seed = 1),
                    NULL);
    trf_job_add(job, TRF_ROLE_INPUT,
                TRF_DATA(.who = TRF_PARTY(0), .values = cells, .dtype = TRF_F64,
                         .shape = TRF_SHAPE(ROWS, 2)));
    trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(RECIPIENT)));
    trf_status status = trf_job_run(job, NULL);
    if (status == TRF_OK && trf_party_number(party) == RECIPIENT) {
        s->figures = count_figures(job);
        s->status = trf_job_commit(job, NULL);
    }
    trf_job_free(job);
    trf_session_free(session);
    return status;
}

static void a_fit_that_has_not_converged_reveals_no_figure(void **state) {
    (void)state;
    trf_error error = {0};
    seen enough = {.steps = 8}, few = {.steps = 2};
    assert_int_equal(test_parties(TEST_SECURE, NULL, fit_at, &enough, &error), TRF_OK);
    assert_int_equal(enough.status, TRF_OK);
    assert_int_equal(enough.figures, 7);
    assert_int_equal(test_parties(TEST_SECURE, NULL, fit_at, &few, &error), TRF_OK);
    assert_int_equal(few.status, TRF_ERROR_RANGE);
    assert_int_equal(few.figures, 0);
}

#define FIT "trefoil fit %s --input t.csv --target y --save m.shares --output s.json@2 --keys keys"

static void a_summary_is_no_success_if_its_sharing_is_marked(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"boosted --offset o --trees 1 --depth 1 --bins 2 --lambda 1e-9 --learning-rate 1",
         "x,o,y\n1,99,0\n1,99,0\n1,99,0\n1,99,0\n1,99,0\n1,99,0\n1,99,0\n2,99,1\n"},
        {"linear", "x,y\n1e13,1\n2e13,3\n3e13,2\n"},
        {"linear", "x,y\n1,1e9\n2,3e9\n3,2e9\n"}};
    succeeds("trefoil keygen --local keys");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_text("t.csv", cases[i][1]);
        ends(start(FIT, cases[i][0]), 2, "there is no model");
        assert_int_not_equal(access("s.json", F_OK), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_fit_that_has_not_converged_reveals_no_figure),
        command_test(a_summary_is_no_success_if_its_sharing_is_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
