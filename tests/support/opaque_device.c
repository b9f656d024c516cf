#include "support/opaque_device.h"

#include "base/error.h"
#include "support/ledger.h"

#include <stdlib.h>
#include <string.h>

/* A device pointer is the inner device's with this bit set, where no processor maps memory. */
#define HIDDEN ((uintptr_t)1 << 54)

typedef struct command {
    void *to;
    const void *from;
    size_t bytes;
    trf_kernel_list *batch; /* the inner device's, if this is a launch */
    uint64_t run;
    int64_t first; /* of its slice, or -1 for the whole */
} command;

typedef struct opaque {
    trf_device base, *inner;
    ledger memory, pinned;
    TRF_LIST(command) queue;
    size_t marks[TRF_MARKS]; /* how much of the queue is before each */
    bus_traffic traffic;
} opaque;

typedef struct opaque_batch {
    trf_arena arena; /* the kernels again, with the inner device's pointers */
    trf_kernel_list *inner;
} opaque_batch;

static opaque *opaque_of(trf_device *device) {
    return (opaque *)device;
}

static uint64_t *uncover(const uint64_t *words) {
    require(!words || (uintptr_t)words & HIDDEN, "kernels and copies are given device pointers");
    return (uint64_t *)((uintptr_t)words & ~HIDDEN);
}

static uint64_t *uncover_range(const opaque *o, const uint64_t *words, size_t bytes) {
    require(!bytes || ledger_holds(&o->memory, uncover(words), bytes), "a copy stays in bounds");
    return uncover(words);
}

/* Does the first `count` commands, and takes them off the queue. */
static trf_status perform(opaque *o, size_t count, trf_error *error) {
    const trf_device_ops *ops = o->inner->ops;
    trf_status status = TRF_OK;
    for (size_t i = 0; i < count && !status; i++) {
        const command *work = &o->queue.items[i];
        if (work->batch && work->first >= 0)
            status = ops->launch_slice(o->inner, work->batch, work->run, work->first, error);
        else if (work->batch)
            status = ops->launch(o->inner, work->batch, work->run, error);
        else if (work->bytes)
            memcpy(work->to, work->from, work->bytes);
    }
    o->queue.count -= count;
    if (o->queue.count)
        memmove(o->queue.items, o->queue.items + count, o->queue.count * sizeof(command));
    for (int i = 0; i < TRF_MARKS; i++)
        o->marks[i] -= o->marks[i] < count ? o->marks[i] : count;
    return status;
}

static trf_status drain(opaque *o, trf_error *error) {
    return perform(o, o->queue.count, error);
}

static trf_status wait(trf_device *device, trf_error *error) {
    opaque_of(device)->traffic.waits++;
    return drain(opaque_of(device), error);
}

static trf_status set_mark(trf_device *device, int mark, trf_error *error) {
    (void)error;
    opaque_of(device)->marks[mark] = opaque_of(device)->queue.count;
    return TRF_OK;
}

static trf_status wait_for_mark(trf_device *device, int mark, trf_error *error) {
    opaque *o = opaque_of(device);
    o->traffic.waits++;
    return perform(o, o->marks[mark], error);
}

static trf_status allocate(trf_device *device, size_t bytes, uint64_t **memory, trf_error *error) {
    opaque *o = opaque_of(device);
    TRF_TRY(o->inner->ops->allocate(o->inner, bytes, memory, error));
    memset(*memory, 0xa7, bytes);
    ledger_add(&o->memory, *memory, bytes);
    *memory = (uint64_t *)((uintptr_t)*memory | HIDDEN);
    return TRF_OK;
}

static void release(trf_device *device, uint64_t *memory, size_t bytes) {
    opaque *o = opaque_of(device);
    if (!memory)
        return;
    (void)drain(o, NULL);
    require(ledger_remove(&o->memory, uncover(memory)) == bytes, "release is given the size");
    o->inner->ops->release(o->inner, uncover(memory), bytes);
}

