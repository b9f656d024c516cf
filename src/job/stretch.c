#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "job/output.h"

/* A job ends if so many tries in a row at one stretch are broken off. */
enum { MOST_TRIES = 10 };

/* ---- Their length ---- */

/* A sync point costs up to two rounds, the dealer's lead, and perhaps a copy of the parameters.
 * Each is small beside MOST_RUNS runs, or beside the rounds and the bytes below. */
enum { MOST_RUNS = 256, LEAST_ROUNDS = 256, LEAST_BYTES = 128 << 20, BYTES_FOR_ONE_COPIED = 100 };

/* What outputs may take while they wait for the sync point, unless that is a single run's. */
enum { MOST_HELD_BYTES = 32 << 20 };

int64_t trf_stretch_length(const trf_job *job, const trf_plan *plan, bool changes_parameters) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    int64_t copied = changes_parameters ? (int64_t)trf_store_bytes(&job->party->store) : 0;
    int64_t for_bytes = trf_divide_up(LEAST_BYTES + BYTES_FOR_ONE_COPIED * copied,
                                      trf_most((int64_t)cost.bytes, 1));
    int64_t for_rounds = trf_divide_up(LEAST_ROUNDS, trf_most((int64_t)cost.rounds, 1));
    int64_t held = trf_most(trf_outputs_batch_bytes(job) * trf_plan_in_flight(plan), 1);
    int64_t runs = trf_least(trf_most(for_bytes, for_rounds), MOST_RUNS);
    return trf_most(trf_least(runs, MOST_HELD_BYTES / held), 1);
}

/* After a break they start from one run and double, to get through where links break often. */
int64_t trf_stretch_shorten(const trf_job *job, int64_t length) {
    const trf_party *party = job->party;
    uint64_t passed = party->sync.number - party->sync_at_connection;
    return party->connections > 1 && passed < 32 ? trf_least(length, (int64_t)1 << passed) : length;
}

/* ---- One stretch ---- */

bool trf_stretch_has_told(trf_job *job, const char *text) {
    trf_stretches *s = &job->stretches;
    if (!s->inside || !s->recovers)
        return false;
    uint64_t hash = trf_fingerprint(0, text, strlen(text));
    for (size_t i = 0; s->redoing && i < s->told.count; i++)
        if (s->told.items[i] == hash)
            return true;
    (void)TRF_PUSH(&job->error, s->told, hash);
    return false;
}

static trf_status do_work(trf_job *job, trf_stretch stretch) {
    return stretch.work ? stretch.work(job, stretch.user) : TRF_OK;
}

static trf_status attempt(trf_job *job, trf_stretch stretch) {
    job->stretches.inside = true;
    trf_status status = do_work(job, stretch);
    job->stretches.inside = false;
    TRF_TRY(status);
    return trf_meter_sync(job);
}

static void tell_of_break(trf_job *job, const trf_error *cause, const char *sequel) {
    trf_error note = {0};
    trf_record(&note, TRF_ERROR_PEER, "A link broke: %s. %s", cause->message, sequel);
    trf_job_tell_of_worker(job, TRF_MESSAGE_NOTE, note.message);
}

/* Of a peer that seems killed, the user hears only once it is clear whether it was. */
static trf_status reconnect(trf_job *job, const trf_error *cause) {
    trf_party *party = job->party;
    bool is_link = trf_party_break(party) == TRF_BREAK_LINK;
    if (job->error.status == TRF_ERROR_PEER)
        job->error = (trf_error){0};
    if (is_link)
        tell_of_break(job, cause, "Reconnecting.");
    TRF_TRY(trf_party_recover(party, party->options.timeout));
    if (!is_link)
        tell_of_break(job, cause, "It was only cut off, and is back.");
    return TRF_OK;
}

/* The peers are told why, since one that was slow to reconnect has counted fewer tries. */
static trf_status give_up(trf_party *party, const trf_error *cause) {
    trf_channel_give_up(party->channel, TRF_CAUSE_NO_PROGRESS);
    return trf_party_end(party, trf_fail(&party->error, TRF_ERROR_PEER,
                                         "a link broke %d times in a row without progress: %s",
                                         MOST_TRIES, cause->message));
}

static trf_status repeat_until_done(trf_job *job, trf_stretch stretch) {
    trf_stretches *s = &job->stretches;
    trf_party *party = job->party;
    const trf_error error_before = job->error;
    const uint64_t sync_before = trf_most_unsigned(party->sync.number, party->sync_due);
    for (int tries = 1;; tries++) {
        trf_status status = attempt(job, stretch);
        if (status != TRF_ERROR_PEER || !s->recovers || !trf_party_may_recover(party))
            return status;
        const trf_error cause = party->failure;
        TRF_TRY(reconnect(job, &cause));
        if (party->sync.number > sync_before)
            return TRF_OK;
        job->error = error_before;
        if (tries == MOST_TRIES) /* only now, so that the peers do not wait for it to reconnect */
            return give_up(party, &cause);
        trf_meter_return(&job->meter);
        trf_outputs_drop(job);
        TRF_TRY(trf_store_return(party, &s->parameters));
        if (stretch.undo)
            stretch.undo(job, stretch.user);
        s->redoing = true;
    }
}

trf_status trf_stretch_run(trf_job *job, trf_stretch stretch) {
    trf_stretches *s = &job->stretches;
    if (s->inside)
        return do_work(job, stretch);
    s->redoing = false;
    s->told.count = 0;
    trf_meter_mark(&job->meter);
    TRF_TRY(trf_store_mark(job->party, s->recovers && stretch.changes_parameters, &s->parameters));
    TRF_TRY(repeat_until_done(job, stretch));
    return trf_outputs_store(job);
}

/* ---- All of a job's ---- */

/* After a break in a program's own plan, the parties' parameters may not belong together. */
void trf_stretches_begin(trf_job *job) {
    const trf_party *party = job->party;
    job->stretches.recovers = party->cluster && (!party->failure.status || party->at_rest);
    job->stretches.first_connection = trf_most_unsigned(party->connections, 1);
}

/* Whoever passes this last point knows that the others have passed the one before, and so will not
 * need it again. One that is cut off here stays for a peer that may. But both peers may have passed
 * and left, and all the work is done, so it is no failure if they do not come. */
trf_status trf_stretches_end(trf_job *job) {
    trf_party *party = job->party;
    uint64_t last = party->sync.number + 1;
    trf_status status = trf_stretch_run(job, (trf_stretch){0});
    party->sync_due = last;
    party->at_rest = status == TRF_OK || trf_party_break(party) == TRF_BREAK_LINK;
    return party->at_rest ? TRF_OK : status;
}

void trf_stretches_free(trf_stretches *stretches) {
    trf_store_copy_free(&stretches->parameters);
    free(stretches->told.items);
    *stretches = (trf_stretches){0};
}
