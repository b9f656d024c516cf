/* Jobs of three processes whose links break. */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "phases.h"
#include "train/job.h"
#include "trefoil/trefoil.h"

/* ---- Resets in every phase ---- */

static void exact_inference_gives_the_same_file(void **state) {
    (void)state;
    reset_exact_inference(IN_AGREEING | IN_SECOND_QUARTER | IN_LAST_1000_BYTES | WITH_LAST_BYTE, 1);
}

static void recipients_and_a_sharing_get_each_batch_from_one_run(void **state) {
    (void)state;
    reset_inference_for_several(IN_THIRD_QUARTER | IN_LAST_400_BYTES, 2);
}

static void exact_training_gives_the_same_model_losses_and_progress(void **state) {
    (void)state;
    reset_exact_training(IN_SETUP | IN_THIRD_QUARTER | IN_LAST_3000_BYTES, 3);
}

/* ---- Many breaks ---- */

static void training_gets_through_frequent_resets(void **state) {
    (void)state;
    put_training_job();
    const recipe sgd = {CROSS_ENTROPY, .rate = 0.05, .momentum = 0.5, .epochs = 6, .batch = 8};
    const char *command = text_of("train m.onnx --input x.npy --labels ids.npy --save new.onnx "
                                  "--losses losses.npy %s",
                                  options_of(sgd));
    start_three(command);
    all_end(0, NULL);
    links[0]->reset_at = links[0]->reset_every = links[0]->passed[BULK_PORT] / 6;
    start_three(command);
    all_end(0, NULL);
    assert_true(reported("report2.json", "reconnections") >= 6);
    check_losses("losses.npy", sgd, 0);
    check_trained("new.onnx", "--mode plain", sgd);
}

