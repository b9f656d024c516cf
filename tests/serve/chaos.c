#include "chaos.h"

#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "net/peer_status.h"
#include "service.h"

#define PARTY_TIMEOUT 0.5

/* ---- Events. Each returns once the fault is over, and says which parties it has restarted. ----
 */

typedef struct scene {
    fleet *fleet;
    uint64_t *seed;
    int party;
    double reconnections[3]; /* before the event */
} scene;

static void pause_up_to(const scene *s, double seconds) {
    sleep_ms((int)test_uniform(s->seed, 0, 1e3 * seconds));
}

static trf_parties restart(const scene *s, trf_parties parties, int signal) {
    for (int p = 0; p < 3; p++)
        if (parties & TRF_PARTY(p))
            fleet_end_party(s->fleet, p, signal);
    for (int p = 0; p < 3; p++)
        if (parties & TRF_PARTY(p)) {
            pause_up_to(s, PARTY_TIMEOUT);
            fleet_start_party(s->fleet, p);
        }
    return parties;
}

static trf_parties kill_one(const scene *s) {
    return restart(s, TRF_PARTY(s->party), SIGKILL);
}

static trf_parties kill_two(const scene *s) {
    return restart(s, TRF_PUBLIC & ~TRF_PARTY(s->party), SIGKILL);
}

static trf_parties stop_one(const scene *s) {
    return restart(s, TRF_PARTY(s->party), SIGTERM);
}

/* The second kill is likely to come while the parties connect, or share the weights. */
static trf_parties kill_twice(const scene *s) {
    trf_parties first = kill_one(s);
    pause_up_to(s, 0.3);
    return first | restart(s, TRF_PARTY(test_word(s->seed) % 3), SIGKILL);
}

static trf_parties reset_link(const scene *s) {
    s->fleet->links[s->party]->resets++;
    return 0;
}

static trf_parties reset_link_often(const scene *s) {
    for (int i = 0; i < 4; i++) {
        s->fleet->links[s->party]->resets++;
        pause_up_to(s, PARTY_TIMEOUT);
    }
    return 0;
}

static trf_parties reset_clients(const scene *s) {
    s->fleet->doors[s->party]->resets++;
    return 0;
}

/* Stops a process until the two other parties have given up on this one, and a while longer. */
static trf_parties outlast_timeout(const scene *s, pid_t pid) {
    assert_int_equal(kill(pid, SIGSTOP), 0);
    for (int p = 0; p < 3; p++)
        if (p != s->party)
            fleet_await(s->fleet, p, "ready", 0, 0);
    pause_up_to(s, 2 * PARTY_TIMEOUT);
    assert_int_equal(kill(pid, SIGCONT), 0);
    return 0;
}

/* As with a pulled cable, nothing passes, not even a connection's end, and later it all comes. */
static trf_parties cut_link(const scene *s) {
    return outlast_timeout(s, s->fleet->links[s->party]->pid);
}

static trf_parties freeze(const scene *s) {
    return outlast_timeout(s, s->fleet->parties[s->party]->pid);
}

typedef struct event {
    const char *name;
    trf_parties (*happen)(const scene *s);
    bool spares_links;
} event;

static const event kinds[KINDS_OF_EVENT] = {{"a party is killed", kill_one, false},
                                            {"two are killed", kill_two, false},
                                            {"a kill soon after another", kill_twice, false},
                                            {"a party is stopped", stop_one, false},
                                            {"a party is frozen", freeze, false},
                                            {"a link is reset", reset_link, false},
                                            {"a link is reset often", reset_link_often, false},
                                            {"a link is cut", cut_link, false},
                                            {"clients are reset", reset_clients, true}};

/* ---- Going through them ---- */

/* Gives the seconds from the end of the fault until every client has had a new answer. */
static double undergo(fleet *f, const event *e, int party, uint64_t *seed) {
    scene s = {f, seed, party, {0}};
    double setup_bytes[3];
    for (int p = 0; p < 3; p++) {
        s.reconnections[p] = fleet_metric(f, p, "reconnections_total");
        setup_bytes[p] = fleet_metric(f, p, "setup_bytes_total");
    }
    trf_parties restarted = e->happen(&s);
    double over_at = trf_now();
    for (int p = 0; p < 3; p++)
        if (restarted & TRF_PARTY(p))
            fleet_await(f, p, "ready", 1, 1);
        else if (!e->spares_links)
            fleet_await(f, p, "reconnections_total", s.reconnections[p] + 1, INFINITY);
    crowd_await_new_answers(f->crowd);
    double seconds = trf_now() - over_at;
    for (int p = 0; p < 3; p++) {
        bool shared_again = fleet_metric(f, p, "setup_bytes_total") > setup_bytes[p];
        if (!(restarted & TRF_PARTY(p)) && shared_again != (restarted != 0))
            fail_msg("party %d has %sshared the weights again", p, shared_again ? "" : "not ");
    }
    return seconds;
}

static void shuffle(int order[KINDS_OF_EVENT], uint64_t *seed) {
    for (int i = 0; i < KINDS_OF_EVENT; i++) {
        int other = (int)(test_word(seed) % (uint64_t)(i + 1));
        order[i] = order[other];
        order[other] = i;
    }
}

/* Those with a timeout get errors. The others must be answered, whatever happens. */
static const habits clients[] = {{.most_rows = 1},
                                 {.most_rows = 8, .pause_ms = 3},
                                 {.most_rows = 200, .pause_ms = 10},
                                 {.most_rows = 8, .pause_ms = 10, .stay = 3},
                                 {.most_rows = 8, .pause_ms = 3, .timeout = PARTY_TIMEOUT},
                                 {.most_rows = 1, .pause_ms = 10, .stay = 10, .timeout = 1}};
enum { CLIENTS = sizeof clients / sizeof *clients };

void chaos(fleet *f, int events, uint64_t seed) {
    fleet_start(f, PARTY_TIMEOUT, true);
    f->crowd = crowd_new(CLIENTS);
    for (int i = 0; i < CLIENTS; i++)
        crowd_add(f->crowd, &f->cluster, f->keys[i % 2], clients[i]);
    crowd_order(f->crowd, INT_MAX);
    crowd_await_new_answers(f->crowd);
    int order[KINDS_OF_EVENT] = {0};
    double total = 0, longest = 0;
    for (int i = 0; i < events; i++) {
        if (i % KINDS_OF_EVENT == 0)
            shuffle(order, &seed);
        const event *e = &kinds[order[i % KINDS_OF_EVENT]];
        int party = (int)(test_word(&seed) % 3);
        sleep_ms((int)test_uniform(&seed, 0, 50));
        print_message("%2d. %-26s (%d): ", i + 1, e->name, party);
        double seconds = undergo(f, e, party, &seed);
        print_message("all are answered again after %.2f s\n", seconds);
        total += seconds;
        longest = fmax(longest, seconds);
    }
    fleet_finish(f);
    tally sum = crowd_tally(f->crowd);
    print_message("%ld of %ld requests got an error. Recovery took %.2f s on average, and at most "
                  "%.2f s.\n",
                  sum.calls - sum.answers, sum.calls, total / events, longest);
}
