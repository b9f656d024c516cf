#include "device/cpu/product.h"

#include <math.h>
#include <stdlib.h>

typedef struct trf_group_axis axis;

/* Block sizes in words. They suit 32 KiB of L1 and 512 KiB or more of L2. */
enum {
    PACKED_GROUPS = 128, /* of an arithmetic's steps */
    PLAIN_DEPTH = 256,
    STREAMED_ROWS = 16, /* distant rows of b that the processor can prefetch at once */
    DIRECT_ROWS = 32,
    DOT_DEPTH = 1024,
    WINDOW_DEPTH = 128,
    WINDOW_PLANES = 16, /* that share a table of offsets, however large they are */
    NEARBY_WORDS = 64,
    CACHED_WORDS = 48 * 1024,
};

_Static_assert(CACHED_WORDS + 2 * TRF_MAX_BLOCK <= TRF_PACKED_WORDS,
               "a packed block fits its buffer");

static const axis *last_axis(const trf_axis_group *group) {
    return &group->axes[group->rank - 1];
}

/* The length of the group's contiguous runs in one array. */
static int64_t run_length(const trf_axis_group *group, int array) {
    int64_t length = 1;
    for (int i = group->rank - 1; i >= 0 && group->axes[i].strides[array] == length; i--)
        length *= group->axes[i].size;
    return length;
}

/* Keeps the axes in order of falling stride in one array, after those that it does not have. */
static void insert_axis(trf_axis_group *group, axis added, int array) {
    int i = group->rank++;
    for (; i && (uint64_t)llabs(group->axes[i - 1].strides[array]) - 1 <
                    (uint64_t)llabs(added.strides[array]) - 1;
         i--)
        group->axes[i] = group->axes[i - 1];
    group->axes[i] = added;
}

static bool continues(const axis *outer, const axis *inner) {
    for (int i = 0; i < TRF_OFFSETS; i++)
        if (outer->strides[i] != inner->size * inner->strides[i])
            return false;
    return true;
}

static void join_axes(trf_axis_group *group) {
    int rank = 0;
    group->count = 1;
    for (int i = 0; i < group->rank; i++) {
        axis next = group->axes[i];
        group->count *= next.size;
        if (rank && continues(&group->axes[rank - 1], &next))
            next.size *= group->axes[--rank].size;
        group->axes[rank++] = next;
    }
    if (!rank)
        group->axes[rank++] = (axis){.size = 1};
    group->rank = rank;
    group->block = 1;
}

/* Moves the batch's last axes to n, whose table then serves every index of those that remain. */
static void batch_to_columns(trf_axis_group *batch, trf_axis_group *n) {
    enum { ENOUGH = 32 };
    int first = batch->rank;
    for (int64_t count = 1; first && count < ENOUGH;)
        count *= batch->axes[--first].size;
    for (int i = first; i < batch->rank; i++)
        n->axes[n->rank++] = batch->axes[i];
    batch->rank = first;
}

static void classify(const trf_contract *contract, bool swap, trf_product *p) {
    static const int ordered_by[TRF_GROUPS] = {TRF_IN_C, TRF_IN_A, TRF_IN_B, TRF_IN_B};
    const trf_contraction *all = contract->contraction;
    const uint64_t *operands[] = {contract->a + all->a_offset, contract->b + all->b_offset};
    p->a = operands[swap];
    p->b = operands[!swap];
    p->c = contract->c;
    bool no_matrices = p->method == TRF_BY_LANES || p->method == TRF_BY_SCALAR;
    for (int i = 0; i < all->rank; i++) {
        const struct trf_contraction_axis *given = &all->axes[i];
        int64_t a = swap ? given->b : given->a, b = swap ? given->a : given->b;
        int group = !given->c ? TRF_K : no_matrices || (a && b) ? TRF_BATCH : b ? TRF_N : TRF_M;
        if (given->size != 1)
            insert_axis(&p->groups[group], (axis){given->size, {a, b, given->c}},
                        ordered_by[group]);
    }
    if (no_matrices) {
        join_axes(&p->groups[TRF_BATCH]);
        batch_to_columns(&p->groups[TRF_BATCH], &p->groups[TRF_N]);
    }
    for (int group = 0; group < TRF_GROUPS; group++)
        join_axes(&p->groups[group]);
}

/* Makes each step of the last axis a vector of `lanes` elements. */
static void step_by_vectors(trf_axis_group *group, int lanes) {
    axis *last = &group->axes[group->rank - 1];
    int64_t size = trf_divide_up(last->size, lanes);
    group->start[TRF_IN_AXIS] = -last->size;
    group->count = group->count / last->size * size;
    last->size = size;
    last->strides[TRF_IN_AXIS] = 1;
    for (int i = 0; i < TRF_OFFSETS; i++)
        last->strides[i] *= lanes;
}

static int64_t blocks_of(const trf_axis_group *group) {
    return trf_divide_up(group->count, group->block);
}

