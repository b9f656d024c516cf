/* Plans a ring product on the int8 tensor cores.
 *
 * With a = sum of a_i 256^i and b alike, ab modulo 2^64 is the sum over the diagonals d < 8 of
 * 256^d (a_0 b_d + ... + a_d b_0). A line of a holds its limbs as a_0 .. a_7 and a line of b as
 * b_7 .. b_0, so diagonal d is one GEMM of the first d + 1 limbs of a with the last d + 1 of b.
 * A narrow product has fewer limbs, and as few diagonals. */
#include "device/cuda/program.h"

#include <assert.h>

enum {
    MOST_CUT = 8192,
    MOST_ROWS = 1 << 16,    /* CUDA 13.0's release notes say that cuBLAS may refuse more */
    MOST_COLUMNS = 1 << 18, /* these two keep cuBLAS's own grids far inside CUDA's limits */
    MOST_MATRICES = 1 << 14
};
static_assert((int64_t)TRF_GPU_LIMBS * MOST_CUT * 128 * 128 <= INT32_MAX,
              "the longest diagonal of a cut must fit an int32");

/* The part of a product that is in the scratch memory at one time. */
typedef struct pass {
    trf_gpu_range batches, cuts, rows, columns;
} pass;

/* Where a's limbs, b's limbs and the sums lie. All are multiples of 256 bytes. */
typedef struct layout {
    int64_t a, b, sums, end;
} layout;

static layout layout_of(const trf_gpu_product *product, const pass *p) {
    int64_t cut = product->cut, planes = p->batches.count * p->cuts.count * product->limbs;
    int64_t rows = TRF_GPU_PADDED(p->rows.count), columns = TRF_GPU_PADDED(p->columns.count);
    layout at = {.b = planes * rows * cut};
    at.sums = at.b + planes * columns * cut;
    at.end = at.sums + planes * rows * columns * (int64_t)sizeof(int32_t);
    return at;
}

static trf_gpu_range range_at(int64_t first, int64_t most, int64_t total) {
    return (trf_gpu_range){first, total - first < most ? total - first : most};
}

/* Halves whatever costs least to repeat; false if only one tile of one cut is left. */
static bool shrink(pass *p) {
    trf_gpu_range *matrices = p->batches.count > 1 ? &p->batches : &p->cuts;
    trf_gpu_range *lines = p->rows.count > p->columns.count ? &p->rows : &p->columns;
    if (matrices->count > 1)
        matrices->count = TRF_CEILING(matrices->count, 2);
    else if (lines->count > TRF_GPU_LIMB_TILE)
        lines->count = TRF_GPU_PADDED(TRF_CEILING(lines->count, 2));
    else
        return false;
    return true;
}

static pass largest_pass(const trf_gpu_product *product, int64_t scratch_bytes) {
    pass p = {.cuts = range_at(0, MOST_MATRICES, product->cuts),
              .rows = range_at(0, MOST_ROWS, product->rows),
              .columns = range_at(0, MOST_COLUMNS, product->columns)};
    p.batches = range_at(0, MOST_MATRICES / p.cuts.count, product->batches);
    while (layout_of(product, &p).end > scratch_bytes && shrink(&p)) {
    }
    return p;
}

static void add_split(trf_gpu_program *program, const trf_gpu_product *product, const pass *p,
                      bool of_b, int64_t at) {
    trf_gpu_launch launch = {trf_gpu_kernel_split, .shared_bytes = sizeof(trf_gpu_split_shared),
                             .split = {.factor = of_b ? product->b : product->a,
                                       .batches = p->batches,
                                       .cuts = p->cuts,
                                       .lines = of_b ? p->columns : p->rows,
                                       .depth = product->depth,
                                       .cut = product->cut,
                                       .limbs_at = at,
                                       .limbs = product->limbs,
                                       .descending = of_b}};
    int64_t tiles = TRF_CEILING(launch.split.lines.count, TRF_GPU_LIMB_TILE) *
                    (product->cut / TRF_GPU_LIMB_TILE);
    trf_gpu_add_launch(program, launch, p->batches.count * p->cuts.count * tiles);
}

/* cuBLAS is column-major, so it is given b first and makes the transpose of a row-major result. */
static void add_diagonals(trf_gpu_program *program, const trf_gpu_product *product, const pass *p,
                          layout at) {
    int64_t rows = TRF_GPU_PADDED(p->rows.count), columns = TRF_GPU_PADDED(p->columns.count);
    int64_t cut = product->cut, line = product->limbs * cut,
            count = p->batches.count * p->cuts.count;
    int64_t diagonal_bytes = count * rows * columns * (int64_t)sizeof(int32_t);
    for (int64_t d = 0; d < product->limbs; d++) {
        trf_gpu_gemm gemm = {.m = (int)columns,
                             .n = (int)rows,
                             .k = (int)((d + 1) * cut),
                             .count = (int)count,
                             .a = {at.b + line - (d + 1) * cut, columns * line, (int)line},
                             .b = {at.a, rows * line, (int)line},
                             .c = {at.sums + d * diagonal_bytes, rows * columns, (int)columns}};
        (void)TRF_PUSH(program->error, program->steps, (trf_gpu_step){TRF_GPU_GEMM, .gemm = gemm});
    }
}

/* Every row of the given batches, cuts and columns: b is split once for all of them. */
static void add_rows(trf_gpu_program *program, const trf_gpu_product *product, pass p, layout at) {
    add_split(program, product, &p, true, at.b);
    for (int64_t row = 0, most = p.rows.count; row < product->rows; row += most) {
        p.rows = range_at(row, most, product->rows);
        add_split(program, product, &p, false, at.a);
        add_diagonals(program, product, &p, at);
        trf_gpu_launch launch = {
            trf_gpu_kernel_combine,
            .combine = {product->c, p.batches, p.cuts, p.rows, p.columns, at.sums, product->limbs}};
        int64_t elements = p.batches.count * p.rows.count * p.columns.count;
        trf_gpu_add_launch(program, launch, TRF_CEILING(elements, TRF_GPU_THREADS));
    }
}

void trf_gpu_add_limb_product(trf_gpu_program *program, const trf_gpu_product *product) {
    trf_gpu_product whole = *product;
    whole.cut = TRF_GPU_PADDED(TRF_CEILING(whole.depth, TRF_CEILING(whole.depth, MOST_CUT)));
    whole.cuts = TRF_CEILING(whole.depth, whole.cut);
    pass most = largest_pass(&whole, program->tuning.scratch_bytes), p = most;
    layout at = layout_of(&whole, &most);
    if (at.end > program->scratch_bytes)
        program->scratch_bytes = at.end;
    for (int64_t batch = 0; batch < whole.batches; batch += most.batches.count) {
        p.batches = range_at(batch, most.batches.count, whole.batches);
        for (int64_t cut = 0; cut < whole.cuts; cut += most.cuts.count) {
            p.cuts = range_at(cut, most.cuts.count, whole.cuts);
            for (int64_t column = 0; column < whole.columns; column += most.columns.count) {
                p.columns = range_at(column, most.columns.count, whole.columns);
                add_rows(program, &whole, p, at);
            }
        }
    }
}
