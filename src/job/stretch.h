/* How a job survives a broken link: all that the parties do together is done in stretches.
 *
 * A stretch ends at a sync point, which a party passes only when all three have come to it. After a
 * break they reconnect. If any has passed the point, all count the stretch as done. If none has,
 * all undo it and do it again. A party that is further on undoes its own, later stretch.
 *
 * Between stretches a party works alone, and stores what can no longer be undone. */
#ifndef TRF_JOB_STRETCH_H
#define TRF_JOB_STRETCH_H

#include "runtime/party.h"
#include "trefoil/job.h"

typedef struct trf_stretch {
    trf_status (*work)(trf_job *job, void *user); /* NULL for just a sync point */
    /* May be NULL. The job's error, its meter, its held outputs and the parameters are seen to. */
    void (*undo)(trf_job *job, void *user);
    void *user;
    bool changes_parameters; /* other than by giving new ones their first values */
} trf_stretch;

/* What a job keeps from stretch to stretch. */
typedef struct trf_stretches {
    bool recovers;             /* from a break */
    bool inside, redoing;      /* a stretch */
    uint64_t first_connection; /* party->connections on the job's first */
    TRF_LIST(uint64_t) told;   /* hashes of this stretch's messages to the user */
    trf_store_copy parameters; /* as they were before it */
} trf_stretches;

/* Before a job's first stretch and, together, after its last. Once the second has succeeded, all
 * three parties have done all stretches. */
void trf_stretches_begin(trf_job *job);
trf_status trf_stretches_end(trf_job *job);
void trf_stretches_free(trf_stretches *stretches);

/* Together: does the stretch, as often as it takes, and then stores the outputs that it has held.
 * Inside another stretch, it only does the work. */
trf_status trf_stretch_run(trf_job *job, trf_stretch stretch);

/* How many runs of a plan make a stretch, if no link breaks. It follows from public sizes alone. */
int64_t trf_stretch_length(const trf_job *job, const trf_plan *plan, bool changes_parameters);

/* The same after any breaks, for the stretch under way. */
int64_t trf_stretch_shorten(const trf_job *job, int64_t length);

/* Whether a stretch that is being redone has given the user this message before. */
bool trf_stretch_has_told(trf_job *job, const char *text);

#endif
