/* Running a data-parallel step, and moving parameters between the whole store and the slices. */
#include <string.h>

#include "job/overflow.h"
#include "job/parallel.h"
#include "runtime/workers.h"

static uint64_t *share_at(const trf_parallel *p, int share, size_t place) {
    return p->words + (size_t)share * p->words_each + place;
}

static size_t own_place(const trf_job *job, const trf_sliced_weight *w) {
    return w->place + (size_t)job->party->worker * w->length;
}

static void clear_words(const trf_parallel *p) {
    memset(p->words, 0, 2 * p->words_each * sizeof *p->words);
}

static trf_status add_up_words(trf_job *job) {
    const trf_parallel *p = job->training->parallel;
    return trf_party_sum_workers(job->party, p->words, 2 * p->words_each);
}

/* A plan finds its parameters in the party's store, and a stretch saves that. */
static void swap_stores(trf_job *job) {
    trf_store other = job->training->parallel->slices;
    job->training->parallel->slices = job->party->store;
    job->party->store = other;
}

/* ---- Parameters ---- */

static trf_status to_words(trf_job *job, const trf_stored_parameter *from, size_t place) {
    const trf_parallel *p = job->training->parallel;
    return trf_store_read_apart(job->party, from, share_at(p, 0, place), share_at(p, 1, place));
}

/* Gives `store` a parameter that is like `other`, but of this shape, and has the words at `place`.
 * A public one is a scalar, and the same at all workers. */
static trf_status from_words(trf_job *job, trf_store *store, const trf_stored_parameter *other,
                             trf_shape shape, size_t place) {
    const trf_parallel *p = job->training->parallel;
    trf_stored_parameter wanted = *other, *parameter = trf_store_find(store, other->name);
    wanted.shape = other->secret ? shape : other->shape;
    if (!parameter)
        TRF_TRY(trf_store_add(job->party, store, &wanted, &parameter));
    if (other->secret)
        return trf_store_write_apart(job->party, parameter, share_at(p, 0, place),
                                     share_at(p, 1, place));
    uint64_t words[2];
    TRF_TRY(trf_store_read(job->party, other, words));
    return trf_store_write(job->party, parameter, words);
}

/* State that the whole store lacks gets its first value from the update's setup. */
static trf_status cut_slices(trf_job *job, size_t parameter) {
    trf_parallel *p = job->training->parallel;
    clear_words(p);
    for (const trf_sliced_weight *w = p->weights; w < p->weights + p->weight_count; w++) {
        const trf_stored_parameter *whole =
            trf_store_find(&job->party->store, w->parameters[parameter]);
        if (!whole)
            continue;
        if (trf_shape_count(whole->shape) !=
            (whole->secret ? (int64_t)w->weight->stored->count : 1))
            return trf_job_refuse(job, "the checkpoint's '%s' has another shape", whole->name);
        TRF_TRY(to_words(job, whole, w->place));
        TRF_TRY(
            from_words(job, &p->slices, whole, TRF_SHAPE((int64_t)w->length), own_place(job, w)));
    }
    return TRF_OK;
}

/* Each worker adds its slices to words that are zeros there. */
static trf_status join_slices(trf_job *job, size_t parameter) {
    const trf_parallel *p = job->training->parallel;
    const trf_sliced_weight *end = p->weights + p->weight_count;
    trf_store *whole = &job->party->store;
    for (const trf_sliced_weight *w = p->weights; w < end; w++)
        TRF_TRY(
            to_words(job, trf_store_find(&p->slices, w->parameters[parameter]), own_place(job, w)));
    TRF_TRY(add_up_words(job));
    if (parameter > 0 && job->party->worker) /* only a checkpoint needs the state */
        return TRF_OK;
    for (const trf_sliced_weight *w = p->weights; w < end; w++)
        TRF_TRY(from_words(job, whole, trf_store_find(&p->slices, w->parameters[parameter]),
                           trf_store_find(whole, w->parameters[0])->shape, w->place));
    return TRF_OK;
}

trf_status trf_parallel_start(trf_job *job) {
    trf_training *training = job->training;
    TRF_TRY(trf_party_follow_first(job->party, &training->position, sizeof training->position));
    training->first_step = training->position.steps;
    TRF_TRY(trf_party_follow_store(job->party));
    for (size_t i = 0; i < training->parallel->parameters_each; i++)
        TRF_TRY(cut_slices(job, i));
    swap_stores(job);
    trf_status status = trf_meter_setup(job, training->parallel->update, NULL);
    swap_stores(job);
    TRF_TRY(status);
    return training->parallel->loss ? trf_meter_setup(job, training->parallel->loss, NULL) : TRF_OK;
}

/* ---- A step ---- */

typedef struct step {
    const int64_t *rows;
    bool last;
    double *loss;
    uint64_t overflowed[2]; /* shares of the latest run's bit, or of the workers' count of those */
    uint64_t loss_shares[2];
} step;

