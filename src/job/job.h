/* A job, as its parts share it.
 *
 * A function that fails leaves its reason in the job's error or, after a call on the party or one
 * of its plans, in the party's. */
#ifndef TRF_JOB_JOB_H
#define TRF_JOB_JOB_H

#include <jansson.h>

#include "job/session.h"
#include "job/stretch.h"
#include "job/text.h"
#include "net/peer_status.h"
#include "trefoil/batch.h"
#include "trefoil/shares.h"

enum { TRF_ROLES = TRF_ROLE_TRAINED_WEIGHTS + 1 };

struct trf_forecast;

/* What inference, training and generation do differently. */
typedef struct trf_job_kind {
    const char *command;
    unsigned roles; /* a bit for each that it takes */
    bool without_model, takes_workers;
    /* Alone: opens the data, and checks that the results can be written. */
    trf_status (*open)(trf_job *job);
    /* Proposes its own options. */
    trf_status (*propose)(trf_job *job);
    /* Alone, once the sources are settled: compiles the job and checks the values. */
    trf_status (*prepare)(trf_job *job);
    trf_status (*run)(trf_job *job);
    /* Adds its own figures to the report of a run. */
    void (*report)(const trf_job *job, json_t *report);
    /* Lets go of all that it has at the party: after a run, whatever its outcome, and when freed.
     */
    void (*release)(trf_job *job);
    trf_status (*commit)(trf_job *job);
    /* Compiles the job on shapes alone, and gives its plans to trf_forecast_add. May be NULL. */
    trf_status (*forecast)(trf_job *job, struct trf_forecast *forecast);
    /* For a check or a calibration; NULL in a kind that has neither. The first opens the data at a
     * plaintext party and compiles a plan of real results. The second feeds that plan a batch. */
    trf_status (*open_sample)(trf_job *job);
    trf_status (*feed_sample)(trf_job *job, int64_t batch);
} trf_job_kind;

/* A job's time and traffic. After trf_meter_finish it is the same at all three parties. */
typedef struct trf_meter {
    double started, setup_seconds, seconds;
    struct trf_metered_traffic {
        uint64_t setup_bytes, setup_rounds, bytes, rounds;
    } traffic, marked;
    TRF_LIST(struct trf_metered_plan {
        const trf_plan *plan;
        int64_t runs;
        int64_t marked_runs;
    })
    plans;
} trf_meter;

struct trf_job {
    const trf_job_kind *kind;
    trf_session *session;
    trf_party *party; /* the session's or, for a forecast, one that stands in */
    enum { TRF_JOB_NEW, TRF_JOB_OPEN, TRF_JOB_RAN, TRF_JOB_COMMITTED, TRF_JOB_SPENT } stage;
    uint64_t number;         /* among the jobs that the party has opened */
    const char *checkpoints; /* their folder, or NULL */
    bool imagined;           /* its data has shapes, and is never fed */
    trf_error error;
    trf_arena arena;
    trf_job_callbacks callbacks;
    trf_data_list data[TRF_ROLES];
    trf_proposal *settings; /* for the party's workers to compare */
    size_t setting_count;

    struct trf_row_source *sources; /* the model's inputs, and then any labels */
    struct trf_job_output *outputs; /* the model's, or the losses */
    size_t source_count, output_count;
    struct trf_named_table *named_tables; /* whose columns are parts of the sources */
    size_t named_table_count;
    TRF_LIST(trf_share_writer *) sharings; /* of a trained model, until their commit */
    struct trf_compiled *compiled;         /* unless it trains */
    trf_meter meter;
    trf_stretches stretches;
    int64_t progress_told; /* the most that has been done */
    char *report;
    const char *summary; /* of a job on tables */

    union {
        struct trf_inference *inference;
        struct trf_training *training;
        struct trf_generation *generation;
    };
    struct trf_table_job *table_job; /* an evaluation has an `inference` too */
};

