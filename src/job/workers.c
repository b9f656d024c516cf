#include "job/workers.h"

#include <string.h>

#include "job/source.h"

trf_status trf_job_note_settings(trf_job *job) {
    const trf_party *party = job->party;
    if (party->worker_count == 1)
        return TRF_OK;
    job->setting_count = party->proposals.count;
    job->settings = trf_arena_copy(&job->arena, party->proposals.items, job->setting_count,
                                   sizeof *job->settings);
    return job->error.status;
}

/* Each worker adds its word at its own place, and so all get all. */
static trf_status compare(trf_job *job, const char *what, const uint8_t *digest) {
    trf_party *party = job->party;
    uint64_t *words;
    TRF_JOB_ALLOCATE(job, words, party->worker_count);
    memcpy(&words[party->worker], digest, sizeof *words);
    TRF_TRY(trf_party_sum_workers(party, words, (size_t)party->worker_count));
    for (int worker = 1; worker < party->worker_count; worker++)
        if (words[worker] != words[0])
            return trf_job_refuse(job, "this party's workers 0 and %d differ in %s", worker, what);
    return TRF_OK;
}

static trf_status hash_chunk(void *hash, const double *values, int64_t first, int64_t count) {
    (void)first;
    crypto_generichash_update(hash, (const uint8_t *)values, (size_t)count * sizeof *values);
    return TRF_OK;
}

static trf_status compare_part(trf_job *job, const trf_row_source *source,
                               const trf_row_part *part) {
    uint8_t digest[TRF_DIGEST_BYTES];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    const char *shape = trf_job_text(job, "%s", trf_shape_text(part->shape).text);
    crypto_generichash_update(&hash, (const uint8_t *)shape, strlen(shape));
    if (part->shares)
        crypto_generichash_update(&hash, trf_share_reader_sharing(part->shares)->id, 16);
    else if (part->held && !part->absent && !trf_shape_is_empty(part->shape))
        TRF_TRY(trf_part_scan(job, part, hash_chunk, &hash));
    crypto_generichash_final(&hash, digest, sizeof digest);
    return compare(job, trf_job_text(job, "their data for '%s'", source->wanted.name), digest);
}

static trf_status compare_weights(trf_job *job) {
    uint8_t digest[TRF_DIGEST_BYTES];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    trf_weights_hash(job->session, job->session->model, job->session->owns, &hash);
    crypto_generichash_final(&hash, digest, sizeof digest);
    return compare(job, "the model's weights", digest);
}

trf_status trf_job_compare_workers(trf_job *job) {
    if (job->party->worker_count == 1)
        return TRF_OK;
    for (size_t i = 0; i < job->setting_count; i++)
        TRF_TRY(compare(job, job->settings[i].what, job->settings[i].digest));
    TRF_TRY(compare_weights(job));
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++)
            TRF_TRY(compare_part(job, s, &s->parts[i]));
    return TRF_OK;
}

trf_status trf_job_add_up_traffic(trf_job *job) {
    TRF_TRY(trf_party_sum_workers(job->party, &job->meter.traffic.setup_bytes, 1));
    return trf_party_sum_workers(job->party, &job->meter.traffic.bytes, 1);
}
