/* Graphs, scratch memory, copies, failures and threads, on the emulator or a GPU
 * (support/devices.h). */
#include "cuda/job.h"
#include "support/devices.h"
#include "support/testing.h"

#include <pthread.h>
#include <string.h>

/* Products go to the tensor cores, so that graphs hold GEMMs as well as kernels. */
static const trf_gpu_tuning by_limbs = {TRF_GPU_BY_LIMBS, .slice = TEST_GPU_SLICE};

/* Stands between a device and its driver, to count calls and spoil recordings. */
static struct {
    const trf_gpu_driver_ops *real;
    trf_gpu_driver_ops ops;
    int replays, calls; /* the calls are copies and launches */
} spy;

static trf_status count_replay(trf_gpu_driver *driver, void *graph, trf_error *error) {
    spy.replays++;
    return spy.real->replay(driver, graph, error);
}

static trf_status count_copy(trf_gpu_driver *driver, trf_gpu_direction direction, void *to,
                             const void *from, size_t bytes, trf_error *error) {
    spy.calls++;
    return spy.real->copy(driver, direction, to, from, bytes, error);
}

static trf_status count_launch(trf_gpu_driver *driver, const trf_gpu_launch *launch,
                               trf_error *error) {
    spy.calls++;
    return spy.real->launch(driver, launch, error);
}

static void *lose_graph(trf_gpu_driver *driver) {
    spy.real->discard_graph(driver, spy.real->end_graph(driver));
    return NULL;
}

typedef struct pair {
    trf_device *gpu, *cpu;
} pair;

static int open_pair(void **state) {
    static pair devices;
    trf_gpu_driver *driver = test_gpu_driver();
    spy.real = driver->ops;
    spy.ops = *driver->ops;
    spy.ops.replay = count_replay;
    spy.ops.copy = count_copy;
    spy.ops.launch = count_launch;
    spy.replays = 0;
    driver->ops = &spy.ops;
    devices = (pair){test_gpu_device(driver, by_limbs), test_device_named("cpu", 0)};
    *state = &devices;
    return 0;
}

static void close_both(pair devices) {
    devices.gpu->ops->close(devices.gpu);
    devices.cpu->ops->close(devices.cpu);
}

static int close_pair(void **state) {
    close_both(*(pair *)*state);
    return 0;
}

typedef struct twins {
    job gpu, cpu;
} twins;

static void start_twins(twins *t, const pair *devices, int64_t side) {
    job_start_mixture(&t->gpu, devices->gpu, side);
    job_start_mixture(&t->cpu, devices->cpu, side);
}

/* No wait comes between the launches, so each must see its own run. */
static bool twins_agree(twins *t, uint64_t first_run, int launches) {
    for (int i = 0; i < launches; i++) {
        job_launch(&t->gpu, first_run + (uint64_t)i);
        job_launch(&t->cpu, first_run + (uint64_t)i);
    }
    return jobs_agree(&t->gpu, &t->cpu);
}

static void end_twins(twins *t) {
    job_end(&t->gpu);
    job_end(&t->cpu);
}

static void one_graph_serves_every_run(void **state) {
    twins t;
    start_twins(&t, *state, 37);
    assert_true(twins_agree(&t, 0, 1));
    assert_int_equal(spy.replays, 0);
    assert_true(twins_agree(&t, 1, 3));
    assert_true(twins_agree(&t, ((uint64_t)1 << 36) - 1, 1));
    assert_int_equal(spy.replays, 4);
    end_twins(&t);
}

static void a_graph_follows_the_scratch_memory(void **state) {
    twins small, large;
    start_twins(&small, *state, 20);
    assert_true(twins_agree(&small, 1, 3));
    start_twins(&large, *state, 70);
    assert_true(twins_agree(&large, 4, 2));
    assert_true(twins_agree(&small, 6, 2));
    assert_int_equal(spy.replays, 5);
    end_twins(&small);
    end_twins(&large);
}

static void a_lost_recording_changes_no_result(void **state) {
    twins t;
    start_twins(&t, *state, 20);
    spy.ops.end_graph = lose_graph;
    assert_true(twins_agree(&t, 1, 3));
    assert_int_equal(spy.replays, 0);
    spy.ops.end_graph = spy.real->end_graph;
    assert_true(twins_agree(&t, 4, 2));
    assert_int_equal(spy.replays, 2);
    end_twins(&t);
}

