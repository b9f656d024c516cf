/* Sorts the axes of a contraction or a scatter into those of a batched matrix product, and chooses
 * the kernel that suits its shape. */
#include "device/cuda/program.h"

#include "base/integers.h"

#include <stdlib.h>

typedef struct trf_contraction_axis axis;
typedef enum role { BATCH, ROW, COLUMN, DEPTH, ROLES } role;

/* The axes that have one role, as walks over each of the three arrays. */
typedef struct group {
    trf_view a, b, c;
} group;

/* The kernels of bodies/sums.h take each column as a batch. */
static role role_of(axis x, bool has_columns) {
    if (!x.c)
        return DEPTH;
    if (!x.b)
        return ROW;
    return has_columns && !x.a ? COLUMN : BATCH;
}

/* Axes with short strides go innermost, so that neighbouring threads touch neighbouring words. */
static int compare_axes(const void *left, const void *right) {
    const axis *x = left, *y = right;
    int64_t order = llabs(y->c) - llabs(x->c);
    if (!order)
        order = llabs(y->a) + llabs(y->b) - llabs(x->a) - llabs(x->b);
    return (order > 0) - (order < 0);
}

static void sort_into_groups(trf_contraction contraction, bool has_columns, group groups[ROLES]) {
    qsort(contraction.axes, (size_t)contraction.rank, sizeof(axis), compare_axes);
    for (int i = 0; i < ROLES; i++)
        groups[i] = (group){0};
    groups[BATCH].a.offset = contraction.a_offset;
    groups[BATCH].b.offset = contraction.b_offset;
    for (int i = 0; i < contraction.rank; i++) {
        axis x = contraction.axes[i];
        if (x.size == 1)
            continue;
        group *to = &groups[role_of(x, has_columns)];
        trf_view_add(&to->a, x.size, x.a);
        trf_view_add(&to->b, x.size, x.b);
        trf_view_add(&to->c, x.size, x.c);
    }
}

static int64_t inner_stride(const trf_view *view) {
    return view->rank ? llabs(view->axes[view->rank - 1].stride) : INT64_MAX;
}

static trf_gpu_factor factor_of(trf_gpu_program *program, const uint64_t *words,
                                const trf_view *batch, const trf_view *line,
                                const trf_view *depth) {
    trf_gpu_factor factor = {words, .along_depth = inner_stride(depth) < inner_stride(line)};
    factor.batch = trf_gpu_add_walk(program, batch);
    factor.line = trf_gpu_add_walk(program, line);
    factor.depth = trf_gpu_add_walk(program, depth);
    return factor;
}

static trf_gpu_product product_of(trf_gpu_program *program, const trf_contract *contract,
                                  const group g[ROLES]) {
    trf_gpu_product product = {.c.words = contract->c,
                               .batches = trf_view_count(&g[BATCH].c),
                               .rows = trf_view_count(&g[ROW].c),
                               .columns = trf_view_count(&g[COLUMN].c),
                               .depth = trf_view_count(&g[DEPTH].c)};
    product.limbs = contract->bits ? (int)TRF_CEILING(contract->bits, 8) : TRF_GPU_LIMBS;
    product.a = factor_of(program, contract->a, &g[BATCH].a, &g[ROW].a, &g[DEPTH].a);
    product.b = factor_of(program, contract->b, &g[BATCH].b, &g[COLUMN].b, &g[DEPTH].b);
    product.c.batch = trf_gpu_add_walk(program, &g[BATCH].c);
    product.c.row = trf_gpu_add_walk(program, &g[ROW].c);
    product.c.column = trf_gpu_add_walk(program, &g[COLUMN].c);
    return product;
}

/* How many times more threads it would take to fill the GPU. */
static int64_t shortfall(const trf_gpu_program *program, int64_t threads) {
    enum { THREADS_A_PROCESSOR = 1024 };
    return TRF_CEILING(THREADS_A_PROCESSOR * program->processors, threads);
}

/* A product with few elements and a great depth, such as the gradient of a convolution's weights,
 * fills the GPU only if it is cut along its depth. Each cut costs an atomic add an element. */
static void cut_to_fill(const trf_gpu_program *program, trf_gpu_product *product, int64_t threads) {
    int64_t least = (int64_t)2 * TRF_GPU_TILE_DEPTH << product->lane_bits;
    product->cut = TRF_CEILING(product->depth, shortfall(program, threads) * least) * least;
    product->cuts = TRF_CEILING(product->depth, product->cut);
    product->adds |= product->cuts > 1;
}

/* Lanes are added until they fill the GPU and a warp reads b in runs of 64 bytes or more, or until
 * they would have too little to do. */
static int lane_bits_for(const trf_gpu_program *program, const trf_gpu_product *product,
                         int64_t threads) {
    enum { RUN = 8 };
    bool along_depth = product->b.along_depth;
    int64_t most = TRF_GPU_THREADS / (along_depth ? 1 : RUN);
    int64_t wanted = trf_most(shortfall(program, threads), along_depth ? 2 * RUN : 1);
    int64_t busy = TRF_CEILING(product->depth, TRF_GPU_SUM_LOADS);
    return trf_ceil_log2(trf_least(trf_least(wanted, most), busy));
}

