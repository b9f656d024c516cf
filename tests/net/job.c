#include "job.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/network.h"
#include "proxy.h"

enum { HANG_SECONDS = 240 };

void pause_ms(int milliseconds) {
    poll(NULL, 0, milliseconds);
}

void await_flag(atomic_bool *flag) {
    for (int waited = 0; !*flag; waited++) {
        if (waited > HANG_SECONDS * 100)
            abort();
        pause_ms(2);
    }
}

void *shared_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

pid_t start_child(void) {
    (void)fflush(NULL);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)signal(SIGSEGV, SIG_DFL); /* cmocka's handler would run the other tests here */
        alarm(HANG_SECONDS);
    }
    return pid;
}

int job_of_processes(void **state) {
    job *j = *state = shared_memory(sizeof *j);
    trf_key *keys[3];
    trf_cluster *cluster = trf_cluster_local(keys, NULL);
    if (!cluster)
        return -1;
    for (int i = 0; i < 3; i++) {
        j->players[i] = (player){j, i, *cluster, *keys[i], .timeout = 30, .threads = 1};
        trf_key_free(keys[i]);
    }
    trf_cluster_free(cluster);
    return 0;
}

int job_of_spread_links(void **state) {
    int failed = job_of_processes(state);
    job_set_threads(*state, 2 * TRF_MOST_CONNECTIONS);
    return failed;
}

int job_of_threads(void **state) {
    int failed = job_of_processes(state);
    ((job *)*state)->simulated = true;
    return failed;
}

int job_end(void **state) {
    job *j = *state;
    for (int i = 0; i < 4; i++)
        player_kill(&j->players[i]);
    proxy_end(j->proxy);
    return munmap(j, sizeof *j);
}

void job_set_timeout(job *j, double seconds) {
    for (int i = 0; i < 3; i++)
        j->players[i].timeout = seconds;
}

void job_set_threads(job *j, int threads) {
    for (int i = 0; i < 3; i++)
        j->players[i].threads = threads;
}

trf_status connect_channel(const trf_cluster *cluster, int self, const trf_key *key, double timeout,
                           trf_channel **channel, trf_error *error) {
    trf_endpoint_options options = {cluster, self, key, timeout, .peers = TRF_PUBLIC};
    return trf_network_connect(&options, channel, &(trf_cause){0}, error);
}

static trf_status play_connected(player *p) {
    trf_endpoint_options options = {&p->cluster, p->number,  &p->key,
                                    p->timeout,  p->threads, .peers = TRF_PUBLIC};
    if (!p->channel)
        TRF_TRY(trf_network_connect(&options, &p->channel, &(trf_cause){0}, &p->error));
    p->keys = *trf_channel_shared_keys(p->channel);
    p->connected = true;
    TRF_TRY(p->run(p));
    p->counters = trf_channel_count(p->channel);
    return trf_channel_goodbye(p->channel, &p->error);
}

static void *play(void *user) {
    player *p = user;
    p->status = p->unconnected ? p->run(p) : play_connected(p);
    trf_channel_close(p->channel);
    return NULL;
}

static void prepare(player *p, program *run, trf_channel *channel) {
    p->run = run;
    p->channel = channel;
    p->connected = false;
    p->status = TRF_ERROR_INTERNAL;
    p->error = (trf_error){0};
}

void player_start(player *p, program *run) {
    prepare(p, run, NULL);
    pid_t pid = start_child();
    if (pid == 0) {
        play(p);
        exit(0);
    }
    p->pid = pid;
}

void player_wait(player *p) {
    int status = 0;
    if (p->pid)
        assert_int_equal(waitpid(p->pid, &status, 0), p->pid);
    p->pid = 0;
    assert_int_equal(status, 0);
}

void player_kill(player *p) {
    if (p->pid && kill(p->pid, SIGKILL) == 0)
        waitpid(p->pid, NULL, 0);
    p->pid = 0;
}

