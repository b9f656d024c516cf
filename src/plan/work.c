/* A step's time is a weighted sum of what it does. A matrix product adds the cycles that its own
 * planner expects. */
#include "plan/work.h"

#include "base/error.h"
#include "device/cpu/product.h"

/* The kinds of work. All but steps and instructions are counted by words. */
enum {
    STEP,
    INSTRUCTION,
    SIMPLE,
    MULHI,
    RANDOM,
    GATHER_IN_ROWS,
    GATHER_APART,
    TAKE,
    BITSUM_BYTE,
    UNPACK,
    PACK,
    SHORT_ARRAY, /* that a chain reads or writes */
    LONG_ARRAY,  /* the same, where it does not fit in the cache */
    SCATTER_RESULT,
    SCATTER_IN_ROWS,
    SCATTER_APART,
    PLANES,
    PRODUCT_OPERAND,
    PRODUCT_RESULT,
    POINT_KEY,
    POINT_RESULT,
    COMPARISON_KEY,
    COMPARISON_LEVEL,
    ROW_SUM,
    LOAD,
    SAVE,
    COPY,
    KINDS
};

/* Fitted to the steps of the benchmarks on an AMD EPYC with AVX-512, whose word rate is this. */
#define FITTED_WORD_RATE 3e9
static const double nanoseconds[KINDS] = {
    [STEP] = 1700,
    [INSTRUCTION] = 38,
    [SIMPLE] = 0.06,
    [MULHI] = 0.6,
    [RANDOM] = 0.44,
    [GATHER_IN_ROWS] = 0.35,
    [GATHER_APART] = 1.4,
    [TAKE] = 1,
    [BITSUM_BYTE] = 0.25,
    [UNPACK] = 0.29,
    [PACK] = 0.28,
    [SHORT_ARRAY] = 0.22,
    [LONG_ARRAY] = 0.35,
    [SCATTER_RESULT] = 0.49,
    [SCATTER_IN_ROWS] = 0.4,
    [SCATTER_APART] = 0.28,
    [PLANES] = 1.2,
    [PRODUCT_OPERAND] = 0.31,
    [PRODUCT_RESULT] = 0.72,
    [POINT_KEY] = 55,
    [POINT_RESULT] = 1.7,
    [COMPARISON_KEY] = 4,
    [COMPARISON_LEVEL] = 5,
    [ROW_SUM] = 0.05,
    [LOAD] = 3,
    [SAVE] = 4,
    [COPY] = 0.7,
};

enum { CACHED_WORDS = 1 << 15, LONG_ROW = 8 };

static bool has_long_rows(const trf_view *view) {
    int64_t stride = view->axes[view->rank - 1].stride;
    return stride >= 0 && stride <= 2 && view->axes[view->rank - 1].size >= LONG_ROW;
}

/* ---- Chains ---- */

static int kind_of_instruction(const trf_node *node) {
    switch (node->op) {
    case TRF_OP_MULHI: return MULHI;
    case TRF_OP_RANDOM: return RANDOM;
    case TRF_OP_GATHER: return has_long_rows(node->data) ? GATHER_IN_ROWS : GATHER_APART;
    case TRF_OP_TAKE: return TAKE;
    case TRF_OP_BITSUM: return BITSUM_BYTE;
    case TRF_OP_UNPACK: return UNPACK;
    case TRF_OP_PACK: return PACK;
    default: return SIMPLE;
    }
}

/* The arrays that a chain has touched so far, and which therefore cost it no more. */
typedef struct touched {
    trf_vec items[3 * TRF_MAX_CHAIN];
    size_t count;
} touched;

static void touch(const trf_layout *layout, trf_vec v, int64_t most_words, touched *arrays,
                  double counts[KINDS]) {
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i] == v)
            return;
    arrays->items[arrays->count++] = v;
    const trf_node *node = trf_node_of(layout->circuit, v);
    if (layout->places[v].region == TRF_REGION_NONE && node->kind != TRF_NODE_STATE)
        return;
    int64_t words = trf_least(trf_node_words(node), most_words);
    counts[words > CACHED_WORDS ? LONG_ARRAY : SHORT_ARRAY] += (double)words;
}

static void count_chain(const trf_layout *layout, const trf_step *step, double counts[KINDS]) {
    touched arrays;
    arrays.count = 0;
    for (size_t at = step->first; at < step->first + step->count; at++) {
        trf_vec v = layout->sequence.items[at];
        const trf_node *node = trf_node_of(layout->circuit, v);
        double times = node->op == TRF_OP_BITSUM ? (double)node->immediate : 1;
        counts[INSTRUCTION]++;
        counts[kind_of_instruction(node)] += times * (double)node->count;
        for (uint32_t i = 0; i < node->input_count; i++)
            touch(layout, trf_layout_input(layout, v, i), node->count, &arrays, counts);
        touch(layout, v, node->count, &arrays, counts);
    }
}

