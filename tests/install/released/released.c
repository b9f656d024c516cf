#include "released.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *fenced_copy(const void *data, size_t bytes, size_t used) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes > page || memory == MAP_FAILED || mprotect(memory, page, PROT_READ | PROT_WRITE))
        abort();
    memset(memory, 0xa5, page);
    return memcpy(memory + page - bytes, data, used);
}

void assert_near(const double *got, const double *expected, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(got[i] - expected[i]) < 2e-3))
            fail_msg("element %zu is %g, not %g", i, got[i], expected[i]);
}

void simulate(trf_program *program, void *user) {
    trf_error *error = NEW_ERROR();
    if (trf_simulate(OPTIONS(.seed = 1), program, user, error) != TRF_OK)
        fail_msg("%s", error->message);
}

void assert_tensor(trf_tensor *x, const double *expected, size_t count) {
    assert_non_null(x);
    assert_int_equal(trf_shape_count(trf_tensor_shape(x)), count);
    trf_output(x, "result", TRF_PUBLIC);
    trf_party *party = trf_party_plain(OPTIONS(.seed = 1), NEW_ERROR());
    trf_plan *plan = trf_compile(party, trf_tensor_graph(x));
    double *got = fenced_copy(expected, count * sizeof *got, 0);
    if (trf_run(plan) != TRF_OK || trf_read(plan, "result", TRF_F64, got, count) != TRF_OK)
        fail_msg("%s", trf_party_error(party)->message);
    assert_near(got, expected, count);
    trf_graph_free(trf_tensor_graph(x));
    trf_plan_free(plan);
    trf_party_free(party);
}

void put_file(const char *path, const char *text) {
    FILE *stream = fopen(path, "w");
    assert_true(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

int main(void) {
    return run_graph_tests() + run_file_tests();
}