/* Its two cuts are a batch of two GEMMs, which the mock of cuBLAS refuses to take at once. */
static void a_graph_holds_a_batch_of_gemms(void **state) {
    const pair *devices = *state;
    twins t;
    job_start_product(&t.gpu, devices->gpu, 3, 8193, 2);
    job_start_product(&t.cpu, devices->cpu, 3, 8193, 2);
    assert_true(twins_agree(&t, 1, 1));
    memset(t.gpu.host + t.gpu.count - 6, 0, 6 * sizeof *t.gpu.host);
    job_upload(&t.gpu);
    assert_true(twins_agree(&t, 2, 1));
    assert_int_equal(spy.replays, 1);
    end_twins(&t);
}

static void small_copies_share_a_launch(void **state) {
    trf_device *gpu = ((pair *)*state)->gpu;
    job j;
    job_start(&j, gpu, 2 * TRF_GPU_COPIES, 1);
    spy.calls = 0;
    for (size_t i = 0; i < j.count; i++) {
        j.host[i] = i;
        assert_int_equal(gpu->ops->upload(gpu, j.words + i, j.host + i, 8, NULL), TRF_OK);
    }
    job_wait(&j);
    assert_int_equal(spy.calls, 2);
    memset(j.host, 0, j.count * sizeof *j.host);
    assert_int_equal(job_read(&j)[j.count - 1], j.count - 1);
    job_end(&j);
}

enum { COPIED_WORDS = 330000 };

/* One copy of a few bytes or very many, near the start of the array or of its second half, so that
 * it often meets the last. The host's end is pinned or not, at any alignment. */
static void copy_at_random(job *j, uint64_t *pageable, uint64_t seed) {
    const trf_device_ops *ops = j->device->ops;
    size_t bytes = test_word(&seed) % 16 ? test_word(&seed) % 100 : test_word(&seed) % 1300000;
    size_t half = test_word(&seed) % 2 * (COPIED_WORDS / 2);
    uint64_t *words = j->words + half + test_word(&seed) % 64;
    uint64_t *others = j->words + (COPIED_WORDS / 2 - half) + test_word(&seed) % 64;
    char *host = (char *)((test_word(&seed) % 8 ? j->host : pageable) + test_word(&seed) % 64);
    host += test_word(&seed) % 8 ? 0 : 3;
    uint64_t kind = test_word(&seed) % 3;
    trf_status status = kind == 0   ? ops->upload(j->device, words, host, bytes, NULL)
                        : kind == 1 ? ops->download(j->device, host, words, bytes, NULL)
                                    : ops->copy(j->device, words, others, bytes, NULL);
    assert_int_equal(status, TRF_OK);
}

static void copies_keep_their_order(void **state) {
    const pair *devices = *state;
    static uint64_t pageable[2][COPIED_WORDS];
    twins t;
    for (uint64_t round = 0; round < 20; round++) {
        job_start(&t.gpu, devices->gpu, COPIED_WORDS, round);
        job_start(&t.cpu, devices->cpu, COPIED_WORDS, round);
        for (uint64_t i = 0; i < 30; i++) {
            copy_at_random(&t.gpu, pageable[0], 30 * round + i);
            copy_at_random(&t.cpu, pageable[1], 30 * round + i);
        }
        job_wait(&t.gpu);
        assert_false(memcmp(t.gpu.host, t.cpu.host, sizeof pageable[0]));
        assert_false(memcmp(pageable[0], pageable[1], sizeof pageable[0]));
        assert_true(jobs_agree(&t.gpu, &t.cpu));
        end_twins(&t);
    }
}

/* The array has an input and an output of `count` words, and then room for packed results. */
static void start_chain(job *j, trf_device *device, int64_t count) {
    job_start(j, device, 3 * (size_t)count, 3);
    trf_slot pad = {TRF_SLOT_REGISTER, .number = 0}, in = {TRF_SLOT_MEMORY, .memory = j->words};
    trf_slot out = {TRF_SLOT_MEMORY, .memory = j->words + count};
    trf_slot packed = {TRF_SLOT_MEMORY, .memory = j->words + 2 * count};
    j->instructions[0] = (trf_instruction){TRF_OP_RANDOM, 1, .dst = pad, .immediate = 9};
    j->instructions[1] = (trf_instruction){TRF_OP_ADD, .dst = out, in, .b = pad};
    j->instructions[2] = (trf_instruction){TRF_OP_PACK, .dst = packed, out, .immediate = 13};
    j->kernels[0] = (trf_kernel){TRF_KERNEL_CHAIN, .chain = {count, 3, 1, j->instructions}};
    job_prepare(j, 1);
}

