/* A device on top of a GPU driver. */
#include "base/error.h"
#include "device/cuda/copies.h"
#include "device/cuda/keys.h"
#include "device/cuda/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer copy is left to CUDA's copy engines. */
enum { MOST_JOINED_BYTES = 256 << 10 };

typedef struct pinned {
    uintptr_t start, end;
} pinned;

typedef struct gpu {
    trf_device base;
    trf_gpu_driver *driver;
    trf_gpu_tuning tuning;
    trf_gpu_state *state;
    uint64_t run;  /* what the state holds once the queued work is done */
    char *scratch; /* shared by all batches; it only grows */
    size_t scratch_bytes;
    TRF_LIST(pinned) pinned;
    trf_gpu_launch copies; /* those held back, which are queued before any other work */
    bool has_warned;
} gpu;

struct trf_kernel_list {
    trf_gpu_step *steps;
    size_t count;
    char *tables;
    size_t table_bytes;
    bool has_run;
    void *graph;
    size_t graph_scratch_bytes; /* tells whether the scratch memory has moved since */
};

static gpu *gpu_of(trf_device *device) {
    return (gpu *)device;
}

static trf_status queue_copies(gpu *g, trf_error *error) {
    if (!g->copies.blocks)
        return TRF_OK;
    trf_status status = g->driver->ops->launch(g->driver, &g->copies, error);
    g->copies = (trf_gpu_launch){0};
    return status;
}

static trf_status wait(trf_device *device, trf_error *error) {
    gpu *g = gpu_of(device);
    trf_status queued = queue_copies(g, error);
    trf_status waited = g->driver->ops->wait(g->driver, queued ? NULL : error);
    return queued ? queued : waited;
}

static int64_t words_for(size_t bytes) {
    return bytes ? (int64_t)((bytes - 1) / sizeof(uint64_t)) + 1 : 1;
}

/* Says how much was needed, which drivers do not. */
static trf_status obtain(trf_gpu_driver *driver, trf_gpu_memory kind, size_t bytes, void **memory,
                         trf_error *error) {
    trf_error failure = {0};
    trf_status status = driver->ops->allocate(driver, kind, bytes, memory, &failure);
    if (status != TRF_ERROR_MEMORY)
        return status ? trf_fail(error, status, "%s", failure.message) : TRF_OK;
    if (kind == TRF_GPU_PINNED)
        return trf_fail(error, status, "out of pinned host memory: %.1f MB more are needed",
                        (double)bytes / 1e6);
    return trf_fail(error, status,
                    "out of GPU memory: %.1f MB more are needed, and %.1f MB of %.1f MB are free; "
                    "use a smaller batch",
                    (double)bytes / 1e6, (double)driver->ops->free_bytes(driver) / 1e6,
                    (double)driver->memory_bytes / 1e6);
}

static trf_status allocate_words(gpu *g, size_t bytes, void **memory, trf_error *error) {
    size_t whole = bytes > SIZE_MAX / 2 ? bytes : (size_t)words_for(bytes) * sizeof(uint64_t);
    return obtain(g->driver, TRF_GPU_ON_DEVICE, whole, memory, error);
}

/* A failure here is one of the GPU as a whole, which the next call on the device reports. */
static void release_words(gpu *g, void *memory, size_t bytes) {
    if (!memory)
        return;
    trf_gpu_launch wipe = trf_gpu_fill_launch(memory, words_for(bytes), 0);
    (void)queue_copies(g, NULL);
    (void)g->driver->ops->launch(g->driver, &wipe, NULL);
    (void)wait(&g->base, NULL);
    g->driver->ops->release(g->driver, TRF_GPU_ON_DEVICE, memory);
}

static trf_status allocate(trf_device *device, size_t bytes, uint64_t **memory, trf_error *error) {
    void *words = NULL;
    trf_status status = allocate_words(gpu_of(device), bytes, &words, error);
    *memory = words;
    return status;
}

static void release(trf_device *device, uint64_t *memory, size_t bytes) {
    release_words(gpu_of(device), memory, bytes);
}

static trf_status allocate_host(trf_device *device, size_t bytes, void **memory, trf_error *error) {
    gpu *g = gpu_of(device);
    TRF_TRY(obtain(g->driver, TRF_GPU_PINNED, bytes ? bytes : 1, memory, error));
    if (TRF_PUSH(error, g->pinned, (pinned){(uintptr_t)*memory, (uintptr_t)*memory + bytes}))
        return TRF_OK;
    g->driver->ops->release(g->driver, TRF_GPU_PINNED, *memory);
    *memory = NULL;
    return TRF_ERROR_MEMORY;
}

