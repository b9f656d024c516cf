#include "mpc_ops/products.h"

#include <math.h>

#include "mpc_ops/table.h"
#include "support/testing.h"

enum { COUNT = 250000, BITS = TRF_DEFAULT_PRECISION };

void check_large_products(int batches) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "a", TRF_SHAPE(COUNT), TRF_PARTY(0));
    trf_output(trf_mul(x, trf_input(g, "b", TRF_SHAPE(COUNT), TRF_PARTY(1))), "y", TRF_PARTY(2));
    uint64_t state = 7;
    double total = 0;
    for (int batch = 0; batch < batches; batch++) {
        ref a = draw_operand(&(operand){TRF_SHAPE(COUNT), 990, .high = 1010}, BITS, &state);
        ref b = draw_operand(&(operand){TRF_SHAPE(COUNT), 990, 1010, .spacing = EITHER_SIGN}, BITS,
                             &state);
        ref y = ref_zeros(a.shape);
        test_run(TEST_SECURE, &(test_job){g, (test_array[]){{"a", a.v}, {"b", b.v}, {0}},
                                          (test_array[]){{"y", y.v}, {0}},
                                          .options = TRF_OPTIONS(.seed = 1 + (uint64_t)batch)});
        for (int i = 0; i < COUNT; i++) {
            double units = ldexp(-fma(a.v[i], b.v[i], -y.v[i]), BITS);
            if (!(fabs(units) < 1))
                fail_msg("product %d of batch %d is off by %g units", i, batch, units);
            total += units;
        }
        ref_release();
    }
    assert_true(fabs(total / COUNT / batches) < 0.01);
    trf_graph_free(g);
}