static trf_status allocate_host(trf_device *device, size_t bytes, void **memory, trf_error *error) {
    opaque *o = opaque_of(device);
    TRF_TRY(o->inner->ops->allocate_host(o->inner, bytes, memory, error));
    memset(*memory, 0x5b, bytes);
    ledger_add(&o->pinned, *memory, bytes);
    return TRF_OK;
}

static void release_host(trf_device *device, void *memory, size_t bytes) {
    opaque *o = opaque_of(device);
    if (!memory)
        return;
    (void)drain(o, NULL);
    require(ledger_remove(&o->pinned, memory) == bytes, "release is given the size");
    o->inner->ops->release_host(o->inner, memory, bytes);
}

static trf_status queue(opaque *o, command work, trf_error *error) {
    return TRF_PUSH(error, o->queue, work) ? TRF_OK : TRF_ERROR_MEMORY;
}

static void count_crossing(opaque *o, size_t *total, const void *host, size_t bytes) {
    *total += bytes;
    if (!ledger_holds(&o->pinned, host, bytes))
        o->traffic.pageable += bytes;
}

static trf_status upload(trf_device *device, uint64_t *to, const void *from, size_t bytes,
                         trf_error *error) {
    opaque *o = opaque_of(device);
    count_crossing(o, &o->traffic.uploaded, from, bytes);
    return queue(o, (command){uncover_range(o, to, bytes), from, .bytes = bytes}, error);
}

static trf_status download(trf_device *device, void *to, const uint64_t *from, size_t bytes,
                           trf_error *error) {
    opaque *o = opaque_of(device);
    count_crossing(o, &o->traffic.downloaded, to, bytes);
    return queue(o, (command){to, uncover_range(o, from, bytes), .bytes = bytes}, error);
}

static trf_status copy(trf_device *device, uint64_t *to, const uint64_t *from, size_t bytes,
                       trf_error *error) {
    opaque *o = opaque_of(device);
    command work = {uncover_range(o, to, bytes), uncover_range(o, from, bytes), .bytes = bytes};
    return queue(o, work, error);
}

static trf_status set_keys(trf_device *device, const uint8_t keys[TRF_RANDOM_KEYS][16],
                           trf_error *error) {
    opaque *o = opaque_of(device);
    TRF_TRY(drain(o, error));
    return o->inner->ops->set_keys(o->inner, keys, error);
}

static void *copy_of(trf_arena *arena, const void *items, size_t count, size_t size) {
    void *copied = count ? trf_arena_copy(arena, items, count, size) : NULL;
    require(copied || !count, "the test needs memory");
    return copied;
}

static void uncover_slot(trf_slot *slot) {
    if (slot->kind == TRF_SLOT_MEMORY)
        slot->memory = uncover(slot->memory);
}

static void uncover_chain(trf_chain *chain, trf_arena *arena) {
    trf_instruction *list = copy_of(arena, chain->instructions, chain->length, sizeof *list);
    for (uint32_t i = 0; i < chain->length; i++) {
        uncover_slot(&list[i].dst);
        uncover_slot(&list[i].a);
        uncover_slot(&list[i].b);
        list[i].memory = uncover(list[i].memory);
    }
    chain->instructions = list;
}

static void uncover_scatter(trf_scatter *scatter, trf_arena *arena) {
    struct trf_scatter_part *parts =
        copy_of(arena, scatter->parts, scatter->part_count, sizeof *parts);
    for (uint32_t i = 0; i < scatter->part_count; i++)
        parts[i].in = uncover(parts[i].in);
    scatter->parts = parts;
    scatter->out = uncover(scatter->out);
}

