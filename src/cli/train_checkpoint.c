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
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/training.h"

/* A party has the newest two that all hold, and perhaps one that the others lack. */
enum { OFFERED = 8 };

enum { TAG_BYTES = 16, OLD_TAG_BYTES = 8 };

/* A checkpoint's note. It is the same at all three parties. */
typedef struct note {
    cli_position position;
    uint64_t converted; /* 1 if it took the place of an old checkpoint */
    /* Each party's tag of its job's hash and the salt. A name can be changed, but this cannot; and
     * the salt keeps the others from seeing whether a party has the same data in two jobs. */
    uint8_t salt[16], proofs[3][TAG_BYTES];
} note;

static const char *hex_of(const uint8_t *bytes, size_t count) {
    return sodium_bin2hex(cli_alloc(2 * count + 1, 1), 2 * count + 1, bytes, count);
}

static const char *tag_of(const cli_training *job) {
    uint8_t tag[TAG_BYTES];
    trf_key_tag(job->self->key, &job->hash, sizeof job->hash, tag);
    return hex_of(tag, sizeof tag);
}

static void make_proof(const cli_training *job, const uint8_t salt[16], uint8_t proof[TAG_BYTES]) {
    struct {
        cli_job_hash hash;
        uint8_t salt[16];
    } salted = {.hash = job->hash};
    memcpy(salted.salt, salt, sizeof salted.salt);
    trf_key_tag(job->self->key, &salted, sizeof salted, proof);
}

static const char *path_of(const cli_training *job, int64_t steps, const char *tag) {
    return cli_format("%s/step-%" PRId64 "-%s.%d", job->spec->checkpoint, steps, tag,
                      job->self->number);
}

trf_status cli_checkpoint_prepare(cli_training *job) {
    const char *folder = job->spec->checkpoint;
    if (!job->self->key)
        return cli_refuse(job->self->error,
                          "checkpoints are sealed to the parties' keys: give --cluster, --party "
                          "and --key, or --keys in local mode");
    if (mkdir(folder, 0700) != 0 && errno != EEXIST)
        return cli_refuse(job->self->error, "cannot make %s: %s", folder, strerror(errno));
    return cli_check_writable(path_of(job, 0, tag_of(job)), job->self->error);
}

/* ---- This party's files ---- */

typedef struct file {
    int64_t steps;
    const char *tag, *path;
    bool old;
} file;

typedef struct files {
    file *items; /* the newest first */
    size_t count;
} files;

static int newest_first(const void *a, const void *b) {
    int64_t x = ((const file *)a)->steps, y = ((const file *)b)->steps;
    return (x < y) - (x > y);
}

static trf_status list_files(const cli_training *job, files *found) {
    const char *folder = job->spec->checkpoint;
    DIR *listing = opendir(folder);
    if (!listing)
        return cli_fail(job->self->error, TRF_ERROR_SYSTEM, "cannot read %s: %s", folder,
                        strerror(errno));
    *found = (files){0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char digits[19], tag[2 * TAG_BYTES + 1], party[2];
        int end = 0;
        if (sscanf(entry->d_name, "step-%18[0-9]-%32[0-9a-f].%1[0-2]%n", digits, tag, party,
                   &end) != 3 ||
            entry->d_name[end] || party[0] != '0' + job->self->number)
            continue;
        found->items = cli_grow(found->items, found->count, sizeof *found->items);
        found->items[found->count++] =
            (file){strtoll(digits, NULL, 10), cli_format("%s", tag),
                   cli_format("%s/%s", folder, entry->d_name), strlen(tag) / 2 == OLD_TAG_BYTES};
    }
    closedir(listing);
    if (found->count)
        qsort(found->items, found->count, sizeof *found->items, newest_first);
    return TRF_OK;
}

static trf_status refuse_other_job(const cli_training *job, const char *path) {
    return cli_refuse(job->self->error,
                      "%s is from a job with other data, weights or settings: give another folder "
                      "to --checkpoint, or empty this one",
                      path);
}

