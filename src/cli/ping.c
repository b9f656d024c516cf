/* trefoil ping: tries this party's links to the other two. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/where.h"

static void print_link(int peer, const trf_ping_result *result) {
    const double megabit = 1e6 / 8;
    if (result->outcome != TRF_PING_OK)
        printf("party %d: FAILED: %s\n", peer, result->message);
    else
        printf("party %d: address and key are right; latency %.3g ms each way; %.0f Mbit/s to it, "
               "%.0f Mbit/s from it\n",
               peer, result->round_trip / 2 * 1e3, result->send_rate / megabit,
               result->receive_rate / megabit);
}

static trf_status parse_worker(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 0, INT32_MAX, target, error);
}

trf_status cli_ping(int argc, char **argv, trf_error *error) {
    cli_member member = {0};
    double timeout;
    int threads = 0;
    int64_t worker = 0;
    cli_syntax syntax = {
        .usage = "ping --cluster FILE --party N --key FILE",
        .about = "Says for each peer whether its address and key are right, and measures the "
                 "link.\nAll three parties run it, in any order."};
    cli_member_options(&syntax, &member);
    cli_timeout_option(&syntax, CLI_USUAL_TIMEOUT, &timeout);
    cli_threads_option(&syntax, &threads);
    cli_option(&syntax, "worker", "N", "try the links of that trio of workers (default 0)",
               parse_worker, &worker);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    trf_cluster *cluster;
    trf_key *key;
    int self;
    CLI_TRY(cli_member_load(member, &cluster, &self, &key, error));
    CLI_TRY(
        CLI_KEEP(cluster = trf_cluster_trio(cluster, (int)worker, error), trf_cluster_free, error));

    trf_ping_result results[3];
    trf_status status = trf_ping_threads(cluster, self, key, timeout, threads, results, error);
    for (int peer = 0; peer < 3 && (status == TRF_OK || status == TRF_ERROR_PEER); peer++)
        if (peer != self)
            print_link(peer, &results[peer]);
    (void)fflush(stdout);
    return status;
}
