/* Parties that die, stop, never come or disagree; and signals. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/samples.h"

#define INFER "trefoil infer m.onnx --input x.npy --output out/y.npy"
/* A run for each of so many rows far outlasts a test. Left to choose, parties that measure a slow
 * link put so many batches in flight that their first output is their last. */
#define ENDLESS INFER " --batch 1 --in-flight 1"
enum { MANY = 500000 };

static void prepare(size_t rows) {
    put_job(rows);
    succeeds("trefoil keygen --local keys");
}

static void signal_a_party(int signal, const char *timeout) {
    prepare(MANY);
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, ENDLESS " --timeout %s", timeout);
    await_output(parties[1]->pid);
    assert_int_equal(kill(parties[2]->pid, signal), 0);
    ends(parties[0], 3, "party 2");
    ends(parties[1], 3, "party 2");
    kill(parties[2]->pid, SIGKILL);
    ends(parties[2], 128 + SIGKILL, NULL);
    assert_int_equal(count_files("out"), 0);
}

static void a_party_is_killed(void **state) {
    (void)state;
    signal_a_party(SIGKILL, "20");
}

static void a_party_is_stopped(void **state) {
    (void)state;
    signal_a_party(SIGSTOP, "3");
}

static void a_party_never_starts(void **state) {
    (void)state;
    prepare(4);
    process *one = start_party(1, INFER " --timeout 2"),
            *two = start_party(2, INFER " --timeout 2");
    ends(one, 3, "party 0");
    ends(two, 3, "party 0");
    assert_int_equal(count_files("out"), 0);
}

/* Party 2 types another job. Each party must learn what differs. */
static void disagree(const char *job, const char *other_job, const char *words) {
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, "%s", i == 2 ? other_job : job);
    for (int i = 0; i < 3; i++)
        ends(parties[i], 3, words);
    assert_int_equal(count_files("out"), 0);
}

static void the_parties_type_different_jobs(void **state) {
    (void)state;
    prepare(4);
    put_network("other.onnx", "4", 0);
    disagree(INFER, "trefoil infer other.onnx --input x.npy --output out/y.npy", "the model");
    disagree(INFER, INFER " --precision 20", "precision");
    disagree(INFER, INFER " --rounding exact", "the rounding");
    disagree(INFER, INFER " --public b", "the model");
    disagree(INFER, INFER " --output out/mine.npy@2", "recipients");
    disagree(INFER, INFER " --argmax", "--argmax");
    disagree(INFER, INFER " --in-flight 2", "--in-flight");
    disagree(INFER, INFER " --flight-memory 5", "--flight-memory");
    disagree(INFER, "trefoil infer m.onnx --input x.npy@2 --output out/y.npy", "owners of 'x'");
    disagree(INFER, "trefoil infer m.onnx@2 --input x.npy --output out/y.npy", "of the weights");
}

static void their_public_files_differ(void **state) {
    (void)state;
    prepare(4);
    put_network("other.onnx", "N", 1);
    put_npy("other.npy", "4,4", job_rows(5) + 1);
    disagree("trefoil infer m.onnx --input x.npy@public --output out/y.npy",
             "trefoil infer m.onnx --input other.npy@public --output out/y.npy", "what the public");
    disagree("trefoil infer m.onnx@public --input x.npy --output out/y.npy",
             "trefoil infer other.onnx@public --input x.npy --output out/y.npy", "public weights");
}

/* Makes stranger.ini, in which a new key stands for party 2's. */
static void forge_cluster(void) {
    succeeds("trefoil keygen stranger");
    succeeds(
        "sed \"s/$(cat keys/party2.pub)/$(cat stranger.pub)/\" keys/cluster.ini >stranger.ini");
}

static void a_party_has_the_wrong_key(void **state) {
    (void)state;
    prepare(4);
    forge_cluster();
    fails(2, "key", INFER " --cluster keys/cluster.ini --party 2 --key stranger.key");
    /* If party 0 misses the stranger, it hears the cause when party 1 stops waiting. */
    process *honest[] = {start_party(0, INFER), start_party(1, INFER " --timeout 5")};
    ends(start(INFER " --timeout 5 --cluster stranger.ini --party 2 --key stranger.key"), 3, "key");
    for (int i = 0; i < 2; i++)
        assert_contains(ends(honest[i], 3, "party 2")->err, "key");
    assert_int_equal(count_files("out"), 0);
}

static void two_hosts_take_one_party_number(void **state) {
    (void)state;
    prepare(4);
    fails(2, "party 2", INFER " --cluster keys/cluster.ini --party 1 --key keys/party2.key");

    /* With the key too. The twin binds another loopback address, as if it were another host. */
    succeeds("sed '/party2/a bind = 127.0.0.2:%d' keys/cluster.ini >twin.ini",
             10000 + getpid() % 20000);
    process *one = start_party(1, INFER), *two = start_party(2, INFER);
    ends(start(INFER " --cluster twin.ini --party 2 --key keys/party2.key"), 3, "one party number");
    ends(two, 3, "one party number");
    ends(one, 3, "one party number");
}

static void ping_tells_each_link(void **state) {
    (void)state;
    prepare(1);
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, "trefoil ping");
    for (int i = 0; i < 3; i++)
        for (const char *told = ends(parties[i], 0, NULL)->out, *peer = "012"; *peer; peer++)
            assert_int_equal(strstr(told, text_of("party %c: address and key are right", *peer)) ==
                                 NULL,
                             *peer == '0' + i);

    for (int i = 0; i < 2; i++)
        parties[i] = start_party(i, "trefoil ping --timeout 2");
    ends(parties[1], 3, "party 2");
    assert_contains(ends(parties[0], 3, "party 2")->out, "party 2: FAILED");
    assert_contains(parties[0]->out, "party 1: address and key are right");
}

static void a_signal_to_a_local_job_leaves_nothing(void **state) {
    (void)state;
    put_job(MANY);
    static const struct {
        int signal, target; /* -1 for the whole group, as from a terminal */
    } cases[] = {{SIGINT, -1}, {SIGINT, 1}, {SIGTERM, 1}, {SIGKILL, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        process *job = start(ENDLESS);
        await_output(local_party(job, 1));
        assert_int_equal(kill(cases[i].target * job->pid, cases[i].signal), 0);
        ends(job, 128 + cases[i].signal, NULL);
        assert_no_process_left();
        assert_int_equal(count_files("out"), 0);
    }
}

static void a_local_party_is_killed(void **state) {
    (void)state;
    put_job(MANY);
    process *job = start(ENDLESS);
    pid_t recipient = local_party(job, 1);
    await_output(recipient);
    assert_int_equal(kill(recipient, SIGKILL), 0);
    ends(job, 3, "party 1");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_party_is_killed),
        command_test(a_party_is_stopped),
        command_test(a_party_never_starts),
        command_test(the_parties_type_different_jobs),
        command_test(their_public_files_differ),
        command_test(a_party_has_the_wrong_key),
        command_test(two_hosts_take_one_party_number),
        command_test(ping_tells_each_link),
        command_test(a_signal_to_a_local_job_leaves_nothing),
        command_test(a_local_party_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