static void add_sums(trf_gpu_program *program, trf_gpu_product product, bool zeroed) {
    int64_t rows = product.rows > 1 ? TRF_GPU_THIN_ROWS : 1;
    int64_t row_groups = TRF_CEILING(product.rows, rows);
    product.lane_bits = lane_bits_for(program, &product, product.batches * row_groups);
    int64_t blocks =
        TRF_CEILING(product.batches << product.lane_bits, TRF_GPU_THREADS) * row_groups;
    cut_to_fill(program, &product, blocks * TRF_GPU_THREADS);
    if (product.adds && !zeroed)
        trf_gpu_add_zeros(program, product.c.words, product.batches * product.rows);
    trf_gpu_launch launch = {rows > 1 ? trf_gpu_kernel_thin : trf_gpu_kernel_sums,
                             .shared_bytes = (uint32_t)rows * TRF_GPU_THREADS * sizeof(uint64_t),
                             .product = product};
    trf_gpu_add_launch(program, launch, blocks * product.cuts);
}

/* The product for add_sums. */
static trf_gpu_product columns_of(trf_gpu_program *program, const trf_contract *contract,
                                  const group g[ROLES]) {
    trf_gpu_product product = product_of(program, contract, g);
    product.b.along_depth = inner_stride(&g[DEPTH].b) < inner_stride(&g[BATCH].b);
    return product;
}

/* If a has more rows than b has columns, the two change places. */
static void add_thin(trf_gpu_program *program, trf_contract contract, bool swaps) {
    const trf_contraction shape =
        swaps ? trf_contraction_swap(contract.contraction) : *contract.contraction;
    if (swaps)
        contract = (trf_contract){contract.c, contract.b, contract.a, &shape, contract.bits};
    group groups[ROLES];
    sort_into_groups(shape, false, groups);
    add_sums(program, columns_of(program, &contract, groups), false);
}

static void add_tiles(trf_gpu_program *program, trf_gpu_product product) {
    int64_t tiles = product.batches * TRF_CEILING(product.rows, TRF_GPU_TILE) *
                    TRF_CEILING(product.columns, TRF_GPU_TILE);
    cut_to_fill(program, &product, tiles * TRF_GPU_THREADS);
    if (product.adds)
        trf_gpu_add_zeros(program, product.c.words,
                          product.batches * product.rows * product.columns);
    trf_gpu_launch launch = {trf_gpu_kernel_tiles, .shared_bytes = sizeof(trf_gpu_tiles_shared),
                             .product = product};
    trf_gpu_add_launch(program, launch, tiles * product.cuts);
}

static void add_limbs_or_tiles(trf_gpu_program *program, trf_gpu_product product) {
    if (!TRF_PUSH(program->error, program->steps, (trf_gpu_step){.kind = TRF_GPU_CHOICE}))
        return;
    size_t limbs = program->steps.count;
    trf_gpu_add_limb_product(program, &product);
    size_t tiles = program->steps.count;
    add_tiles(program, product);
    program->steps.items[limbs - 1].choice =
        (trf_gpu_choice){tiles - limbs, .by_tiles = program->steps.count - tiles};
}

/* The limits are estimates from counts of bytes and launches, not measurements. Limbs cost eleven
 * launches and 64 bytes of traffic an element; a tile does the work of 64 by 64 elements. */
static trf_gpu_method method_for(const group g[ROLES]) {
    int64_t rows = trf_view_count(&g[ROW].c), columns = trf_view_count(&g[COLUMN].c);
    int64_t depth = trf_view_count(&g[DEPTH].c), thinner = rows < columns ? rows : columns;
    double work = (double)(trf_view_count(&g[BATCH].c) * rows * columns) * (double)depth;
    if (thinner >= TRF_GPU_LIMB_TILE && depth >= 64 && work >= 1 << 26)
        return TRF_GPU_BY_LIMBS;
    return thinner >= 8 && depth >= 4 ? TRF_GPU_BY_TILES : TRF_GPU_BY_SUMS;
}

void trf_gpu_add_contract(trf_gpu_program *program, const trf_contract *contract) {
    group groups[ROLES];
    sort_into_groups(*contract->contraction, true, groups);
    trf_gpu_method method = program->tuning.method ? program->tuning.method : method_for(groups);
    if (method == TRF_GPU_BY_SUMS) {
        add_thin(program, *contract,
                 trf_view_count(&groups[ROW].c) > trf_view_count(&groups[COLUMN].c));
        return;
    }
    trf_gpu_product product = product_of(program, contract, groups);
    if (method == TRF_GPU_BY_TILES)
        add_tiles(program, product);
    else
        add_limbs_or_tiles(program, product);
}

/* A part is a contraction with no a, whose axes of stride 0 are its depth. Its other
 * positions may repeat, so it always adds. */
static void add_part(trf_gpu_program *program, uint64_t *out, const struct trf_scatter_part *part) {
    const trf_view *view = part->view;
    trf_contraction contraction = {.rank = view->rank};
    for (int64_t i = view->rank - 1, stride = 1; i >= 0; stride *= view->axes[i--].size)
        contraction.axes[i] = (axis){view->axes[i].size, 0, stride, view->axes[i].stride};
    group groups[ROLES];
    sort_into_groups(contraction, false, groups);
    groups[BATCH].c.offset = view->offset;
    trf_gpu_product product = columns_of(program, &(trf_contract){out, .b = part->in}, groups);
    product.adds = true;
    add_sums(program, product, true);
}

void trf_gpu_add_scatter(trf_gpu_program *program, const trf_scatter *scatter) {
    trf_gpu_add_zeros(program, scatter->out, scatter->count);
    for (uint32_t i = 0; i < scatter->part_count; i++)
        add_part(program, scatter->out, &scatter->parts[i]);
}