static void release_host(trf_device *device, void *memory, size_t bytes) {
    gpu *g = gpu_of(device);
    if (!memory)
        return;
    (void)wait(device, NULL);
    for (size_t i = 0; i < g->pinned.count; i++)
        if (g->pinned.items[i].start == (uintptr_t)memory)
            g->pinned.items[i] = g->pinned.items[--g->pinned.count];
    explicit_bzero(memory, bytes);
    g->driver->ops->release(g->driver, TRF_GPU_PINNED, memory);
}

/* Whether a kernel can use this host memory as words. */
static bool kernels_reach(const gpu *g, const void *host) {
    uintptr_t at = (uintptr_t)host;
    for (size_t i = 0; i < g->pinned.count; i++)
        if (g->pinned.items[i].start <= at && at < g->pinned.items[i].end)
            return at % sizeof(uint64_t) == 0;
    return false;
}

static trf_status move(trf_device *device, trf_gpu_direction direction, void *to, const void *from,
                       size_t bytes, trf_error *error) {
    gpu *g = gpu_of(device);
    bool by_kernel =
        bytes <= MOST_JOINED_BYTES &&
        (direction == TRF_GPU_WITHIN || kernels_reach(g, direction == TRF_GPU_UP ? from : to));
    if (!bytes || (by_kernel && trf_gpu_join_copy(&g->copies, to, from, bytes)))
        return TRF_OK;
    TRF_TRY(queue_copies(g, error));
    if (!by_kernel)
        return g->driver->ops->copy(g->driver, direction, to, from, bytes, error);
    (void)trf_gpu_join_copy(&g->copies, to, from, bytes);
    return TRF_OK;
}

static trf_status upload(trf_device *device, uint64_t *to, const void *from, size_t bytes,
                         trf_error *error) {
    return move(device, TRF_GPU_UP, to, from, bytes, error);
}

static trf_status download(trf_device *device, void *to, const uint64_t *from, size_t bytes,
                           trf_error *error) {
    return move(device, TRF_GPU_DOWN, to, from, bytes, error);
}

static trf_status copy(trf_device *device, uint64_t *to, const uint64_t *from, size_t bytes,
                       trf_error *error) {
    return move(device, TRF_GPU_WITHIN, to, from, bytes, error);
}

static trf_status upload_now(gpu *g, void *to, const void *from, size_t bytes, trf_error *error) {
    TRF_TRY(move(&g->base, TRF_GPU_UP, to, from, bytes, error));
    return wait(&g->base, error);
}

static trf_status set_keys(trf_device *device, const uint8_t keys[TRF_RANDOM_KEYS][16],
                           trf_error *error) {
    gpu *g = gpu_of(device);
    trf_gpu_state state = {.run = g->run};
    trf_gpu_expand_keys(&state, keys);
    trf_status status = upload_now(g, g->state, &state, sizeof state, error);
    explicit_bzero(&state, sizeof state);
    return status;
}

static void discard_graph(gpu *g, trf_kernel_list *batch) {
    if (batch->graph)
        g->driver->ops->discard_graph(g->driver, batch->graph);
    batch->graph = NULL;
}

static void discard(trf_device *device, trf_kernel_list *batch) {
    gpu *g = gpu_of(device);
    if (!batch)
        return;
    (void)wait(device, NULL);
    discard_graph(g, batch);
    release_words(g, batch->tables, batch->table_bytes);
    free(batch->steps);
    free(batch);
}

/* The old memory goes last, so that a failure leaves earlier batches usable. */
static trf_status reserve_scratch(gpu *g, size_t bytes, trf_error *error) {
    if (bytes <= g->scratch_bytes)
        return TRF_OK;
    void *larger;
    TRF_TRY(allocate_words(g, bytes, &larger, error));
    release_words(g, g->scratch, g->scratch_bytes);
    g->scratch = larger;
    g->scratch_bytes = bytes;
    return TRF_OK;
}

static trf_status install(gpu *g, const trf_gpu_program *program, trf_kernel_list *batch,
                          trf_error *error) {
    if (program->error->status)
        return trf_fail(error, program->error->status, "%s", program->error->message);
    TRF_TRY(reserve_scratch(g, (size_t)program->scratch_bytes, error));
    if (!program->tables.count)
        return TRF_OK;
    void *tables;
    TRF_TRY(allocate_words(g, program->tables.count, &tables, error));
    batch->tables = tables;
    batch->table_bytes = program->tables.count;
    return upload_now(g, tables, program->tables.items, program->tables.count, error);
}