void job_start(job *j, program *run) {
    for (int i = 0; i < 3; i++)
        player_start(&j->players[i], run);
    for (int i = 0; i < 3; i++)
        await_flag(&j->players[i].connected);
}

void job_wait(job *j) {
    for (int i = 0; i < 3; i++)
        player_wait(&j->players[i]);
}

void job_run(job *j, program *run) {
    if (!j->simulated) {
        for (int i = 0; i < 3; i++)
            player_start(&j->players[i], run);
        job_wait(j);
        return;
    }
    trf_channel *channels[3];
    pthread_t threads[3];
    assert_int_equal(trf_channel_simulate(NULL, channels, NULL), TRF_OK);
    for (int i = 0; i < 3; i++) {
        prepare(&j->players[i], run, channels[i]);
        assert_int_equal(pthread_create(&threads[i], NULL, play, &j->players[i]), 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

void expect_success(const job *j) {
    for (int i = 0; i < 3; i++)
        if (j->players[i].status != TRF_OK)
            fail_msg("party %d failed: %s", i, j->players[i].error.message);
}

void expect_error(const trf_error *error, trf_status status, const char *words) {
    if (error->status != status || !strstr(error->message, words))
        fail_msg("expected status %d and \"%s\", got %d and \"%s\"", status, words, error->status,
                 error->message);
}

void expect_others_say(const job *j, int culprit, const char *words) {
    for (int i = 0; i < 3; i++)
        if (i != culprit) {
            expect_error(&j->players[i].error, TRF_ERROR_PEER, words);
            assert_int_equal(j->players[i].status, TRF_ERROR_PEER);
        }
}

trf_status send_to(player *self, int peer, void *data, size_t bytes) {
    trf_piece piece = {peer, data, bytes};
    return trf_channel_exchange(self->channel, &piece, 1, NULL, 0, false, &self->error);
}

trf_status receive_from(player *self, int peer, void *data, size_t bytes) {
    trf_piece piece = {peer, data, bytes};
    return trf_channel_exchange(self->channel, NULL, 0, &piece, 1, false, &self->error);
}

void fill_noise(uint8_t *data, size_t bytes, uint64_t seed) {
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = test_word(&seed);
        memcpy(data + at, &word, bytes - at < 8 ? bytes - at : 8);
    }
}

static trf_status pass_buffers(player *self, uint8_t *out, uint8_t *in, size_t bytes,
                               uint64_t seed) {
    int next = (self->number + 1) % 3, previous = (self->number + 2) % 3;
    trf_piece send = {next, out, bytes}, receive = {previous, in, bytes};
    fill_noise(out, bytes, 3 * seed + (uint64_t)self->number);
    TRF_TRY(trf_channel_exchange(self->channel, &send, 1, &receive, 1, false, &self->error));
    fill_noise(out, bytes, 3 * seed + (uint64_t)previous);
    REQUIRE(self, memcmp(in, out, bytes) == 0);
    return TRF_OK;
}

trf_status pass_round(player *self, size_t bytes, uint64_t seed) {
    uint8_t *buffers = malloc(2 * bytes);
    REQUIRE(self, buffers);
    trf_status status = pass_buffers(self, buffers, buffers + bytes, bytes, seed);
    free(buffers);
    return status;
}

trf_status one_round(player *self) {
    return pass_round(self, 1000, 1);
}

/* Party 0 tells the others whether the signal has come, so that all stop after the same round. */
trf_status rounds_until_signal(player *self) {
    bool stop = false;
    for (uint64_t round = 0; !stop; round++) {
        TRF_TRY(pass_round(self, 20000, round));
        stop = self->job->signal;
        for (int peer = 1; peer < 3 && self->number == 0; peer++)
            TRF_TRY(send_to(self, peer, &stop, 1));
        if (self->number != 0)
            TRF_TRY(receive_from(self, 0, &stop, 1));
        pause_ms(2);
    }
    return TRF_OK;
}
