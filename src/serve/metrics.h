/* A server's figures. Any thread may change or read them. None follows from a secret. */
#ifndef TRF_SERVE_METRICS_H
#define TRF_SERVE_METRICS_H

#include <stdatomic.h>

#include "serve/message.h"

typedef enum trf_figure {
    TRF_FIGURE_READY,
    TRF_FIGURE_KEYS,
    TRF_FIGURE_CLIENTS,
    TRF_FIGURE_IN_HAND,
    TRF_FIGURE_PLANS,
    TRF_FIGURE_ANSWERED,
    TRF_FIGURE_ABANDONED,
    TRF_FIGURE_STRANGERS,
    TRF_FIGURE_RUNS,
    TRF_FIGURE_DEALT_RUNS,
    TRF_FIGURE_SLOTS,
    TRF_FIGURE_PADDING,
    TRF_FIGURE_RUN_BYTES,
    TRF_FIGURE_SETUP_BYTES,
    TRF_FIGURE_RECONNECTIONS,
    TRF_FIGURES
} trf_figure;

/* Bucket i is for up to 2^i milliseconds, and the last for all above. */
enum { TRF_TIME_BUCKETS = 18 };

typedef struct trf_histogram {
    atomic_llong counts[TRF_TIME_BUCKETS], microseconds;
} trf_histogram;

typedef struct trf_metrics {
    atomic_llong figures[TRF_FIGURES], refusals[TRF_REFUSALS];
    trf_histogram request_seconds, run_seconds;
} trf_metrics;

void trf_histogram_add(trf_histogram *histogram, double seconds);

/* As trf_server_metrics. */
size_t trf_metrics_write(const trf_metrics *metrics, char *text, size_t room);

#endif
