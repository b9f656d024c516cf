/* Jobs of three processes whose links break. Each link goes through a proxy. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/proxy.h"
#include "train/job.h"
#include "trefoil/trefoil.h"

#define REVEAL "trefoil reveal --key keys/party0.key --key keys/party1.key --key keys/party2.key "
#define INFER "infer m.onnx --input x.npy --batch 2 --in-flight 3 "
#define TRAIN                                                                                      \
    "train m.onnx --input x.npy --labels ids.npy --freeze b --losses out/losses.npy "              \
    "--save out/new.onnx@2 --save out/new.shares "

enum { INFER_ROWS = 61, HANDSHAKE_BYTES = 250 };

/* Number i is before party i, on its link with the next. */
static proxy *links[3];

static int start_proxies(void **state) {
    if (command_setup(state))
        return -1;
    succeeds("trefoil keygen --local keys");
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", NULL);
    assert_non_null(cluster);
    const char *text = "";
    for (int p = 0; p < 3; p++) {
        trf_member *member = &cluster->parties[p];
        member->bind = member->address;
        links[p] = proxy_before(&member->address);
        text =
            text_of("%s[party%d]\naddress = %s\nbind = %s\npublic_key = %s\n", text, p,
                    trf_address_text(&member->address).text, trf_address_text(&member->bind).text,
                    trf_public_key_text(member->public_key).text);
    }
    put_text("keys/cluster.ini", text);
    trf_cluster_free(cluster);
    return 0;
}

static int end_proxies(void **state) {
    for (int p = 0; p < 3; p++)
        proxy_end(links[p]);
    return command_teardown(state);
}

static process *parties[3];

/* Each party has a report of its own. */
static void start_three(const char *command) {
    for (int p = 0; p < 3; p++)
        links[p]->passed[BULK_PORT] = 0;
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p, "trefoil %s --threads 1 --report report%d.json", command, p);
}

static void all_end(int status, const char *words) {
    for (int p = 0; p < 3; p++)
        ends(parties[p], status, words);
}

static void await_bytes(const proxy *link, size_t bytes) {
    for (int waited = 0; link->passed[BULK_PORT] < bytes; waited++) {
        assert_true(waited < 60000);
        pause_ms(1);
    }
}

