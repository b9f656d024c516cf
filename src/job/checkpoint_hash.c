/* The hash that tells one training job from another. Stored checkpoints depend on its every byte.
 */
#include <string.h>

#include "job/training.h"

static void hash_text(crypto_generichash_state *hash, const char *text) {
    crypto_generichash_update(hash, (const uint8_t *)text, strlen(text) + 1);
}

static void hash_sharing(crypto_generichash_state *hash, const trf_share_reader *reader) {
    if (reader)
        crypto_generichash_update(hash, trf_share_reader_sharing(reader)->id, 16);
}

static trf_status hash_rows(trf_job *job, crypto_generichash_state *hash,
                            const trf_row_part *part) {
    size_t size = (size_t)trf_row_size(part->shape);
    double *values;
    TRF_JOB_ALLOCATE(job, values, size);
    for (int64_t row = 0; part->held && row < trf_rows(part->shape); row++) {
        TRF_TRY(trf_part_read(job, part, row, 1, values));
        crypto_generichash_update(hash, (const uint8_t *)values, size * sizeof *values);
    }
    return TRF_OK;
}

trf_status trf_job_hash_make(trf_job *job, const trf_model *model, trf_job_hash *result) {
    const trf_session *session = job->session;
    crypto_generichash_state hash;
    uint8_t digest[32];
    crypto_generichash_init(&hash, NULL, 0, sizeof result->bytes);
    hash_text(&hash, trf_training_settings(job));
    trf_model_digest(model, digest);
    crypto_generichash_update(&hash, digest, sizeof digest);
    for (size_t i = 0; i < session->owner_count; i++)
        hash_sharing(&hash, session->owners[i].shares);
    trf_weights_hash(session, model, session->owns, &hash);
    for (size_t i = 0; i < job->source_count; i++)
        for (size_t j = 0; j < job->sources[i].part_count; j++) {
            const trf_row_part *part = &job->sources[i].parts[j];
            hash_text(&hash, trf_job_text(job, "%zu %u %s", i, part->data.who,
                                          trf_shape_text(part->shape).text));
            hash_sharing(&hash, part->shares);
            TRF_TRY(hash_rows(job, &hash, part));
        }
    crypto_generichash_final(&hash, result->bytes, sizeof result->bytes);
    return job->error.status;
}
