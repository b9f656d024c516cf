#include "device/cuda/program.h"

#include "base/error.h"
#include "device/cuda/copies.h"

#include <assert.h>
#include <string.h>

static_assert(TRF_MAX_CHAIN <= TRF_GPU_AES_THREADS, "a thread loads one instruction of a chain");
static_assert(TRF_GPU_AES_BYTES + TRF_MAX_CHAIN * sizeof(trf_gpu_instruction) <= 48 << 10,
              "the longest chain and the AES table fit a block's shared memory");

static void refuse_size(trf_gpu_program *program) {
    trf_record(program->error, TRF_ERROR_INPUT,
               "a step of the plan has more elements than the GPU's kernels can index (2^32): "
               "use a smaller batch");
}

/* Appends items to the tables, aligned for any of them, and returns where they start. */
static uint32_t add_table(trf_gpu_program *program, const void *items, size_t bytes) {
    const size_t alignment = _Alignof(trf_gpu_instruction), end = program->tables.count;
    size_t at = TRF_CEILING(end, alignment) * alignment;
    if (at + bytes > UINT32_MAX) {
        refuse_size(program);
    } else if (bytes && trf_reserve(&program->tables.items, &program->tables.capacity, at + bytes,
                                    1, program->error)) {
        memset(program->tables.items + end, 0, at - end);
        memcpy(program->tables.items + at, items, bytes);
        program->tables.count = at + bytes;
    }
    return (uint32_t)at;
}

trf_gpu_walk trf_gpu_add_walk(trf_gpu_program *program, const trf_view *view) {
    if (trf_view_count(view) > TRF_MAX_ELEMENTS)
        refuse_size(program);
    trf_view simple = trf_view_simplify(view);
    trf_gpu_axis inner[TRF_MAX_AXES];
    uint32_t count = 0;
    for (int64_t i = simple.rank - 1; i > 0; i--) {
        int64_t size = simple.axes[i].size;
        inner[count++] =
            (trf_gpu_axis){UINT64_MAX / (uint64_t)size + 1, size, simple.axes[i].stride};
    }
    return (trf_gpu_walk){simple.offset, simple.axes[0].stride, count,
                          add_table(program, inner, count * sizeof *inner)};
}

void trf_gpu_add_launch(trf_gpu_program *program, trf_gpu_launch launch, int64_t blocks) {
    launch.blocks = (uint32_t)blocks;
    if (blocks > INT32_MAX)
        refuse_size(program);
    else if (blocks)
        (void)TRF_PUSH(program->error, program->steps, (trf_gpu_step){.launch = launch});
}

trf_gpu_launch trf_gpu_fill_launch(uint64_t *out, int64_t count, uint64_t value) {
    return (trf_gpu_launch){.kernel = trf_gpu_kernel_fill,
                            .blocks = (uint32_t)TRF_CEILING(count, TRF_GPU_THREADS),
                            .fill = {out, value, count}};
}

void trf_gpu_add_zeros(trf_gpu_program *program, uint64_t *out, int64_t count) {
    size_t bytes = (size_t)count * sizeof *out, steps = program->steps.count;
    trf_gpu_step *last = steps ? &program->steps.items[steps - 1] : NULL;
    if (last && last->kind == TRF_GPU_LAUNCH && last->launch.kernel == trf_gpu_kernel_copies &&
        trf_gpu_join_copy(&last->launch, out, NULL, bytes))
        return;
    trf_gpu_launch launch = {0};
    (void)trf_gpu_join_copy(&launch, out, NULL, bytes);
    trf_gpu_add_launch(program, launch, launch.blocks);
}

static uint8_t place_of(trf_slot slot) {
    if (slot.kind == TRF_SLOT_MEMORY)
        return slot.sliced ? TRF_GPU_SLICED : TRF_GPU_MEMORY;
    return slot.kind == TRF_SLOT_REGISTER ? TRF_GPU_REGISTER : TRF_GPU_CONSTANT;
}

static trf_gpu_slot slot_of(trf_slot slot) {
    if (slot.kind == TRF_SLOT_MEMORY)
        return (trf_gpu_slot){.memory = slot.memory};
    return (trf_gpu_slot){slot.kind == TRF_SLOT_REGISTER ? slot.number : slot.constant};
}

static trf_gpu_operation operation_of(const trf_instruction *from) {
    return (trf_gpu_operation){.op = (uint8_t)from->op,
                               .key = from->key,
                               .dst_place = place_of(from->dst),
                               .a_place = place_of(from->a),
                               .b_place = place_of(from->b),
                               .memory_place =
                                   from->memory_sliced ? TRF_GPU_SLICED : TRF_GPU_MEMORY,
                               .dst = slot_of(from->dst),
                               .a = slot_of(from->a),
                               .b = slot_of(from->b)};
}

int64_t trf_gpu_chain_blocks(int64_t elements) {
    return TRF_CEILING(TRF_CEILING(elements, 2), TRF_GPU_AES_THREADS);
}

