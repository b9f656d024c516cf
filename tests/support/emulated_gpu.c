#include "support/emulated_gpu.h"

#include "base/error.h"
#include "support/emulated_stream.h"
#include "support/ledger.h"

#include <stdlib.h>
#include <string.h>

typedef struct emulator {
    trf_gpu_driver driver;
    size_t used_bytes;
    int graphs;
    ledger memory[2]; /* by trf_gpu_memory */
    emulated_stream streams[TRF_GPU_STREAMS];
    stream_event events[TRF_MARKS];
    stream_commands *recording;
} emulator;

static emulator *not_recording(trf_gpu_driver *driver) {
    emulator *e = (emulator *)driver;
    require(!e->recording, "only launches and GEMMs are made while a graph is recorded");
    return e;
}

static size_t free_bytes(trf_gpu_driver *driver) {
    return (size_t)driver->memory_bytes - not_recording(driver)->used_bytes;
}

static trf_status allocate(trf_gpu_driver *driver, trf_gpu_memory kind, size_t bytes, void **memory,
                           trf_error *error) {
    emulator *e = not_recording(driver);
    require(bytes > 0, "an allocation is not empty");
    *memory = NULL;
    if (bytes > free_bytes(driver) || posix_memalign(memory, 256, bytes))
        return trf_fail(error, TRF_ERROR_MEMORY, "out of emulated memory");
    memset(*memory, 0xa7, bytes);
    ledger_add(&e->memory[kind], *memory, bytes);
    e->used_bytes += bytes;
    return TRF_OK;
}

static void release(trf_gpu_driver *driver, trf_gpu_memory kind, void *memory) {
    emulator *e = not_recording(driver);
    require(stream_is_idle(&e->streams[0]) && stream_is_idle(&e->streams[1]),
            "memory is released only when no work is queued");
    size_t bytes = ledger_remove(&e->memory[kind], memory);
    const char *text = memory;
    require(e->streams[driver->stream].fault || (!text[0] && !memcmp(text, text + 1, bytes - 1)),
            "memory is wiped");
    e->used_bytes -= bytes;
    free(memory);
}