/* Blocks as equal as can be, of whole units, and of at most `limit` if a unit is. */
static void set_block(trf_axis_group *group, int64_t limit, int64_t unit) {
    int64_t units = trf_most(1, trf_divide_up(group->count, unit));
    int64_t blocks = trf_divide_up(units, trf_most(1, trf_least(limit, TRF_MAX_BLOCK) / unit));
    group->block = trf_divide_up(units, blocks) * unit;
}

/* The estimates below are in the time of one vector multiply-add, about a cycle. */

/* For writing a matrix of `vectors` columns, block after block of k. */
static double output_cycles(const trf_level *level, const trf_product *p, int64_t vectors) {
    const trf_axis_group *n = &p->groups[TRF_N];
    bool dense = run_length(n, TRF_IN_C) >= trf_least(level->lanes, n->count);
    return (double)p->groups[TRF_M].count * (double)vectors * (double)blocks_of(&p->groups[TRF_K]) *
           (dense ? 4 : 8 * level->lanes);
}

/* For packing all of one operand, whose other side is `side`. */
static double pack_cycles(const trf_level *level, const trf_product *p, const trf_axis_group *side,
                          int array) {
    const trf_axis_group *k = &p->groups[TRF_K];
    int64_t stride = last_axis(side)->strides[array];
    double copy = (double)trf_most(4, level->lanes);
    double vector = run_length(side, array) >= level->lanes ? copy
                    : run_length(k, array) >= level->lanes  ? 1.5 * copy
                    : stride == 1 || stride == 2            ? 1.75 * copy
                                                            : copy + level->lanes;
    return (double)trf_divide_up(side->count, level->lanes) * (vector * (double)k->count + 40);
}

static double plan_packed(const trf_level *level, trf_product *p) {
    trf_axis_group *m = &p->groups[TRF_M], *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    const trf_arithmetic *arithmetic = p->arithmetic;
    const int64_t steps = arithmetic->steps, depth = trf_divide_up(k->count, steps) * steps;
    set_block(k, PACKED_GROUPS * steps, steps * level->lanes);
    set_block(n, CACHED_WORDS / trf_most(k->block, 16), arithmetic->columns);
    set_block(m, TRF_MAX_BLOCK, arithmetic->rows);
    int64_t vectors = trf_divide_up(n->count, level->lanes);
    return arithmetic->cycles * (double)m->count * (double)vectors * (double)depth + 200 +
           output_cycles(level, p, vectors) +
           pack_cycles(level, p, m, TRF_IN_A) * (double)blocks_of(n) +
           pack_cycles(level, p, n, TRF_IN_B) * (double)blocks_of(m);
}

static double plan_direct(const trf_level *level, trf_product *p) {
    trf_axis_group *m = &p->groups[TRF_M], *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    const axis *last = last_axis(n);
    if (m->count > DIRECT_ROWS || last->size < level->lanes || last->strides[TRF_IN_B] != 1 ||
        last->strides[TRF_IN_C] != 1)
        return INFINITY;
    p->streams = llabs(last_axis(k)->strides[TRF_IN_B]) > NEARBY_WORDS;
    set_block(k, p->streams ? STREAMED_ROWS : PLAIN_DEPTH, 1);
    set_block(m, DIRECT_ROWS, 1);
    int64_t vectors = n->count / last->size * trf_divide_up(last->size, level->lanes);
    double cycles =
        (double)vectors * ((double)m->count * (double)k->count + 6 * (double)blocks_of(k)) + 40 +
        output_cycles(level, p, vectors);
    step_by_vectors(n, level->lanes);
    set_block(n, CACHED_WORDS / 2 / level->lanes / m->block, level->tile_vectors);
    return cycles;
}

static double plan_stream(const trf_level *level, trf_product *p) {
    trf_axis_group *m = &p->groups[TRF_M], *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    const axis *last = last_axis(n);
    if (m->count > 1 || n->rank > 1 || last->strides[TRF_IN_B] != 1 ||
        last->strides[TRF_IN_C] != 1 || n->count <= NEARBY_WORDS ||
        n->count * k->count < CACHED_WORDS)
        return INFINITY;
    step_by_vectors(n, level->lanes);
    set_block(k, TRF_MAX_BLOCK, 1);
    set_block(n, TRF_MAX_BLOCK, level->tile_vectors);
    return (double)n->count * (double)k->count;
}

static double plan_dot(const trf_level *level, trf_product *p) {
    trf_axis_group *m = &p->groups[TRF_M], *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    const axis *last = last_axis(k);
    p->a_stride = last->strides[TRF_IN_A];
    p->b_stride = last->strides[TRF_IN_B];
    if (p->b_stride < 1 || p->b_stride > trf_least(2, level->lanes) || m->count > n->count)
        return INFINITY;
    step_by_vectors(k, level->lanes / (int)p->b_stride);
    set_block(k, DOT_DEPTH / level->lanes, 1);
    set_block(m, CACHED_WORDS / level->lanes / k->block, level->tile_rows);
    set_block(n, TRF_MAX_BLOCK, level->tile_vectors);
    double row = (double)n->count * (1.15 * (double)k->count + 5 * (double)blocks_of(k));
    if (trf_dot_copies(p))
        row += (double)(k->count * blocks_of(n)) * (4 + level->lanes);
    return (double)m->count * row + 20;
}

