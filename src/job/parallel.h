/* Data-parallel training, at a party that has workers.
 *
 * A step is two runs of each trio. The first gives the gradients of the trio's rows of the batch,
 * and the workers add up their shares of those. The second updates the trio's slice of each weight,
 * and the workers then put the slices together. The optimizer's state stays in slices. If the
 * losses are wanted, the first trio reveals each in a third run.
 *
 * The party's store has the whole weights at every worker. Worker 0 fills, loads and saves it as if
 * it were alone, so a checkpoint does not show how many workers there were. */
#ifndef TRF_JOB_PARALLEL_H
#define TRF_JOB_PARALLEL_H

#include "job/training.h"

#define TRF_LOSS_SHARES "#loss"

/* A trained weight. Its slices have one length, so the last ones may end in zeros. */
typedef struct trf_sliced_weight {
    const trf_job_weight *weight;
    const char *gradient;    /* the name of its shares, out of one plan and into the other */
    const char **parameters; /* the weight's own name, and then those of its state */
    size_t length, place;    /* of a slice, and of the first among the words that are added up */
} trf_sliced_weight;

typedef struct trf_parallel {
    trf_plan *update;
    trf_plan *loss; /* reveals it, at worker 0, once all of the step's overflows are counted */
    trf_sliced_weight *weights;
    size_t weight_count, parameters_each;
    trf_store slices;

    /* What the workers add up: this party's two shares of each weight's slices, of the loss, and of
     * the count of overflows. The second shares start `words_each` after the first. */
    uint64_t *words;
    size_t words_each, loss_place, overflow_place;
} trf_parallel;

/* With a limit on the norm, each trio needs all of each gradient. */
static inline bool trf_updates_from_whole(const trf_job *job) {
    return job->training->optimizer.clip_norm != 0;
}

/* ---- parallel_plans.c ---- */

/* Sets the training's `parallel` and `own`. It refuses a model whose rows cannot be divided. */
trf_status trf_parallel_divide(trf_job *job);

/* Hands out the gradients and the loss of so many rows, as their part of a batch's. */
void trf_parallel_gradients(trf_job *job, trf_tensor *loss, int64_t rows, int64_t batch);

/* Once the plans of the gradients are compiled: the step's others. */
trf_status trf_parallel_compile_rest(trf_job *job);

/* ---- parallel_steps.c: with the party's other workers and the trio, outside of any stretch ----
 */

/* Takes over worker 0's position and store, and sets those plans up. */
trf_status trf_parallel_start(trf_job *job);

/* A step on these rows of the data, which are the whole batch. `loss` is as trf_step_run sets it.
 */
trf_status trf_parallel_step(trf_job *job, const int64_t *rows, bool last, double *loss);

/* Puts the optimizer's state together, and has worker 0 store a checkpoint. */
trf_status trf_parallel_checkpoint(trf_job *job);

/* Alone. */
void trf_parallel_release(trf_job *job);

#endif
