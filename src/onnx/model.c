/* Loading a model, and the calls that look at it or change its stored tensors. */
#include "onnx/model.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/dtype.h"
#include "base/error.h"
#include "onnx/remedy.h"
#include "onnx/text.h"

trf_model *trf_onnx_load(Trf__Pb__Model *proto, const char *path, bool with_weights,
                         trf_error *error) {
    static _Atomic uint64_t loaded;
    trf_error failure = {0};
    trf_model *model = trf_onnx_read(proto, trf_wire_text(path), &failure);
    if (model)
        model->number = ++loaded;
    else
        (void)trf_remedy_add_to_file(&failure);
    if (model && trf_onnx_check_support(model, &failure) == TRF_OK &&
        trf_onnx_trace_inputs(model, &failure) == TRF_OK &&
        trf_onnx_trace_cells(model, &failure) == TRF_OK &&
        trf_onnx_read_text(model, &failure) == TRF_OK &&
        trf_onnx_find_secrets(model, with_weights, &failure) == TRF_OK)
        return model;
    /* A copy keeps the lines of the list of unsupported nodes. */
    if (error && error->status == TRF_OK)
        *error = failure;
    trf_model_free(model);
    return NULL;
}

trf_model *trf_model_load(const char *path, bool with_weights, trf_error *error) {
    return trf_onnx_load(NULL, path, with_weights, error);
}

void trf_model_free(trf_model *model) {
    if (!model)
        return;
    for (size_t i = 0; i < model->values.count; i++)
        if (model->values.items[i]->stored)
            trf_stored_drop(model->values.items[i]->stored);
    for (size_t i = 0; i < model->branches.count; i++)
        trf_wire_release(model->branches.items[i].graph);
    trf_wire_release(model->proto);
    if (model->folder >= 0)
        close(model->folder);
    free(model->branches.items);
    free(model->values.items);
    free(model->nodes.items);
    free(model->listed.items);
    free(model->inputs.items);
    free(model->outputs.items);
    free(model->texts.items);
    trf_arena_free(&model->arena);
    free(model);
}

const trf_model_value *trf_model_input(const trf_model *model, size_t index) {
    return model && index < model->inputs.count ? &model->inputs.items[index].declared : NULL;
}

const trf_model_value *trf_model_output(const trf_model *model, size_t index) {
    return model && index < model->outputs.count ? &model->outputs.items[index].declared : NULL;
}

const trf_model_value *trf_model_stored(const trf_model *model, size_t index) {
    return model && index < model->listed.count ? &model->listed.items[index]->value : NULL;
}

trf_onnx_stored *trf_onnx_find_stored(const trf_model *model, const char *name) {
    for (size_t i = 0; model && name && i < model->listed.count; i++)
        if (!strcmp(model->listed.items[i]->value.name, name))
            return model->listed.items[i];
    return NULL;
}

static trf_status find(const trf_model *model, const char *name, trf_onnx_stored **stored,
                       trf_error *error) {
    *stored = trf_onnx_find_stored(model, name);
    if (*stored)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT, "the model stores no tensor '%.200s'",
                    trf_wire_text(name));
}

/* Reads the values of a weight that were dropped when the model was loaded. */
static trf_status read_again(const trf_model *model, trf_onnx_stored *stored, trf_error *error) {
    if (stored->stripped)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "'%.200s' was stripped from this copy; make it public before stripping",
                        stored->value.name);
    if (stored->external)
        return trf_stored_fetch(stored, model->folder, error);
    trf_error failure = {0};
    trf_model *again = trf_onnx_read(NULL, model->path, &failure);
    trf_onnx_stored *twin;
    if (again && find(again, stored->value.name, &twin, &failure) == TRF_OK &&
        twin->type == stored->type && twin->count == stored->count) {
        stored->data = twin->data;
        twin->data = NULL;
    }
    trf_model_free(again);
    if (stored->data)
        return TRF_OK;
    trf_record(&failure, TRF_ERROR_INPUT, "%s has changed since it was loaded", model->path);
    return trf_fail(error, failure.status, "%s", failure.message);
}

trf_status trf_model_set_secret(trf_model *model, const char *name, bool secret, trf_error *error) {
    trf_onnx_stored *stored;
    TRF_TRY(find(model, name, &stored, error));
    if (!secret && !stored->data)
        TRF_TRY(read_again(model, stored, error));
    secret = secret && stored->count;
    if (secret != stored->value.secret)
        stored->value.reason = secret ? TRF_STORED_WEIGHT : TRF_STORED_CHOSEN;
    stored->value.secret = secret;
    stored->value.irregular = stored->left_in_format_1 = false;
    return TRF_OK;
}

trf_status trf_model_use_format_1(trf_model *model, trf_error *error) {
    for (size_t i = 0; model && i < model->listed.count; i++)
        if (model->listed.items[i]->left_in_format_1)
            TRF_TRY(trf_model_set_secret(model, model->listed.items[i]->value.name, false, error));
    return TRF_OK;
}

static trf_status find_sized(const trf_model *model, const char *name, size_t count,
                             trf_onnx_stored **stored, trf_error *error) {
    TRF_TRY(find(model, name, stored, error));
    if (count != (*stored)->count)
        return trf_fail(error, TRF_ERROR_INPUT, "'%.200s' has %zu values, not %zu", name,
                        (*stored)->count, count);
    return TRF_OK;
}

trf_status trf_model_get(const trf_model *model, const char *name, double *values, size_t count,
                         trf_error *error) {
    trf_onnx_stored *stored;
    TRF_TRY(find_sized(model, name, count, &stored, error));
    if (!stored->data)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "this copy of the model lacks the values of '%.200s'", name);
    trf_load_doubles(stored->value.dtype, stored->data, 0, count, values);
    return TRF_OK;
}

trf_status trf_model_set(trf_model *model, const char *name, const double *values, size_t count,
                         trf_error *error) {
    trf_onnx_stored *stored;
    TRF_TRY(find_sized(model, name, count, &stored, error));
    if (!stored->data)
        stored->data = trf_wire_alloc(count * trf_dtype_size(stored->value.dtype), error);
    if (!stored->data)
        return TRF_ERROR_MEMORY;
    trf_store_doubles(stored->value.dtype, stored->data, 0, count, values);
    stored->changes++;
    return TRF_OK;
}
