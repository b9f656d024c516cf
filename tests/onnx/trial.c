#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "sketch.h"
#include "support/parties.h"

static size_t count_of(trf_shape shape) {
    size_t count = 1;
    for (int i = 0; i < shape.rank; i++)
        count *= (size_t)shape.dims[i];
    return count;
}

static double from_half(uint16_t bits) {
    double exponent = bits >> 10 & 31, fraction = (bits & 1023) / 1024.0;
    double size = exponent ? (1 + fraction) * exp2(exponent - 15) : fraction * exp2(-14);
    return (bits >> 15 ? -1 : 1) * (exponent < 31 ? size : fraction ? NAN : INFINITY);
}

static double from_bfloat(uint16_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

#define RAW(type) ((const type *)(const void *)tensor->raw_data.data)[i]

static double element(const Trf__Pb__Tensor *tensor, size_t i) {
    if (!tensor->raw_data.len)
        return tensor->n_float_data   ? tensor->float_data[i]
               : tensor->n_int64_data ? (double)tensor->int64_data[i]
                                      : tensor->int32_data[i];
    switch (tensor->data_type) {
    case 1: return RAW(float);
    case 3: return RAW(int8_t);
    case 4: return RAW(uint16_t);
    case 5: return RAW(int16_t);
    case 6: return RAW(int32_t);
    case 7: return (double)RAW(int64_t);
    case 10: return from_half(RAW(uint16_t));
    case 11: return RAW(double);
    case 12: return RAW(uint32_t);
    case 13: return (double)RAW(uint64_t);
    case 16: return from_bfloat(RAW(uint16_t));
    default: return RAW(uint8_t);
    }
}

array array_from_tensor(const Trf__Pb__Tensor *tensor) {
    array a = {.shape.rank = -1};
    if (!tensor || tensor->data_type < 1 || tensor->data_type == 8 ||
        (tensor->data_type > 13 && tensor->data_type != 16))
        return a;
    for (a.shape.rank = 0; (size_t)a.shape.rank < tensor->n_dims; a.shape.rank++)
        a.shape.dims[a.shape.rank] = tensor->dims[a.shape.rank];
    a.values = calloc(count_of(a.shape) + 1, sizeof *a.values);
    for (size_t i = 0; i < count_of(a.shape); i++)
        a.values[i] = element(tensor, i);
    return a;
}

typedef struct label {
    char text[24];
} label;

static label output_name(size_t index) {
    label name;
    snprintf(name.text, sizeof name.text, "%zu", index);
    return name;
}

static trf_graph *build(const trial *t, trf_tensor **outputs, trf_shape *output_shapes) {
    trf_graph *graph = trf_graph_new();
    trf_tensor *inputs[MOST_PORTS];
    trf_shape shapes[MOST_PORTS];
    const trf_model_value *input;
    for (size_t i = 0; (input = trf_model_input(t->model, i)); i++) {
        const array *a = &t->inputs[i];
        shapes[i] = a->shape;
        inputs[i] = !count_of(a->shape) ? NULL
                    : t->constant[i]
                        ? trf_cast(trf_constant(graph, a->shape, TRF_F64, a->values), input->kind)
                        : trf_input_kind(graph, input->name, a->shape, TRF_PARTY(1), input->kind);
    }
    trf_import_options options = t->options ? *t->options : *TRF_IMPORT_OPTIONS();
    options.input_shapes = shapes;
    options.output_shapes = output_shapes;
    if (trf_model_build(t->model, graph, inputs, outputs, &options) == TRF_OK)
        for (size_t i = 0; trf_model_output(t->model, i); i++)
            trf_output(outputs[i] ? outputs[i] : trf_number(graph, 0), output_name(i).text,
                       TRF_PARTY(1));
    return graph;
}

trf_graph *trial_graph(const trial *t, trf_tensor **outputs) {
    return build(t, outputs, (trf_shape[MOST_PORTS]){0});
}

static void compare(trial *t, size_t index, trf_shape shape, const double *got) {
    const array *right = &t->expected[index];
    double tolerance = t->tolerance ? t->tolerance : 1e-4;
    if (!trf_shape_equal(shape, right->shape))
        trf_record(&t->error, TRF_ERROR_INTERNAL, "output %zu has shape %s, not %s", index,
                   trf_shape_text(shape).text, trf_shape_text(right->shape).text);
    for (size_t i = 0; !t->error.status && i < count_of(shape); i++)
        if (!isfinite(right->values[i]) ||
            !(fabs(got[i] - right->values[i]) <= tolerance + 1e-3 * fabs(right->values[i])))
            trf_record(&t->error, TRF_ERROR_INTERNAL, "output %zu has %g at %zu, not %g", index,
                       got[i], i, right->values[i]);
}

trf_status trial_run(trial *t) {
    trf_tensor *results[MOST_PORTS];
    test_array inputs[MOST_PORTS + 1] = {0}, outputs[MOST_PORTS + 1] = {0};
    label names[MOST_PORTS];
    trf_shape shapes[MOST_PORTS];
    test_job job = {build(t, results, shapes), inputs, outputs,
                    .options = TRF_OPTIONS(.threads = 1, .seed = 1, .precision = t->precision)};
    for (size_t i = 0, fed = 0; trf_model_input(t->model, i); i++)
        if (!t->constant[i] && count_of(t->inputs[i].shape))
            inputs[fed++] = (test_array){trf_model_input(t->model, i)->name, t->inputs[i].values};
    t->error = *trf_graph_error(job.graph);
    for (size_t i = 0; !t->error.status && trf_model_output(t->model, i); i++) {
        names[i] = output_name(i);
        outputs[i].name = names[i].text;
        outputs[i].values = calloc(count_of(trf_tensor_shape(results[i])), sizeof(double));
    }
    if (!t->error.status && test_try(t->plain ? TEST_PLAIN : TEST_SECURE, &job) != TRF_OK)
        t->error = job.error;
    for (size_t i = 0; outputs[i].name; i++) {
        compare(t, i, shapes[i], outputs[i].values);
        free(outputs[i].values);
    }
    t->bytes = job.bytes_sent;
    trf_graph_free(job.graph);
    return t->error.status;
}

void trial_free(trial *t) {
    for (size_t i = 0; i < MOST_PORTS; i++) {
        free(t->inputs[i].values);
        free(t->expected[i].values);
    }
}

void trial_check(trial *t) {
    for (int plain = 1; plain >= 0; plain--) {
        t->plain = plain;
        if (trial_run(t) != TRF_OK)
            fail_msg("%s: %s", plain ? "in plaintext" : "on shares", t->error.message);
    }
}

void trial_check_sketch(const char *text, trial t) {
    trf_model *model = load(sketch(text));
    t.model = model;
    trial_check(&t);
    trf_model_free(model);
}

size_t trial_count(const trial *t, const char *op) {
    trf_tensor *outputs[MOST_PORTS];
    trf_graph *graph = trial_graph(t, outputs);
    size_t all = trf_graph_list(graph, NULL, 0), count = 0;
    trf_tensor **tensors = calloc(all + 1, sizeof(trf_tensor *));
    trf_graph_list(graph, tensors, all);
    for (size_t i = 0; i < all; i++)
        count += !strcmp(trf_tensor_op(tensors[i]), op);
    free(tensors);
    trf_graph_free(graph);
    return count;
}

trf_model *load(const char *path) {
    trf_error error = {0};
    trf_model *model = trf_model_load(path, true, &error);
    if (!model)
        fail_msg("%s: %s", path, error.message);
    return model;
}

void assert_refusal(const trf_error *error, trf_status status, const char *words) {
    if (error->status != status || !strstr(error->message, words))
        fail_msg("expected status %d with \"%s\", got %d: %s", status, words, error->status,
                 error->message);
}