static trf_status prepare(trf_device *device, const trf_kernel *kernels, size_t count,
                          trf_kernel_list **batch, trf_error *error) {
    gpu *g = gpu_of(device);
    *batch = calloc(1, sizeof **batch);
    if (!*batch)
        return trf_fail_memory(error);
    trf_error failure = {0};
    trf_gpu_program program = {g->tuning, g->driver->processors, .error = &failure};
    for (size_t i = 0; i < count && !failure.status; i++)
        trf_gpu_add_kernel(&program, &kernels[i]);
    (*batch)->steps = program.steps.items;
    (*batch)->count = program.steps.count;
    trf_status status = install(g, &program, *batch, error);
    free(program.tables.items);
    if (status) {
        discard(device, *batch);
        *batch = NULL;
    }
    return status;
}

/* Queues launches and GEMMs. */
static trf_status queue_run(gpu *g, const trf_kernel_list *batch, const trf_gpu_step *step,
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

static void warn_of_refusal(gpu *g, const char *reason) {
    char text[sizeof((trf_error){0}.message) + 80];
    (void)snprintf(text, sizeof text,
                   "the GPU multiplies with its slower 64-bit kernel, not its tensor cores: %s",
                   reason);
    if (!g->has_warned)
        g->base.warn(g->base.user, text);
    g->has_warned = true;
}

static trf_status queue_choice(gpu *g, const trf_kernel_list *batch, trf_gpu_step *step,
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

static trf_status queue_steps(gpu *g, const trf_kernel_list *batch, trf_error *error) {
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
static void record_graph(gpu *g, trf_kernel_list *batch) {
    if (g->driver->ops->begin_graph(g->driver, NULL))
        return;
    trf_status status = queue_steps(g, batch, NULL);
    batch->graph = g->driver->ops->end_graph(g->driver);
    batch->graph_scratch_bytes = g->scratch_bytes;
    if (status)
        discard_graph(g, batch);
}

/* A graph is made on the second launch. A plan that runs once does not pay for one, and the first
 * launch lets CUDA and cuBLAS load their kernels outside a recording. */
static trf_status launch(trf_device *device, trf_kernel_list *batch, uint64_t run,
                         trf_error *error) {
    gpu *g = gpu_of(device);
    TRF_TRY(queue_copies(g, error));
    if (run != g->run) {
        trf_gpu_launch set_run = trf_gpu_fill_launch(&g->state->run, 1, run);
        TRF_TRY(g->driver->ops->launch(g->driver, &set_run, error));
        g->run = run;
    }
    if (batch->graph_scratch_bytes != g->scratch_bytes)
        discard_graph(g, batch);
    if (!batch->graph && batch->has_run && batch->count > 1)
        record_graph(g, batch);
    batch->has_run = true;
    return batch->graph ? g->driver->ops->replay(g->driver, batch->graph, error)
                        : queue_steps(g, batch, error);
}

static void close_gpu(trf_device *device) {
    gpu *g = gpu_of(device);
    release_words(g, g->scratch, g->scratch_bytes);
    release_words(g, g->state, sizeof *g->state);
    g->driver->ops->close(g->driver);
    free(g->pinned.items);
    free(g);
}

static const trf_device_ops ops = {.allocate = allocate,
                                   .release = release,
                                   .allocate_host = allocate_host,
                                   .release_host = release_host,
                                   .upload = upload,
                                   .download = download,
                                   .copy = copy,
                                   .wait = wait,
                                   .set_keys = set_keys,
                                   .prepare = prepare,
                                   .launch = launch,
                                   .discard = discard,
                                   .close = close_gpu};

trf_status trf_gpu_open(trf_gpu_driver *driver, trf_gpu_tuning tuning, trf_device **device,
                        trf_error *error) {
    *device = NULL;
    gpu *g = malloc(sizeof *g);
    if (!g) {
        driver->ops->close(driver);
        return trf_fail_memory(error);
    }
    /* A gigabyte holds a product of 4096^3 whole. Three parties may share a small GPU. */
    if (!tuning.scratch_bytes)
        tuning.scratch_bytes = driver->memory_bytes >> 35 ? 1 << 30 : driver->memory_bytes / 32;
    *g = (gpu){{.ops = &ops, .name = driver->name}, driver, .tuning = tuning};
    void *state = NULL;
    trf_status status = allocate_words(g, sizeof *g->state, &state, error);
    g->state = state;
    if (status)
        close_gpu(&g->base);
    else
        *device = &g->base;
    return status;
}

trf_status trf_cuda_open(const char *cublas, trf_device **device, trf_error *error) {
    trf_gpu_driver *driver;
    *device = NULL;
    TRF_TRY(trf_nvidia_open(cublas, &driver, error));
    return trf_gpu_open(driver, (trf_gpu_tuning){0}, device, error);
}
