#include "cli/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"

#define CLEAR_LINE "\033[K"

typedef struct watcher {
    cli_watching what;
    bool terminal;
    double shown;
} watcher;

static void print_message(void *user, trf_message_kind kind, const char *text) {
    const watcher *w = user;
    if (kind == TRF_MESSAGE_WARNING || w->what.notes)
        (void)fprintf(stderr, "%s%s\n", kind == TRF_MESSAGE_WARNING ? "Warning: " : "", text);
}

static const char *time_left(const trf_progress *progress) {
    double seconds = progress->seconds_left;
    if (progress->done == progress->total)
        return "";
    if (seconds < 100)
        return cli_format(", about %.0f s left", seconds);
    return seconds < 6000 ? cli_format(", about %.0f min left", seconds / 60)
                          : cli_format(", about %.1f h left", seconds / 3600);
}

static const char *step_text(const trf_progress *p) {
    return cli_format("epoch %" PRId64 " of %" PRId64 ", step %" PRId64 " of %" PRId64 "%s%s",
                      p->epoch, p->epochs, p->done, p->total,
                      isnan(p->loss) ? "" : cli_format(", loss %.5g", p->loss), time_left(p));
}

/* A terminal's line is rewritten. A log gets a line for each epoch, and one a minute besides. */
static void print_progress(void *user, const trf_progress *p) {
    watcher *w = user;
    bool due = cli_now() >= w->shown + (w->terminal ? 0.5 : 60);
    cli_kept *mark = cli_mark();
    if (p->epochs && (due || p->ends_epoch))
        (void)fprintf(stderr, "%s%s%s", w->terminal ? CLEAR_LINE : "", step_text(p),
                      w->terminal && !p->ends_epoch ? "\r" : "\n");
    else if (w->terminal && p->done == p->total)
        (void)fputs(CLEAR_LINE, stderr);
    else if (w->terminal && due)
        (void)fprintf(stderr, CLEAR_LINE "%s %" PRId64 " of %" PRId64 "%s\r", w->what.unit, p->done,
                      p->total, time_left(p));
    cli_unwind(mark);
    if (due || p->ends_epoch)
        w->shown = cli_now();
}

static void print_token(void *user, int64_t id) {
    (void)user;
    printf("%" PRId64 "\n", id);
    (void)fflush(stdout);
}

void cli_watch(trf_job *job, cli_watching what) {
    watcher *w = cli_alloc(1, sizeof *w);
    *w = (watcher){what, isatty(STDERR_FILENO), cli_now()};
    trf_job_watch(job, TRF_JOB_CALLBACKS(.progress = what.progress ? print_progress : NULL,
                                         .message = print_message, .user = w,
                                         .token = what.tokens ? print_token : NULL));
}
