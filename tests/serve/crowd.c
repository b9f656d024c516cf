#include "crowd.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "net/job.h"
#include "net/peer_status.h"
#include "service.h"

enum { MOST_ROWS = 200 };

/* ---- In a client's process ---- */

static trf_status ask_and_check(trf_client *client, const habits *h, uint64_t *seed,
                                trf_error *error) {
    int64_t rows =
        test_word(seed) % 2 ? 1 : 1 + (int64_t)(test_word(seed) % (uint64_t)h->most_rows);
    double x[3 * MOST_ROWS], y[2 * MOST_ROWS];
    for (int64_t i = 0; i < 3 * rows; i++)
        x[i] = test_uniform(seed, -2, 2);
    run_small_network(x, rows, y);
    TRF_TRY(ask_with(client, x, TRF_SHAPE(rows, 3), error));
    if (!has_result(client, "y", TRF_SHAPE(rows, 2), y))
        return trf_fail(error, TRF_ERROR_INTERNAL, "a wrong answer for %d rows", (int)rows);
    return TRF_OK;
}

static bool is_clear_timeout(const visitor *v) {
    return v->habits.timeout > 0 && v->error.status == TRF_ERROR_PEER &&
           strstr(v->error.message, "no answer within") && strstr(v->error.message, "part");
}

static void call(visitor *v, trf_client **client, const trf_cluster *cluster, const trf_key *key,
                 uint64_t *seed) {
    const habits *h = &v->habits;
    trf_error error = {0};
    v->called_at = trf_now();
    if (!*client) {
        double timeout = h->timeout > 0 ? h->timeout : 2 * HANG_SECONDS;
        *client = trf_client_open(cluster, key, TRF_CLIENT_OPTIONS(.timeout = timeout), &error);
        v->visits += *client != NULL;
    }
    if (*client && ask_and_check(*client, h, seed, &error) == TRF_OK) {
        v->answers++;
    } else {
        v->error = error;
        v->wrong = !is_clear_timeout(v);
    }
    if (h->stay && (test_word(seed) % (uint64_t)h->stay == 0 || v->calls + 1 == v->goal)) {
        trf_client_free(*client);
        *client = NULL;
    }
    if (v->calls + 1 == v->goal) {
        struct mallinfo2 heap = mallinfo2();
        v->heap_bytes = (long)(heap.uordblks + heap.hblkhd);
    }
    v->called_at = 0;
    v->calls++;
}

static _Noreturn void visit(visitor *v, const trf_cluster *cluster, const trf_key *key,
                            uint64_t seed) {
    trf_client *client = NULL;
    while (!v->leaving && !v->wrong) {
        if (v->calls >= v->goal) {
            sem_wait(&v->news);
            continue;
        }
        call(v, &client, cluster, key, &seed);
        sleep_ms(v->habits.pause_ms);
    }
    trf_client_free(client);
    exit(0); /* not _exit, so that a sanitizer looks for leaks */
}

/* ---- In the test ---- */

crowd *crowd_new(size_t room) {
    crowd *c = shared_memory(sizeof *c + room * sizeof *c->visitors);
    c->room = room;
    return c;
}

visitor *crowd_add(crowd *c, const trf_cluster *cluster, const trf_key *key, habits h) {
    assert_true(c->count < c->room);
    assert_in_range(h.most_rows, 1, MOST_ROWS);
    visitor *v = &c->visitors[c->count];
    v->habits = h;
    assert_int_equal(sem_init(&v->news, 1, 0), 0);
    uint64_t seed = c->count;
    seed = test_word(&seed);
    pid_t pid = start_child();
    if (pid == 0)
        visit(v, cluster, key, seed);
    v->pid = pid;
    c->count++;
    return v;
}

void crowd_order(crowd *c, long calls) {
    for (visitor *v = c->visitors; v < c->visitors + c->count; v++) {
        v->goal = v->calls + calls;
        sem_post(&v->news);
    }
}

static void check(const crowd *c, const visitor *v) {
    int number = (int)(v - c->visitors);
    siginfo_t end = {0};
    if (v->pid && !v->leaving)
        (void)waitid(P_PID, (id_t)v->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    double called_at = v->called_at;
    if (v->wrong)
        fail_msg("client %d got status %d: %s", number, v->error.status, v->error.message);
    if (end.si_pid)
        fail_msg("client %d has ended, with status or signal %d", number, end.si_status);
    if (called_at > 0 && trf_now() - called_at > HANG_SECONDS)
        fail_msg("client %d hangs", number);
}

void crowd_check(const crowd *c) {
    for (size_t i = 0; i < c->count; i++)
        check(c, &c->visitors[i]);
}

void crowd_await_calls(const crowd *c) {
    for (const visitor *v = c->visitors; v < c->visitors + c->count; v++)
        for (; v->calls < v->goal; sleep_ms(5))
            check(c, v);
    crowd_check(c);
}

/* The first answer may be to a request that is under way. */
void crowd_await_new_answers(const crowd *c) {
    long *goals = keep(calloc(c->count, sizeof *goals));
    for (size_t i = 0; i < c->count; i++)
        goals[i] = c->visitors[i].answers + 2;
    double started = trf_now();
    for (size_t i = 0; i < c->count; i++)
        for (; c->visitors[i].answers < goals[i]; sleep_ms(2)) {
            crowd_check(c);
            if (trf_now() - started > HANG_SECONDS)
                fail_msg("client %zu gets no answer: %s", i, c->visitors[i].error.message);
        }
}

void crowd_dismiss(crowd *c) {
    for (visitor *v = c->visitors; v < c->visitors + c->count; v++) {
        v->leaving = true;
        sem_post(&v->news);
    }
    double started = trf_now();
    for (visitor *v = c->visitors; v < c->visitors + c->count; v++) {
        int status = 0;
        for (; v->pid && waitpid(v->pid, &status, WNOHANG) == 0; sleep_ms(2))
            assert_true(trf_now() - started < HANG_SECONDS);
        v->pid = 0;
        check(c, v);
        assert_int_equal(status, 0);
    }
}

tally crowd_tally(const crowd *c) {
    tally sum = {0};
    for (const visitor *v = c->visitors; v < c->visitors + c->count; v++)
        sum = (tally){sum.calls + v->calls, sum.answers + v->answers, sum.visits + v->visits};
    return sum;
}

void crowd_free(crowd *c) {
    if (!c)
        return;
    for (const visitor *v = c->visitors; v < c->visitors + c->count; v++)
        if (v->pid && kill(v->pid, SIGKILL) == 0)
            waitpid(v->pid, NULL, 0);
    munmap(c, sizeof *c + c->room * sizeof *c->visitors);
}