static void an_overflow_in_a_sharing_outlasts_resets(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    double *x = job_rows(INFER_ROWS);
    for (int i = 0; i < FEATURES; i++)
        x[i] = 1.6e7;
    put_npy("x.npy", text_of("%d,%d", INFER_ROWS, FEATURES), x);
    const double weights[FEATURES] = {1e4, 1e4, 1e4, 1e4};
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("w", "4,1", weights);
    onnx_node("MatMul", "x w", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    start_three(INFER "--output out/y.shares");
    all_end(0, NULL);
    links[0]->reset_at = links[0]->reset_every = links[0]->passed[BULK_PORT] / 2;
    start_three(INFER "--output out/y.shares");
    all_end(0, NULL);
    assert_true(reported("report0.json", "reconnections") >= 2);
    fails(2, "range", REVEAL "out/y.shares out/y.npy");
}

/* Another link is slow, so that one party is still reconnecting at the next break. */
static void a_link_that_breaks_without_progress_ends_the_job(void **state) {
    (void)state;
    put_job(2000);
    links[0]->reset_at = links[0]->reset_every = 20000;
    links[1]->mode[BULK_PORT] = PROXY_SLOW;
    start_three("infer m.onnx --input x.npy --output out/y.npy");
    all_end(3, "without progress");
    int counted = 0;
    for (int p = 0; p < 3; p++)
        counted += count_of(parties[p]->err, "a link broke 10 times in a row");
    assert_in_range(counted, 1, 3);
    assert_int_equal(count_files("out"), 0);
}

/* ---- Other breaks ---- */

enum { LONG_ROWS = 150 };

static void await_bytes(const proxy *link, size_t bytes) {
    for (int waited = 0; link->passed[BULK_PORT] < bytes; waited++) {
        assert_true(waited < 60000);
        pause_ms(1);
    }
}

/* The job cannot end before the test lets it, since the proxy holds each message up. */
static void start_slow_job(const char *options) {
    put_job(LONG_ROWS);
    links[0]->mode[BULK_PORT] = PROXY_SLOW;
    start_three(text_of(INFER "--output out/y.npy %s", options));
    await_bytes(links[0], 5000);
}

static void a_link_that_never_comes_back_is_named(void **state) {
    (void)state;
    start_slow_job("--timeout 1.5");
    links[0]->mode[CONTROL_PORT] = links[0]->mode[BULK_PORT] = PROXY_RESET;
    all_end(3, "was reset, and reconnecting failed: party");
    assert_int_equal(count_files("out"), 0);
}

/* The connections swallow everything until the parties have given them up. */
static void a_cut_link_is_replaced(void **state) {
    (void)state;
    start_slow_job("--timeout 1.5");
    links[0]->mode[CONTROL_PORT] = links[0]->mode[BULK_PORT] = PROXY_DROP;
    for (unsigned before = links[0]->accepted, waited = 0; links[0]->accepted == before; waited++) {
        assert_true(waited < 60000);
        pause_ms(1);
    }
    links[0]->mode[CONTROL_PORT] = links[0]->mode[BULK_PORT] = PROXY_PASS;
    links[0]->resets++;
    all_end(0, "Reconnecting.");
    /* The end that finds it first closes the link, which the other may see as a reset. */
    assert_contains(text_of("%s%s", parties[0]->err, parties[1]->err), "was cut for the timeout");
    check_result("out/y.npy", LONG_ROWS);
}

static void two_links_or_all_three_may_be_reset_at_once(void **state) {
    (void)state;
    for (int count = 2; count <= 3; count++) {
        start_slow_job("");
        for (int p = 0; p < count; p++)
            links[p]->resets++;
        links[0]->mode[BULK_PORT] = PROXY_PASS;
        all_end(0, "A link broke");
        check_result("out/y.npy", LONG_ROWS);
    }
}

/* With this timeout, the test would give up before a party that waited for the victim. */
static void a_killed_party_ends_the_job_even_if_it_is_started_again(void **state) {
    (void)state;
    start_slow_job("--timeout 1000");
    kill(parties[2]->pid, SIGKILL);
    ends(parties[2], 128 + SIGKILL, NULL);
    process *again = start_party(2, "trefoil " INFER "--output out/y.npy --timeout 2");
    for (int p = 0; p < 2; p++) {
        ends(parties[p], 3, "party 2 was killed or crashed");
        assert_int_equal(count_of(parties[p]->err, "\n"), 1);
    }
    ends(again, 3, NULL);
}

/* Two jobs have the same keys and command. Party 2 of each comes back to the other job. */
static void a_party_of_another_job_is_refused(void **state) {
    (void)state;
    put_job(LONG_ROWS);
    process *others[3];
    put_proxied_cluster("other.ini", other_links);
    other_links[0]->mode[BULK_PORT] = PROXY_SLOW;
    for (int p = 0; p < 3; p++)
        others[p] = start("trefoil " INFER "--output out/other.npy --threads 1 --cluster other.ini "
                          "--party %d --key keys/party%d.key",
                          p, p);
    await_bytes(other_links[0], 5000);
    kill(others[0]->pid, SIGSTOP);
    start_slow_job("");
    for (int p = 1; p < 3; p++) {
        trf_address target = links[p]->target;
        links[p]->target = other_links[p]->target;
        other_links[p]->target = target;
    }
    kill(others[0]->pid, SIGCONT);
    links[0]->resets++;
    other_links[0]->resets++;
    links[0]->mode[BULK_PORT] = other_links[0]->mode[BULK_PORT] = PROXY_PASS;
    all_end(3, "belongs to another job");
    for (int p = 0; p < 3; p++)
        ends(others[p], 3, "belongs to another job");
    assert_int_equal(count_files("out"), 0);
}

/* ---- A session ---- */

/* What a party's process has for a session's jobs. */
typedef struct member {
    int number, jobs;
    trf_party *party;
    trf_session *session;
    const double *x;
    double right[INFER_ROWS * CLASSES];
    trf_error error;
    atomic_int *arrivals; /* of all three, at `meet` */
    int meetings;
} member;

static bool infers_right(member *self) {
    trf_job *made =
        trf_job_infer(self->session, TRF_INFERENCE_OPTIONS(.batch = 16, .in_flight = 1), NULL);
    trf_job_add(
        made, TRF_ROLE_INPUT,
        TRF_DATA(.values = self->x, .dtype = TRF_F64, .shape = TRF_SHAPE(INFER_ROWS, FEATURES)));
    trf_job_add(made, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PUBLIC));
    bool good = !trf_job_run(made, &self->error) && !trf_job_commit(made, &self->error);
    for (int i = 0; good && i < INFER_ROWS * CLASSES; i++)
        good = fabs(((const float *)trf_job_result(made, NULL)->values)[i] - self->right[i]) < 1e-3;
    good = good && (!self->jobs++ || strstr(trf_job_report(made), "\"setup_bytes\": 0,"));
    trf_job_free(made);
    return good;
}

