/* Loads a model, builds it on small inputs, and checks that stripping keeps its architecture. */

#include <string.h>

#include "fuzz/scratch.h"
#include "trefoil/onnx.h"

enum { MOST_PORTS = 64 };

/* Open dimensions have `size`. */
static void build(const trf_model *model, int64_t size, bool training) {
    if (trf_model_input(model, MOST_PORTS) || trf_model_output(model, MOST_PORTS))
        return;
    trf_graph *graph = trf_graph_new();
    trf_tensor *inputs[MOST_PORTS], *outputs[MOST_PORTS];
    trf_shape shapes[MOST_PORTS], output_shapes[MOST_PORTS];
    const trf_model_value *input;
    for (size_t i = 0; (input = trf_model_input(model, i)); i++) {
        trf_shape shape = input->shape.rank < 0 ? TRF_SHAPE(2, 3) : input->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] < 0 ? size : shape.dims[axis];
        shapes[i] = shape;
        inputs[i] = !size && trf_shape_count(shape) < 0
                        ? NULL
                        : trf_input_kind(graph, input->name, shape, TRF_PARTY(1), input->kind);
    }
    trf_status status =
        trf_model_build(model, graph, inputs, outputs,
                        TRF_IMPORT_OPTIONS(.trainable = training, .training = training,
                                           .input_shapes = shapes, .output_shapes = output_shapes));
    fuzz_require(status == trf_graph_error(graph)->status &&
                 (status || !outputs[0] == (trf_shape_count(output_shapes[0]) < 0)));
    trf_graph_free(graph);
}

static void strip(const trf_model *model, const char *path) {
    uint8_t before[32], after[32];
    trf_model_digest(model, before);
    fuzz_require(trf_model_save(model, path, true, NULL) == TRF_OK);
    trf_model *stripped = trf_model_load(path, false, NULL);
    fuzz_require(stripped);
    trf_model_digest(stripped, after);
    fuzz_require(!memcmp(before, after, sizeof before));
    trf_model_free(stripped);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(".onnx", data, size);
    trf_error error = {0};
    trf_model *model = trf_model_load(path, true, &error);
    fuzz_require(!model == (error.status != TRF_OK));
    if (model) {
        build(model, 2, false);
        build(model, 2, true);
        build(model, 0, false);
        strip(model, path);
    }
    trf_model_free(model);
    return 0;
}
