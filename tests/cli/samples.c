#include "cli/samples.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Protocol buffers, with the field numbers of onnx.proto ---- */

typedef struct message {
    size_t size;
    uint8_t bytes[1 << 14];
} message;

static message graph;

static void put_varint(message *to, uint64_t value) {
    assert_true(to->size + 10 < sizeof to->bytes);
    for (; value >= 128; value >>= 7)
        to->bytes[to->size++] = (uint8_t)(value | 128);
    to->bytes[to->size++] = (uint8_t)value;
}

static void put_number(message *to, unsigned field, int64_t value) {
    put_varint(to, field << 3);
    put_varint(to, (uint64_t)value);
}

static void put_field(message *to, unsigned field, const void *data, size_t bytes) {
    put_varint(to, field << 3 | 2);
    put_varint(to, bytes);
    assert_true(to->size + bytes <= sizeof to->bytes);
    memcpy(to->bytes + to->size, data, bytes);
    to->size += bytes;
}

static void put_string(message *to, unsigned field, const char *text) {
    put_field(to, field, text, strlen(text));
}

static void put_message(message *to, unsigned field, const message *inner) {
    put_field(to, field, inner->bytes, inner->size);
}

/* Moves to the next item of a list, and gives its length: 0 past the last. */
static size_t next_item(const char **list, size_t previous) {
    *list += previous;
    *list += strspn(*list, ", ");
    return strcspn(*list, ", ");
}

static size_t count_elements(const char *shape) {
    size_t count = 1;
    for (size_t length = 0; (length = next_item(&shape, length));)
        count *= strtoul(shape, NULL, 10);
    return count;
}

static void put_value_info(unsigned field, const char *name, int type, const char *shape) {
    message dims = {0}, tensor = {0}, kind = {0}, info = {0};
    for (size_t length = 0; (length = next_item(&shape, length));) {
        message dim = {0};
        if (isdigit(*shape))
            put_number(&dim, 1, strtol(shape, NULL, 10));
        else
            put_field(&dim, 2, shape, length);
        put_message(&dims, 1, &dim);
    }
    put_number(&tensor, 1, type);
    put_message(&tensor, 2, &dims);
    put_message(&kind, 1, &tensor);
    put_string(&info, 1, name);
    put_message(&info, 2, &kind);
    put_message(&graph, field, &info);
}

void onnx_input(const char *name, int type, const char *shape) {
    put_value_info(11, name, type, shape);
}

void onnx_output(const char *name, int type, const char *shape) {
    put_value_info(12, name, type, shape);
}

void onnx_weight(const char *name, const char *shape, const double *values) {
    message tensor = {0};
    float raw[1024];
    size_t count = count_elements(shape);
    assert_true(count <= 1024);
    for (size_t i = 0; i < count; i++)
        raw[i] = (float)values[i];
    for (size_t length = 0; (length = next_item(&shape, length));)
        put_number(&tensor, 1, strtol(shape, NULL, 10));
    put_number(&tensor, 2, ONNX_FLOAT);
    put_string(&tensor, 8, name);
    put_field(&tensor, 9, raw, count * sizeof *raw);
    put_message(&graph, 5, &tensor);
}

void onnx_node_with(const char *op, const char *inputs, const char *output, const char *attribute,
                    int64_t value) {
    message node = {0}, setting = {0};
    for (size_t length = 0; (length = next_item(&inputs, length));)
        put_field(&node, 1, inputs, length);
    put_string(&node, 2, output);
    put_string(&node, 3, output);
    put_string(&node, 4, op);
    if (attribute) {
        put_string(&setting, 1, attribute);
        put_number(&setting, 3, value);
        put_number(&setting, 20, 2); /* its type is INT */
        put_message(&node, 5, &setting);
    }
    put_message(&graph, 1, &node);
}

void onnx_node(const char *op, const char *inputs, const char *output) {
    onnx_node_with(op, inputs, output, NULL, 0);
}

void onnx_save(const char *path) {
    message model = {0}, opset = {0};
    put_string(&graph, 2, "test");
    put_number(&opset, 2, 17);
    put_number(&model, 1, 8);
    put_message(&model, 7, &graph);
    put_message(&model, 8, &opset);
    graph.size = 0;
    FILE *stream = fopen(path, "wb");
    assert_true(stream && fwrite(model.bytes, model.size, 1, stream) == 1 && fclose(stream) == 0);
}

/* ---- .npy ---- */

