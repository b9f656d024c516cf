/* Splitting an owner's values into the three files of a sharing. */
#include <math.h>
#include <stdlib.h>

#include "formats/sealed.h"
#include "formats/share_file.h"
#include "formats/share_list.h"
#include "trefoil/party.h"

struct trf_splitter {
    trf_arena arena;
    trf_share_list list;
    trf_share_writers writers;
    size_t tensor;    /* that the next value belongs to */
    int64_t position; /* of that value in it */
    bool failed;
    trf_share_block block;
};

void trf_share_block_split(trf_share_block *block, size_t count) {
    /* A stream cipher under a new key gives many more bytes a second than the kernel does. */
    uint8_t seeds[2][randombytes_SEEDBYTES];
    randombytes_buf(seeds, sizeof seeds);
    for (int i = 0; i < 2; i++)
        randombytes_buf_deterministic(block->words[i], count * sizeof(uint64_t), seeds[i]);
    sodium_memzero(seeds, sizeof seeds);
    for (size_t i = 0; i < count; i++)
        block->words[2][i] -= block->words[0][i] + block->words[1][i];
}

/* The precision of the jobs for which a real tensor is meant. */
static int precision_of(const trf_shared_tensor *tensor) {
    int bits = tensor->fraction_bits;
    return bits > TRF_MAX_PRECISION && bits % 2 == 0 ? bits / 2 : bits;
}

static trf_status start(trf_splitter *splitter, const char *name, const trf_sharing *sharing,
                        const trf_cluster *cluster, trf_error *error) {
    splitter->arena.error = error;
    TRF_TRY(trf_share_list_make(sharing, name, &splitter->arena, &splitter->list));
    for (size_t i = 0; i < sharing->tensor_count; i++) {
        const trf_shared_tensor *tensor = &sharing->tensors[i];
        int bits = precision_of(tensor);
        if (tensor->kind == TRF_REAL && (bits < TRF_MIN_PRECISION || bits > TRF_MAX_PRECISION))
            return trf_fail(error, TRF_ERROR_INPUT,
                            "'%s' cannot be shared with %d fraction bits: the limits are %d and "
                            "%d, or twice a precision",
                            tensor->name, tensor->fraction_bits, TRF_MIN_PRECISION,
                            TRF_MAX_PRECISION);
    }
    TRF_TRY(trf_sodium_start(error));
    randombytes_buf(splitter->list.sharing.id, sizeof sharing->id);
    return trf_share_writers_open(&splitter->writers, name, &splitter->list.sharing, cluster,
                                  TRF_PUBLIC, error);
}

trf_splitter *trf_splitter_open(const char *name, const trf_sharing *sharing,
                                const trf_cluster *cluster, trf_error *error) {
    trf_splitter *splitter = calloc(1, sizeof *splitter);
    if ((splitter ? start(splitter, name, sharing, cluster, error) : trf_fail_memory(error)) ==
        TRF_OK)
        return splitter;
    trf_splitter_free(splitter);
    return NULL;
}

static trf_shape_string position_text(trf_shape shape, int64_t position) {
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t size = shape.dims[axis];
        shape.dims[axis] = position % size;
        position /= size;
    }
    return trf_shape_text(shape);
}

/* Once values are shared nobody can check them, so they are held to a job's range here. */
static trf_status encode(const trf_shared_tensor *tensor, int64_t position, const double *values,
                         size_t count, uint64_t *words, trf_error *error) {
    int range = 60 - 2 * (tensor->kind == TRF_REAL ? precision_of(tensor) : TRF_DEFAULT_PRECISION);
    double limit = ldexp(1, range), scale = ldexp(1, tensor->fraction_bits);
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        const char *problem = NULL;
        if (!isfinite(value))
            problem = "is not a finite number";
        else if (tensor->kind == TRF_BIT && value != 0 && value != 1)
            problem = "is neither 0 nor 1";
        else if (tensor->kind == TRF_INTEGER && value != floor(value))
            problem = "is not a whole number";
        if (problem)
            return trf_fail(error, TRF_ERROR_RANGE, "'%s' at %s %s", tensor->name,
                            position_text(tensor->shape, position + (int64_t)i).text, problem);
        if (fabs(value) > limit)
            return trf_fail(error, TRF_ERROR_RANGE, "'%s' at %s is larger than the limit of 2^%d",
                            tensor->name, position_text(tensor->shape, position + (int64_t)i).text,
                            range);
        words[i] = (uint64_t)llround(value * scale);
    }
    return TRF_OK;
}

static trf_status split(trf_splitter *splitter, const double *values, size_t count,
                        trf_error *error) {
    const trf_sharing *sharing = &splitter->list.sharing;
    for (size_t done = 0, step; done < count; done += step) {
        if (splitter->tensor == sharing->tensor_count)
            return trf_fail(error, TRF_ERROR_INPUT, "there are more values than the sharing holds");
        const trf_shared_tensor *tensor = &sharing->tensors[splitter->tensor];
        size_t left = (size_t)(trf_shape_count(tensor->shape) - splitter->position);
        step = trf_share_step(count - done < left ? count - done : left);
        TRF_TRY(encode(tensor, splitter->position, values + done, step, splitter->block.words[2],
                       error));
        trf_share_block_split(&splitter->block, step);
        TRF_TRY(trf_share_writers_write(&splitter->writers, &splitter->block, step, error));
        splitter->position = step == left ? 0 : splitter->position + (int64_t)step;
        splitter->tensor += step == left;
    }
    return TRF_OK;
}

static trf_status check_sound(const trf_splitter *splitter, trf_error *error) {
    return splitter->failed ? trf_fail(error, TRF_ERROR_INPUT, "the splitting has already failed")
                            : TRF_OK;
}

trf_status trf_splitter_write(trf_splitter *splitter, const double *values, size_t count,
                              trf_error *error) {
    TRF_TRY(check_sound(splitter, error));
    trf_status status = split(splitter, values, count, error);
    splitter->failed = status != TRF_OK;
    return status;
}

trf_status trf_splitter_commit(trf_splitter *splitter, trf_error *error) {
    TRF_TRY(check_sound(splitter, error));
    return trf_share_writers_commit(&splitter->writers, error);
}

void trf_splitter_free(trf_splitter *splitter) {
    if (!splitter)
        return;
    trf_share_writers_close(&splitter->writers);
    trf_arena_free(&splitter->arena);
    trf_free_secret(splitter, sizeof *splitter);
}
