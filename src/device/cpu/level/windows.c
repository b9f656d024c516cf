/* Short filters that slide over b, as in a depthwise convolution. Each weight is broadcast once for
 * several vectors of outputs, and each vector is summed whole, in registers. */
#include "device/cpu/level/block.h"

enum { VECTORS = LANES == 1 ? 4 : 6 };

/* One filter, with its image and its outputs. */
typedef struct plane {
    const uint64_t *a, *b;
    uint64_t *c;
} plane;

/* The first `count` of the words that lie `stride` apart. With stride 2, the first half of a vector
 * of them is in the even lanes and the second in the odd ones, which needs no shuffle. */
INLINE vec load_inputs(const uint64_t *b, int stride, int64_t count) {
    const bool whole = count == LANES;
    const int64_t span = (count - 1) * stride + 1;
    vec first = whole ? vec_load(b) : vec_load_some(b, vec_first(span));
    if (stride == 1 || LANES == 1)
        return first;
    b += LANES - 1;
    return vec_alternate(first,
                         whole ? vec_load(b) : vec_load_some(b, vec_first(span - (LANES - 1))));
}

INLINE void store_outputs(uint64_t *c, vec v, int stride, int64_t count) {
    if (stride == 2)
        v = vec_pick(v, v, (vec_iota() * 2 + vec_iota() * 2 / LANES) % LANES);
    if (count == LANES)
        vec_store(c, v);
    else
        vec_store_some(c, vec_first(count), v);
}

INLINE void tile(const block *work, plane x, int64_t first, int vectors, int stride,
                 int64_t count) {
    const indices *n = &work->n, *k = &work->k;
    const uint64_t *b[VECTORS];
    vec_sum sums[VECTORS];
    UNROLLED_FOR (int j = 0; j < vectors; j++) {
        b[j] = x.b + n->at[TRF_IN_B][first + j];
        sums[j] = (vec_sum){0};
    }
    for (int64_t step = 0; step < k->count; step++) {
        const vec weight = vec_splat(x.a[k->at[TRF_IN_A][step]]);
        const int64_t at = k->at[TRF_IN_B][step];
        UNROLLED_FOR (int j = 0; j < vectors; j++)
            sums[j] = vec_sum_add(sums[j], weight, load_inputs(b[j] + at, stride, count));
    }
    UNROLLED_FOR (int j = 0; j < vectors; j++)
        store_outputs(x.c + n->at[TRF_IN_C][first + j], vec_sum_value(sums[j]), stride, count);
}

/* `count` lanes of each vector are outputs. */
INLINE void slide(const block *work, int stride, int64_t count) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *m = &work->m;
    const int64_t vectors = work->n.count;
    for (int64_t i = 0; i < batch->count; i++)
        for (int64_t row = 0; row < m->count; row++) {
            const plane x = {p->a + batch->at[TRF_IN_A][i] + m->at[TRF_IN_A][row],
                             p->b + batch->at[TRF_IN_B][i],
                             p->c + batch->at[TRF_IN_C][i] + m->at[TRF_IN_C][row]};
            int64_t j = 0;
            for (; j + VECTORS <= vectors; j += VECTORS)
                tile(work, x, j, VECTORS, stride, count);
            for (; j + 2 <= vectors; j += 2)
                tile(work, x, j, 2, stride, count);
            if (j < vectors)
                tile(work, x, j, 1, stride, count);
        }
}

/* The last vector of a line moves back until it is whole, and so repeats some outputs. */
static void move_back(indices *n, int64_t stride) {
    for (int64_t j = 0; j < n->count; j++) {
        int64_t back = trf_most(0, LANES + n->at[TRF_IN_AXIS][j]);
        n->at[TRF_IN_B][j] -= back * stride;
        n->at[TRF_IN_C][j] -= back;
        n->at[TRF_IN_AXIS][j] -= back;
    }
}

void LEVEL(multiply_windows)(block *work) {
    const int64_t width = -work->product->groups[TRF_N].start[TRF_IN_AXIS];
    const int64_t stride = work->product->b_stride;
    if (width >= LANES)
        move_back(&work->n, stride);
    if (width >= LANES && stride == 1)
        slide(work, 1, LANES);
    else if (width >= LANES)
        slide(work, 2, LANES);
    else if (stride == 1)
        slide(work, 1, width);
    else
        slide(work, 2, width);
}
