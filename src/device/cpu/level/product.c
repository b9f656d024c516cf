/* Running a planned product, block by block. */
#include "device/cpu/level/block.h"

static void tabulate(indices *out, const trf_group *group, int64_t block_number) {
    const int last = group->rank - 1;
    const struct trf_group_axis *axes = group->axes;
    int64_t rest = block_number * group->block, index[TRF_MAX_AXES], at[TRF_OFFSETS];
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
        UNROLLED for (int j = 0; j < TRF_OFFSETS; j++) {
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

static void multiply_lanes(block *work) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *k = &work->k;
    for (int64_t i = 0; i < batch->count; i++) {
        const uint64_t *a = p->a + batch->at[TRF_IN_A][i], *b = p->b + batch->at[TRF_IN_B][i];
        uint64_t *c = p->c + batch->at[TRF_IN_C][i];
        vec_mask mask = vec_first(-batch->at[TRF_IN_AXIS][i]);
        vec_sum sum = {0};
        for (int64_t j = 0; j < k->count; j++)
            sum = vec_sum_add(sum, vec_load_some(a + k->at[TRF_IN_A][j], mask),
                              vec_load_some(b + k->at[TRF_IN_B][j], mask));
        vec before = work->accumulate ? vec_load_some(c, mask) : vec_splat(0);
        vec_store_some(c, mask, before + vec_sum_value(sum));
    }
}

static void multiply_scalar(block *work) {
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *k = &work->k;
    for (int64_t i = 0; i < batch->count; i++) {
        const uint64_t *a = p->a + batch->at[TRF_IN_A][i], *b = p->b + batch->at[TRF_IN_B][i];
        uint64_t *c = p->c + batch->at[TRF_IN_C][i], sum = work->accumulate ? *c : 0;
        for (int64_t j = 0; j < k->count; j++)
            sum += a[k->at[TRF_IN_A][j]] * b[k->at[TRF_IN_B][j]];
        *c = sum;
    }
}

void LEVEL(product)(const trf_job *job, trf_worker *worker, int64_t first, int64_t count) {
    static void (*const methods[TRF_METHODS])(block *) = {
        LEVEL(multiply_packed), LEVEL(multiply_direct), LEVEL(multiply_dot), multiply_lanes,
        multiply_scalar};
    block *work = worker->scratch;
    const trf_group *groups = job->product->groups, *k = &groups[TRF_K];
    indices *tables[] = {&work->batch, &work->m, &work->n};
    int64_t tabulated[] = {-1, -1, -1};
    work->product = job->product;
    for (int64_t item = first; item < first + count; item++) {
        int64_t rest = item;
        for (int i = TRF_N; i >= TRF_BATCH; i--) {
            int64_t blocks = trf_pieces(groups[i].count, groups[i].block), number = rest % blocks;
            if (tabulated[i] != number)
                tabulate(tables[i], &groups[i], tabulated[i] = number);
            rest /= blocks;
        }
        for (int64_t number = 0; !number || number * k->block < k->count; number++) {
            tabulate(&work->k, k, number);
            work->accumulate = number;
            methods[job->product->method](work);
        }
    }
}
