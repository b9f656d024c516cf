/* Prepares batches of kernels for a GPU, and launches them: whole, as graphs, or by slices. */
#include "base/error.h"
#include "base/integers.h"
#include "device/cuda/gpu.h"
#include "device/cuda/program.h"

#include <stdio.h>
#include <stdlib.h>

struct trf_kernel_list {
    const trf_kernel *kernels;
    trf_gpu_step *steps;
    size_t count;
    char *tables;
    size_t table_bytes;
    bool has_run;
    void *graph;
    size_t graph_scratch_bytes; /* tells whether the scratch memory has moved since */
};

static void discard_graph(trf_gpu *g, trf_kernel_list *batch) {
    if (batch->graph)
        g->driver->ops->discard_graph(g->driver, batch->graph);
    batch->graph = NULL;
}

void trf_gpu_discard(trf_device *device, trf_kernel_list *batch) {
    trf_gpu *g = trf_gpu_of(device);
    if (!batch)
        return;
    (void)trf_gpu_wait(device, NULL);
    discard_graph(g, batch);
    trf_gpu_release(g, batch->tables, batch->table_bytes);
    free(batch->steps);
    free(batch);
}

/* The old memory goes last, so that a failure leaves earlier batches usable. */
static trf_status reserve_scratch(trf_gpu *g, size_t bytes, trf_error *error) {
    if (bytes <= g->scratch_bytes)
        return TRF_OK;
    void *larger;
    TRF_TRY(trf_gpu_allocate(g, bytes, &larger, error));
    trf_gpu_release(g, g->scratch, g->scratch_bytes);
    g->scratch = larger;
    g->scratch_bytes = bytes;
    return TRF_OK;
}

static trf_status install(trf_gpu *g, const trf_gpu_program *program, trf_kernel_list *batch,
                          trf_error *error) {
    if (program->error->status)
        return trf_fail(error, program->error->status, "%s", program->error->message);
    TRF_TRY(reserve_scratch(g, (size_t)program->scratch_bytes, error));
    if (!program->tables.count)
        return TRF_OK;
    void *tables;
    TRF_TRY(trf_gpu_allocate(g, program->tables.count, &tables, error));
    batch->tables = tables;
    batch->table_bytes = program->tables.count;
    return trf_gpu_upload_now(g, tables, program->tables.items, program->tables.count, error);
}

trf_status trf_gpu_prepare(trf_device *device, const trf_kernel *kernels, size_t count,
                           trf_kernel_list **batch, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    *batch = calloc(1, sizeof **batch);
    if (!*batch)
        return trf_fail_memory(error);
    trf_error failure = {0};
    trf_gpu_program program = {g->tuning, g->driver->processors, .error = &failure};
    for (size_t i = 0; i < count && !failure.status; i++)
        trf_gpu_add_kernel(&program, &kernels[i]);
    (*batch)->kernels = kernels;
    (*batch)->steps = program.steps.items;
    (*batch)->count = program.steps.count;
    trf_status status = install(g, &program, *batch, error);
    free(program.tables.items);
    if (status) {
        trf_gpu_discard(device, *batch);
        *batch = NULL;
    }
    return status;
}

/* Queues launches and GEMMs. */
static trf_status queue_run(trf_gpu *g, const trf_kernel_list *batch, const trf_gpu_step *step,
                            size_t count, bool *refused, trf_error *error) {
    for (; count--; step++) {
        if (step->kind == TRF_GPU_GEMM) {
            TRF_TRY(g->driver->ops->gemm(g->driver, &step->gemm, g->scratch, refused, error));
            continue;
        }
        trf_gpu_launch launch = step->launch;
        launch.state = g->state;
        launch.tables = batch->tables;
        launch.scratch = g->scratch;
        TRF_TRY(g->driver->ops->launch(g->driver, &launch, error));
    }
    return TRF_OK;
}

static void warn_of_refusal(trf_gpu *g, const char *reason) {
    char text[sizeof((trf_error){0}.message) + 80];
    (void)snprintf(text, sizeof text,
                   "the GPU multiplies with its slower 64-bit kernel, not its tensor cores: %s",
                   reason);
    if (!g->has_warned)
        g->base.warn(g->base.user, text);
    g->has_warned = true;
}

