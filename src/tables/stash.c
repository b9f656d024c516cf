/* Local work on stashes. */
#include <string.h>

#include "tables/stage.h"

trf_status trf_stash_new(trf_job *job, trf_shape shape, trf_kind kind, trf_stash *stash) {
    *stash = (trf_stash){.shape = shape, .kind = kind};
    for (int i = 0; i < 2; i++)
        TRF_JOB_ALLOCATE(job, stash->words[i], trf_shape_count(shape));
    return TRF_OK;
}

void trf_stash_clear(trf_stash *stash, int64_t first, int64_t count) {
    for (int i = 0; i < 2; i++)
        memset(stash->words[i] + first, 0, (size_t)count * sizeof(uint64_t));
}

void trf_stash_copy(trf_stash *to, int64_t at, const trf_stash *from, int64_t first,
                    int64_t count) {
    for (int i = 0; i < 2; i++)
        memcpy(to->words[i] + at, from->words[i] + first, (size_t)count * sizeof(uint64_t));
}

trf_status trf_stash_choose(trf_job *job, const trf_stash *from, const bool *chosen,
                            trf_stash *to) {
    int64_t rows = 0, width = trf_row_size(from->shape);
    for (int64_t row = 0; row < trf_rows(from->shape); row++)
        rows += chosen[row];
    TRF_TRY(trf_stash_new(job, trf_with_rows(from->shape, rows), from->kind, to));
    for (int64_t row = 0, at = 0; at < rows; row++)
        if (chosen[row])
            trf_stash_copy(to, width * at++, from, width * row, width);
    return TRF_OK;
}