static void add_chain(trf_gpu_program *program, const trf_chain *chain) {
    trf_gpu_instruction instructions[TRF_MAX_CHAIN];
    trf_gpu_launch launch = {.kernel = chain->registers <= TRF_GPU_FEW_REGISTERS
                                           ? trf_gpu_kernel_chain
                                           : trf_gpu_kernel_wide_chain,
                             .chain = {.end = chain->count,
                                       .sliced_mask = program->tuning.slice * TRF_GPU_STREAMS - 1,
                                       .length = chain->length}};
    for (uint32_t i = 0; i < chain->length; i++) {
        const trf_instruction *from = &chain->instructions[i];
        instructions[i] =
            (trf_gpu_instruction){operation_of(from), from->immediate, .memory = from->memory};
        if (from->op == TRF_OP_GATHER)
            instructions[i].walk = trf_gpu_add_walk(program, from->view);
        else if (from->op == TRF_OP_RANDOM)
            launch.chain.aes_bytes = TRF_GPU_AES_BYTES;
        else if (from->op == TRF_OP_PACK)
            trf_gpu_add_zeros(program, from->dst.memory,
                              TRF_CEILING(chain->count * (int64_t)from->immediate, 64));
    }
    size_t bytes = chain->length * sizeof *instructions;
    launch.chain.instructions_at = add_table(program, instructions, bytes);
    launch.shared_bytes = launch.chain.aes_bytes + (uint32_t)bytes;
    trf_gpu_add_launch(program, launch, trf_gpu_chain_blocks(chain->count));
}

static void add_planes(trf_gpu_program *program, const trf_planes *planes) {
    trf_gpu_launch launch = {
        .kernel = trf_gpu_kernel_planes,
        .planes = {planes->out, planes->in, planes->count, planes->plane_count, {0}}};
    memcpy(launch.planes.positions, planes->positions, planes->plane_count);
    int64_t words = TRF_CEILING(planes->count, 64) * planes->plane_count;
    trf_gpu_add_launch(program, launch, TRF_CEILING(words, TRF_GPU_THREADS));
}

static void add_sum_rows(trf_gpu_program *program, const trf_sum_rows *sum_rows) {
    const trf_lookup_shape s = sum_rows->shape;
    int64_t threads = s.tables * TRF_CEILING(s.rows, TRF_GPU_SUM_ROWS) *
                      TRF_CEILING(s.count, TRF_GPU_SUM_RESULTS) * s.columns;
    trf_gpu_add_zeros(program, sum_rows->out, s.tables * s.count * s.columns);
    trf_gpu_add_launch(program, (trf_gpu_launch){trf_gpu_kernel_sum_rows, .sum_rows = *sum_rows},
                       TRF_CEILING(threads, TRF_GPU_THREADS));
}

static void add_point_deal(trf_gpu_program *program, const trf_point_deal *deal) {
    trf_gpu_launch launch = {trf_gpu_kernel_point_deal, .shared_bytes = TRF_GPU_AES_BYTES,
                             .points = {trf_point_words(deal->bits), .deal = *deal}};
    trf_gpu_add_launch(program, launch, TRF_CEILING(deal->count, TRF_GPU_AES_THREADS));
}

static void add_point_expand(trf_gpu_program *program, const trf_point_expand *expand) {
    trf_gpu_launch launch = {trf_gpu_kernel_point_expand, .shared_bytes = TRF_GPU_AES_BYTES,
                             .points = {trf_point_words(expand->bits), .expand = *expand}};
    trf_gpu_add_launch(program, launch,
                       TRF_CEILING(expand->count * expand->rows, TRF_GPU_AES_THREADS));
}

static void add_comparison_deal(trf_gpu_program *program, const trf_comparison_deal *deal) {
    trf_gpu_launch launch = {trf_gpu_kernel_comparison_deal, .shared_bytes = TRF_GPU_AES_BYTES,
                             .comparison_deal = *deal};
    trf_gpu_add_launch(program, launch, TRF_CEILING(deal->count, TRF_GPU_AES_THREADS));
}

static void add_comparison_walk(trf_gpu_program *program, const trf_comparison_walk *walk) {
    trf_gpu_launch launch = {trf_gpu_kernel_comparison_walk, .shared_bytes = TRF_GPU_AES_BYTES,
                             .comparison_walk = *walk};
    trf_gpu_add_launch(program, launch, TRF_CEILING(walk->count * walk->each, TRF_GPU_AES_THREADS));
}

void trf_gpu_add_kernel(trf_gpu_program *program, const trf_kernel *kernel) {
    switch (kernel->kind) {
    case TRF_KERNEL_CHAIN: add_chain(program, &kernel->chain); break;
    case TRF_KERNEL_SCATTER: trf_gpu_add_scatter(program, &kernel->scatter); break;
    case TRF_KERNEL_CONTRACT: trf_gpu_add_contract(program, &kernel->contract); break;
    case TRF_KERNEL_PLANES: add_planes(program, &kernel->planes); break;
    case TRF_KERNEL_SUM_ROWS: add_sum_rows(program, &kernel->sum_rows); break;
    case TRF_KERNEL_POINT_DEAL: add_point_deal(program, &kernel->point_deal); break;
    case TRF_KERNEL_POINT_EXPAND: add_point_expand(program, &kernel->point_expand); break;
    case TRF_KERNEL_COMPARISON_DEAL: add_comparison_deal(program, &kernel->comparison_deal); break;
    case TRF_KERNEL_COMPARISON_WALK: add_comparison_walk(program, &kernel->comparison_walk); break;
    }
}