static void uncover_kernel(trf_kernel *k, trf_arena *arena) {
#define UNCOVER(field) (k->field = uncover(k->field))
    switch (k->kind) {
    case TRF_KERNEL_CHAIN: uncover_chain(&k->chain, arena); break;
    case TRF_KERNEL_SCATTER: uncover_scatter(&k->scatter, arena); break;
    case TRF_KERNEL_CONTRACT: UNCOVER(contract.a), UNCOVER(contract.b), UNCOVER(contract.c); break;
    case TRF_KERNEL_PLANES: UNCOVER(planes.out), UNCOVER(planes.in); break;
    case TRF_KERNEL_SUM_ROWS:
        UNCOVER(sum_rows.out), UNCOVER(sum_rows.tables), UNCOVER(sum_rows.bits);
        break;
    case TRF_KERNEL_POINT_DEAL:
        UNCOVER(point_deal.corrections), UNCOVER(point_deal.points);
        UNCOVER(point_deal.seeds[0]), UNCOVER(point_deal.seeds[1]);
        break;
    case TRF_KERNEL_POINT_EXPAND:
        UNCOVER(point_expand.out), UNCOVER(point_expand.corrections);
        UNCOVER(point_expand.seeds), UNCOVER(point_expand.shifts);
        break;
    case TRF_KERNEL_COMPARISON_DEAL:
        UNCOVER(comparison_deal.keys), UNCOVER(comparison_deal.secrets);
        UNCOVER(comparison_deal.seeds[0]), UNCOVER(comparison_deal.seeds[1]);
        break;
    case TRF_KERNEL_COMPARISON_WALK:
        UNCOVER(comparison_walk.out), UNCOVER(comparison_walk.keys);
        UNCOVER(comparison_walk.seeds), UNCOVER(comparison_walk.points);
        break;
    }
}

static void discard(trf_device *device, trf_kernel_list *batch) {
    opaque *o = opaque_of(device);
    opaque_batch *b = (opaque_batch *)batch;
    if (!b)
        return;
    (void)drain(o, NULL);
    o->inner->ops->discard(o->inner, b->inner);
    trf_arena_free(&b->arena);
    free(b);
}

static trf_status prepare(trf_device *device, const trf_kernel *kernels, size_t count,
                          trf_kernel_list **batch, trf_error *error) {
    opaque *o = opaque_of(device);
    opaque_batch *b = calloc(1, sizeof *b);
    require(b, "the test needs memory");
    trf_kernel *uncovered = copy_of(&b->arena, kernels, count, sizeof *kernels);
    for (size_t i = 0; i < count; i++)
        uncover_kernel(&uncovered[i], &b->arena);
    trf_status status = o->inner->ops->prepare(o->inner, uncovered, count, &b->inner, error);
    *batch = status ? NULL : (trf_kernel_list *)b;
    if (status)
        discard(device, (trf_kernel_list *)b);
    return status;
}

static trf_status launch_slice(trf_device *device, trf_kernel_list *batch, uint64_t run,
                               int64_t first, trf_error *error) {
    command work = {.batch = ((opaque_batch *)batch)->inner, .run = run, .first = first};
    return queue(opaque_of(device), work, error);
}

static trf_status launch(trf_device *device, trf_kernel_list *batch, uint64_t run,
                         trf_error *error) {
    return launch_slice(device, batch, run, -1, error);
}

static void close_opaque(trf_device *device) {
    opaque *o = opaque_of(device);
    ledger_close(&o->memory);
    ledger_close(&o->pinned);
    o->inner->ops->close(o->inner);
    free(o->queue.items);
    free(o);
}

trf_device *opaque_device_new(trf_device *inner) {
    static const trf_device_ops ops = {.allocate = allocate,
                                       .release = release,
                                       .allocate_host = allocate_host,
                                       .release_host = release_host,
                                       .upload = upload,
                                       .download = download,
                                       .copy = copy,
                                       .wait = wait,
                                       .set_mark = set_mark,
                                       .wait_for_mark = wait_for_mark,
                                       .set_keys = set_keys,
                                       .prepare = prepare,
                                       .launch = launch,
                                       .launch_slice = launch_slice,
                                       .discard = discard,
                                       .close = close_opaque};
    opaque *o = calloc(1, sizeof *o);
    require(o && inner->host_visible, "the inner device shows its memory to the host");
    *o = (opaque){{.ops = &ops, .name = "opaque", .slice = inner->slice, .lanes = 1},
                  .inner = inner};
    return &o->base;
}

bus_traffic opaque_device_traffic(trf_device *device) {
    bus_traffic traffic = opaque_of(device)->traffic;
    opaque_of(device)->traffic = (bus_traffic){0};
    return traffic;
}

size_t opaque_device_queued(trf_device *device) {
    return opaque_of(device)->queue.count;
}
