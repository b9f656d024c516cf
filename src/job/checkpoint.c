/* Checkpoints: each party's FOLDER/step-STEPS-TAG.PARTY, a file of trf_parameters_save.
 *
 * A party removes older files only once all three have stored a newer one, so whenever the job is
 * killed, they have one in common. The tag keeps another job from resuming here. It is the job's
 * hash under the party's secret key, in 32 digits.
 *
 * An "old" checkpoint is one of format 1. Its tag is the first 16 digits of the bare hash, and its
 * file is not authenticated. It is read once, and replaced before any step. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/training.h"
#include "trefoil/files.h"

/* A party has the newest two that all hold, and perhaps one that the others lack. */
enum { OFFERED = 8 };

enum { TAG_BYTES = 16, OLD_TAG_BYTES = 8 };

/* A checkpoint's note. It is the same at all three parties. */
typedef struct note {
    trf_training_position position;
    uint64_t converted; /* 1 if it took the place of an old checkpoint */
    /* Each party's tag of its job's hash and the salt. A name can be changed, but this cannot; and
     * the salt keeps the others from seeing whether a party has the same data in two jobs. */
    uint8_t salt[16], proofs[3][TAG_BYTES];
} note;

/* Names are passed by value, so that a job's memory does not grow with its checkpoints. */
typedef struct tag_digits {
    char text[2 * TAG_BYTES + 1];
} tag_digits;

typedef struct file_path {
    char text[PATH_MAX + 1];
} file_path;

static tag_digits digits_of(const uint8_t *bytes, size_t count) {
    tag_digits digits;
    sodium_bin2hex(digits.text, sizeof digits.text, bytes, count);
    return digits;
}

static tag_digits tag_of(const trf_job *job) {
    uint8_t tag[TAG_BYTES];
    trf_key_tag(job->session->options.key, &job->training->hash, sizeof job->training->hash, tag);
    return digits_of(tag, sizeof tag);
}

static void make_proof(trf_job *job, const uint8_t salt[16], uint8_t proof[TAG_BYTES]) {
    struct {
        trf_job_hash hash;
        uint8_t salt[16];
    } salted = {.hash = job->training->hash};
    memcpy(salted.salt, salt, sizeof salted.salt);
    trf_key_tag(job->session->options.key, &salted, sizeof salted, proof);
}

/* One that is too long is cut off where the system still refuses it. */
static file_path path_of(const trf_job *job, int64_t steps, tag_digits tag) {
    file_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/step-%" PRId64 "-%s.%d",
                   job->training->options.checkpoint, steps, tag.text, job->party->number);
    return path;
}

trf_status trf_checkpoint_prepare(trf_job *job) {
    const char *folder = job->training->options.checkpoint;
    if (!job->session->options.key)
        return trf_job_refuse(
            job, "checkpoints are sealed to the parties' keys: give --cluster, --party "
                 "and --key, or --keys in local mode");
    if (mkdir(folder, 0700) != 0 && errno != EEXIST)
        return trf_job_refuse(job, "cannot make %s: %s", folder, strerror(errno));
    return trf_file_writable(path_of(job, 0, tag_of(job)).text, &job->error);
}

/* ---- This party's files ---- */

typedef struct file {
    int64_t steps;
    tag_digits tag;
    const char *path;
    bool old;
} file;

/* The newest first. End it with free_files. */
typedef struct files {
    file *items;
    size_t count, capacity;
    trf_arena paths;
} files;

static void free_files(files *list) {
    free(list->items);
    trf_arena_free(&list->paths);
}

static int newest_first(const void *a, const void *b) {
    int64_t x = ((const file *)a)->steps, y = ((const file *)b)->steps;
    return (x < y) - (x > y);
}

static trf_status list_files(trf_job *job, files *found) {
    const char *folder = job->training->options.checkpoint;
    *found = (files){.paths.error = &job->error};
    DIR *listing = opendir(folder);
    if (!listing)
        return trf_fail(&job->error, TRF_ERROR_SYSTEM, "cannot read %s: %s", folder,
                        strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char digits[19], party[2];
        tag_digits tag;
        int end = 0;
        if (sscanf(entry->d_name, "step-%18[0-9]-%32[0-9a-f].%1[0-2]%n", digits, tag.text, party,
                   &end) != 3 ||
            entry->d_name[end] || party[0] != '0' + job->party->number)
            continue;
        file own = {strtoll(digits, NULL, 10), tag,
                    trf_text(&found->paths, "%s/%s", folder, entry->d_name),
                    strlen(tag.text) / 2 == OLD_TAG_BYTES};
        (void)TRF_PUSH(&job->error, *found, own);
    }
    closedir(listing);
    if (found->count)
        qsort(found->items, found->count, sizeof *found->items, newest_first);
    return job->error.status;
}

static trf_status refuse_other_job(trf_job *job, const char *path) {
    return trf_job_refuse(
        job,
        "%s is from a job with other data, weights or settings: give another folder "
        "to --checkpoint, or empty this one",
        path);
}

