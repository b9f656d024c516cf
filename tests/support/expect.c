#include "support/expect.h"

#include <string.h>

#include "base/error.h"
#include "runtime/party.h"
#include "support/testing.h"

trf_status test_unexpected(trf_party *party, int line, const char *condition) {
    trf_error earlier = party->error;
    return trf_fail(trf_party_call(party), TRF_ERROR_INTERNAL, "party %d, line %d: %s (%s)",
                    party->number, line, condition, earlier.message);
}

bool test_failed(const trf_party *party, trf_status got, trf_status status, const char *words) {
    return got == status && strstr(party->error.message, words);
}

bool test_same(const double *values, const double *others, size_t count) {
    size_t i = 0;
    while (i < count && values[i] == others[i])
        i++;
    return i == count;
}

trf_status test_do(trf_party *party, trf_graph *graph, int runs) {
    trf_plan *plan = trf_compile(party, graph);
    trf_status status = plan ? trf_setup(plan) : party->error.status;
    for (int i = 0; i < runs && !status; i++)
        status = trf_run(plan);
    trf_plan_free(plan);
    trf_graph_free(graph);
    return status;
}

void test_in_both_modes(trf_program *program, void *user) {
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        trf_error error = {0};
        if (test_parties(mode, NULL, program, user, &error))
            fail_msg("%s: %s", mode == TEST_PLAIN ? "plain" : "secure", error.message);
    }
}