/* ---- Other kernels ---- */

static double product_cycles(const trf_level *level, const trf_contraction *axes, uint32_t bits) {
    /* The planner reads no operand, so they need not exist. */
    static const uint64_t nowhere = 0;
    trf_contraction from_start = *axes;
    from_start.a_offset = from_start.b_offset = 0;
    trf_product product;
    trf_product_plan(level, &(trf_contract){NULL, &nowhere, &nowhere, &from_start, bits}, &product);
    return product.cycles;
}

static double words_of_input(const trf_circuit *c, const trf_node *node, uint32_t i) {
    return (double)trf_node_of(c, node->inputs[i])->count;
}

static void count_kernel(const trf_circuit *c, const trf_node *node, double counts[KINDS]) {
    const trf_view *views = node->data;
    double result = (double)node->count;
    switch ((enum trf_kernel_kind)node->op) {
    case TRF_KERNEL_CHAIN: break;
    case TRF_KERNEL_SCATTER:
        counts[SCATTER_RESULT] = result;
        for (uint32_t i = 0; i < node->input_count; i++)
            counts[has_long_rows(&views[i]) ? SCATTER_IN_ROWS : SCATTER_APART] +=
                words_of_input(c, node, i);
        break;
    case TRF_KERNEL_CONTRACT:
        counts[PRODUCT_OPERAND] = words_of_input(c, node, 0) + words_of_input(c, node, 1);
        counts[PRODUCT_RESULT] = result;
        break;
    case TRF_KERNEL_PLANES: counts[PLANES] = words_of_input(c, node, 0); break;
    case TRF_KERNEL_POINT_DEAL: counts[POINT_KEY] = result; break;
    case TRF_KERNEL_POINT_EXPAND: counts[POINT_RESULT] = result; break;
    case TRF_KERNEL_COMPARISON_DEAL: counts[COMPARISON_KEY] = result; break;
    case TRF_KERNEL_COMPARISON_WALK:
        counts[COMPARISON_LEVEL] =
            words_of_input(c, node, 2) * (double)((const trf_walk_shape *)node->data)->bits;
        break;
    case TRF_KERNEL_SUM_ROWS:
        counts[ROW_SUM] = result * (double)((const trf_lookup_shape *)node->data)->rows;
        break;
    }
}

/* ---- Steps ---- */

trf_status trf_processor_make(double gemm_rate, double word_rate, trf_processor *processor,
                              trf_error *error) {
    enum { SIDE = 1024 };
    const trf_contraction large = {
        3, 0, 0, {{SIDE, SIDE, 0, SIDE}, {SIDE, 1, SIDE, 0}, {SIDE, 0, 1, 1}}};
    TRF_TRY(trf_level_find(TRF_CPU_BEST, &processor->level, error));
    const int lanes = processor->level.lanes;
    if (gemm_rate == 0)
        gemm_rate = lanes == 8 ? 20e9 : lanes == 4 ? 11e9 : 3e9;
    if (word_rate == 0)
        word_rate = lanes == 8 ? FITTED_WORD_RATE : lanes == 4 ? 2.2e9 : 1e9;
    processor->cycle_seconds =
        (double)SIDE * SIDE * SIDE / gemm_rate / product_cycles(&processor->level, &large, 0);
    processor->slowness = FITTED_WORD_RATE / word_rate;
    return TRF_OK;
}

double trf_step_seconds(const trf_processor *processor, const trf_layout *layout,
                        const trf_step *step) {
    const trf_node *node = trf_node_of(layout->circuit, layout->sequence.items[step->first]);
    double counts[KINDS] = {[STEP] = 1}, cycles = 0, sum = 0;
    switch (step->kind) {
    case TRF_NODE_ELEMENT: count_chain(layout, step, counts); break;
    case TRF_NODE_KERNEL: count_kernel(layout->circuit, node, counts); break;
    case TRF_NODE_LOAD: counts[LOAD] = (double)node->count; break;
    case TRF_NODE_SAVE: counts[SAVE] = (double)node->count; break;
    default: counts[COPY] = (double)node->count;
    }
    if (step->kind == TRF_NODE_KERNEL && node->op == TRF_KERNEL_CONTRACT)
        cycles = product_cycles(&processor->level, node->data, (uint32_t)node->immediate);
    for (int kind = 0; kind < KINDS; kind++)
        sum += nanoseconds[kind] * counts[kind];
    return cycles * processor->cycle_seconds + 1e-9 * sum * processor->slowness;
}