static trf_status queue_choice(trf_gpu *g, const trf_kernel_list *batch, trf_gpu_step *step,
                               trf_error *error) {
    trf_gpu_choice *choice = &step->choice;
    if (!choice->refused) {
        trf_error failure = {0};
        bool refused = false;
        trf_status status = queue_run(g, batch, step + 1, choice->by_limbs, &refused, &failure);
        if (!status || !refused || !g->base.warn)
            return trf_pass_on(&failure, error);
        warn_of_refusal(g, failure.message);
        choice->refused = true;
    }
    return queue_run(g, batch, step + 1 + choice->by_limbs, choice->by_tiles, NULL, error);
}

static trf_status queue_steps(trf_gpu *g, const trf_kernel_list *batch, trf_error *error) {
    for (size_t i = 0; i < batch->count; i++) {
        trf_gpu_step *step = &batch->steps[i];
        if (step->kind == TRF_GPU_CHOICE) {
            TRF_TRY(queue_choice(g, batch, step, error));
            i += step->choice.by_limbs + step->choice.by_tiles;
        } else {
            TRF_TRY(queue_run(g, batch, step, 1, NULL, error));
        }
    }
    return TRF_OK;
}

/* Any thread of the process can spoil a recording, by waiting for the whole GPU as cuBLAS does when
 * another party closes. The batch then runs step by step, which shows any real failure, and is
 * recorded next time. */
static void record_graph(trf_gpu *g, trf_kernel_list *batch) {
    if (g->driver->ops->begin_graph(g->driver, NULL))
        return;
    trf_status status = queue_steps(g, batch, NULL);
    batch->graph = g->driver->ops->end_graph(g->driver);
    batch->graph_scratch_bytes = g->scratch_bytes;
    if (status)
        discard_graph(g, batch);
}

/* Both lanes read the run's number, so it changes outside them. */
static trf_status begin_launch(trf_gpu *g, uint64_t run, trf_error *error) {
    if (run == g->run)
        return trf_gpu_queue_copies(g, error);
    int lane = g->lane;
    trf_gpu_launch set_run = trf_gpu_fill_launch(&g->state->run, 1, run);
    TRF_TRY(trf_gpu_use_lane(&g->base, TRF_NO_LANE, error));
    TRF_TRY(g->driver->ops->launch(g->driver, &set_run, error));
    g->run = run;
    return trf_gpu_use_lane(&g->base, lane, error);
}

/* A graph is made on the second launch. A plan that runs once does not pay for one, and the first
 * launch lets CUDA and cuBLAS load their kernels outside a recording. */
trf_status trf_gpu_launch_batch(trf_device *device, trf_kernel_list *batch, uint64_t run,
                                trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    TRF_TRY(begin_launch(g, run, error));
    if (batch->graph_scratch_bytes != g->scratch_bytes)
        discard_graph(g, batch);
    if (!batch->graph && batch->has_run && batch->count > 1)
        record_graph(g, batch);
    batch->has_run = true;
    return batch->graph ? g->driver->ops->replay(g->driver, batch->graph, error)
                        : queue_steps(g, batch, error);
}

/* Clears the words that the slice packs into. */
static trf_status clear_packed(trf_gpu *g, const trf_chain *chain, const trf_gpu_chain *slice,
                               trf_error *error) {
    for (uint32_t i = 0; i < chain->length; i++) {
        const trf_instruction *pack = &chain->instructions[i];
        if (pack->op != TRF_OP_PACK)
            continue;
        int64_t bits = (int64_t)pack->immediate;
        int64_t at = pack->dst.sliced ? slice->first & slice->sliced_mask : slice->first;
        size_t words = (size_t)TRF_CEILING((slice->end - slice->first) * bits, 64);
        TRF_TRY(trf_gpu_hold_copy(g, pack->dst.memory + at / 64 * bits, NULL, 8 * words, error));
    }
    return TRF_OK;
}

trf_status trf_gpu_launch_slice(trf_device *device, trf_kernel_list *batch, uint64_t run,
                                int64_t first, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    trf_gpu_step step = batch->steps[batch->count - 1];
    trf_gpu_chain *slice = &step.launch.chain;
    slice->first = first;
    slice->end = trf_least(first + device->slice, slice->end);
    step.launch.blocks = (uint32_t)trf_gpu_chain_blocks(slice->end - first);
    TRF_TRY(clear_packed(g, &batch->kernels->chain, slice, error));
    TRF_TRY(begin_launch(g, run, error));
    return queue_run(g, batch, &step, 1, NULL, error);
}