static trf_status find_gradients(trf_job *job, void *user) {
    step *s = user;
    const trf_parallel *p = job->training->parallel;
    trf_plan *plan = job->training->plans[s->last];
    TRF_TRY(trf_step_feed(job, s->rows, s->last));
    TRF_TRY(trf_meter_run(job, plan));
    for (const trf_sliced_weight *w = p->weights; w < p->weights + p->weight_count; w++)
        TRF_TRY(trf_read_shares(plan, w->gradient, share_at(p, 0, w->place),
                                share_at(p, 1, w->place), w->weight->stored->count, NULL));
    if (job->output_count)
        TRF_TRY(trf_read_shares(plan, TRF_LOSS_SHARES, share_at(p, 0, p->loss_place),
                                share_at(p, 1, p->loss_place), 1, NULL));
    return trf_overflow_read(plan, s->overflowed);
}

/* Both shares of one number, into the words and out of them. */
static void put_pair(const trf_parallel *p, size_t place, const uint64_t pair[2]) {
    for (int share = 0; share < 2; share++)
        *share_at(p, share, place) = pair[share];
}

static void take_pair(const trf_parallel *p, size_t place, uint64_t pair[2]) {
    for (int share = 0; share < 2; share++)
        pair[share] = *share_at(p, share, place);
}

static trf_status update_slices(trf_job *job, void *user) {
    step *s = user;
    const trf_parallel *p = job->training->parallel;
    bool whole = trf_updates_from_whole(job);
    for (const trf_sliced_weight *w = p->weights; w < p->weights + p->weight_count; w++) {
        size_t place = whole ? w->place : own_place(job, w);
        TRF_TRY(trf_feed_shares(p->update, w->gradient, share_at(p, 0, place),
                                share_at(p, 1, place),
                                w->length * (whole ? (size_t)job->party->worker_count : 1)));
    }
    uint64_t overflows[2];
    take_pair(p, p->overflow_place, overflows);
    TRF_TRY(trf_overflow_tally_feed(overflows, p->update));
    TRF_TRY(trf_meter_run(job, p->update));
    return trf_overflow_read(p->update, s->overflowed);
}

static trf_status reveal_loss(trf_job *job, void *user) {
    const step *s = user;
    trf_plan *plan = job->training->parallel->loss;
    TRF_TRY(trf_feed_shares(plan, TRF_LOSS_SHARES, &s->loss_shares[0], &s->loss_shares[1], 1));
    TRF_TRY(trf_overflow_tally_feed(s->overflowed, plan));
    return trf_step_run(job, plan, s->loss);
}

/* Each run is a stretch of its own: what a worker has added to a sum cannot be taken back. */
trf_status trf_parallel_step(trf_job *job, const int64_t *rows, bool last, double *loss) {
    const trf_parallel *p = job->training->parallel;
    step s = {.rows = rows, .last = last, .loss = loss};
    clear_words(p);
    if (job->training->plans[last])
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = find_gradients, .user = &s}));
    put_pair(p, p->overflow_place, s.overflowed);
    TRF_TRY(add_up_words(job));
    take_pair(p, p->loss_place, s.loss_shares);

    swap_stores(job);
    trf_status status = trf_stretch_run(
        job, (trf_stretch){.work = update_slices, .user = &s, .changes_parameters = true});
    swap_stores(job);
    TRF_TRY(status);
    clear_words(p);
    put_pair(p, p->overflow_place, s.overflowed);
    TRF_TRY(join_slices(job, 0));
    take_pair(p, p->overflow_place, s.overflowed);
    TRF_TRY(trf_overflow_store(job->party, s.overflowed));
    return p->loss ? trf_stretch_run(job, (trf_stretch){.work = reveal_loss, .user = &s}) : TRF_OK;
}

/* ---- Checkpoints ---- */

static trf_status save(trf_job *job, void *saved_before) {
    job->training->saved_steps = *(const int64_t *)saved_before;
    return trf_checkpoint_save(job);
}

trf_status trf_parallel_checkpoint(trf_job *job) {
    const trf_parallel *p = job->training->parallel;
    for (size_t i = 1; i < p->parameters_each; i++) {
        clear_words(p);
        TRF_TRY(join_slices(job, i));
    }
    int64_t saved_before = job->training->saved_steps;
    return job->party->worker
               ? TRF_OK
               : trf_stretch_run(job, (trf_stretch){.work = save, .user = &saved_before});
}

void trf_parallel_release(trf_job *job) {
    trf_parallel *p = job->training->parallel;
    if (!p)
        return;
    trf_plan_free(p->update);
    trf_plan_free(p->loss);
    p->update = p->loss = NULL;
    if (p->slices.count)
        trf_store_free(&p->slices, job->party->device);
}
