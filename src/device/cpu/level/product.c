/* Running a planned product, block by block. */
#include "device/cpu/level/block.h"

static void tabulate(indices *out, const trf_axis_group *group, int64_t number) {
    const int last = group->rank - 1;
    const struct trf_group_axis *axes = group->axes;
    int64_t rest = number * group->block, index[TRF_MAX_AXES], at[TRF_OFFSETS];
    out->count = trf_least(group->block, group->count - rest);
    if (!out->count)
        return;
    memcpy(at, group->start, sizeof at);
    for (int i = last; i >= 0; rest /= axes[i--].size) {
        index[i] = rest % axes[i].size;
        for (int j = 0; j < TRF_OFFSETS; j++)
            at[j] += index[i] * axes[i].strides[j];
    }
    for (int64_t done = 0, run; done < out->count; done += run) {
        run = trf_least(axes[last].size - index[last], out->count - done);
        UNROLLED_FOR (int j = 0; j < TRF_OFFSETS; j++) {
            uint64_t stride = (uint64_t)axes[last].strides[j];
            vec offsets = vec_iota() * stride + (uint64_t)at[j];
            for (int64_t i = 0; i < run; i += LANES, offsets += stride * LANES)
                vec_store(&out->at[j][done + i], offsets);
        }
        for (int i = last; i >= 0; i--) {
            int64_t next = i < last && index[i] + 1 < axes[i].size ? index[i] + 1 : 0;
            for (int j = 0; j < TRF_OFFSETS; j++)
                at[j] += (next - index[i]) * axes[i].strides[j];
            index[i] = next;
            if (next)
                break;
        }
    }
}

INLINE void multiply_spaced(const block *work, int64_t a_stride, int64_t b_stride) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *n = &work->n, *k = &work->k;
    for (int64_t i = 0; i < batch->count; i++)
        for (int64_t j = 0; j < n->count; j++) {
            const uint64_t *a = p->a + batch->at[TRF_IN_A][i] + n->at[TRF_IN_A][j];
            const uint64_t *b = p->b + batch->at[TRF_IN_B][i] + n->at[TRF_IN_B][j];
            uint64_t *c = p->c + batch->at[TRF_IN_C][i] + n->at[TRF_IN_C][j];
            int64_t count = trf_least(LANES, -n->at[TRF_IN_AXIS][j]);
            vec_sum sum = {0};
            for (int64_t step = 0; step < k->count; step++)
                sum = vec_sum_add(sum, vec_load_spaced(a + k->at[TRF_IN_A][step], a_stride, count),
                                  vec_load_spaced(b + k->at[TRF_IN_B][step], b_stride, count));
            put_vector(c, vec_first(count), vec_sum_value(sum), work->accumulate);
        }
}

static void multiply_lanes(block *work) {
    const trf_axis_group *n = &work->product->groups[TRF_N];
    const int64_t *strides = n->axes[n->rank - 1].strides;
    if (strides[TRF_IN_A])
        multiply_spaced(work, 1, 1);
    else if (strides[TRF_IN_B] == LANES)
        multiply_spaced(work, 0, 1);
    else
        multiply_spaced(work, 0, 2);
}

/* Makes `count` <= 4 outputs at once, which share the offsets of k. */
INLINE void multiply_words(const block *work, int64_t i, int64_t first, int count) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *n = &work->n, *k = &work->k;
    const uint64_t *a[4], *b[4];
    uint64_t sums[4] = {0};
    UNROLLED_FOR (int j = 0; j < count; j++) {
        a[j] = p->a + batch->at[TRF_IN_A][i] + n->at[TRF_IN_A][first + j];
        b[j] = p->b + batch->at[TRF_IN_B][i] + n->at[TRF_IN_B][first + j];
    }
    for (int64_t step = 0; step < k->count; step++)
        UNROLLED_FOR (int j = 0; j < count; j++) {
            sums[j] += a[j][k->at[TRF_IN_A][step]] * b[j][k->at[TRF_IN_B][step]];
            KEEP_SCALAR(sums[j]);
        }
    UNROLLED_FOR (int j = 0; j < count; j++) {
        uint64_t *c = p->c + batch->at[TRF_IN_C][i] + n->at[TRF_IN_C][first + j];
        *c = sums[j] + (work->accumulate ? *c : 0);
    }
}

static void multiply_scalar(block *work) {
    for (int64_t i = 0; i < work->batch.count; i++) {
        int64_t j = 0;
        for (; j + 4 <= work->n.count; j += 4)
            multiply_words(work, i, j, 4);
        for (; j < work->n.count; j++)
            multiply_words(work, i, j, 1);
    }
}

/* Which block of batch, m or n an item is in. */
static int64_t block_number(const trf_product *p, int group, int64_t item) {
    for (int i = TRF_N; i > group; i--)
        item /= trf_divide_up(p->groups[i].count, p->groups[i].block);
    return item % trf_divide_up(p->groups[group].count, p->groups[group].block);
}

/* Notes the lines of b in block `k_number` of an item. It borrows the table of k. */
static void look_ahead(block *work, int64_t item, int64_t k_number) {
    const trf_product *p = work->product;
    indices *table = &work->k;
    tabulate(table, &p->groups[TRF_BATCH], block_number(p, TRF_BATCH, item));
    work->next_b = p->b + table->at[TRF_IN_B][0];
    tabulate(table, &p->groups[TRF_N], block_number(p, TRF_N, item));
    thin(&work->next_n, table->at[TRF_IN_B], table->count);
    tabulate(table, &p->groups[TRF_K], k_number);
    thin(&work->next_k, table->at[TRF_IN_B], table->count);
}

void LEVEL(product)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_product *p = job->product;
    void (*const methods[TRF_METHODS])(block *) = {p->arithmetic->multiply, LEVEL(multiply_direct),
                                                   LEVEL(multiply_stream),  LEVEL(multiply_dot),
                                                   LEVEL(multiply_windows), multiply_lanes,
                                                   multiply_scalar};
    const trf_axis_group *k = &p->groups[TRF_K];
    const int64_t k_blocks = trf_most(1, trf_divide_up(k->count, k->block)), end = first + count;
    block *work = worker->scratch;
    indices *tables[] = {&work->batch, &work->m, &work->n};
    int64_t tabulated[] = {-1, -1, -1};
    work->product = p;
    for (int64_t item = first; item < end; item++) {
        for (int i = TRF_BATCH; i <= TRF_N; i++) {
            int64_t number = block_number(p, i, item);
            if (tabulated[i] != number)
                tabulate(tables[i], &p->groups[i], tabulated[i] = number);
        }
        for (int64_t number = 0; number < k_blocks; number++) {
            int64_t next_item = item + (number + 1) / k_blocks;
            work->next_b = p->b;
            work->next_n.count = work->next_k.count = 0;
            if (p->method == TRF_BY_PACKED && next_item < end)
                look_ahead(work, next_item, (number + 1) % k_blocks);
            tabulate(&work->k, k, number);
            work->accumulate = number;
            methods[p->method](work);
        }
    }
}