static trf_status queue(emulator *e, stream_command work, trf_error *error) {
    stream_commands *list = e->recording ? e->recording : &e->streams[e->driver.stream].queue;
    return TRF_PUSH(error, *list, work) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status copy(trf_gpu_driver *driver, trf_gpu_direction direction, void *to,
                       const void *from, size_t bytes, trf_error *error) {
    emulator *e = not_recording(driver);
    const ledger *device = &e->memory[TRF_GPU_ON_DEVICE];
    require(ledger_holds(device, to, bytes) == (direction != TRF_GPU_DOWN) &&
                ledger_holds(device, from, bytes) == (direction != TRF_GPU_UP),
            "a copy's ends are where its direction says");
    return queue(e, (stream_command){STREAM_COPY, to, from, .bytes = bytes}, error);
}

static bool kernels_reach(const emulator *e, const void *start, size_t bytes) {
    return (uintptr_t)start % 8 == 0 &&
           (ledger_holds(&e->memory[TRF_GPU_ON_DEVICE], start, bytes) ||
            ledger_holds(&e->memory[TRF_GPU_PINNED], start, bytes));
}

static trf_status launch(trf_gpu_driver *driver, const trf_gpu_launch *argument, trf_error *error) {
    emulator *e = (emulator *)driver;
    uint32_t copies = argument->kernel == trf_gpu_kernel_copies ? argument->copies.count : 0;
    for (const trf_gpu_copy *c = argument->copies.items; copies--; c++)
        require(kernels_reach(e, c->to, c->bytes) &&
                    (!c->from || kernels_reach(e, c->from, c->bytes)),
                "a kernel copies only aligned words of GPU or pinned memory");
    return queue(e, (stream_command){STREAM_LAUNCH, .launch = *argument}, error);
}

static trf_status gemm(trf_gpu_driver *driver, const trf_gpu_gemm *g, char *scratch, bool *refused,
                       trf_error *error) {
    (void)refused;
    emulator *e = (emulator *)driver;
    require(driver->stream == 0, "cuBLAS has stream 0");
    int64_t end = g->c.at + g->count * g->c.stride * (int64_t)sizeof(int32_t);
    require(ledger_holds(&e->memory[TRF_GPU_ON_DEVICE], scratch, (size_t)end),
            "a GEMM stays within live scratch memory");
    return queue(e, (stream_command){STREAM_GEMM, scratch, .gemm = *g}, error);
}

static trf_status reach(stream_event event, trf_error *error) {
    const char *fault = stream_reach(event);
    return fault ? trf_fail(error, TRF_ERROR_DEVICE, "emulated GPU: %s", fault) : TRF_OK;
}

static trf_status wait(trf_gpu_driver *driver, trf_error *error) {
    return reach(stream_end(&not_recording(driver)->streams[driver->stream]), error);
}

static trf_status follow(trf_gpu_driver *driver, trf_error *error) {
    emulator *e = not_recording(driver);
    stream_event other = stream_end(&e->streams[!driver->stream]);
    return queue(e, (stream_command){STREAM_FOLLOW, .followed = other}, error);
}

static trf_status record(trf_gpu_driver *driver, int event, trf_error *error) {
    (void)error;
    emulator *e = not_recording(driver);
    e->events[event] = stream_end(&e->streams[driver->stream]);
    return TRF_OK;
}

static trf_status wait_for_event(trf_gpu_driver *driver, int event, trf_error *error) {
    emulator *e = not_recording(driver);
    require(e->events[event].stream, "an event is recorded before it is waited for");
    return reach(e->events[event], error);
}

static trf_status begin_graph(trf_gpu_driver *driver, trf_error *error) {
    emulator *e = not_recording(driver);
    require(driver->stream == 0, "graphs are for stream 0");
    e->recording = calloc(1, sizeof *e->recording);
    return e->recording ? TRF_OK : trf_fail_memory(error);
}

static void discard_graph(trf_gpu_driver *driver, void *graph) {
    not_recording(driver)->graphs--;
    free(((stream_commands *)graph)->items);
    free(graph);
}

static void *end_graph(trf_gpu_driver *driver) {
    emulator *e = (emulator *)driver;
    stream_commands *graph = e->recording;
    require(graph, "a recording ends only after it begins");
    e->recording = NULL;
    e->graphs++;
    return graph;
}

static trf_status replay(trf_gpu_driver *driver, void *graph, trf_error *error) {
    not_recording(driver);
    const stream_commands *list = graph;
    for (size_t i = 0; i < list->count; i++) {
        const stream_command *work = &list->items[i];
        TRF_TRY(work->kind == STREAM_GEMM ? gemm(driver, &work->gemm, work->to, NULL, error)
                                          : launch(driver, &work->launch, error));
    }
    return TRF_OK;
}

static void close_emulator(trf_gpu_driver *driver) {
    emulator *e = not_recording(driver);
    require(!e->graphs, "all graphs are discarded before the device closes");
    ledger_close(&e->memory[TRF_GPU_ON_DEVICE]);
    ledger_close(&e->memory[TRF_GPU_PINNED]);
    for (int i = 0; i < TRF_GPU_STREAMS; i++)
        free(e->streams[i].queue.items);
    free(e);
}

trf_gpu_driver *emulated_gpu_new(void) {
    static const trf_gpu_driver_ops ops = {.allocate = allocate,
                                           .release = release,
                                           .free_bytes = free_bytes,
                                           .copy = copy,
                                           .launch = launch,
                                           .gemm = gemm,
                                           .wait = wait,
                                           .follow = follow,
                                           .record = record,
                                           .wait_for_event = wait_for_event,
                                           .begin_graph = begin_graph,
                                           .end_graph = end_graph,
                                           .replay = replay,
                                           .discard_graph = discard_graph,
                                           .close = close_emulator};
    emulator *e = calloc(1, sizeof *e);
    require(e, "the test needs memory");
    e->driver = (trf_gpu_driver){&ops, "emulated GPU", 2, .memory_bytes = (int64_t)8 << 30};
    return &e->driver;
}
