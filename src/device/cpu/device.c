/* The CPU as a device. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/team.h"
#include "device/cpu/job.h"
#include "device/cpu/memory.h"
#include "device/point.h"

enum { MAX_THREADS = 1024 };

typedef struct cpu_device {
    trf_device device;
    trf_level level;
    int threads;
    trf_worker *workers; /* they hold keys, so they live in pages for shares */
    trf_team *team;
    bool has_huge_scratch;
} cpu_device;

struct trf_kernel_list {
    trf_arena arena;
    size_t count;
    trf_cpu_job jobs[];
};

static trf_status allocate_host(trf_device *device, size_t bytes, void **memory, trf_error *error) {
    (void)device;
    return trf_pages_allocate(bytes, memory, error);
}

static void release_host(trf_device *device, void *memory, size_t bytes) {
    (void)device;
    trf_pages_release(memory, bytes);
}

static trf_status allocate(trf_device *device, size_t bytes, uint64_t **memory, trf_error *error) {
    void *pages;
    trf_status status = allocate_host(device, bytes, &pages, error);
    *memory = pages;
    return status;
}

static void release(trf_device *device, uint64_t *memory, size_t bytes) {
    release_host(device, memory, bytes);
}

static trf_status move(trf_device *device, void *to, const void *from, size_t bytes,
                       trf_error *error) {
    (void)device, (void)error;
    if (bytes)
        memmove(to, from, bytes);
    return TRF_OK;
}

static trf_status upload(trf_device *device, uint64_t *to, const void *from, size_t bytes,
                         trf_error *error) {
    return move(device, to, from, bytes, error);
}

static trf_status download(trf_device *device, void *to, const uint64_t *from, size_t bytes,
                           trf_error *error) {
    return move(device, to, from, bytes, error);
}

static trf_status copy(trf_device *device, uint64_t *to, const uint64_t *from, size_t bytes,
                       trf_error *error) {
    return move(device, to, from, bytes, error);
}

static trf_status wait_for_nothing(trf_device *device, trf_error *error) {
    (void)device, (void)error;
    return TRF_OK;
}

static trf_status set_key(cpu_device *cpu, int cipher, const uint8_t key[16], trf_error *error) {
    for (int i = 0; i < cpu->threads; i++)
        if (!cpu->workers[i].codecs->set_key(&cpu->workers[i].ciphers[cipher], key))
            return trf_fail(
                error, TRF_ERROR_DEVICE,
                "OpenSSL could not set up AES-128; in FIPS mode, its FIPS provider must be loaded");
    return TRF_OK;
}

static trf_status set_keys(trf_device *device, const uint8_t keys[TRF_RANDOM_KEYS][16],
                           trf_error *error) {
    for (int i = 0; i < TRF_RANDOM_KEYS; i++)
        TRF_TRY(set_key((cpu_device *)device, i, keys[i], error));
    return TRF_OK;
}

static void discard(trf_device *device, trf_kernel_list *batch) {
    (void)device;
    if (batch)
        trf_arena_free(&batch->arena);
    free(batch);
}

/* Zeroing and wiping a huge page takes longer than all the work of a small plan. */
static void suit_scratch(cpu_device *cpu, const trf_cpu_job *job) {
    const double long_job = 1e6; /* cycles */
    if (cpu->has_huge_scratch || job->cycles < long_job)
        return;
    for (int i = 0; i < cpu->threads; i++)
        trf_pages_make_huge(cpu->workers[i].scratch, TRF_SCRATCH_BYTES);
    cpu->has_huge_scratch = true;
}

static trf_status prepare(trf_device *device, const trf_kernel *kernels, size_t count,
                          trf_kernel_list **batch, trf_error *error) {
    cpu_device *cpu = (cpu_device *)device;
    *batch = NULL;
    trf_kernel_list *made = calloc(1, sizeof *made + count * sizeof *made->jobs);
    if (!made)
        return trf_fail_memory(error);
    made->arena.error = error;
    made->count = count;
    for (size_t i = 0; i < count; i++)
        if (!trf_cpu_job_prepare(&made->arena, &cpu->level, cpu->threads, &kernels[i],
                                 &made->jobs[i])) {
            discard(device, made);
            return TRF_ERROR_MEMORY;
        }
    for (size_t i = 0; i < count; i++)
        suit_scratch(cpu, &made->jobs[i]);
    *batch = made;
    return TRF_OK;
}

typedef struct shared_job {
    const trf_cpu_job *job;
    trf_worker *workers;
} shared_job;

