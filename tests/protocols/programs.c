#include "protocols/programs.h"

#include "support/parties.h"

static const char *const names[] = {"a", "b", "c"};

double program_value(int64_t i) {
    return (double)(1 + i % 3);
}

static void fill(double values[PROGRAM_COUNT]) {
    for (int i = 0; i < PROGRAM_COUNT; i++)
        values[i] = program_value(i);
}

trf_status feed_program(trf_party *party, trf_plan *plan) {
    double values[PROGRAM_COUNT];
    fill(values);
    return trf_feed(plan, names[trf_party_number(party)], TRF_F64, values, PROGRAM_COUNT);
}

trf_graph *graph_of(program *build, trf_parties recipients) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x[3];
    for (int p = 0; p < 3; p++)
        x[p] = trf_input(g, names[p], TRF_SHAPE(PROGRAM_COUNT), TRF_PARTY(p));
    trf_tensor *y = build(x[0], x[1], x[2]);
    trf_output_shared(y, "result");
    trf_output_shared(trf_overflowed(g), "overflowed");
    if (recipients)
        trf_output(y, "shown", recipients);
    return g;
}

trf_tensor *product_and_relu(trf_tensor *a, trf_tensor *b, trf_tensor *c) {
    return trf_relu(trf_mul(trf_sub(a, c), trf_add(b, c)));
}

static trf_tensor *weights(trf_graph *g) {
    double values[PROGRAM_COUNT];
    fill(values);
    trf_tensor *w[3];
    for (int p = 0; p < 3; p++)
        w[p] = trf_weight(g, "w", TRF_SHAPE(PROGRAM_COUNT), TRF_PARTY(p), TRF_F64, values);
    return product_and_relu(w[0], w[1], w[2]);
}

static trf_tensor *narrow_work(trf_tensor *a, trf_tensor *b) {
    trf_tensor *x = test_in_format(trf_mul(a, b), 12, 5);
    x = test_in_format(trf_relu(test_in_format(trf_offset(x, -3), 9, 5)), 9, 4);
    x = test_in_format(trf_gelu(test_in_format(trf_mul(x, x), 10, 7)), 10, 7);
    return test_in_format(trf_softmax(trf_reshape(x, TRF_SHAPE(8, 8)), 1), 14, 1);
}

/* A lookup by an index that its owner knows. */
static trf_tensor *own_lookup(trf_tensor *x) {
    int64_t ids[PROGRAM_COUNT];
    for (int i = 0; i < PROGRAM_COUNT; i++)
        ids[i] = (int64_t)program_value(i);
    trf_graph *g = trf_tensor_graph(x);
    return trf_gather(x, trf_weight(g, "ids", TRF_SHAPE(PROGRAM_COUNT), TRF_PARTY(1), TRF_I64, ids),
                      0);
}

/* Comparison keys, dealt rows, early forms and a tournament's groups. */
static trf_tensor *few_rounds(trf_tensor *x) {
    x = trf_slice(test_at_round_price(x, 1 << 15), 0, 0, 5, 1);
    return trf_max(trf_mul(trf_softmax(trf_mul(x, x), 0), x), TRF_AXIS(0), true);
}

trf_tensor *everything(trf_tensor *a, trf_tensor *b, trf_tensor *c) {
    a = test_at_round_price(a, 0);
    trf_graph *g = trf_tensor_graph(a);
    trf_tensor *x = product_and_relu(a, b, c), *noise = trf_random(g, TRF_SHAPE(PROGRAM_COUNT), 8);
    trf_tensor *both = trf_and(trf_less(a, b), trf_greater(x, c));
    x = trf_add(trf_where(both, trf_gelu(x), trf_exp(x)), trf_scale(noise, 0.3));
    x = trf_div(trf_log(trf_offset(x, 2)), trf_add(a, c));
    x = trf_mul(x, weights(g));
    trf_tensor *rows = trf_reshape(trf_mul(a, c), TRF_SHAPE(8, 8));
    x = trf_reshape(trf_sub(trf_reshape(x, TRF_SHAPE(8, 8)), trf_max(rows, TRF_AXIS(0), true)),
                    TRF_SHAPE(PROGRAM_COUNT));
    x = trf_add(own_lookup(x), trf_reshape(narrow_work(a, b), TRF_SHAPE(PROGRAM_COUNT)));
    x = trf_gather(x, trf_floor(trf_add(a, b)), 0);
    return trf_add(x, few_rounds(trf_add(b, c)));
}
