/* trefoil serve and trefoil ask, and what an operator sees of a server: signals, its log and HTTP.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/samples.h"
#include "trefoil/client.h"

/* Tests run side by side, so each party takes any port that is free. Small batches set up quickly.
 */
#define SERVE "trefoil serve m.onnx --clients clients --metrics 127.0.0.1:0 --batch 4"
#define ASK "trefoil ask --cluster keys/cluster.ini --key alice.key"
#define FILES " --input x.npy --output out/y.npy"
#define ONE_IN_HAND "\ntrefoil_requests_in_hand 1\n"

enum { ROWS = 3, TRIES = 100 };

static void prepare(size_t rows) {
    put_job(rows);
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil keygen alice");
    succeeds("install -D alice.pub clients/alice.pub");
}

static void start_cluster(process *parties[3], const char *options) {
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, SERVE " %s", options);
}

static void stop(process *server) {
    assert_int_equal(kill(server->pid, SIGTERM), 0);
    ends(server, 0, NULL);
}

/* HOST:PORT, from the log line that starts with `prefix`. */
static const char *http_address(const process *server, const char *prefix) {
    char *rest = await_line(server, text_of("%smetrics at http://", prefix));
    return strsep(&rest, "/");
}

/* The status line, the headers and the body. */
static const char *request(const char *method, const char *address, const char *path) {
    return succeeds("curl -q --silent --show-error --include --globoff --noproxy '*' -X %s "
                    "'http://%s%s'",
                    method, address, path)
        ->out;
}

static void await_answer(const char *address, const char *path, const char *words) {
    for (int tries = 1; !strstr(request("GET", address, path), words); tries++) {
        assert_true(tries < TRIES);
        usleep(5000 * tries);
    }
}

/* Asks until the command gives that status. */
static void await_status(const char *command, int status) {
    succeeds("sh -c 'until %s; [ $? = %d ]; do sleep 0.1; done'", command, status);
}

static void a_cluster_answers_arrays_and_tables(void **state) {
    (void)state;
    enum { MANY = 21 };
    prepare(MANY);
    process *parties[3];
    start_cluster(parties, "");
    assert_string_equal(succeeds(ASK)->out, "input   x                        float32  [N,4]\n"
                                            "output  y                        float32  [N,3]\n");
    succeeds(ASK FILES);
    check_result("out/y.npy", MANY);

    const double *x = job_rows(2);
    put_text("x.csv", text_of("name;d;c;b;a\r\nAda;%f;%f;%f;%f\r\nBo;%f;%f;%f;%f\r\n", x[3], x[2],
                              x[1], x[0], x[7], x[6], x[5], x[4]));
    succeeds(ASK " --input x=x.csv --columns a,b,c,d --output y=out/y.csv --output out/two.npy");
    check_result("out/two.npy", 2);
    double got[2 * CLASSES];
    char *cell = get_file("out/y.csv", NULL);
    cell += strcspn(cell, "\n");
    for (int i = 0; i < 2 * CLASSES; i++)
        got[i] = strtod(cell + 1, &cell);
    assert_close(got, get_npy("out/two.npy", "2,3"), 2 * (size_t)CLASSES);

    put_npy("wide.npy", "2,5", job_rows(3));
    fails(2, "wide.npy", ASK " --input wide.npy --output out/no.npy");
    fails(2, "'z'", ASK " --input x.npy --output z=out/no.npy");
    fails(2, "'x'", ASK " --output out/no.npy");
    assert_int_equal(count_files("out"), 3);

    for (int i = 0; i < 3; i++) {
        stop(parties[i]);
        assert_string_equal(parties[i]->out, "");
        assert_null(strstr(parties[i]->err, text_of("party %d: ", i)));
    }
    fails(3, "party", ASK FILES " --timeout 0.2");
}

static void only_listed_keys_are_admitted(void **state) {
    (void)state;
    prepare(ROWS);
    succeeds("trefoil keygen bob");
    const char *bob = "trefoil ask --cluster keys/cluster.ini --key bob.key" FILES;
    process *server = start(SERVE " --keys keys");
    fails(2, "key", "%s", bob);
    assert_int_equal(count_files("out"), 0);

    assert_int_equal(rename("clients/alice.pub", "alice.pub"), 0);
    assert_int_equal(rename("bob.pub", "clients/bob.pub"), 0);
    await_status(bob, 0);
    check_result("out/y.npy", ROWS);
    await_status(ASK FILES, 2);
    stop(server);
}

