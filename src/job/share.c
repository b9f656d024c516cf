/* An owner's array or model, split into a sealed file for each party. */
#include "base/dtype.h"
#include "base/integers.h"
#include "job/session.h"
#include "job/text.h"
#include "onnx/remedy.h"
#include "trefoil/files.h"

/* A small weight or a narrow table may be in any unit, and gets twice the fraction bits. A job must
 * round those away where it has no use for them, which would be dear for a large one. */
enum { MOST_FINE_WEIGHTS = 1 << 16, MOST_FINE_COLUMNS = 256, CHUNK = 1 << 16 };

static trf_shared_tensor describe(const char *name, trf_shape shape, trf_kind kind, int precision,
                                  bool fine) {
    int bits = precision ? precision : TRF_DEFAULT_PRECISION;
    if (fine && 2 * bits > TRF_MAX_PRECISION)
        bits *= 2;
    return (trf_shared_tensor){name, shape, kind, kind == TRF_REAL ? bits : 0};
}

static trf_status split_rows(trf_reader *reader, trf_splitter *splitter, trf_arena *scratch) {
    trf_shape shape = trf_reader_shape(reader);
    int64_t rows = trf_rows(shape), columns = trf_row_size(shape);
    int64_t step = trf_most(CHUNK / columns, 1);
    double *values = trf_arena_alloc(scratch, (size_t)(step * columns), sizeof *values);
    if (!values)
        return TRF_ERROR_MEMORY;
    for (int64_t row = 0; row < rows; row += step) {
        int64_t taken = trf_least(rows - row, step);
        TRF_TRY(trf_reader_read(reader, row, taken, values, scratch->error));
        TRF_TRY(trf_splitter_write(splitter, values, (size_t)(taken * columns), scratch->error));
    }
    return trf_splitter_commit(splitter, scratch->error);
}

trf_status trf_share_array(trf_reader *reader, const char *name, const trf_cluster *cluster,
                           const trf_share_options *options, trf_error *error) {
    trf_share_options o;
    TRF_TRY(trf_take_sized(&o, sizeof o, options, error));
    if (!reader)
        return trf_refuse_input(error, "there is no array to share");
    trf_error own = {0};
    trf_arena scratch = {.error = &own};
    trf_shape shape = trf_reader_shape(reader);
    trf_shared_tensor described = describe(o.tensor ? o.tensor : "data", shape, o.kind, o.precision,
                                           trf_row_size(shape) <= MOST_FINE_COLUMNS);
    trf_splitter *splitter = trf_splitter_open(
        name, TRF_SHARING(.tensors = &described, .tensor_count = 1), cluster, &own);
    if (splitter)
        (void)split_rows(reader, splitter, &scratch);
    trf_splitter_free(splitter);
    trf_arena_free(&scratch);
    return trf_pass_on(&own, error);
}

static trf_status split_weights(const trf_model *model, const char *name, trf_splitter *splitter,
                                trf_arena *scratch) {
    double *values = trf_arena_alloc(scratch, CHUNK, sizeof *values);
    if (!values)
        return TRF_ERROR_MEMORY;
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = trf_next_weight(model, &index));) {
        if (!weight->data)
            return trf_refuse_input(scratch->error,
                                    "this copy of the model lacks the values of '%.200s'",
                                    weight->value.name);
        for (size_t first = 0; first < weight->count; first += CHUNK) {
            size_t count = (size_t)trf_least((int64_t)(weight->count - first), CHUNK);
            trf_load_doubles(weight->value.dtype, weight->data, first, count, values);
            TRF_TRY(trf_splitter_write(splitter, values, count, scratch->error));
        }
    }
    TRF_TRY(trf_model_save(model, trf_text(scratch, "%s.onnx", name), true, scratch->error));
    return trf_splitter_commit(splitter, scratch->error);
}

static trf_splitter *open_for_weights(const trf_model *model, int precision, const char *name,
                                      const trf_cluster *cluster, trf_arena *scratch) {
    uint8_t digest[TRF_DIGEST_BYTES];
    trf_model_digest(model, digest);
    trf_shared_tensor *tensors = trf_arena_alloc(scratch, model->listed.count, sizeof *tensors);
    trf_sharing sharing =
        *TRF_SHARING(.tensors = tensors, .note = digest, .note_bytes = sizeof digest);
    const trf_onnx_stored *weight;
    for (size_t index = 0; tensors && (weight = trf_next_weight(model, &index));)
        tensors[sharing.tensor_count++] =
            describe(weight->value.name, weight->value.shape, weight->value.kind, precision,
                     weight->count <= MOST_FINE_WEIGHTS);
    if (sharing.tensor_count)
        return trf_splitter_open(name, &sharing, cluster, scratch->error);
    trf_record(scratch->error, TRF_ERROR_INPUT, "%s has no secret weights to share", model->path);
    return NULL;
}

trf_status trf_share_model(const trf_model *model, const char *name, const trf_cluster *cluster,
                           const trf_share_options *options, trf_error *error) {
    trf_share_options o;
    TRF_TRY(trf_take_sized(&o, sizeof o, options, error));
    if (!model)
        return trf_refuse_input(error, "there is no model to share");
    trf_error own = {0};
    trf_arena scratch = {.error = &own};
    trf_splitter *splitter = open_for_weights(model, o.precision, name, cluster, &scratch);
    if (splitter && split_weights(model, name, splitter, &scratch) != TRF_OK)
        (void)trf_remedy_add_to_file(&own);
    trf_splitter_free(splitter);
    trf_arena_free(&scratch);
    return trf_pass_on(&own, error);
}