static void do_grain(void *user, size_t index, int member) {
    const shared_job *shared = user;
    const trf_cpu_job *job = shared->job;
    int64_t done = (int64_t)index * job->grain;
    job->task(job, &shared->workers[member], job->first + done,
              trf_least(job->grain, job->items - done));
}

static void run_job(const cpu_device *cpu, const trf_cpu_job *job) {
    if (job->items)
        trf_team_run(cpu->team, do_grain, &(shared_job){job, cpu->workers},
                     (size_t)trf_divide_up(job->items, job->grain));
}

static trf_status run_jobs(cpu_device *cpu, const trf_cpu_job *jobs, size_t count, uint64_t run,
                           trf_error *error) {
    for (int i = 0; i < cpu->threads; i++)
        cpu->workers[i].run = run;
    const atomic_bool *cancelled = ((trf_device *)cpu)->cancelled;
    for (size_t i = 0; i < count; i++) {
        if (cancelled && *cancelled)
            return trf_fail_cancelled(error);
        run_job(cpu, &jobs[i]);
    }
    for (int i = 0; i < cpu->threads; i++)
        for (int k = 0; k < TRF_CIPHERS; k++)
            if (cpu->workers[i].ciphers[k].failed)
                return trf_fail(error, TRF_ERROR_DEVICE, "OpenSSL could not run AES-128");
    return TRF_OK;
}

static trf_status launch(trf_device *device, trf_kernel_list *batch, uint64_t run,
                         trf_error *error) {
    return run_jobs((cpu_device *)device, batch->jobs, batch->count, run, error);
}

static trf_status launch_slice(trf_device *device, trf_kernel_list *batch, uint64_t run,
                               int64_t first, trf_error *error) {
    cpu_device *cpu = (cpu_device *)device;
    trf_cpu_job slice = trf_cpu_job_slice(batch->jobs, cpu->threads, first);
    return run_jobs(cpu, &slice, 1, run, error);
}

static void close_device(trf_device *device) {
    cpu_device *cpu = (cpu_device *)device;
    trf_team_close(cpu->team);
    for (int i = 0; cpu->workers && i < cpu->threads; i++) {
        for (int k = 0; k < TRF_CIPHERS; k++)
            EVP_CIPHER_CTX_free(cpu->workers[i].ciphers[k].context);
        trf_pages_release(cpu->workers[i].scratch, TRF_SCRATCH_BYTES);
    }
    trf_pages_release(cpu->workers, (size_t)cpu->threads * sizeof *cpu->workers);
    free(cpu);
}

static const trf_device_ops ops = {
    .allocate = allocate,
    .release = release,
    .allocate_host = allocate_host,
    .release_host = release_host,
    .upload = upload,
    .download = download,
    .copy = copy,
    .wait = wait_for_nothing,
    .set_keys = set_keys,
    .prepare = prepare,
    .launch = launch,
    .launch_slice = launch_slice,
    .discard = discard,
    .close = close_device,
};

static trf_status start_workers(cpu_device *cpu, trf_error *error) {
    void *workers;
    TRF_TRY(trf_pages_allocate((size_t)cpu->threads * sizeof *cpu->workers, &workers, error));
    cpu->workers = workers;
    for (int i = 0; i < cpu->threads; i++) {
        cpu->workers[i].codecs = cpu->level.codecs;
        TRF_TRY(trf_pages_allocate_small(TRF_SCRATCH_BYTES, &cpu->workers[i].scratch, error));
    }
    TRF_TRY(set_key(cpu, TRF_POINT_CIPHER, (const uint8_t *)TRF_POINT_KEY, error));
    if (trf_team_open(cpu->threads, &cpu->team, NULL))
        return trf_fail(error, TRF_ERROR_MEMORY, "the system has no room for %d threads",
                        cpu->threads);
    return TRF_OK;
}

trf_status trf_cpu_open(trf_cpu_level level, int threads, trf_device **device, trf_error *error) {
    *device = NULL;
    if (threads < 1 || threads > MAX_THREADS)
        return trf_fail(error, TRF_ERROR_INPUT, "the number of threads must be 1 to %d, not %d",
                        MAX_THREADS, threads);
    trf_level found;
    TRF_TRY(trf_level_find(level, &found, error));
    cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return trf_fail_memory(error);
    *cpu = (cpu_device){.device = {.ops = &ops,
                                   .name = found.name,
                                   .host_visible = true,
                                   .slice = trf_cpu_slice(threads),
                                   .lanes = 1},
                        .level = found,
                        .threads = threads};
    trf_status status = start_workers(cpu, error);
    if (status == TRF_OK)
        *device = &cpu->device;
    else
        close_device(&cpu->device);
    return status;
}