/* Waits for the other two, without their links. */
static void meet(member *self) {
    ++*self->arrivals;
    self->meetings++;
    for (int waited = 0; *self->arrivals < 3 * self->meetings && waited < 12000; waited++)
        pause_ms(5);
}

static _Noreturn void be_member(member *self, double timeout, bool (*each)(member *self)) {
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", NULL);
    trf_key *key = trf_key_load(text_of("keys/party%d.key", self->number), NULL);
    self->party = trf_party_join(cluster, self->number, key,
                                 TRF_OPTIONS(.threads = 1, .timeout = timeout), NULL);
    self->session = trf_session_open(self->party, TRF_DATA(.path = "m.onnx"), NULL, NULL);
    bool good = each(self);
    if (!good)
        print_error("party %d: %s\n", self->number, self->error.message);
    *self->arrivals += good ? 0 : 1000;
    _exit(!good);
}

static void run_session(double timeout, bool (*each)(member *self)) {
    put_job(INFER_ROWS);
    member self = {.x = job_rows(INFER_ROWS), .arrivals = shared_memory(sizeof(atomic_int))};
    run_network(self.x, INFER_ROWS, 0, self.right);
    pid_t pids[3];
    for (int p = 0; p < 3; p++) {
        self.number = p;
        pids[p] = start_child();
        if (pids[p] == 0)
            be_member(&self, timeout, each);
    }
    int statuses[3] = {-1, -1, -1};
    for (int p = 0; p < 3; p++)
        waitpid(pids[p], &statuses[p], 0);
    munmap(self.arrivals, sizeof *self.arrivals);
    assert_int_equal(statuses[0] | statuses[1] | statuses[2], 0);
}

/* Party 0 resets its link with party 1 after each job, and so also before the goodbye. */
static bool reset_after_each_job(member *self) {
    for (int i = 0; i < 3; i++) {
        if (!infers_right(self))
            return false;
        links[0]->resets += self->number == 0;
        pause_ms(30);
    }
    return trf_party_finish(self->party) == TRF_OK;
}

static void a_session_keeps_its_weights_through_resets_between_jobs(void **state) {
    (void)state;
    run_session(0, reset_after_each_job);
}

/* The second job gives the length of the third, whose last frame is cut short. Whoever lacks it
 * waits in vain for peers that are idle. */
static bool miss_the_end_of_a_job(member *self) {
    size_t before = 0;
    for (int i = 0; i < 4; i++) {
        if (!infers_right(self))
            return false;
        meet(self);
        size_t passed = links[0]->passed[BULK_PORT];
        if (i == 1 && self->number == 0)
            links[0]->reset_at = passed + (passed - before) - 10;
        before = passed;
        meet(self);
    }
    return trf_party_finish(self->party) == TRF_OK;
}

static void a_session_goes_on_after_a_party_has_missed_the_end_of_a_job(void **state) {
    (void)state;
    run_session(2, miss_the_end_of_a_job);
    assert_int_equal(links[0]->reset_at, 0);
}

static bool propose_over_a_broken_link(member *self) {
    if (!infers_right(self))
        return false;
    meet(self);
    links[0]->resets += self->number == 0;
    meet(self);
    return !trf_party_propose(self->party, "the day", &self->number, sizeof self->number) &&
           !infers_right(self) && strstr(self->error.message, "on the day");
}

static void what_was_proposed_before_a_job_is_compared_after_a_reset(void **state) {
    (void)state;
    run_session(0, propose_over_a_broken_link);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        proxied_test(exact_inference_gives_the_same_file),
        proxied_test(recipients_and_a_sharing_get_each_batch_from_one_run),
        proxied_test(exact_training_gives_the_same_model_losses_and_progress),
        proxied_test(training_gets_through_frequent_resets),
        proxied_test(an_overflow_in_a_sharing_outlasts_resets),
        proxied_test(a_link_that_breaks_without_progress_ends_the_job),
        proxied_test(a_link_that_never_comes_back_is_named),
        proxied_test(a_cut_link_is_replaced),
        proxied_test(two_links_or_all_three_may_be_reset_at_once),
        proxied_test(a_killed_party_ends_the_job_even_if_it_is_started_again),
        proxied_test(a_party_of_another_job_is_refused),
        proxied_test(a_session_keeps_its_weights_through_resets_between_jobs),
        proxied_test(a_session_goes_on_after_a_party_has_missed_the_end_of_a_job),
        proxied_test(what_was_proposed_before_a_job_is_compared_after_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
