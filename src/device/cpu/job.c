#include "device/cpu/job.h"

#include "device/cpu/chain.h"
#include "device/cpu/product.h"
#include "device/cpu/walk.h"

/* In rough cycles. Waking a thread costs tens of microseconds, so none is given less. */
#define LEAST_SHARE 150e3

/* Enough shares that a thread which the system holds back delays the others little. */
enum { SHARES_A_THREAD = 8 };

enum { LONE_SLICE = 1 << 14, SHARED_SLICE_A_THREAD = 1 << 15 };

static void share_out(trf_cpu_job *job, int threads, int64_t items, double cycles) {
    job->items = job->grain = items;
    job->cycles = cycles;
    double shares = cycles / LEAST_SHARE;
    if (threads > 1 && shares >= 2)
        job->grain =
            trf_divide_up(items, trf_least((int64_t)shares, (int64_t)threads * SHARES_A_THREAD));
}

static bool prepare_chain(trf_arena *arena, const trf_chain *chain, int threads, trf_cpu_job *job) {
    job->program = trf_chain_code_compile(arena, chain, trf_cpu_slice(threads));
    if (job->program)
        share_out(job, threads, trf_divide_up(chain->count, TRF_TILE),
                  (double)chain->count * job->program->cycles);
    return job->program;
}

/* One thread's slice of a few arrays stays in its L2 cache. Several need more to be worth waking.
 */
int64_t trf_cpu_slice(int threads) {
    int64_t slice = threads == 1 ? LONE_SLICE : SHARED_SLICE_A_THREAD;
    for (int covered = 1; covered < threads; covered *= 2)
        slice *= 2;
    return slice;
}

trf_cpu_job trf_cpu_job_slice(const trf_cpu_job *chain, int threads, int64_t first) {
    trf_cpu_job job = *chain;
    int64_t count = trf_least(trf_cpu_slice(threads), job.kernel->chain.count - first);
    share_out(&job, threads, trf_divide_up(count, TRF_TILE), (double)count * job.program->cycles);
    job.first = first / TRF_TILE;
    return job;
}

static bool prepare_scatter(trf_arena *arena, const trf_scatter *scatter, int threads,
                            trf_cpu_job *job) {
    trf_walk *walks = trf_arena_alloc(arena, scatter->part_count, sizeof *walks);
    if (!walks)
        return false;
    double words = (double)scatter->count;
    for (uint32_t i = 0; i < scatter->part_count; i++) {
        if (!trf_walk_prepare(arena, scatter->parts[i].view, &walks[i]))
            return false;
        words += (double)walks[i].count;
    }
    job->walks = walks;
    share_out(job, threads, trf_scatter_slabs(scatter), words);
    return true;
}

static bool prepare_product(trf_arena *arena, const trf_level *level, int threads,
                            trf_cpu_job *job) {
    trf_product *product = trf_arena_alloc(arena, 1, sizeof *product);
    if (!product)
        return false;
    trf_product_plan(level, &job->kernel->contract, product);
    if (threads > 1)
        trf_product_split(
            level, product,
            trf_least((int64_t)(product->cycles / LEAST_SHARE), 2 * (int64_t)threads));
    job->product = product;
    share_out(job, threads, trf_product_blocks(product), product->cycles);
    return true;
}

static void prepare_sum_rows(trf_lookup_shape s, int threads, trf_cpu_job *job) {
    int64_t items = s.tables * trf_divide_up(s.count, TRF_SUM_RESULTS) *
                    trf_divide_up(s.columns, TRF_SUM_COLUMNS);
    double words = (double)(s.tables * s.rows * s.columns);
    share_out(job, threads, items, words * (1 + (double)s.count / 16));
}

bool trf_cpu_job_prepare(trf_arena *arena, const trf_level *level, int threads,
                         const trf_kernel *kernel, trf_cpu_job *job) {
    *job = (trf_cpu_job){.kernel = kernel, .task = level->tasks[kernel->kind]};
    switch (kernel->kind) {
    case TRF_KERNEL_CHAIN: return prepare_chain(arena, &kernel->chain, threads, job);
    case TRF_KERNEL_SCATTER: return prepare_scatter(arena, &kernel->scatter, threads, job);
    case TRF_KERNEL_CONTRACT: return prepare_product(arena, level, threads, job);
    case TRF_KERNEL_PLANES:
        share_out(job, threads, trf_divide_up(kernel->planes.count, TRF_PLANES_BLOCK),
                  2 * (double)kernel->planes.count);
        break;
    case TRF_KERNEL_SUM_ROWS: prepare_sum_rows(kernel->sum_rows.shape, threads, job); break;
    case TRF_KERNEL_POINT_DEAL:
        share_out(job, threads, kernel->point_deal.count,
                  150 * (double)kernel->point_deal.count * kernel->point_deal.bits);
        break;
    case TRF_KERNEL_POINT_EXPAND:
        share_out(job, threads, kernel->point_expand.count,
                  (double)kernel->point_expand.count *
                      (4 * (double)kernel->point_expand.rows + 500));
        break;
    case TRF_KERNEL_COMPARISON_DEAL:
        share_out(job, threads, kernel->comparison_deal.count,
                  50 * (double)kernel->comparison_deal.count * kernel->comparison_deal.bits);
        break;
    case TRF_KERNEL_COMPARISON_WALK: {
        int64_t points = kernel->comparison_walk.count * kernel->comparison_walk.each;
        share_out(job, threads, points, 15 * (double)points * kernel->comparison_walk.bits);
        break;
    }
    }
    return true;
}
