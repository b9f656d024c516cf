#include "onnx/new_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/shape.h"
#include "onnx/attributes.h"
#include "onnx/wire.h"

#define ML_DOMAIN "ai.onnx.ml"

enum { IR_VERSION = 7, OPSET = 13, ML_OPSET = 1 };

void trf_sketch_free(trf_sketch *sketch) {
    free((void *)sketch->nodes.items);
    free((void *)sketch->tensors.items);
    free((void *)sketch->inputs.items);
}

/* The messages that declare a value of shape [rows, 1]. */
typedef struct declaration {
    Trf__Pb__ValueInfo info;
    Trf__Pb__Type type;
    Trf__Pb__TensorType tensor_type;
    Trf__Pb__Shape shape;
    Trf__Pb__Dimension rows, one, *dimensions[2];
} declaration;

static Trf__Pb__ValueInfo *declare(trf_arena *arena, const char *name, int element) {
    declaration *d = trf_arena_alloc(arena, 1, sizeof *d);
    if (!d)
        return NULL;
    *d = (declaration){TRF__PB__VALUE_INFO__INIT,  TRF__PB__TYPE__INIT,
                       TRF__PB__TENSOR_TYPE__INIT, TRF__PB__SHAPE__INIT,
                       TRF__PB__DIMENSION__INIT,   TRF__PB__DIMENSION__INIT,
                       {&d->rows, &d->one}};
    d->info.name = (char *)name;
    d->info.type = &d->type;
    d->type.tensor_type = &d->tensor_type;
    d->tensor_type.has_elem_type = true;
    d->tensor_type.elem_type = element;
    d->tensor_type.shape = &d->shape;
    d->shape.dim = d->dimensions;
    d->shape.n_dim = 2;
    d->rows.dim_param = "rows";
    d->one.has_dim_value = true;
    d->one.dim_value = 1;
    return &d->info;
}

const char *trf_sketch_input(trf_sketch *sketch, const char *name, bool is_text) {
    (void)TRF_PUSH(sketch->arena->error, sketch->inputs,
                   declare(sketch->arena, name, is_text ? TRF_ONNX_STRING : TRF_ONNX_FLOAT));
    return name;
}

static void fill_floats(float *floats, const double *values, size_t count) {
    for (size_t i = 0; floats && values && i < count; i++)
        floats[i] = (float)values[i];
}

static const char *add_tensor(trf_sketch *sketch, const char *name, trf_shape shape, int element,
                              void *data, size_t bytes) {
    Trf__Pb__Tensor tensor = TRF__PB__TENSOR__INIT;
    tensor.name = (char *)name;
    tensor.n_dims = (size_t)shape.rank;
    tensor.dims = trf_arena_copy(sketch->arena, shape.dims, tensor.n_dims, sizeof *shape.dims);
    tensor.has_data_type = tensor.has_raw_data = true;
    tensor.data_type = element;
    tensor.raw_data = (ProtobufCBinaryData){bytes, data};
    (void)TRF_PUSH(sketch->arena->error, sketch->tensors,
                   trf_arena_copy(sketch->arena, &tensor, 1, sizeof tensor));
    return name;
}

const char *trf_sketch_floats(trf_sketch *sketch, const char *name, trf_shape shape,
                              const double *values) {
    size_t count = (size_t)trf_shape_count(shape);
    float *floats = trf_arena_alloc(sketch->arena, count, sizeof *floats);
    fill_floats(floats, values, count);
    return add_tensor(sketch, name, shape, TRF_ONNX_FLOAT, floats, count * sizeof *floats);
}

const char *trf_sketch_integers(trf_sketch *sketch, const char *name, trf_shape shape,
                                const int64_t *values) {
    size_t count = (size_t)trf_shape_count(shape);
    return add_tensor(sketch, name, shape, TRF_ONNX_INT64,
                      trf_arena_copy(sketch->arena, values, count, sizeof *values),
                      count * sizeof *values);
}

const char *trf_sketch_node(trf_sketch *sketch, const char *type, const char *output,
                            const char *const *inputs, size_t count) {
    trf_arena *arena = sketch->arena;
    Trf__Pb__Node node = TRF__PB__NODE__INIT;
    bool is_ml = strncmp(type, ML_DOMAIN ".", sizeof ML_DOMAIN) == 0;
    node.domain = is_ml ? ML_DOMAIN : NULL;
    node.op_type = (char *)type + (is_ml ? sizeof ML_DOMAIN : 0);
    node.name = (char *)output;
    node.input = trf_arena_copy(arena, (const void *)inputs, count, sizeof *inputs);
    node.n_input = count;
    node.output = trf_arena_copy(arena, (const void *)&output, 1, sizeof output);
    node.n_output = 1;
    (void)TRF_PUSH(arena->error, sketch->nodes, trf_arena_copy(arena, &node, 1, sizeof node));
    return output;
}

