/* Each calloc of a check fails in turn. The sanitizers' build finds the leaks. */
#include <stdatomic.h>

#include "support/testing.h"
#include "trefoil/check.h"
#include "trefoil/ops.h"

static atomic_long until_failure = -1;

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size) {
    return until_failure-- == 0 ? NULL : __real_calloc(count, size);
}

/* The product overflows, so the check also tries another precision. */
static void a_check_ends_in_its_verdict_or_in_an_error(void **state) {
    (void)state;
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_input(graph, "x", TRF_SHAPE(1), TRF_PARTY(1));
    trf_output(trf_mul(x, trf_abs(x)), "y", TRF_PARTY(1));
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), &(trf_error){0});
    trf_plan *plan = trf_compile(party, graph);
    assert_int_equal(trf_feed(plan, "x", TRF_F64, &(double){20000}, 1), TRF_OK);
    long spared = 0;
    for (bool failed = true; failed; spared++) {
        until_failure = spared;
        trf_checker *checker = trf_checker_new(plan, TRF_DEFAULT_TOLERANCE);
        bool done = trf_checker_run(checker) == TRF_OK;
        failed = until_failure < 0;
        until_failure = -1;
        assert_int_equal(trf_party_error(party)->status, failed ? TRF_ERROR_MEMORY : TRF_OK);
        assert_int_equal(done, !failed);
        if (checker)
            assert_int_equal(trf_checker_verdict(checker)->precision, done ? 15 : 0);
        trf_checker_free(checker);
    }
    assert_true(spared > 10);
    trf_plan_free(plan);
    trf_party_free(party);
    trf_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_check_ends_in_its_verdict_or_in_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