/* The hash took the model as its stripped copies of format 1 did. */
static trf_status make_old_tag(const cli_training *job, const char *settings, const char **tag) {
    trf_error *error = job->self->error;
    const cli_model_spec *spec = &job->spec->model;
    cli_kept *mark = cli_mark();
    trf_model *model;
    cli_job_hash hash;
    CLI_TRY(cli_model_load(spec, spec->file.who & job->self->owns, &model, error));
    CLI_TRY(trf_model_use_format_1(model, error));
    CLI_TRY(cli_job_hash_make(job, model, settings, &hash));
    cli_unwind(mark);
    *tag = hex_of(hash.bytes, OLD_TAG_BYTES);
    return TRF_OK;
}

static trf_status check_tags(const cli_training *job, const char *settings, files own) {
    const char *tag = tag_of(job), *old_tag = NULL;
    for (size_t i = 0; i < own.count; i++) {
        const file *f = &own.items[i];
        if (f->old && !old_tag)
            CLI_TRY(make_old_tag(job, settings, &old_tag));
        if (strcmp(f->tag, f->old ? old_tag : tag) != 0)
            return refuse_other_job(job, f->path);
    }
    return TRF_OK;
}

/* Removes the old files, and with `prune` all but those of `position` and `saved_steps`. */
static trf_status remove_files(const cli_training *job, bool prune) {
    files own;
    CLI_TRY(list_files(job, &own));
    const char *tag = tag_of(job);
    for (size_t i = 0; i < own.count; i++) {
        const file *f = &own.items[i];
        if (!f->old && strcmp(f->tag, tag) != 0)
            return refuse_other_job(job, f->path);
        bool needed = f->steps == job->position.steps || f->steps == job->saved_steps;
        if ((f->old || (prune && !needed)) && unlink(f->path) != 0)
            return cli_fail(job->self->error, TRF_ERROR_SYSTEM, "cannot remove %s: %s", f->path,
                            strerror(errno));
    }
    return TRF_OK;
}

/* ---- Saving ---- */

/* The one before the newest stays too, in case a disk damages the newest. */
static trf_status save(cli_training *job, bool converted) {
    cli_party *self = job->self;
    cli_kept *mark = cli_mark();
    note saved = {.position = job->position, .converted = converted};
    CLI_TRY(trf_party_common_random(self->party, saved.salt, sizeof saved.salt));
    make_proof(job, saved.salt, saved.proofs[self->number]);
    CLI_TRY(trf_party_gather(self->party, saved.proofs, sizeof *saved.proofs));
    CLI_TRY(trf_parameters_save(self->party, path_of(job, job->position.steps, tag_of(job)),
                                self->key, &saved, sizeof saved));
    CLI_TRY(remove_files(job, true));
    job->saved_steps = job->position.steps;
    cli_unwind(mark);
    return TRF_OK;
}