Trf__Pb__Node *trf_sketch_latest(trf_sketch *sketch) {
    sketch->spare.n_attribute = 0;
    return sketch->arena->error->status ? &sketch->spare
                                        : sketch->nodes.items[sketch->nodes.count - 1];
}

#define LATEST(sketch) (&(trf_attribute_writer){trf_sketch_latest(sketch), (sketch)->arena})

void trf_sketch_set_int(trf_sketch *sketch, const char *name, int64_t value) {
    trf_attribute_int(LATEST(sketch), name, value);
}

void trf_sketch_set_float(trf_sketch *sketch, const char *name, double value) {
    trf_attribute_float(LATEST(sketch), name, (float)value);
}

void trf_sketch_set_floats(trf_sketch *sketch, const char *name, const double *values,
                           size_t count) {
    fill_floats(trf_attribute_floats(LATEST(sketch), name, count), values, count);
}

void trf_sketch_set_texts(trf_sketch *sketch, const char *name, const char *const *texts,
                          size_t count) {
    ProtobufCBinaryData *strings = trf_attribute_words(LATEST(sketch), name, count);
    for (size_t i = 0; strings && i < count; i++)
        strings[i] = trf_wire_bytes(texts[i]);
}

/* The importer calls an attribute that holds weights OUTPUT.NAME. */
static bool node_defines(const Trf__Pb__Node *node, const char *name) {
    size_t length = strlen(node->output[0]);
    return strncmp(node->output[0], name, length) == 0 &&
           (!name[length] || (name[length] == '.' && node->n_attribute));
}

static bool defines(const trf_sketch *sketch, const char *name) {
    bool found = false;
    for (size_t i = 0; i < sketch->nodes.count; i++)
        found |= node_defines(sketch->nodes.items[i], name);
    for (size_t i = 0; i < sketch->tensors.count; i++)
        found |= strcmp(sketch->tensors.items[i]->name, name) == 0;
    return found;
}

const char *trf_sketch_clash(const trf_sketch *sketch) {
    for (size_t i = 0; i < sketch->inputs.count; i++)
        if (defines(sketch, sketch->inputs.items[i]->name))
            return sketch->inputs.items[i]->name;
    return NULL;
}

/* The caller releases it. */
static Trf__Pb__Model *as_model(const trf_sketch *sketch) {
    trf_error *error = sketch->arena->error;
    Trf__Pb__ValueInfo *output =
        error->status
            ? NULL
            : declare(sketch->arena, sketch->nodes.items[sketch->nodes.count - 1]->output[0],
                      TRF_ONNX_FLOAT);
    if (!output)
        return NULL;
    Trf__Pb__Graph graph = TRF__PB__GRAPH__INIT;
    graph.name = "trefoil";
    graph.node = sketch->nodes.items;
    graph.n_node = sketch->nodes.count;
    graph.initializer = sketch->tensors.items;
    graph.n_initializer = sketch->tensors.count;
    graph.input = sketch->inputs.items;
    graph.n_input = sketch->inputs.count;
    graph.output = &output;
    graph.n_output = 1;
    Trf__Pb__OperatorSet usual = TRF__PB__OPERATOR_SET__INIT, ml = usual;
    usual.domain = "";
    ml.domain = ML_DOMAIN;
    usual.has_version = ml.has_version = true;
    usual.version = OPSET;
    ml.version = ML_OPSET;
    Trf__Pb__Model model = TRF__PB__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.graph = &graph;
    model.opset_import = (Trf__Pb__OperatorSet *[]){&usual, &ml};
    model.n_opset_import = 2;
    return trf_wire_copy(&model, error);
}

trf_status trf_sketch_save(const trf_sketch *sketch, const char *path) {
    Trf__Pb__Model *model = as_model(sketch);
    if (model)
        (void)trf_wire_write(model, path, 0600, sketch->arena->error);
    trf_wire_release(model);
    return sketch->arena->error->status;
}

trf_model *trf_sketch_load(const trf_sketch *sketch, const char *path) {
    Trf__Pb__Model *model = as_model(sketch);
    return model ? trf_onnx_load(model, path, true, sketch->arena->error) : NULL;
}