/* Its input is still on its way when the lanes begin, and its run's number changes within them. */
static void launch_by_slices(job *j, int64_t count, uint64_t run) {
    trf_device *gpu = j->device;
    assert_int_equal(gpu->ops->upload(gpu, j->words, j->host, 8 * (size_t)count, NULL), TRF_OK);
    for (int64_t first = 0; first < count; first += gpu->slice) {
        size_t bytes = 8 * (size_t)(count - first < gpu->slice ? count - first : gpu->slice);
        uint64_t *out = j->words + count + first;
        assert_int_equal(gpu->ops->use_lane(gpu, first / gpu->slice % 2, NULL), TRF_OK);
        assert_int_equal(gpu->ops->launch_slice(gpu, j->batch, run, first, NULL), TRF_OK);
        assert_int_equal(gpu->ops->download(gpu, j->host + count + first, out, bytes, NULL),
                         TRF_OK);
    }
    assert_int_equal(gpu->ops->set_mark(gpu, 1, NULL), TRF_OK);
    assert_int_equal(gpu->ops->use_lane(gpu, TRF_NO_LANE, NULL), TRF_OK);
}

static void slices_in_two_lanes_give_the_whole_chain(void **state) {
    const pair *devices = *state;
    for (int64_t slices = 3; slices <= 4; slices++) {
        int64_t count = slices * devices->gpu->slice - 5;
        twins t;
        start_chain(&t.gpu, devices->gpu, count);
        start_chain(&t.cpu, devices->cpu, count);
        t.gpu.host[count - 1] = t.cpu.host[count - 1] = 0;
        job_upload(&t.cpu);
        job_launch(&t.cpu, (uint64_t)slices);
        launch_by_slices(&t.gpu, count, (uint64_t)slices);
        assert_int_equal(devices->gpu->ops->wait_for_mark(devices->gpu, 1, NULL), TRF_OK);
        assert_false(memcmp(t.gpu.host, job_read(&t.cpu), 16 * (size_t)count));
        assert_true(jobs_agree(&t.gpu, &t.cpu));
        end_twins(&t);
    }
}

static void out_of_memory_gives_the_size_and_harms_nothing(void **state) {
    pair *devices = *state;
    twins t;
    start_twins(&t, devices, 20);
    uint64_t *memory;
    trf_error error = {0};
    assert_int_equal(devices->gpu->ops->allocate(devices->gpu, 4000000000000, &memory, &error),
                     TRF_ERROR_MEMORY);
    assert_null(memory);
    assert_non_null(strstr(error.message, "out of GPU memory: 4000000.0 MB more are needed"));
    assert_true(twins_agree(&t, 1, 3));
    end_twins(&t);
}

/* Parties open, record and close at different times, each in the midst of the others' work. */
static void *be_a_party(void *agreed) {
    *(bool *)agreed = true;
    for (int round = 0; round < 4; round++) {
        pair devices = {test_gpu_device(test_gpu_driver(), by_limbs), test_device_named("cpu", 0)};
        for (int side = 10; side < 30; side += 7) {
            twins t;
            start_twins(&t, &devices, side + round);
            *(bool *)agreed &= twins_agree(&t, 1, 4);
            end_twins(&t);
        }
        close_both(devices);
    }
    return NULL;
}

static void three_threads_share_the_gpu(void **state) {
    (void)state;
    pthread_t threads[3];
    bool agreed[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, be_a_party, &agreed[i]), 0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_true(agreed[0] && agreed[1] && agreed[2]);
}

#define ON_A_PAIR(test) cmocka_unit_test_setup_teardown(test, open_pair, close_pair)

int main(void) {
    const struct CMUnitTest tests[] = {ON_A_PAIR(one_graph_serves_every_run),
                                       ON_A_PAIR(a_graph_follows_the_scratch_memory),
                                       ON_A_PAIR(a_lost_recording_changes_no_result),
                                       ON_A_PAIR(a_graph_holds_a_batch_of_gemms),
                                       ON_A_PAIR(small_copies_share_a_launch),
                                       ON_A_PAIR(copies_keep_their_order),
                                       ON_A_PAIR(slices_in_two_lanes_give_the_whole_chain),
                                       ON_A_PAIR(out_of_memory_gives_the_size_and_harms_nothing),
                                       cmocka_unit_test(three_threads_share_the_gpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
