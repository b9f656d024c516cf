/* An ONNX file of some of a model's weights, such as a trained adapter. */
#include "base/error.h"
#include "onnx/save.h"

/* The oldest that has every type of number that Trefoil writes. */
enum { IR_VERSION = 7, OPSET = 13 };

/* The messages for one weight. */
typedef struct entry {
    Trf__Pb__Tensor tensor;
    Trf__Pb__ValueInfo output;
    Trf__Pb__Type type;
    Trf__Pb__TensorType tensor_type;
    Trf__Pb__Shape shape;
    Trf__Pb__Dimension dimensions[TRF_MAX_RANK], *dimension_list[TRF_MAX_RANK];
} entry;

static void declare(entry *e, const trf_onnx_stored *stored) {
    *e = (entry){.tensor = TRF__PB__TENSOR__INIT,
                 .output = TRF__PB__VALUE_INFO__INIT,
                 .type = TRF__PB__TYPE__INIT,
                 .tensor_type = TRF__PB__TENSOR_TYPE__INIT,
                 .shape = TRF__PB__SHAPE__INIT};
    e->tensor.name = e->output.name = (char *)stored->value.name;
    e->output.type = &e->type;
    e->type.tensor_type = &e->tensor_type;
    e->tensor_type.has_elem_type = true;
    e->tensor_type.elem_type = stored->type->code;
    e->tensor_type.shape = &e->shape;
    e->shape.dim = e->dimension_list;
    e->shape.n_dim = (size_t)stored->value.shape.rank;
    for (size_t i = 0; i < e->shape.n_dim; i++) {
        e->dimensions[i] = (Trf__Pb__Dimension)TRF__PB__DIMENSION__INIT;
        e->dimensions[i].has_dim_value = true;
        e->dimensions[i].dim_value = stored->value.shape.dims[i];
        e->dimension_list[i] = &e->dimensions[i];
    }
}

static trf_status write_tensors(const trf_model *model, void *const *values, const char *path,
                                trf_arena *arena) {
    size_t most = model->listed.count;
    entry *entries = trf_arena_alloc(arena, most, sizeof *entries);
    Trf__Pb__Graph graph = TRF__PB__GRAPH__INIT;
    graph.name = "weights";
    graph.initializer = trf_arena_alloc(arena, most, sizeof(Trf__Pb__Tensor *));
    graph.output = trf_arena_alloc(arena, most, sizeof(Trf__Pb__ValueInfo *));
    if (!entries || !graph.initializer || !graph.output)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < most; i++) {
        if (!values[i])
            continue;
        declare(&entries[i], model->listed.items[i]);
        TRF_TRY(trf_onnx_fill_tensor(&entries[i].tensor, model->listed.items[i], values[i], arena));
        graph.initializer[graph.n_initializer++] = &entries[i].tensor;
        graph.output[graph.n_output++] = &entries[i].output;
    }
    Trf__Pb__OperatorSet opset = TRF__PB__OPERATOR_SET__INIT, *opsets[] = {&opset};
    opset.has_version = true;
    opset.version = OPSET;
    Trf__Pb__Model file = TRF__PB__MODEL__INIT;
    file.has_ir_version = true;
    file.ir_version = IR_VERSION;
    file.graph = &graph;
    file.opset_import = opsets;
    file.n_opset_import = 1;
    return trf_wire_write(&file, path, 0600, arena->error);
}

trf_status trf_onnx_save_tensors(const trf_model *model, void *const *values, const char *path,
                                 trf_error *error) {
    trf_arena arena = {.error = error};
    trf_status status = write_tensors(model, values, path, &arena);
    trf_arena_free(&arena);
    return status;
}

trf_status trf_onnx_take_values(trf_onnx_stored *weight, trf_model *file, trf_error *error) {
    const char *name = weight->value.name;
    trf_onnx_stored *found = trf_onnx_find_stored(file, name);
    if (!found || found->stripped)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s lacks the values of '%.200s', which its pattern matches", file->path,
                        name);
    if (found->type != weight->type || !trf_shape_equal(found->value.shape, weight->value.shape))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has '%.200s' with another type or shape than the model's, which is %s",
                        file->path, name, trf_shape_text(weight->value.shape).text);
    if (!found->data)
        TRF_TRY(trf_stored_fetch(found, file->folder, error));
    trf_stored_drop(weight);
    weight->data = found->data;
    found->data = NULL;
    return TRF_OK;
}
