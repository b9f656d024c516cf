#include "soak.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/peer_status.h"
#include "service.h"

enum { ROUNDS = 10, MOST_ROWS = 4, PLANS = 7 /* for 1 to 64 rows */ };

/* Each of ZeroMQ's queues alternates between two blocks of 256 messages. So a connection's 64 KiB
 * become resident little by little, over its first 512 requests. */
enum { WARM_UP_CALLS = 520 };

/* The smallest block from malloc takes 32 bytes. */
enum { MOST_BYTES_A_REQUEST = 12, MOST_STEP_BYTES = 2 << 20, MOST_STEP_BYTES_A_CONNECTION = 4096 };

typedef struct usage {
    long memory; /* bytes */
    long threads, descriptors;
} usage;

/* Memory is what is resident, or was until it was swapped out. The pages of files are left out,
 * since the kernel takes and gives those as it likes. */
static usage usage_of(pid_t pid) {
    char path[64], line[256];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", pid);
    usage u = {.descriptors = (long)count_files(path)};
    (void)snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *status = fopen(path, "r");
    assert_non_null(status);
    while (fgets(line, sizeof line, status)) {
        char *value = line;
        const char *name = strsep(&value, ":");
        if (strcmp(name, "RssAnon") == 0 || strcmp(name, "VmSwap") == 0)
            u.memory += 1024 * strtol(value, NULL, 10);
        if (strcmp(name, "Threads") == 0)
            u.threads = strtol(value, NULL, 10);
    }
    (void)fclose(status);
    assert_true(u.memory > 0 && u.threads > 0);
    return u;
}

/* ---- Measuring ---- */

typedef struct subject {
    const char *name;
    pid_t pid;
    usage first;
    long memory[ROUNDS + 1], heap[ROUNDS + 1]; /* resident, and allocated by malloc */
} subject;

/* A crowd fills some plans only by chance. This makes the memory of each resident, and uses up what
 * has been dealt ahead for it. */
static void run_each_plan(const fleet *f) {
    const double x[3 << (PLANS - 1)] = {0};
    trf_error error = {0};
    trf_client *client = trf_client_open(&f->cluster, f->keys[0], NULL, &error);
    assert_non_null(client);
    for (int64_t rows = 1 << (PLANS - 1); rows > 0; rows /= 2)
        assert_int_equal(ask_with(client, x, TRF_SHAPE(rows, 3), &error), TRF_OK);
    trf_client_free(client);
}

/* Those that come and go have left by the end of a round. */
static void run_round(fleet *f, int clients, long calls) {
    crowd_order(f->crowd, calls);
    crowd_await_calls(f->crowd);
    run_each_plan(f);
    fleet_await_all(f, "client_connections", clients);
    fleet_await_all(f, "requests_in_hand", 0);
}

/* A party opens its folder of keys now and then, and closes a connection a moment late. */
static void measure(subject *s, int round) {
    usage now = usage_of(s->pid);
    if (round == 0)
        s->first = now;
    for (double started = trf_now(); now.descriptors > s->first.descriptors; sleep_ms(5)) {
        if (trf_now() - started > HANG_SECONDS)
            fail_msg("%s went from %ld descriptors to %ld", s->name, s->first.descriptors,
                     now.descriptors);
        now = usage_of(s->pid);
    }
    assert_int_equal(now.threads, s->first.threads);
    s->memory[round] = now.memory;
}

/* A heap takes a step whenever more is under way at once than ever before. A leak differs from that
 * in showing in every round. That is judged by what is allocated, since a block becomes resident
 * little by little, as if it leaked. */
static void expect_flat_memory(const subject *s, long round_requests, long connections) {
    long growth = s->memory[ROUNDS] - s->memory[0];
    print_message("%s: %ld kB at first and %+ld kB since, %ld threads, %ld descriptors\n", s->name,
                  s->memory[0] / 1000, growth / 1000, s->first.threads, s->first.descriptors);
    int rising = 0;
    for (int round = 0; round < ROUNDS; round++)
        rising += s->heap[round + 1] - s->heap[round] >
                  MOST_BYTES_A_REQUEST * round_requests + sysconf(_SC_PAGESIZE);
#ifdef __SANITIZE_ADDRESS__
    (void)connections, (void)rising; /* it holds freed memory back, and finds leaks by itself */
#else
    assert_in_range(rising, 0, ROUNDS * 2 / 3);
    assert_true(growth <= MOST_STEP_BYTES + connections * MOST_STEP_BYTES_A_CONNECTION);
#endif
}

void soak(fleet *f, int clients, long requests) {
    fleet_start(f, HANG_SECONDS, false);
    int all = clients + (clients + 9) / 10;
    crowd *c = f->crowd = crowd_new((size_t)all);
    for (int i = 0; i < all; i++)
        crowd_add(c, &f->cluster, f->keys[i % 2],
                  (habits){.most_rows = MOST_ROWS, .stay = i < clients ? 0 : 10});
    run_round(f, clients, WARM_UP_CALLS);

    subject subjects[] = {{.name = "party 0", f->parties[0]->pid},
                          {.name = "party 1", f->parties[1]->pid},
                          {.name = "party 2", f->parties[2]->pid},
                          {.name = "a client", c->visitors[0].pid}};
    long calls = requests / ROUNDS / clients;
    tally before = crowd_tally(c);
    double started = trf_now();
    for (int round = 0; round <= ROUNDS; round++) {
        if (round)
            run_round(f, clients, calls);
        for (int i = 0; i < 4; i++) {
            measure(&subjects[i], round);
            subjects[i].heap[round] =
                i < 3 ? (long)fleet_metric(f, i, "heap_bytes") : c->visitors[0].heap_bytes;
        }
    }
    tally after = crowd_tally(c);
    print_message("%ld right answers in %.1f s after %ld to warm up; %d clients stayed, and others "
                  "came %ld times\n",
                  after.answers - before.answers, trf_now() - started, before.answers, clients,
                  after.visits - before.visits);
    assert_true(after.answers - before.answers >= requests);
    for (int i = 0; i < 4; i++)
        expect_flat_memory(&subjects[i], i < 3 ? calls * all : calls, i < 3 ? all : 3);
    fleet_await_all(f, "requests_answered_total", (double)after.answers + (ROUNDS + 1) * PLANS);
    fleet_finish(f);
}
