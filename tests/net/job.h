/* Three parties that run a test's program, as processes on loopback or as simulated threads. */
#ifndef TESTS_NET_JOB_H
#define TESTS_NET_JOB_H

#include <stdatomic.h>
#include <sys/types.h>

#include "base/error.h"
#include "net/channel.h"
#include "net/cluster.h"
#include "support/testing.h"

typedef struct player player;

/* Runs on a connected channel. If it succeeds, a goodbye follows. */
typedef trf_status program(player *self);

/* One host. It lies in shared memory, so the test sees what its process leaves here. */
struct player {
    struct job *job;
    int number;
    trf_cluster cluster;
    trf_key key;
    double timeout;
    int threads;
    program *run;
    bool unconnected; /* `run` gets no channel */
    pid_t pid;

    trf_channel *channel;
    atomic_bool connected;
    trf_status status;
    trf_error error;
    trf_channel_keys keys;
    trf_channel_counters counters;
    trf_ping_result pings[3];
};

typedef struct job {
    player players[4]; /* the last is a spare, for a host that should not be there */
    bool simulated;
    struct proxy *proxy;
    atomic_bool signal; /* for the test and its programs to use as they like */
} job;

/* cmocka fixtures, whose state is a job. Ending one kills the processes that it still has. */
int job_of_processes(void **state);
int job_of_spread_links(void **state); /* processes with the most connections and sealers */
int job_of_threads(void **state);
int job_end(void **state);

#define JOB_TEST(test) cmocka_unit_test_setup_teardown(test, job_of_processes, job_end)
#define SPREAD_TEST(test)                                                                          \
    { #test " (spread)", test, job_of_spread_links, job_end, NULL }

void job_set_timeout(job *j, double seconds);
void job_set_threads(job *j, int threads);

/* A bare channel to both peers, of a party with one thread. */
trf_status connect_channel(const trf_cluster *cluster, int self, const trf_key *key, double timeout,
                           trf_channel **channel, trf_error *error);

/* Starts the three parties and waits for their end. */
void job_run(job *j, program *run);

/* The same in steps, for processes. job_start returns once all three are connected. */
void job_start(job *j, program *run);
void job_wait(job *j);
void player_start(player *p, program *run);
void player_wait(player *p);
void player_kill(player *p);

void expect_success(const job *j);
void expect_error(const trf_error *error, trf_status status, const char *words);

/* Both other parties must have failed with TRF_ERROR_PEER and these words. */
void expect_others_say(const job *j, int culprit, const char *words);

/* For programs. */
#define REQUIRE(self, condition)                                                                   \
    TRF_TRY((condition) ? TRF_OK                                                                   \
                        : trf_fail(&(self)->error, TRF_ERROR_INTERNAL, "not so: %s", #condition))
trf_status send_to(player *self, int peer, void *data, size_t bytes);
trf_status receive_from(player *self, int peer, void *data, size_t bytes);

/* Each party passes `bytes` of noise to the next, and checks what the one before passes to it. */
trf_status pass_round(player *self, size_t bytes, uint64_t seed);

/* Programs: one round; rounds until the job's signal or a failure. */
trf_status one_round(player *self);
trf_status rounds_until_signal(player *self);

void fill_noise(uint8_t *data, size_t bytes, uint64_t seed);
void pause_ms(int milliseconds);
void await_flag(atomic_bool *flag);

/* Zeroed memory that child processes share, and a child that ends with its parent. */
void *shared_memory(size_t bytes);
pid_t start_child(void);

#endif