/* The hash took the model as its stripped copies of format 1 did. */
static trf_status make_old_tag(trf_job *job, tag_digits *tag) {
    trf_model *model;
    trf_job_hash hash = {0};
    if (!trf_session_load_model(job->session, &model, &job->error) &&
        !trf_model_use_format_1(model, &job->error))
        (void)trf_job_hash_make(job, model, &hash);
    trf_model_free(model);
    *tag = digits_of(hash.bytes, OLD_TAG_BYTES);
    return job->error.status;
}

static trf_status check_tags(trf_job *job, files own) {
    tag_digits tag = tag_of(job), old_tag = {""};
    for (size_t i = 0; i < own.count; i++) {
        const file *f = &own.items[i];
        if (f->old && !*old_tag.text)
            TRF_TRY(make_old_tag(job, &old_tag));
        if (strcmp(f->tag.text, f->old ? old_tag.text : tag.text) != 0)
            return refuse_other_job(job, f->path);
    }
    return TRF_OK;
}

/* Removes the old files, and with `prune` all but those of `position` and `saved_steps`. */
static trf_status remove_files(trf_job *job, bool prune) {
    const trf_training *training = job->training;
    files own;
    trf_status status = list_files(job, &own);
    tag_digits tag = tag_of(job);
    for (size_t i = 0; status == TRF_OK && i < own.count; i++) {
        const file *f = &own.items[i];
        bool needed = f->steps == training->position.steps || f->steps == training->saved_steps;
        if (!f->old && strcmp(f->tag.text, tag.text) != 0)
            status = refuse_other_job(job, f->path);
        else if ((f->old || (prune && !needed)) && unlink(f->path) != 0)
            status = trf_fail(&job->error, TRF_ERROR_SYSTEM, "cannot remove %s: %s", f->path,
                              strerror(errno));
    }
    free_files(&own);
    return status;
}

/* ---- Saving ---- */

/* The one before the newest stays too, in case a disk damages the newest. */
static trf_status save(trf_job *job, bool converted) {
    note saved = {.position = job->training->position, .converted = converted};
    TRF_TRY(trf_party_common_random(job->party, saved.salt, sizeof saved.salt));
    make_proof(job, saved.salt, saved.proofs[job->party->number]);
    TRF_TRY(trf_party_gather(job->party, saved.proofs, sizeof *saved.proofs));
    TRF_TRY(trf_parameters_save(job->party,
                                path_of(job, job->training->position.steps, tag_of(job)).text,
                                job->session->options.key, &saved, sizeof saved));
    TRF_TRY(remove_files(job, true));
    job->training->saved_steps = job->training->position.steps;
    return TRF_OK;
}

trf_status trf_checkpoint_save(trf_job *job) {
    return save(job, false);
}

/* ---- Resuming ---- */

typedef struct offer {
    int64_t files; /* damaged ones too, and one more for those that a converted one replaced */
    struct offered {
        int64_t steps; /* 0 past the last */
        int64_t old;
        uint8_t id[16];
    } whole[OFFERED];
} offer;

static bool is_of_this_job(trf_job *job, const note *saved, int64_t steps) {
    uint8_t proof[TAG_BYTES];
    make_proof(job, saved->salt, proof);
    return saved->position.steps == steps &&
           sodium_memcmp(proof, saved->proofs[job->party->number], sizeof proof) == 0;
}

/* Reads a file through, and gives its id and, unless it is old, its note. */
static trf_status examine(trf_job *job, const file *f, trf_share_reader *reader, uint8_t id[16],
                          note *saved, trf_error *problem) {
    TRF_TRY(trf_share_reader_verify(reader, problem));
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    memcpy(id, sharing->id, sizeof sharing->id);
    if (f->old)
        return TRF_OK;
    if (!trf_share_reader_authentic(reader))
        return trf_refuse_input(problem, "%s was not written by this party", f->path);
    if (sharing->note_bytes >= sizeof *saved)
        memcpy(saved, (const char *)sharing->note + sharing->note_bytes - sizeof *saved,
               sizeof *saved);
    if (!is_of_this_job(job, saved, f->steps))
        return trf_refuse_input(problem, "%s holds another job or step than its name says",
                                f->path);
    return TRF_OK;
}

/* Adds the whole files of one format to the offer. Returns how many of them were converted. */
static size_t offer_files(trf_job *job, files own, bool old, offer *to) {
    size_t whole = 0, converted = 0;
    while (whole < OFFERED && to->whole[whole].steps)
        whole++;
    for (size_t i = 0; i < own.count && whole < OFFERED; i++) {
        if (own.items[i].old != old)
            continue;
        trf_error problem = {0};
        struct offered checkpoint = {own.items[i].steps, old, {0}};
        note saved = {0};
        trf_share_reader *reader =
            trf_share_reader_open(own.items[i].path, job->session->options.key, &problem);
        if (reader && !examine(job, &own.items[i], reader, checkpoint.id, &saved, &problem)) {
            to->whole[whole++] = checkpoint;
            converted += saved.converted;
        } else {
            trf_job_tell(job, TRF_MESSAGE_WARNING,
                         trf_job_text(job, "Passing over a checkpoint: %s", problem.message));
        }
        trf_share_reader_free(reader);
    }
    return converted;
}

