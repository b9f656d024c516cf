#include "job/compiled.h"

#include <stdlib.h>
#include <string.h>

#include "job/output.h"
#include "job/source.h"

/* A hash of all that a session's plans follow from. It is public, so the three parties find, keep
 * and drop the same plans. */
static void make_key(trf_job *job, const char *options, uint8_t key[TRF_DIGEST_BYTES]) {
    const char *text =
        trf_job_text(job, "%s %s%s", job->kind->command, options, trf_outputs_text(job));
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, TRF_DIGEST_BYTES);
    crypto_generichash_update(&hash, (const uint8_t *)text, strlen(text) + 1);
    for (size_t i = 0; i < job->source_count; i++)
        for (size_t j = 0; j < job->sources[i].part_count; j++) {
            const trf_row_part *part = &job->sources[i].parts[j];
            text = trf_job_text(job, "%zu %s %u %s", i, part->input, part->data.who,
                                trf_shape_text(part->shape).text);
            crypto_generichash_update(&hash, (const uint8_t *)text, strlen(text) + 1);
            if (job->sources[i].constant)
                crypto_generichash_update(&hash, part->digest, sizeof part->digest);
            if (part->shares)
                crypto_generichash_update(&hash, trf_share_reader_sharing(part->shares)->id, 16);
        }
    crypto_generichash_final(&hash, key, TRF_DIGEST_BYTES);
}

static trf_compiled *find_warm(trf_session *session, const uint8_t key[TRF_DIGEST_BYTES]) {
    for (int i = 0; i < TRF_WARM_PLANS && session->warm[i]; i++)
        if (memcmp(session->warm[i]->key, key, TRF_DIGEST_BYTES) == 0)
            return session->warm[i];
    return NULL;
}

static trf_compiled *new_compiled(const uint8_t key[TRF_DIGEST_BYTES], size_t sources,
                                  size_t outputs) {
    trf_compiled *compiled =
        calloc(1, sizeof *compiled + outputs * sizeof(trf_shape) + sources * sizeof(bool));
    if (compiled) {
        memcpy(compiled->key, key, sizeof compiled->key);
        compiled->output_shapes = (trf_shape *)(compiled + 1);
        compiled->batches.cut = (bool *)(compiled->output_shapes + outputs);
    }
    return compiled;
}

trf_status trf_compiled_find(trf_job *job, const char *options) {
    uint8_t key[TRF_DIGEST_BYTES];
    make_key(job, options, key);
    TRF_TRY(job->error.status);
    trf_compiled *warm = job->stage == TRF_JOB_RAN ? find_warm(job->session, key) : NULL;
    job->compiled =
        warm ? warm : new_compiled(key, job->source_count, job->session->model->outputs.count);
    return job->compiled ? TRF_OK : trf_fail_memory(&job->error);
}

void trf_compiled_keep_warm(trf_job *job) {
    trf_compiled *moving = job->compiled;
    moving->is_warm = true;
    for (int i = 0; i < TRF_WARM_PLANS && moving; i++) {
        trf_compiled *older = job->session->warm[i];
        job->session->warm[i] = moving;
        moving = older == job->compiled ? NULL : older;
    }
    trf_compiled_free(moving);
}

void trf_compiled_release(trf_job *job) {
    if (job->compiled && !job->compiled->is_warm)
        trf_compiled_free(job->compiled);
    job->compiled = NULL;
}

void trf_compiled_free(trf_compiled *compiled) {
    if (!compiled)
        return;
    trf_plan_free(compiled->stop);
    trf_plan_free(compiled->step);
    trf_plan_free(compiled->tally);
    trf_plan_free(compiled->plan);
    free(compiled);
}