static double plan_windows(const trf_level *level, trf_product *p) {
    trf_axis_group *m = &p->groups[TRF_M], *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    p->b_stride = last_axis(n)->strides[TRF_IN_B];
    if (p->b_stride < 1 || p->b_stride > 2 || last_axis(n)->strides[TRF_IN_C] != 1 ||
        k->count > WINDOW_DEPTH || llabs(last_axis(k)->strides[TRF_IN_B]) > NEARBY_WORDS)
        return INFINITY;
    step_by_vectors(n, level->lanes);
    set_block(k, WINDOW_DEPTH, 1);
    set_block(m, TRF_MAX_BLOCK, 1);
    set_block(n, TRF_MAX_BLOCK, 1);
    double step = p->b_stride == 1 || level->lanes == 1 ? 1.05 : 1.4;
    return (double)m->count * ((double)n->count * (step * (double)k->count + 3) + 10);
}

static double plan_lanes(const trf_level *level, trf_product *p) {
    trf_axis_group *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    const int64_t *strides = last_axis(n)->strides, a = strides[TRF_IN_A], b = strides[TRF_IN_B];
    if (strides[TRF_IN_C] != 1 || !((a == 1 && b == 1) || (a == 0 && (b == 1 || b == 2))))
        return INFINITY;
    step_by_vectors(n, level->lanes);
    set_block(k, STREAMED_ROWS, 1);
    set_block(n, TRF_MAX_BLOCK, 1);
    return (double)n->count * ((double)(1 + b) * (double)k->count + 12 * (double)blocks_of(k));
}

static double plan_scalar(const trf_level *level, trf_product *p) {
    (void)level;
    trf_axis_group *n = &p->groups[TRF_N], *k = &p->groups[TRF_K];
    set_block(k, PLAIN_DEPTH, 1);
    set_block(n, TRF_MAX_BLOCK, 1);
    return (double)n->count * (1.3 * (double)k->count + 5);
}

static const trf_arithmetic *narrowest_arithmetic(const trf_level *level, uint32_t bits) {
    if (bits && level->halves && bits <= level->halves->bits)
        return level->halves;
    if (bits && level->narrow && bits <= level->narrow->bits)
        return level->narrow;
    return level->words;
}

void trf_product_plan(const trf_level *level, const trf_contract *contract, trf_product *product) {
    /* Each sets the blocks within one matrix and estimates it, or gives INFINITY if it cannot. */
    static double (*const plans[TRF_METHODS])(const trf_level *, trf_product *) = {
        plan_packed, plan_direct, plan_stream, plan_dot, plan_windows, plan_lanes, plan_scalar};
    product->cycles = INFINITY;
    bool empty = !trf_contraction_count(contract->contraction) ||
                 !trf_contraction_depth(contract->contraction);
    for (int method = empty ? TRF_BY_SCALAR : 0; method < TRF_METHODS; method++)
        for (int swap = 0; swap < 2; swap++) {
            trf_product p = {.method = (trf_method)method,
                             .arithmetic = narrowest_arithmetic(level, contract->bits)};
            classify(contract, swap, &p);
            double matrix = plans[method](level, &p);
            if (isinf(matrix))
                continue;
            /* Small matrices share their tables of offsets. */
            int64_t sharing = (int64_t)(CACHED_WORDS / (matrix + 1));
            set_block(&p.groups[TRF_BATCH],
                      trf_most(sharing, method == TRF_BY_WINDOWS ? WINDOW_PLANES : 1), 1);
            p.cycles = matrix * (double)p.groups[TRF_BATCH].count;
            if (p.cycles < product->cycles)
                *product = p;
        }
}

int64_t trf_product_blocks(const trf_product *product) {
    const trf_axis_group *groups = product->groups;
    return blocks_of(&groups[TRF_BATCH]) * blocks_of(&groups[TRF_M]) * blocks_of(&groups[TRF_N]);
}

void trf_product_split(const trf_level *level, trf_product *product, int64_t blocks) {
    bool packed = product->method == TRF_BY_PACKED;
    int64_t width = packed ? product->arithmetic->columns : level->tile_vectors;
    int64_t height = packed ? product->arithmetic->rows : level->tile_rows;
    /* Rows come last, since each block of them packs b anew. */
    const int64_t order[][2] = {{TRF_BATCH, 1}, {TRF_N, width}, {TRF_M, height}};
    for (int i = 0; i < 3; i++) {
        trf_axis_group *group = &product->groups[order[i][0]];
        while (trf_product_blocks(product) < blocks && group->block > order[i][1])
            set_block(group, group->block - 1, order[i][1]);
    }
}