static int count_of(const char *text, const char *words) {
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

/* ---- Resets in every phase ---- */

/* Does the job unbroken, and then with one reset each time: while the parties agree and set up, in
 * the middle, while they end, and with the very last byte. `check` is called after each. */
static void reset_in_each_phase(const char *command, uint64_t seed, void (*check)(bool first)) {
    start_three(command);
    all_end(0, NULL);
    check(true);
    static const char *const keys[] = {"bytes", "rounds", "setup_bytes", "setup_rounds"};
    double unbroken[4];
    for (int k = 0; k < 4; k++)
        unbroken[k] = reported("report0.json", keys[k]);
    assert_int_equal(reported("report0.json", "reconnections"), 0);
    size_t totals[3];
    for (int p = 0; p < 3; p++)
        totals[p] = links[p]->passed[BULK_PORT];

    for (int trial = 0; trial < 8; trial++) {
        size_t link = test_word(&seed) % 3, total = totals[link], draw = test_word(&seed);
        const size_t places[] = {HANDSHAKE_BYTES + draw % 1500,
                                 1500 + draw % 2000,
                                 total / 4 + draw % (total / 4),
                                 total / 2 + draw % (total / 4),
                                 total - draw % 3000,
                                 total - draw % 1000,
                                 total - draw % 400,
                                 total};
        links[link]->reset_at = places[trial];
        start_three(command);
        all_end(0, NULL);
        /* Timing decides how many frames the dealer makes, so its very last bytes may not come. */
        assert_true(!links[link]->reset_at || (link != 0 && trial > 4));
        links[link]->reset_at = 0;
        check(false);
        for (int k = 0; k < 4; k++)
            assert_int_equal(reported(text_of("report%d.json", trial % 3), keys[k]), unbroken[k]);
        if (trial == 2 || trial == 3) {
            assert_int_equal(reported("report1.json", "reconnections"), 1);
            assert_contains(parties[1]->err, "was reset. Reconnecting.");
        }
    }
}

/* The first call keeps the file, and later ones compare it with that. */
static void check_same(const char *path, bool first) {
    const char *kept = text_of("%s.unbroken", path);
    if (first) {
        assert_int_equal(rename(path, kept), 0);
        return;
    }
    size_t bytes, kept_bytes;
    const char *data = get_file(path, &bytes), *kept_data = get_file(kept, &kept_bytes);
    assert_int_equal(bytes, kept_bytes);
    assert_memory_equal(data, kept_data, bytes);
    assert_int_equal(unlink(path), 0);
}

static void check_exact_output(bool first) {
    check_result("out/y.npy", INFER_ROWS);
    check_same("out/y.npy", first);
}

static void exact_inference_gives_the_same_file(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    reset_in_each_phase(INFER "--rounding exact --output out/y.npy", 1, check_exact_output);
}

/* With random rounding, two runs of a batch differ in their last bits, and in all of their shares.
 */
static void check_outputs_of_one_run(bool first) {
    (void)first;
    succeeds(REVEAL "out/y.shares out/joined.npy");
    check_result("out/joined.npy", INFER_ROWS);
    check_result("out/zero.npy", INFER_ROWS);
    const char *shape = text_of("%d,%d", INFER_ROWS, CLASSES);
    assert_memory_equal(get_npy("out/zero.npy", shape), get_npy("out/two.npy", shape),
                        sizeof(double[INFER_ROWS][CLASSES]));
}

static void recipients_and_a_sharing_get_each_batch_from_one_run(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    reset_in_each_phase(INFER
                        "--output out/y.shares --output out/zero.npy@0 --output out/two.npy@2",
                        2, check_outputs_of_one_run);
}

static const recipe adam = {CROSS_ENTROPY, .adam = true, .rate = 0.01,
                            .epochs = 3,   .batch = 8,   .seed = 5};

/* Each epoch has one line of progress, which has its loss and then perhaps the time left. */
static const char *losses_shown(const char *text) {
    const char *shown = "";
    for (; (text = strstr(text, ", loss ")); text++)
        shown = text_of("%s %g", shown, strtod(text + strlen(", loss "), NULL));
    return shown;
}

static void check_exact_training(bool first) {
    static const char *shown;
    shown = first ? losses_shown(parties[1]->err) : shown;
    assert_int_equal(count_of(shown, " "), adam.epochs);
    assert_string_equal(losses_shown(parties[1]->err), shown);
    succeeds(REVEAL "out/new.shares out/joined.onnx");
    check_same("out/joined.onnx", first);
    check_same("out/new.onnx", first);
    check_same("out/losses.npy", first);
    for (int p = 0; p < 3; p++)
        assert_int_equal(newest_checkpoint("saved", p), 9);
    assert_int_equal(count_files("saved"), 6);
    succeeds("rm -r saved");
}

static void exact_training_gives_the_same_model_losses_and_progress(void **state) {
    (void)state;
    put_training_job();
    reset_in_each_phase(text_of(TRAIN "%s --rounding exact --checkpoint saved --checkpoint-every 4",
                                options_of(adam)),
                        3, check_exact_training);
}

/* ---- Many breaks ---- */

static void training_gets_through_frequent_resets(void **state) {
    (void)state;
    put_training_job();
    const recipe sgd = {CROSS_ENTROPY, .rate = 0.05, .momentum = 0.5, .epochs = 10, .batch = 8};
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

static void a_link_that_breaks_without_progress_ends_the_job(void **state) {
    (void)state;
    put_job(2000);
    links[0]->reset_at = links[0]->reset_every = 20000;
    start_three("infer m.onnx --input x.npy --output out/y.npy");
    all_end(3, "10 times in a row without progress");
    assert_int_equal(count_files("out"), 0);
}

/* ---- Other breaks ---- */

enum { LONG_ROWS = 400 };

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

/* ---- A session ---- */

static bool infers_right(trf_session *session, const double *x, const double *right, int number) {
    trf_job *made = trf_job_infer(session, TRF_INFERENCE_OPTIONS(.batch = 2, .in_flight = 1), NULL);
    trf_job_add(made, TRF_ROLE_INPUT,
                TRF_DATA(.values = x, .dtype = TRF_F64, .shape = TRF_SHAPE(INFER_ROWS, FEATURES)));
    trf_job_add(made, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PUBLIC));
    bool good = !trf_job_run(made, NULL) && !trf_job_commit(made, NULL);
    for (int i = 0; good && i < INFER_ROWS * CLASSES; i++)
        good = fabs(((const float *)trf_job_result(made, NULL)->values)[i] - right[i]) < 1e-3;
    good = good && (!number || strstr(trf_job_report(made), "\"setup_bytes\": 0,"));
    trf_job_free(made);
    return good;
}

/* Party 0 resets its link with party 1 after each job, and so also before the goodbye. */
static bool runs_session(int number, const double *x, const double *right) {
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", NULL);
    trf_key *key = trf_key_load(text_of("keys/party%d.key", number), NULL);
    trf_party *party = trf_party_join(cluster, number, key, TRF_OPTIONS(.threads = 1), NULL);
    trf_session *session = trf_session_open(party, TRF_DATA(.path = "m.onnx"), NULL, NULL);
    bool good = true;
    for (int i = 0; good && i < 3; i++) {
        good = infers_right(session, x, right, i);
        links[0]->resets += number == 0;
        pause_ms(30);
    }
    return good && trf_party_finish(party) == TRF_OK;
}

static void a_session_keeps_its_weights_through_resets_between_jobs(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    const double *x = job_rows(INFER_ROWS);
    double right[INFER_ROWS * CLASSES];
    run_network(x, INFER_ROWS, 0, right);
    pid_t pids[3];
    for (int p = 0; p < 3; p++) {
        pids[p] = start_child();
        if (pids[p] == 0)
            _exit(!runs_session(p, x, right));
    }
    for (int p = 0; p < 3; p++) {
        int status = -1;
        waitpid(pids[p], &status, 0);
        assert_int_equal(status, 0);
    }
}

#define proxied_test(test) cmocka_unit_test_setup_teardown(test, start_proxies, end_proxies)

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
        proxied_test(a_session_keeps_its_weights_through_resets_between_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