static void options_reach_the_server(void **state) {
    (void)state;
    prepare(1);
    onnx_input("x", ONNX_FLOAT, "N,T");
    onnx_node("Relu", "x", "positive");
    onnx_node("Neg", "x", "negated");
    onnx_output("positive", ONNX_FLOAT, "N,T");
    onnx_output("negated", ONNX_FLOAT, "N,T");
    onnx_save("m.onnx");
    put_npy("x.npy", "1,3", (double[]){1, -2, 3});
    put_npy("long.npy", "1,5", job_rows(2));
    process *server =
        start("trefoil serve m.onnx --clients clients --keys keys --metrics off --batch 1 "
              "--quiet --output negated --argmax --lengths 2,4 --wait 0 --rate 0.01");
    assert_null(strstr(succeeds(ASK)->out, "positive"));
    fails(2, "at most 4", ASK " --input long.npy --output out/y.npy");
    succeeds(ASK FILES);
    assert_true(*get_npy("out/y.npy", "1") == 1);
    fails(3, "--rate", ASK FILES);
    stop(server);
    assert_string_equal(server->err, "");
}

static void http_tells_readiness_and_metrics(void **state) {
    (void)state;
    prepare(ROWS);
    process *first = start_party(0, SERVE);
    const char *address = http_address(first, "");
    assert_contains(request("GET", address, "/ready"), "HTTP/1.1 503");
    process *others[] = {start_party(1, SERVE), start_party(2, SERVE)};
    await_answer(address, "/ready", "HTTP/1.1 200");

    const char *metrics = request("GET", address, "/metrics");
    assert_contains(metrics, "HTTP/1.1 200");
    assert_contains(metrics, "Content-Type: text/plain; version=0.0.4");
    assert_contains(metrics, "\n# TYPE trefoil_");
    assert_int_equal(metrics[strlen(metrics) - 1], '\n');
    assert_contains(request("GET", address, "/"), "HTTP/1.1 404");
    assert_contains(request("GET", address, "/ready/more"), "HTTP/1.1 404");
    assert_contains(request("POST", address, "/ready"), "HTTP/1.1 404");

    stop(others[1]);
    await_answer(address, "/ready", "HTTP/1.1 503");
    stop(others[0]);
    stop(first);
}

static void a_given_port_is_the_first_of_three(void **state) {
    (void)state;
    prepare(ROWS);
    /* An address that no other test has, on which all ports are free. */
    pid_t self = getpid();
    const char *host = text_of("127.%d.%d.%d", 128 + (self >> 16), self >> 8 & 255, self & 255);
    process *server = start(SERVE " --keys keys --metrics %s:21470", host);
    for (int i = 0; i < 3; i++) {
        const char *address = text_of("%s:%d", host, 21470 + i);
        assert_string_equal(http_address(server, text_of("party %d: ", i)), address);
        await_answer(address, "/ready", "HTTP/1.1 200");
    }
    ends(start(SERVE " --metrics %s:21468", host), 1,
         text_of("--metrics: cannot listen at %s:21470", host));
    ends(start(SERVE " --metrics %s:65534", host), 2, "two ports after");
    stop(server);
}

/* ---- Signals, with a request that frozen parties keep in hand ---- */

#define PATIENT " --timeout 100"

static struct {
    pid_t pid;
    const char *http;
} party[3];

static struct {
    trf_client *client;
    trf_error error;
    pthread_t thread;
} asking;

static void *ask(void *unused) {
    trf_client_add(asking.client, TRF_ROLE_INPUT, TRF_DATA(.path = "x.npy"));
    trf_client_add(asking.client, TRF_ROLE_OUTPUT, TRF_DATA(.path = "out/y.npy"));
    asking.error.status = trf_client_ask(asking.client, &asking.error);
    return unused;
}

static void freeze(int number) {
    assert_int_equal(kill(party[number].pid, SIGSTOP), 0);
    succeeds("sh -c 'until grep -q \"^State:.T\" /proc/%d/status; do sleep 0.01; done'",
             party[number].pid);
}

/* Afterwards all three have taken the request, and party 1 is frozen. Parties 0 and 1 have never
 * run at the same time since it was sent, so it has not been answered. */
static void hold_request(void) {
    asking.error = (trf_error){0};
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", &asking.error);
    trf_key *key = trf_key_load("alice.key", &asking.error);
    asking.client = trf_client_open(cluster, key, NULL, &asking.error);
    trf_cluster_free(cluster);
    trf_key_free(key);
    assert_string_equal(asking.error.message, "");
    freeze(0);
    assert_int_equal(pthread_create(&asking.thread, NULL, ask, NULL), 0);
    await_answer(party[1].http, "/metrics", ONE_IN_HAND);
    await_answer(party[2].http, "/metrics", ONE_IN_HAND);
    freeze(1);
    assert_int_equal(kill(party[0].pid, SIGCONT), 0);
    await_answer(party[0].http, "/metrics", ONE_IN_HAND);
}

static void await_stopping(void) {
    await_answer(party[0].http, "/ready", "HTTP/1.1 503");
}

