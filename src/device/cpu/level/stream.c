/* One row times a matrix that is too large for the cache. Memory is fastest when it is read as one
 * stream, so each row of b is read through, and added to the sums where they lie. */
#include "device/cpu/level/block.h"

/* How far the prefetches run ahead, in the order of reading. */
enum { WORDS_AHEAD = 1024 };

INLINE vec scaled(vec factor, vec words) {
    return vec_sum_value(vec_sum_add((vec_sum){0}, factor, words));
}

/* Adds a multiple of the words of b from `first` up to `end`, in whole lines. */
INLINE void add_lines(uint64_t *c, const uint64_t *b, vec factor, int64_t first, int64_t end,
                      int64_t ahead) {
    for (int64_t line = first; line < end; line += LINE_WORDS) {
        __builtin_prefetch(b + line + ahead);
        UNROLLED_FOR (int64_t j = 0; j < LINE_WORDS; j += LANES)
            vec_store(c + line + j,
                      vec_load(c + line + j) + scaled(factor, vec_load(b + line + j)));
    }
}

static void multiply_row(const block *work, const uint64_t *a, const uint64_t *b, uint64_t *c,
                         int64_t width) {
    const trf_axis_group *k = &work->product->groups[TRF_K];
    const int64_t stride = k->axes[k->rank - 1].strides[TRF_IN_B];
    const int64_t whole = width / LINE_WORDS * LINE_WORDS;
    /* From `turn` on, the words that are so far ahead lie in a later row. */
    const int64_t ahead = WORDS_AHEAD / width * stride + WORDS_AHEAD % width;
    const int64_t turn = (width - WORDS_AHEAD % width) / LINE_WORDS * LINE_WORDS;
    if (!work->accumulate)
        memset(c, 0, (size_t)width * sizeof *c);
    for (int64_t step = 0; step < work->k.count; step++) {
        const uint64_t factor = a[work->k.at[TRF_IN_A][step]];
        const uint64_t *row = b + work->k.at[TRF_IN_B][step];
        add_lines(c, row, vec_splat(factor), 0, turn, ahead);
        add_lines(c, row, vec_splat(factor), turn, whole, ahead + stride - width);
        for (int64_t j = whole; j < width; j++)
            c[j] += factor * row[j];
    }
}

void LEVEL(multiply_stream)(block *work) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *n = &work->n;
    const int64_t width = trf_least(n->count * LANES, -n->at[TRF_IN_AXIS][0]);
    for (int64_t i = 0; i < batch->count; i++)
        multiply_row(work, p->a + batch->at[TRF_IN_A][i],
                     p->b + batch->at[TRF_IN_B][i] + n->at[TRF_IN_B][0],
                     p->c + batch->at[TRF_IN_C][i] + n->at[TRF_IN_C][0], width);
}
