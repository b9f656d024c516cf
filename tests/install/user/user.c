/* Multiplies party 0's number by party 1's, and tells party 2. */
#include <stdio.h>

#include <trefoil/trefoil.h>

static trf_status multiply(trf_party *party, void *product) {
    trf_graph *graph = trf_graph_new();
    trf_tensor *a = trf_input(graph, "a", TRF_SCALAR, TRF_PARTY(0));
    trf_tensor *b = trf_input(graph, "b", TRF_SCALAR, TRF_PARTY(1));
    trf_output(trf_mul(a, b), "product", TRF_PARTY(2));
    trf_plan *plan = trf_compile(party, graph);

    int number = trf_party_number(party);
    double own = 6 + number;
    trf_status status = number < 2 ? trf_feed(plan, number ? "b" : "a", TRF_F64, &own, 1) : TRF_OK;
    if (status == TRF_OK)
        status = trf_run(plan);
    if (status == TRF_OK && number == 2)
        status = trf_read(plan, "product", TRF_F64, product, 1);
    trf_plan_free(plan);
    trf_graph_free(graph);
    return status;
}

int main(void) {
    trf_error error = {0};
    double product = 0;
    if (trf_simulate(NULL, multiply, &product, &error) != TRF_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%.2f\n", product);
    return 0;
}