/* Old files count only where nothing else lies beside them, but for the file of a conversion, which
 * may have been cut short before the other parties stored theirs. */
static offer make_offer(trf_job *job, files own) {
    offer made = {0};
    size_t converted = offer_files(job, own, false, &made), old = 0;
    for (size_t i = 0; i < own.count; i++)
        old += own.items[i].old;
    if (old + converted == own.count)
        offer_files(job, own, true, &made);
    made.files = (int64_t)(own.count + converted);
    return made;
}

static bool holds(const offer *party, const struct offered *checkpoint) {
    for (int i = 0; i < OFFERED; i++)
        if (memcmp(&party->whole[i], checkpoint, sizeof *checkpoint) == 0)
            return true;
    return false;
}

/* Gives the first of party 0's checkpoints that all hold, or one of 0 steps for a fresh start. */
static trf_status choose(trf_job *job, const offer offers[3], struct offered *chosen) {
    for (int i = 0; i < OFFERED; i++) {
        *chosen = offers[0].whole[i];
        if (chosen->steps && holds(&offers[1], chosen) && holds(&offers[2], chosen))
            return TRF_OK;
    }
    chosen->steps = 0;
    /* A job that was killed during its first checkpoint leaves one file at most. */
    if (offers[0].files < 2 && offers[1].files < 2 && offers[2].files < 2)
        return TRF_OK;
    return trf_job_refuse(job,
                          "the parties have no checkpoint in common: their newest are of the steps "
                          "%" PRId64 ", %" PRId64 " and %" PRId64
                          " (0 is none). Restore the missing "
                          "files or, to start again, empty %s at each party",
                          offers[0].whole[0].steps, offers[1].whole[0].steps,
                          offers[2].whole[0].steps, job->training->options.checkpoint);
}

static trf_status load(trf_job *job, int64_t steps) {
    file_path newest = path_of(job, steps, tag_of(job));
    const char *path = newest.text;
    note saved;
    TRF_TRY(trf_parameters_load_authentic(job->party, path, job->session->options.key, &saved,
                                          sizeof saved));
    if (!is_of_this_job(job, &saved, steps))
        return trf_job_refuse(job, "%s changed while it was being read", path);
    job->training->position = saved.position;
    job->training->saved_steps = steps;
    return remove_files(job, false);
}

/* An old checkpoint lacks the weights that were public in its job. They come from the model. */
static trf_status convert(trf_job *job, files own, int64_t steps) {
    const char *path = NULL;
    for (size_t i = 0; i < own.count; i++)
        if (own.items[i].old && own.items[i].steps == steps)
            path = own.items[i].path;
    TRF_TRY(trf_parameters_fill(job));
    TRF_TRY(trf_parameters_load(job->party, path, job->session->options.key,
                                &job->training->position, sizeof job->training->position));
    if (job->training->position.steps != steps)
        return trf_job_refuse(job, "%s holds another step than its name says", path);
    if (job->session->writes_public)
        trf_job_tell(job, TRF_MESSAGE_WARNING,
                     trf_job_text(job,
                                  "the checkpoint in %s is of format 1, which does not show who "
                                  "wrote it. All three parties hold it, so it is being converted. "
                                  "If this job was not begun with an earlier Trefoil, do not trust "
                                  "its result.",
                                  job->training->options.checkpoint));
    return save(job, true);
}

static trf_status resume(trf_job *job, files own) {
    TRF_TRY(check_tags(job, own));
    offer offers[3] = {0};
    offers[job->party->number] = make_offer(job, own);
    TRF_TRY(trf_party_gather(job->party, offers, sizeof *offers));
    struct offered chosen;
    TRF_TRY(choose(job, offers, &chosen));
    if (!chosen.steps)
        return TRF_OK;
    int64_t steps = job->training->options.epochs * job->training->epoch_steps;
    if (chosen.steps > steps)
        return trf_job_refuse(
            job, "the checkpoint is of step %" PRId64 ", but --epochs ends at %" PRId64,
            chosen.steps, steps);
    TRF_TRY(chosen.old ? convert(job, own, chosen.steps) : load(job, chosen.steps));
    trf_job_tell(job, TRF_MESSAGE_NOTE,
                 trf_job_text(job, "Resuming after step %" PRId64 " of %" PRId64 ".",
                              job->training->position.steps, steps));
    return TRF_OK;
}

trf_status trf_checkpoint_resume(trf_job *job) {
    files own;
    TRF_TRY(trf_job_hash_make(job, job->session->model, &job->training->hash));
    trf_status status = list_files(job, &own);
    if (status == TRF_OK)
        status = resume(job, own);
    free_files(&own);
    return status;
}