#define trf_job_refuse(job, ...) trf_refuse_input(&(job)->error, __VA_ARGS__)
#define trf_job_text(job, ...) trf_text(&(job)->arena, __VA_ARGS__)

/* Sets `pointer` to zeroed items that last as the job, or returns from the calling function. */
#define TRF_JOB_ALLOCATE(job, pointer, count)                                                      \
    do {                                                                                           \
        (pointer) = trf_arena_alloc(&(job)->arena, (size_t)(count), sizeof *(pointer));            \
        if (!(pointer))                                                                            \
            return TRF_ERROR_MEMORY;                                                               \
    } while (0)

/* ---- job.c ---- */

trf_job *trf_job_new(trf_session *session, const trf_job_kind *kind, trf_error *error);

/* Gives a new job back or, if it has an error, frees it. */
trf_job *trf_job_made(trf_job *job, trf_error *error);

/* Makes sure that the job's error has the reason for `status`. Returns the job's first failure. */
trf_status trf_job_record(trf_job *job, trf_status status);

/* Every public call that does work starts and ends with these. */
trf_status trf_job_enter(trf_job *job, bool in_order, trf_error *error);
trf_status trf_job_leave(trf_job *job, trf_status status, trf_error *error);

trf_status trf_job_propose(trf_job *job, const char *what, const char *text);

/* The first is for what all of a party's workers find, and worker 0 tells. The second is for what
 * happens to one. */
void trf_job_tell(trf_job *job, trf_message_kind kind, const char *text);
void trf_job_tell_of_worker(trf_job *job, trf_message_kind kind, const char *text);

/* Tells of `progress`, with the time left if the work from `first` on has taken since `started`.
 * Work that is being redone is passed over. */
void trf_job_progress(trf_job *job, trf_progress progress, int64_t first, double started);
trf_status trf_job_check_cancel(trf_job *job);

/* Whether this party, and this worker of it, writes the file or keeps the result in memory. */
bool trf_job_stores(const trf_job *job, const trf_data *data);

/* Compiles a graph, which may be NULL for want of memory, and frees it. It fails if
 * the job already has. */
trf_status trf_job_compile(trf_job *job, trf_graph *graph, trf_plan **plan);

/* Does `open_sample` for a new job, which then stores nothing. `command` names what for. */
trf_status trf_job_open_sample(trf_job *job, const char *command);

/* ---- meter.c: together, with their time and traffic counted ---- */

/* A stretch of its own, unless the plan is set up. `feed` may be NULL, and comes before each try.
 */
typedef trf_status trf_setup_feeder(trf_job *job, trf_plan *plan);
trf_status trf_meter_setup(trf_job *job, trf_plan *plan, trf_setup_feeder *feed);
trf_status trf_meter_run(trf_job *job, trf_plan *plan);
trf_status trf_meter_run_batches(trf_job *job, trf_plan *plan, int64_t batches,
                                 trf_batch_call *feed, trf_batch_call *read);

/* The one run of a plan that belongs to the job's setup. */
trf_status trf_meter_run_once(trf_job *job, trf_plan *plan);

/* A sync point. Each party gives its figures there, and says whether its job has an error. */
trf_status trf_meter_sync(trf_job *job);

/* From the latest sync point: the first party that had an error, or -1; and the job's figures. */
int trf_meter_refuser(const trf_job *job);
void trf_meter_finish(trf_job *job);

/* The second takes back the traffic and runs that have been counted since the first. */
void trf_meter_mark(trf_meter *meter);
void trf_meter_return(trf_meter *meter);

/* How many runs of the plan these batches take. */
int64_t trf_runs_for(const trf_plan *plan, int64_t batches);

/* ---- paths.c ---- */

/* Fails unless this party's files can be written, and replace nothing that is still needed. */
trf_status trf_paths_check(trf_job *job);

/* The same for one more file. */
trf_status trf_paths_check_other(trf_job *job, const char *path);

#endif
