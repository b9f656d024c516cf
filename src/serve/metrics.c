#include "serve/metrics.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A name that ends in _total is a counter's, and any other a gauge's. */
static const struct {
    const char *name, *help;
} figures[TRF_FIGURES] = {
    [TRF_FIGURE_READY] = {"ready", "1 if this party takes requests."},
    [TRF_FIGURE_KEYS] = {"listed_keys", "Keys in the folder of clients."},
    [TRF_FIGURE_CLIENTS] = {"client_connections", "Connections that have said hello."},
    [TRF_FIGURE_IN_HAND] = {"requests_in_hand", "Requests that are waiting or running."},
    [TRF_FIGURE_PLANS] = {"plans", "Plans that are set up."},
    [TRF_FIGURE_ANSWERED] = {"requests_answered_total", "Requests that were run."},
    [TRF_FIGURE_ABANDONED] = {"requests_abandoned_total", "Requests that their client gave up."},
    [TRF_FIGURE_STRANGERS] = {"unlisted_callers_total",
                              "Handshakes with a key that is not listed."},
    [TRF_FIGURE_RUNS] = {"runs_total", "Batches that were run."},
    [TRF_FIGURE_DEALT_RUNS] = {"dealt_ahead_runs_total", "Runs that had been dealt while idle."},
    [TRF_FIGURE_SLOTS] = {"slots_total", "Rows, or groups of rows, that were run for clients."},
    [TRF_FIGURE_PADDING] = {"padding_slots_total", "Slots that only filled a batch up."},
    [TRF_FIGURE_RUN_BYTES] = {"run_sent_bytes_total", "Payload sent to the peers in runs."},
    [TRF_FIGURE_SETUP_BYTES] = {"setup_bytes_total", "Payload of all three parties' setups."},
    [TRF_FIGURE_RECONNECTIONS] = {"reconnections_total", "Times that it was ready again."}};

static const char *const reasons[TRF_REFUSALS] = {[TRF_REFUSAL_INVALID] = "invalid",
                                                  [TRF_REFUSAL_NOT_LISTED] = "not_listed",
                                                  [TRF_REFUSAL_FULL] = "full",
                                                  [TRF_REFUSAL_RATE] = "rate",
                                                  [TRF_REFUSAL_UNAVAILABLE] = "unavailable",
                                                  [TRF_REFUSAL_INCOMPLETE] = "incomplete",
                                                  [TRF_REFUSAL_REPLAYED] = "replayed",
                                                  [TRF_REFUSAL_TOO_LARGE] = "too_large"};

static double bucket_limit(int bucket) {
    return ldexp(1e-3, bucket);
}

void trf_histogram_add(trf_histogram *histogram, double seconds) {
    int bucket = 0;
    while (bucket < TRF_TIME_BUCKETS - 1 && seconds > bucket_limit(bucket))
        bucket++;
    histogram->counts[bucket]++;
    histogram->microseconds += llround(seconds * 1e6);
}

/* ---- The text. Its numbers are printed from integers, which no locale changes. ---- */

typedef struct page {
    char *text;
    size_t room, length;
} page;

__attribute__((format(printf, 2, 3))) static void print(page *p, const char *format, ...) {
    size_t left = p->length < p->room ? p->room - p->length : 0;
    va_list arguments;
    va_start(arguments, format);
    p->length += (size_t)vsnprintf(left ? p->text + p->length : NULL, left, format, arguments);
    va_end(arguments);
}

static void introduce(page *p, const char *name, const char *type, const char *help) {
    print(p, "# HELP trefoil_%s %s\n# TYPE trefoil_%s %s\n", name, help, name, type);
}

static void print_histogram(page *p, const char *name, const char *help, const trf_histogram *h) {
    introduce(p, name, "histogram", help);
    long long count = 0, sum = h->microseconds;
    for (int bucket = 0; bucket < TRF_TIME_BUCKETS - 1; bucket++) {
        long long ms = llround(1e3 * bucket_limit(bucket));
        count += h->counts[bucket];
        print(p, "trefoil_%s_bucket{le=\"%lld.%03lld\"} %lld\n", name, ms / 1000, ms % 1000, count);
    }
    count += h->counts[TRF_TIME_BUCKETS - 1];
    print(p, "trefoil_%s_bucket{le=\"+Inf\"} %lld\n", name, count);
    print(p, "trefoil_%s_sum %lld.%06lld\n", name, sum / 1000000, sum % 1000000);
    print(p, "trefoil_%s_count %lld\n", name, count);
}

size_t trf_metrics_write(const trf_metrics *metrics, char *text, size_t room) {
    page p = {text, text ? room : 0, 0};
    for (int i = 0; i < TRF_FIGURES; i++) {
        const char *name = figures[i].name;
        introduce(&p, name, strstr(name, "_total") ? "counter" : "gauge", figures[i].help);
        print(&p, "trefoil_%s %lld\n", name, (long long)metrics->figures[i]);
    }
    introduce(&p, "refusals_total", "counter", "Hellos and requests that this party refused.");
    for (int i = 0; i < TRF_REFUSALS; i++)
        print(&p, "trefoil_refusals_total{reason=\"%s\"} %lld\n", reasons[i],
              (long long)metrics->refusals[i]);
    print_histogram(&p, "request_seconds", "From a request's arrival to its answer.",
                    &metrics->request_seconds);
    print_histogram(&p, "run_seconds", "This party's time in one run.", &metrics->run_seconds);
    return p.length;
}
