#include "cli/bench_cases.h"

#include <math.h>
#include <sodium.h>

#include "trefoil/trefoil.h"

enum { BATCH = 128, CLASSES = 10, ROWS = 4096, WIDTH = 64 };

/* Uniform in [low, high), in steps that every system's fixed point holds exactly. */
static cli_secret *invent(cli_scene *s, const char *name, trf_shape shape, double low,
                          double high) {
    size_t count = (size_t)trf_shape_count(shape);
    uint8_t seed[randombytes_SEEDBYTES] = {(uint8_t)s->secret_count};
    cli_secret *secret = &s->secrets[s->secret_count++];
    *secret =
        (cli_secret){cli_format("%s.%s", s->name, name), shape, cli_alloc(count, sizeof(double))};
    cli_kept *mark = cli_mark();
    uint32_t *draws = cli_alloc(count, sizeof *draws);
    randombytes_buf_deterministic(draws, count * sizeof *draws, seed);
    for (size_t i = 0; i < count; i++)
        secret->values[i] = floor((low + (high - low) * ldexp(draws[i], -32)) * 65536) / 65536;
    cli_unwind(mark);
    return secret;
}

static cli_secret *invent_one_hot(cli_scene *s, const char *name, int64_t rows, int64_t depth) {
    cli_secret *secret = invent(s, name, TRF_SHAPE(rows, depth), 0, (double)depth);
    for (double *row = secret->values; row < secret->values + rows * depth; row += depth)
        for (int64_t chosen = (int64_t)row[0], i = 0; i < depth; i++)
            row[i] = i == chosen;
    return secret;
}

/* Shared before the clock starts, and held as any intermediate value is. */
static trf_tensor *shared(cli_scene *s, const cli_secret *secret, int owner, bool trained) {
    const void *data = s->owns & TRF_PARTY(owner) ? secret->values : NULL;
    return trf_parameter(s->graph, secret->name, secret->shape,
                         TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_ARRAY,
                                               .data = data, .owner = TRF_PARTY(owner),
                                               .frozen = !trained,
                                               .fraction_bits = trained ? 0 : s->precision));
}

static trf_tensor *operand(cli_scene *s, const char *name, trf_shape shape, double size) {
    int owner = (int)s->secret_count;
    cli_kept *mark = cli_mark();
    cli_secret *secret = invent(s, name, shape, -size, size);
    trf_tensor *x = shared(s, secret, owner, false);
    if (!(s->owns & TRF_PARTY(0))) { /* the graph has its copy, and only party 0 saves secrets */
        cli_unwind(mark);
        *secret = (cli_secret){0};
    }
    return x;
}

static trf_tensor *weight(cli_scene *s, const char *name, trf_shape shape, double size,
                          bool trained) {
    const cli_secret *secret = invent(s, name, shape, -size, size);
    if (trained)
        return shared(s, secret, 0, true);
    return trf_weight_borrowed(s->graph, secret->name, shape, TRF_PARTY(0), TRF_F64,
                               s->owns & TRF_PARTY(0) ? secret->values : NULL);
}

static void keep(cli_scene *s, trf_tensor *result) {
    s->result_shape = trf_tensor_shape(result);
    trf_output_shared(result, "result");
}

/* ---- Single ops ---- */

static void matmul(cli_scene *s) {
    trf_tensor *a = operand(s, "a", TRF_SHAPE(512 * s->scale, 512), 1);
    keep(s, trf_matmul(a, operand(s, "b", TRF_SHAPE(512, 512), 1)));
}

static void products(cli_scene *s) {
    trf_tensor *a = operand(s, "a", TRF_SHAPE(1000000 * s->scale), 8);
    keep(s, trf_mul(a, operand(s, "b", trf_tensor_shape(a), 8)));
}

static void relu(cli_scene *s) {
    keep(s, trf_relu(operand(s, "x", TRF_SHAPE(1000000 * s->scale), 8)));
}

static void softmax(cli_scene *s) {
    keep(s, trf_softmax(operand(s, "x", TRF_SHAPE(BATCH * s->scale, 128), 8), 1));
}

static void lookup(cli_scene *s) {
    trf_tensor *table = weight(s, "table", TRF_SHAPE(ROWS, WIDTH), 1, false);
    trf_tensor *ids = shared(s, invent_one_hot(s, "ids", BATCH * s->scale, ROWS), 1, false);
    keep(s, trf_lookup_table_v2(table, ids, TRF_NO_PADDING));
}

