#include "fleet.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/peer_status.h"
#include "service.h"

enum { LOG_TAIL_BYTES = 2000 };

/* ---- Starting ---- */

int fleet_new(void **state) {
    fleet *f = *state = calloc(1, sizeof *f);
    if (!f || command_setup(NULL) || mkdir("clients", 0700))
        return -1;
    f->keys[0] = list_key("alice");
    f->keys[1] = list_key("bob");
    /* The proxies inherit this. A long test outlasts their alarm, and has its own deadlines. */
    (void)signal(SIGALRM, SIG_IGN);
    return 0;
}

void fleet_start_party(fleet *f, int party) {
    f->parties[party] =
        start("trefoil serve model.onnx --clients clients --cluster party%d.ini --party %d "
              "--key party%d.key --timeout %g --metrics %s --rate 1000000 --threads 1 "
              "2>>party%d.log",
              party, party, party, f->timeout, trf_address_text(&f->metrics[party]).text, party);
}

/* A party's ports for clients come after those for its peers. */
static proxy *proxy_for_clients(trf_address *address) {
    address->port += TRF_CLIENT_PORT;
    proxy *p = proxy_before(address);
    address->port -= TRF_CLIENT_PORT;
    return p;
}

void fleet_start(fleet *f, double timeout, bool with_proxies) {
    sketch(small_network);
    trf_key *keys[3];
    trf_cluster *direct = keep(trf_cluster_local(keys, NULL));
    f->cluster = *direct;
    f->timeout = timeout;
    for (int p = 0; p < 3; p++) {
        trf_cluster own = *direct;
        int called = (p + 2) % 3;
        if (with_proxies) {
            f->links[called] = proxy_before(&own.parties[called].address);
            f->doors[p] = proxy_for_clients(&f->cluster.parties[p].address);
        }
        assert_int_equal(trf_cluster_save(&own, text_of("party%d.ini", p), NULL), TRF_OK);
        assert_int_equal(trf_key_save(keys[p], text_of("party%d", p), NULL), TRF_OK);
        assert_int_equal(trf_address_local(&f->metrics[p], NULL), TRF_OK);
        trf_key_free(keys[p]);
    }
    for (int p = 0; p < 3; p++)
        fleet_start_party(f, p);
    fleet_await_all(f, "ready", 1);
}

/* ---- Ending ---- */

void fleet_end_party(fleet *f, int party, int signal) {
    assert_int_equal(kill(f->parties[party]->pid, signal), 0);
    ends(f->parties[party], signal == SIGTERM ? 0 : 128 + signal, NULL);
}

void fleet_finish(fleet *f) {
    if (f->crowd)
        crowd_dismiss(f->crowd);
    for (int p = 0; p < 3; p++)
        fleet_end_party(f, p, SIGTERM);
    f->passed = true;
}

static void print_log(int party) {
    size_t bytes;
    const char *log = get_file(text_of("party%d.log", party), &bytes);
    (void)fprintf(stderr, "---- party %d:\n%s", party,
                  log + (bytes > LOG_TAIL_BYTES ? bytes - LOG_TAIL_BYTES : 0));
}

int fleet_free(void **state) {
    fleet *f = *state;
    for (int p = 0; p < 3 && !f->passed && f->parties[p]; p++)
        print_log(p);
    crowd_free(f->crowd);
    for (int p = 0; p < 3; p++) {
        proxy_end(f->links[p]);
        proxy_end(f->doors[p]);
    }
    trf_key_free(f->keys[0]);
    trf_key_free(f->keys[1]);
    free(f);
    return command_teardown(NULL);
}

/* ---- Metrics ---- */

/* False if the party does not listen yet. */
static bool get_metrics(const trf_address *address, char *page, size_t room) {
    static const char request[] = "GET /metrics HTTP/1.0\r\n\r\n";
    int fd = tcp_connect(address, 0);
    if (fd < 0)
        return false;
    struct timeval patience = {.tv_sec = HANG_SECONDS};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    assert_int_equal(send(fd, request, strlen(request), MSG_NOSIGNAL), strlen(request));
    ssize_t got = recv(fd, page, room - 1, MSG_WAITALL);
    close(fd);
    assert_in_range(got, 1, room - 2);
    page[got] = '\0';
    return true;
}

static void expect_running(const fleet *f) {
    for (int p = 0; p < 3; p++) {
        siginfo_t end = {0};
        (void)waitid(P_PID, (id_t)f->parties[p]->pid, &end, WEXITED | WNOHANG | WNOWAIT);
        if (end.si_pid)
            fail_msg("party %d has ended by itself, with status or signal %d", p, end.si_status);
    }
}

double fleet_metric(const fleet *f, int party, const char *name) {
    char page[16384];
    for (double started = trf_now(); !get_metrics(&f->metrics[party], page, sizeof page);
         sleep_ms(5)) {
        expect_running(f);
        assert_true(trf_now() - started < HANG_SECONDS);
    }
    return metric_in(page, name);
}

void fleet_await(const fleet *f, int party, const char *name, double least, double most) {
    for (double started = trf_now();; sleep_ms(5)) {
        double value = fleet_metric(f, party, name);
        if (value >= least && value <= most)
            return;
        expect_running(f);
        if (trf_now() - started > HANG_SECONDS)
            fail_msg("%s stays at %g at party %d, and not from %g to %g", name, value, party, least,
                     most);
    }
}

void fleet_await_all(const fleet *f, const char *name, double value) {
    for (int p = 0; p < 3; p++)
        fleet_await(f, p, name, value, value);
}