static void release_request(void) {
    assert_int_equal(kill(party[1].pid, SIGCONT), 0);
    assert_int_equal(pthread_join(asking.thread, NULL), 0);
    trf_client_free(asking.client);
    assert_string_equal(asking.error.message, "");
    check_result("out/y.npy", ROWS);
    assert_int_equal(remove("out/y.npy"), 0);
}

static void hold_request_at_cluster(process *parties[3]) {
    start_cluster(parties, PATIENT);
    for (int i = 0; i < 3; i++) {
        party[i].pid = parties[i]->pid;
        party[i].http = http_address(parties[i], "");
    }
    hold_request();
}

static void a_signal_lets_the_request_in_hand_finish(void **state) {
    (void)state;
    prepare(ROWS);
    process *parties[3];
    hold_request_at_cluster(parties);
    for (int i = 0; i < 3; i++)
        assert_int_equal(kill(party[i].pid, i ? SIGTERM : SIGINT), 0);
    await_stopping();
    release_request();
    for (int i = 0; i < 3; i++)
        ends(parties[i], 0, NULL);
}

static void local_parties_finish_it_too(void **state) {
    (void)state;
    prepare(ROWS);
    for (int terminal = 0; terminal < 2; terminal++) {
        process *server = start(SERVE " --keys keys" PATIENT);
        for (int i = 0; i < 3; i++) {
            party[i].pid = local_party(server, i);
            party[i].http = http_address(server, text_of("party %d: ", i));
        }
        hold_request();
        /* A terminal signals the whole group. */
        assert_int_equal(terminal ? kill(-server->pid, SIGINT) : kill(server->pid, SIGTERM), 0);
        await_stopping();
        release_request();
        ends(server, 0, NULL);
        assert_no_process_left();
    }
}

static void a_second_signal_ends_a_party_at_once(void **state) {
    (void)state;
    prepare(ROWS);
    process *parties[3];
    hold_request_at_cluster(parties);
    assert_int_equal(kill(party[0].pid, SIGTERM), 0);
    await_stopping();
    assert_int_equal(kill(party[0].pid, SIGTERM), 0);
    ends(parties[0], 128 + SIGTERM, NULL);

    parties[0] = start_party(0, SERVE PATIENT);
    release_request();
    for (int i = 0; i < 3; i++)
        stop(parties[i]);
}

/* ---- Local mode ---- */

/* Its temporary folder is made in out/. */
static process *start_throwaway(const char **cluster) {
    process *server = start("env TMPDIR=out " SERVE);
    char *rest = await_line(server, "trefoil ask --cluster ");
    *cluster = strsep(&rest, " ");
    assert_int_equal(count_files("out"), 1);
    return server;
}

static void a_first_try_needs_no_cluster(void **state) {
    (void)state;
    prepare(ROWS);
    struct rlimit files, raised;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, files.rlim_max}), 0);
    const char *cluster;
    process *server = start_throwaway(&cluster);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(prlimit(local_party(server, 1), RLIMIT_NOFILE, NULL, &raised), 0);
    assert_int_equal(raised.rlim_cur, files.rlim_max);

    assert_int_equal(kill(-server->pid, SIGHUP), 0);
    assert_int_equal(kill(-server->pid, SIGPIPE), 0);
    succeeds("trefoil ask --cluster %s --key alice.key --input x.npy --output y.npy", cluster);
    check_result("y.npy", ROWS);
    stop(server);
    assert_int_equal(count_files("out"), 0);
    for (char *rest = server->err; *rest;)
        assert_memory_equal(strsep(&rest, "\n"), "party ", 6);
}

static void a_local_service_leaves_nothing_however_it_ends(void **state) {
    (void)state;
    prepare(ROWS);
    const char *cluster;
    process *server = start_throwaway(&cluster);
    assert_int_equal(kill(local_party(server, 1), SIGTERM), 0);
    ends(server, 0, NULL);

    server = start_throwaway(&cluster);
    assert_int_equal(kill(local_party(server, 1), SIGKILL), 0);
    ends(server, 3, "party 1 ended by a signal");

    server = start_throwaway(&cluster);
    assert_int_equal(kill(local_party(server, 2), SIGSTOP), 0);
    assert_int_equal(kill(server->pid, SIGINT), 0);
    assert_int_equal(kill(server->pid, SIGTERM), 0);
    ends(server, 128 + SIGTERM, NULL);

    fails(2, "nowhere", "env TMPDIR=out " SERVE " --clients nowhere");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_cluster_answers_arrays_and_tables),
        command_test(only_listed_keys_are_admitted),
        command_test(options_reach_the_server),
        command_test(http_tells_readiness_and_metrics),
        command_test(a_given_port_is_the_first_of_three),
        command_test(a_signal_lets_the_request_in_hand_finish),
        command_test(local_parties_finish_it_too),
        command_test(a_second_signal_ends_a_party_at_once),
        command_test(a_first_try_needs_no_cluster),
        command_test(a_local_service_leaves_nothing_however_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