/* A parameter cannot be an integer, so these few indices are shared within the run. */
static void lookup_by_index(cli_scene *s) {
    trf_tensor *table = weight(s, "table", TRF_SHAPE(ROWS, WIDTH), 1, false);
    cli_secret *ids = invent(s, "ids", TRF_SHAPE(BATCH * s->scale), 0, ROWS);
    for (int64_t i = 0; i < ids->shape.dims[0]; i++)
        ids->values[i] = floor(ids->values[i]);
    s->fed = ids;
    keep(s,
         trf_gather(table,
                    trf_input_kind(s->graph, ids->name, ids->shape, TRF_PARTY(1), TRF_INTEGER), 0));
}

/* ---- Networks ---- */

static trf_tensor *dense(cli_scene *s, trf_tensor *x, int layer, int64_t width, bool trained) {
    int64_t inputs = trf_tensor_shape(x).dims[1];
    double size = sqrt(6 / (double)(inputs + width));
    trf_tensor *w = weight(s, cli_format("w%d", layer), TRF_SHAPE(inputs, width), size, trained);
    return trf_add(trf_matmul(x, w),
                   weight(s, cli_format("b%d", layer), TRF_SHAPE(width), 0.1, trained));
}

static trf_tensor *convolution(cli_scene *s, trf_tensor *x, int layer, int64_t filters,
                               bool trained) {
    int64_t channels = trf_tensor_shape(x).dims[1];
    double size = sqrt(6 / (25 * (double)(channels + filters)));
    trf_tensor *w =
        weight(s, cli_format("w%d", layer), TRF_SHAPE(filters, channels, 5, 5), size, trained);
    trf_tensor *b = weight(s, cli_format("b%d", layer), TRF_SHAPE(filters, 1, 1), 0.1, trained);
    return trf_max_pool(trf_relu(trf_add(trf_conv(x, w, NULL), b)),
                        TRF_WINDOW(.kernel = {2, 2}, .stride = {2, 2}));
}

static trf_tensor *small_logits(cli_scene *s, bool trained) {
    trf_tensor *x = shared(s, invent(s, "x", TRF_SHAPE(BATCH * s->scale, 784), 0, 1), 1, false);
    x = trf_relu(dense(s, x, 1, 128, trained));
    return dense(s, trf_relu(dense(s, x, 2, 128, trained)), 3, CLASSES, trained);
}

static trf_tensor *lenet_logits(cli_scene *s, bool trained) {
    trf_tensor *x =
        shared(s, invent(s, "x", TRF_SHAPE(BATCH * s->scale, 1, 28, 28), 0, 1), 1, false);
    x = convolution(s, convolution(s, x, 1, 20, trained), 2, 50, trained);
    x = trf_reshape(x, TRF_SHAPE(BATCH * s->scale, -1));
    return dense(s, trf_relu(dense(s, x, 3, 500, trained)), 4, CLASSES, trained);
}

/* The result is the first layer's weights, which every part of the step goes into. */
static void step(cli_scene *s, trf_tensor *logits) {
    trf_tensor *labels =
        shared(s, invent_one_hot(s, "labels", BATCH * s->scale, CLASSES), 2, false);
    trf_sgd(s->graph, trf_cross_entropy(logits, labels), 0.125);
    s->trained = s->secrets[1].name;
    s->result_shape = s->secrets[1].shape;
}

static void small(cli_scene *s) {
    keep(s, small_logits(s, false));
}

static void small_step(cli_scene *s) {
    step(s, small_logits(s, true));
}

static void lenet(cli_scene *s) {
    keep(s, lenet_logits(s, false));
}

static void lenet_step(cli_scene *s) {
    step(s, lenet_logits(s, true));
}

const cli_case cli_cases[] = {
    {"matmul", "512 x 512 x 512", matmul},
    {"products", "1,000,000 products", products},
    {"relu", "1,000,000 ReLUs", relu},
    {"softmax", "128 rows of 128", softmax},
    {"lookup", "128 one-hot rows in a 4096 x 64 table", lookup},
    {"mlp", "the 784-128-128-10 network's logits, batch 128", small},
    {"mlp-sgd", "one SGD step of it", small_step},
    {"lenet", "LeNet (20, 50, 500)'s logits, batch 128", lenet},
    {"lenet-sgd", "one SGD step of it", lenet_step},
    {"lookup-index", "128 secret indices in a 4096 x 64 table", lookup_by_index},
    {0},
};