void put_npy(const char *path, const char *shape, const double *values) {
    char header[118];
    (void)snprintf(header, sizeof header,
                   "{'descr': '<f8', 'fortran_order': False, 'shape': (%s%s), }", shape,
                   *shape ? "," : "");
    size_t count = count_elements(shape);
    FILE *stream = fopen(path, "wb");
    assert_true(stream && fprintf(stream, "\x93NUMPY\x01%c%c%c%-117s\n", 0, 118, 0, header) == 128);
    assert_true(fwrite(values, sizeof *values, count, stream) == count && fclose(stream) == 0);
}

const double *get_npy(const char *path, const char *shape) {
    size_t bytes = 0, count = count_elements(shape);
    char *file = get_file(path, &bytes);
    assert_true(bytes > 10 && memcmp(file, "\x93NUMPY\x01", 7) == 0);
    const char *header = file + 10, *data = header + (uint8_t)file[8] + 256 * (uint8_t)file[9];
    const char *dims = header + strcspn(header, "(") + 1;
    for (size_t length = 0, stored = 0; (length = next_item(&shape, length));) {
        stored = next_item(&dims, stored);
        assert_int_equal(strtol(dims, NULL, 10), strtol(shape, NULL, 10));
    }
    bool single = memmem(header, (size_t)(data - header), "<f4", 3);
    bool integer = memmem(header, (size_t)(data - header), "<i8", 3);
    assert_int_equal(file + bytes - data, count * (single ? 4 : 8));
    double *values = keep(calloc(count, sizeof *values));
    for (size_t i = 0; i < count; i++)
        values[i] = single    ? ((const float *)data)[i]
                    : integer ? (double)((const int64_t *)data)[i]
                              : ((const double *)data)[i];
    return values;
}

/* ---- The network ---- */

void fill_random(double *values, size_t count, uint64_t seed) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)test_uniform(&seed, -1, 1);
}

void assert_close(const double *values, const double *right, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(values[i] - right[i]) <= 1e-4 + 1e-3 * fabs(right[i])))
            fail_msg("element %zu is %.9g, not %.9g", i, values[i], right[i]);
}

typedef struct network {
    double w[FEATURES * HIDDEN], b[HIDDEN], v[HIDDEN * CLASSES];
} network;

static network network_of(uint64_t seed) {
    network weights;
    fill_random(weights.w, sizeof weights.w / sizeof(double), 3 * seed + 100);
    fill_random(weights.b, sizeof weights.b / sizeof(double), 3 * seed + 101);
    fill_random(weights.v, sizeof weights.v / sizeof(double), 3 * seed + 102);
    return weights;
}

static const char *shape_of(const char *rows, int columns) {
    return text_of("%s,%d", rows, columns);
}

void put_network(const char *path, const char *rows, uint64_t seed) {
    network weights = network_of(seed);
    onnx_input("x", ONNX_FLOAT, shape_of(rows, FEATURES));
    onnx_weight("w", "4,5", weights.w);
    onnx_weight("b", "5", weights.b);
    onnx_weight("v", "5,3", weights.v);
    onnx_node("Gemm", "x w b", "dense");
    onnx_node("Relu", "dense", "hidden");
    onnx_node("MatMul", "hidden v", "y");
    onnx_output("y", ONNX_FLOAT, shape_of(rows, CLASSES));
    onnx_save(path);
}

void run_network(const double *x, size_t rows, uint64_t seed, double *y) {
    network weights = network_of(seed);
    memset(y, 0, rows * CLASSES * sizeof *y);
    for (size_t row = 0; row < rows; row++)
        for (size_t h = 0; h < HIDDEN; h++) {
            double sum = weights.b[h];
            for (size_t i = 0; i < FEATURES; i++)
                sum += x[row * FEATURES + i] * weights.w[i * HIDDEN + h];
            for (size_t c = 0; c < CLASSES; c++)
                y[row * CLASSES + c] += fmax(sum, 0) * weights.v[h * CLASSES + c];
        }
}

double *job_rows(size_t rows) {
    double *x = keep(calloc(rows, FEATURES * sizeof *x));
    fill_random(x, rows * FEATURES, 7);
    return x;
}

void put_job(size_t rows) {
    put_network("m.onnx", "N", 0);
    put_npy("x.npy", text_of("%zu,%d", rows, FEATURES), job_rows(rows));
}

void check_result(const char *path, size_t rows) {
    double *right = keep(calloc(rows, CLASSES * sizeof *right));
    run_network(job_rows(rows), rows, 0, right);
    assert_close(get_npy(path, text_of("%zu,%d", rows, CLASSES)), right, rows * CLASSES);
}
