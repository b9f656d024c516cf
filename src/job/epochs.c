/* The loop over epochs and batches. */
#include <math.h>

#include "base/integers.h"
#include "job/parallel.h"

/* SplitMix64. The order of the rows is public, so it need only be the same everywhere. */
static uint64_t next_word(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* An epoch's order follows from the seed alone, so that a resumed job finds it again. */
static void order_rows(const trf_training *training, int64_t epoch, int64_t *order) {
    uint64_t state = training->position.shuffle_seed;
    state = next_word(&state) + (uint64_t)epoch;
    for (int64_t i = 0; i < training->rows; i++) {
        int64_t place =
            training->options.no_shuffle ? i : (int64_t)(next_word(&state) % (uint64_t)(i + 1));
        order[i] = order[place];
        order[place] = i;
    }
}

/* Of the rows of an epoch so far. The sum is NaN at a party that does not get the losses. */
typedef struct loss_total {
    double sum;
    int64_t rows;
} loss_total;

static trf_status step(trf_job *job, const int64_t *order, loss_total *losses) {
    trf_training *training = job->training;
    int64_t batch = training->position.steps % training->epoch_steps;
    bool last = batch + 1 == training->epoch_steps;
    const int64_t *rows = order + batch * training->sizes[0];
    double loss = NAN;
    if (training->parallel) {
        TRF_TRY(trf_parallel_step(job, rows, last, &loss));
    } else {
        TRF_TRY(trf_step_feed(job, rows, last));
        TRF_TRY(trf_step_run(job, training->plans[last], &loss));
    }
    training->position.steps++;
    losses->sum += loss * (double)training->sizes[last];
    losses->rows += training->sizes[last];
    return TRF_OK;
}

static void tell_progress(trf_job *job, loss_total losses, double started) {
    const trf_training *training = job->training;
    int64_t done = training->position.steps;
    bool has_loss = job->output_count && !job->outputs[0].failure.status &&
                    !job->outputs[0].held_failure.status;
    trf_progress progress = {.done = done,
                             .total = training->options.epochs * training->epoch_steps,
                             .epoch = (done - 1) / training->epoch_steps + 1,
                             .epochs = training->options.epochs,
                             .ends_epoch = done % training->epoch_steps == 0,
                             .loss = has_loss ? losses.sum / (double)losses.rows : NAN};
    trf_job_progress(job, progress, training->first_step, started);
}

typedef struct loop {
    int64_t last_step, stretch_steps;
    int64_t *order, ordered_epoch;
    loss_total losses;
    double started;
    struct { /* the stretch under way */
        int64_t steps, saved_steps;
        loss_total losses;
    } before;
} loop;

/* A checkpoint ends its stretch, so that the parties never go back past one that all hold. */
static trf_status run_steps(trf_job *job, void *user) {
    loop *l = user;
    trf_training *training = job->training;
    const trf_training_options *options = &training->options;
    int64_t first = training->position.steps;
    int64_t end = trf_least(first + trf_stretch_shorten(job, l->stretch_steps), l->last_step);
    bool saves = false;
    for (int64_t done = first; done < end && !saves; done++) {
        int64_t epoch = done / training->epoch_steps;
        if (epoch != l->ordered_epoch)
            order_rows(training, epoch, l->order);
        l->ordered_epoch = epoch;
        if (done % training->epoch_steps == 0)
            l->losses = (loss_total){0};
        TRF_TRY(step(job, l->order, &l->losses));
        saves = options->checkpoint &&
                ((done + 1) % options->checkpoint_every == 0 || done + 1 == l->last_step);
        if (saves)
            TRF_TRY(training->parallel ? trf_parallel_checkpoint(job) : trf_checkpoint_save(job));
        tell_progress(job, l->losses, l->started);
    }
    return TRF_OK;
}

static void undo_steps(trf_job *job, void *user) {
    loop *l = user;
    job->training->position.steps = l->before.steps;
    job->training->saved_steps = l->before.saved_steps;
    l->losses = l->before.losses;
}

trf_status trf_epochs_run(trf_job *job) {
    trf_training *training = job->training;
    loop l = {.last_step = training->options.epochs * training->epoch_steps, .ordered_epoch = -1};
    TRF_TRY(trf_job_set_up(job, training->plans[0]));
    if (training->plans[1] && training->plans[1] != training->plans[0])
        TRF_TRY(trf_job_set_up(job, training->plans[1]));
    if (trf_reveals_losses(job))
        trf_output_measure(&job->outputs[0],
                           training->parallel ? training->parallel->loss : training->plans[0],
                           l.last_step - training->first_step);
    l.stretch_steps = trf_stretch_length(job, training->plans[0], true);
    trf_outputs_expect(job, l.stretch_steps);
    TRF_JOB_ALLOCATE(job, l.order, training->rows);
    l.started = trf_now();
    while (training->position.steps < l.last_step) {
        l.before.steps = training->position.steps;
        l.before.saved_steps = training->saved_steps;
        l.before.losses = l.losses;
        /* A step of workers has stretches of its own. */
        TRF_TRY(training->parallel
                    ? run_steps(job, &l)
                    : trf_stretch_run(job, (trf_stretch){run_steps, undo_steps, &l,
                                                         .changes_parameters = true}));
    }
    return TRF_OK;
}
