/* A sharing, put together as a recipient's array or model. */
#include "base/integers.h"
#include "job/sharing.h"
#include "job/text.h"
#include "onnx/save.h"

enum { CHUNK = 1 << 16 };

static trf_status join_tensor(trf_share_reader *const *readers, size_t reader_count,
                              const trf_shared_tensor *tensor, trf_writer *writer,
                              trf_arena *scratch) {
    double *values = trf_arena_alloc(scratch, CHUNK, sizeof *values);
    if (!values)
        return TRF_ERROR_MEMORY;
    int64_t count = trf_shape_count(tensor->shape);
    for (int64_t done = 0; done < count; done += CHUNK) {
        size_t step = (size_t)trf_least(count - done, CHUNK);
        TRF_TRY(trf_shares_join(readers, reader_count, tensor->name, done, step, values,
                                scratch->error));
        TRF_TRY(trf_writer_write(writer, values, step, scratch->error));
    }
    return trf_writer_commit(writer, scratch->error);
}

static trf_status check_arguments(trf_share_reader *const *readers, size_t reader_count,
                                  const char *path, trf_error *error) {
    if (!readers || !reader_count || !readers[0])
        return trf_refuse_input(error, "there are no share files to put together");
    return trf_file_writable(path, error);
}

trf_status trf_reveal_array(trf_share_reader *const *readers, size_t reader_count,
                            const char *tensor, const char *path, trf_error *error) {
    static const trf_dtype dtypes[] = {
        [TRF_REAL] = TRF_F64, [TRF_INTEGER] = TRF_I64, [TRF_BIT] = TRF_BOOL};
    TRF_TRY(check_arguments(readers, reader_count, path, error));
    trf_error own = {0};
    trf_arena scratch = {.error = &own};
    const trf_shared_tensor *found = trf_share_reader_find(readers[0], tensor, &own);
    trf_writer *writer =
        found ? trf_writer_open(path, found->name, found->shape, dtypes[found->kind], &own) : NULL;
    if (!found)
        (void)trf_explain(&own, "--tensor");
    if (writer)
        (void)join_tensor(readers, reader_count, found, writer, &scratch);
    trf_writer_free(writer);
    trf_arena_free(&scratch);
    return trf_pass_on(&own, error);
}

trf_model *trf_sharing_architecture(const char *name, const trf_share_reader *reader,
                                    trf_error *error) {
    if (!name || !reader) {
        trf_record(error, TRF_ERROR_INPUT, "an architecture needs its sharing's name and a file");
        return NULL;
    }
    trf_arena scratch = {.error = error};
    trf_model *model = trf_model_load(trf_text(&scratch, "%s.onnx", name), false, error);
    trf_arena_free(&scratch);
    if (model && trf_model_use_format_1(model, error) == TRF_OK) {
        uint8_t digest[TRF_DIGEST_BYTES];
        trf_model_digest(model, digest);
        if (trf_sharing_is_of(reader, digest))
            return model;
        trf_record(error, TRF_ERROR_INPUT, "%s does not hold the weights of %s.onnx", name, name);
    }
    trf_model_free(model);
    return NULL;
}

static trf_status join_weight(trf_share_reader *const *readers, size_t reader_count,
                              trf_model *model, const trf_onnx_stored *weight, trf_error *error) {
    const char *name = weight->value.name;
    trf_arena scratch = {.error = error};
    double *values = trf_arena_alloc(&scratch, weight->count, sizeof *values);
    trf_status status =
        values ? trf_shares_join(readers, reader_count, name, 0, weight->count, values, error)
               : TRF_ERROR_MEMORY;
    if (status == TRF_OK)
        status = trf_model_set(model, name, values, weight->count, error);
    trf_arena_free(&scratch);
    return status;
}

static trf_status join_model(trf_share_reader *const *readers, size_t reader_count,
                             trf_model *model, const char *path, trf_arena *scratch) {
    void **joined = trf_arena_alloc(scratch, model->listed.count, sizeof *joined);
    if (!joined)
        return TRF_ERROR_MEMORY;
    bool whole = true;
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = trf_next_weight(model, &index));) {
        if (trf_share_reader_find(readers[0], weight->value.name, &(trf_error){0}))
            TRF_TRY(join_weight(readers, reader_count, model, weight, scratch->error));
        joined[index - 1] = weight->data;
        whole &= weight->data != NULL;
    }
    return whole ? trf_model_save(model, path, false, scratch->error)
                 : trf_onnx_save_tensors(model, joined, path, scratch->error);
}

trf_status trf_reveal_model(trf_share_reader *const *readers, size_t reader_count, const char *name,
                            const char *path, trf_error *error) {
    TRF_TRY(check_arguments(readers, reader_count, path, error));
    trf_error own = {0};
    trf_arena scratch = {.error = &own};
    trf_model *model = trf_sharing_architecture(name, readers[0], &own);
    if (model)
        (void)join_model(readers, reader_count, model, path, &scratch);
    trf_model_free(model);
    trf_arena_free(&scratch);
    return trf_pass_on(&own, error);
}
