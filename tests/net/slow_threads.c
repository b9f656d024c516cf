/* How a party's work on frames falls on its threads. It prints the figures of docs/network.md. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"
#include "wiring.h"

enum { MESSAGE_BYTES = 2 << 20, MESSAGES = 500, SMALL_ROUNDS = 20000 };

/* Party 0's figures. Its threads' seconds are for each GB that it sends or receives. */
typedef struct figures {
    double caller, busiest_other, busiest_io, all_io, all;
    double rate, round;
} figures;

static figures *measured;

static trf_status swap_with_both(player *self, size_t bytes, int repeats, double *seconds) {
    static uint8_t data[4][MESSAGE_BYTES];
    trf_piece pieces[4];
    for (int i = 0; i < 4; i++)
        pieces[i] = (trf_piece){(self->number + 1 + i % 2) % 3, memset(data[i], 1, bytes), bytes};
    double start = trf_now();
    for (int i = 0; i < repeats; i++)
        TRF_TRY(trf_channel_exchange(self->channel, pieces, 2, pieces + 2, 2, false, &self->error));
    *seconds = trf_now() - start;
    return TRF_OK;
}

static void read_line(const char *folder, const char *name, char line[64]) {
    char path[128];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, 64, file) || fclose(file))
        abort();
}

static void add_thread(const char *folder, double gigabytes, figures *f) {
    char name[64], statistics[64];
    read_line(folder, "comm", name);
    read_line(folder, "schedstat", statistics);
    double seconds = strtod(statistics, NULL) * 1e-9 / gigabytes;
    f->all += seconds;
    if (strstr(name, "ZMQbg/IO")) {
        f->all_io += seconds;
        f->busiest_io = fmax(f->busiest_io, seconds);
    } else if (strtol(strrchr(folder, '/') + 1, NULL, 10) == getpid()) {
        f->caller = seconds;
    } else {
        f->busiest_other = fmax(f->busiest_other, seconds);
    }
}

static trf_status measure(player *self) {
    figures f = {0};
    double seconds = 0, gigabytes = 4e-9 * MESSAGE_BYTES * MESSAGES;
    TRF_TRY(swap_with_both(self, MESSAGE_BYTES, MESSAGES, &seconds));
    f.rate = gigabytes / seconds;
    glob_t threads;
    REQUIRE(self, glob("/proc/self/task/*", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        add_thread(threads.gl_pathv[i], gigabytes, &f);
    globfree(&threads);
    TRF_TRY(swap_with_both(self, 8, SMALL_ROUNDS, &seconds));
    f.round = seconds / SMALL_ROUNDS;
    if (self->number == 0)
        *measured = f;
    return TRF_OK;
}

static void each_connection_has_an_io_thread_of_its_own(void **state) {
    job *j = *state;
    measured = shared_memory(sizeof *measured);
    printf("         processor ms a GB, of the\n"
           "threads  caller   busiest other  busiest I/O    all   GB/s  us a round\n");
    for (int threads = 1; threads <= 8; threads *= 2) {
        job_set_threads(j, threads);
        job_run(j, measure);
        expect_success(j);
        const figures *f = measured;
        printf("%7d %7.1f %15.1f %12.1f %6.0f %6.2f %11.1f\n", threads, 1e3 * f->caller,
               1e3 * f->busiest_other, 1e3 * f->busiest_io, 1e3 * f->all, f->rate, 1e6 * f->round);
        assert_true(f->busiest_io > 0 && f->busiest_io < 1.5 * f->all_io / threads);
    }
}

/* The best of many trials, in GB a second that are sealed or opened. */
static double sealing_rate(int sealers) {
    enum { TRIALS = 100, REPEATS = 10 };
    static uint8_t out[MESSAGE_BYTES], in[MESSAGE_BYTES];
    fill_noise(out, MESSAGE_BYTES, (uint64_t)sealers);
    wiring *w = wire_up(sealers, MESSAGE_BYTES / TRF_FRAME_BYTES);
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = trf_now();
        for (int i = 0; i < REPEATS; i++) {
            send_bytes(w, out, MESSAGE_BYTES);
            assert_int_equal(receive_bytes(w, in, MESSAGE_BYTES, &(size_t){0}), TRF_CAUSES);
        }
        best = fmin(best, trf_now() - start);
    }
    assert_memory_equal(in, out, MESSAGE_BYTES);
    take_down(w);
    return 2e-9 * MESSAGE_BYTES * REPEATS / best;
}

static void any_number_of_sealers_gives_the_same_bytes(void **state) {
    (void)state;
    for (int sealers = 1; sealers <= TRF_MOST_SEALERS; sealers *= 2)
        printf("sealing in memory on %d: %.1f GB/s\n", sealers, sealing_rate(sealers));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(each_connection_has_an_io_thread_of_its_own),
        cmocka_unit_test(any_number_of_sealers_gives_the_same_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