trf_status cli_checkpoint_save(cli_training *job) {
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

static bool is_of_this_job(const cli_training *job, const note *saved, int64_t steps) {
    uint8_t proof[TAG_BYTES];
    make_proof(job, saved->salt, proof);
    return saved->position.steps == steps &&
           sodium_memcmp(proof, saved->proofs[job->self->number], sizeof proof) == 0;
}

/* Reads a file through, and gives its id and, unless it is old, its note. */
static trf_status examine(const cli_training *job, const file *f, uint8_t id[16], note *saved,
                          trf_error *problem) {
    trf_share_reader *reader = trf_share_reader_open(f->path, job->self->key, problem);
    CLI_TRY(CLI_KEEP(reader, trf_share_reader_free, problem));
    CLI_TRY(trf_share_reader_verify(reader, problem));
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    memcpy(id, sharing->id, sizeof sharing->id);
    if (f->old)
        return TRF_OK;
    if (!trf_share_reader_authentic(reader))
        return cli_refuse(problem, "%s was not written by this party", f->path);
    if (sharing->note_bytes >= sizeof *saved)
        memcpy(saved, (const char *)sharing->note + sharing->note_bytes - sizeof *saved,
               sizeof *saved);
    if (!is_of_this_job(job, saved, f->steps))
        return cli_refuse(problem, "%s holds another job or step than its name says", f->path);
    return TRF_OK;
}

/* Adds the whole files of one format to the offer. Returns how many of them were converted. */
static size_t offer_files(const cli_training *job, files own, bool old, offer *to) {
    size_t whole = 0, converted = 0;
    while (whole < OFFERED && to->whole[whole].steps)
        whole++;
    for (size_t i = 0; i < own.count && whole < OFFERED; i++) {
        if (own.items[i].old != old)
            continue;
        cli_kept *mark = cli_mark();
        trf_error problem = {0};
        struct offered checkpoint = {own.items[i].steps, old, {0}};
        note saved = {0};
        if (examine(job, &own.items[i], checkpoint.id, &saved, &problem) == TRF_OK) {
            to->whole[whole++] = checkpoint;
            converted += saved.converted;
        } else {
            (void)fprintf(stderr, "Passing over a checkpoint: %s\n", problem.message);
        }
        cli_unwind(mark);
    }
    return converted;
}

/* Old files count only where nothing else lies beside them, but for the file of a conversion, which
 * may have been cut short before the other parties stored theirs. */
static offer make_offer(const cli_training *job, files own) {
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
static trf_status choose(const cli_training *job, const offer offers[3], struct offered *chosen) {
    for (int i = 0; i < OFFERED; i++) {
        *chosen = offers[0].whole[i];
        if (chosen->steps && holds(&offers[1], chosen) && holds(&offers[2], chosen))
            return TRF_OK;
    }
    chosen->steps = 0;
    /* A job that was killed during its first checkpoint leaves one file at most. */
    if (offers[0].files < 2 && offers[1].files < 2 && offers[2].files < 2)
        return TRF_OK;
    return cli_refuse(job->self->error,
                      "the parties have no checkpoint in common: their newest are of the steps "
                      "%" PRId64 ", %" PRId64 " and %" PRId64 " (0 is none). Restore the missing "
                      "files or, to start again, empty %s at each party",
                      offers[0].whole[0].steps, offers[1].whole[0].steps, offers[2].whole[0].steps,
                      job->spec->checkpoint);
}

static trf_status load(cli_training *job, int64_t steps) {
    cli_party *self = job->self;
    const char *path = path_of(job, steps, tag_of(job));
    note saved;
    CLI_TRY(trf_parameters_load_authentic(self->party, path, self->key, &saved, sizeof saved));
    if (!is_of_this_job(job, &saved, steps))
        return cli_refuse(self->error, "%s changed while it was being read", path);
    job->position = saved.position;
    job->saved_steps = steps;
    return remove_files(job, false);
}

/* An old checkpoint lacks the weights that were public in its job. They come from the model. */
static trf_status convert(cli_training *job, files own, int64_t steps) {
    cli_party *self = job->self;
    const char *path = NULL;
    for (size_t i = 0; i < own.count; i++)
        if (own.items[i].old && own.items[i].steps == steps)
            path = own.items[i].path;
    CLI_TRY(cli_weights_load(job));
    CLI_TRY(
        trf_parameters_load(self->party, path, self->key, &job->position, sizeof job->position));
    if (job->position.steps != steps)
        return cli_refuse(self->error, "%s holds another step than its name says", path);
    if (self->speaks)
        (void)fprintf(stderr,
                      "Warning: the checkpoint in %s is of format 1, which does not show who wrote "
                      "it. All three parties hold it, so it is being converted. If this job was "
                      "not begun with an earlier Trefoil, do not trust its result.\n",
                      cli_printable(job->spec->checkpoint));
    return save(job, true);
}

trf_status cli_checkpoint_resume(cli_training *job, const char *settings) {
    cli_party *self = job->self;
    files own;
    CLI_TRY(cli_job_hash_make(job, job->model.model, settings, &job->hash));
    CLI_TRY(list_files(job, &own));
    CLI_TRY(check_tags(job, settings, own));
    offer offers[3] = {0};
    offers[self->number] = make_offer(job, own);
    CLI_TRY(trf_party_gather(self->party, offers, sizeof *offers));
    struct offered chosen;
    CLI_TRY(choose(job, offers, &chosen));
    if (!chosen.steps)
        return TRF_OK;
    int64_t steps = job->spec->epochs * job->epoch_steps;
    if (chosen.steps > steps)
        return cli_refuse(self->error,
                          "the checkpoint is of step %" PRId64 ", but --epochs ends at %" PRId64,
                          chosen.steps, steps);
    CLI_TRY(chosen.old ? convert(job, own, chosen.steps) : load(job, chosen.steps));
    if (self->speaks && !job->spec->quiet)
        (void)fprintf(stderr, "Resuming after step %" PRId64 " of %" PRId64 ".\n",
                      job->position.steps, steps);
    return TRF_OK;
}
