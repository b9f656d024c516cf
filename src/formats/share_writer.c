#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "formats/sealed.h"
#include "formats/share_file.h"
#include "formats/share_list.h"

struct trf_share_writer {
    trf_sealer sealer;
    trf_share_pair pairs[TRF_SHARE_BLOCK];
};

static trf_status start(trf_share_writer *writer, const char *path, const trf_sharing *sharing,
                        int party, trf_sealing sealing, trf_arena *arena) {
    trf_error *error = arena->error;
    if (party < 0 || party > 2)
        return trf_fail(error, TRF_ERROR_INPUT, "cannot write %s: there is no party %d", path,
                        party);
    trf_share_list list;
    TRF_TRY(trf_share_list_make(sharing, path, arena, &list));
    uint32_t list_bytes = (uint32_t)list.stored_bytes;
    uint64_t elements = list.elements + (sealing.version == TRF_SEALED_GUARDED);
    uint64_t body_bytes = sizeof list_bytes + list_bytes + elements * sizeof(trf_share_pair);
    TRF_TRY(trf_sealer_open(&writer->sealer, path, party, sharing->id, body_bytes, sealing, error));
    TRF_TRY(trf_sealer_write(&writer->sealer, &list_bytes, sizeof list_bytes, error));
    return trf_sealer_write(&writer->sealer, list.stored, list_bytes, error);
}

static trf_share_writer *open_writer(const char *path, const trf_sharing *sharing, int party,
                                     trf_sealing sealing, trf_error *error) {
    trf_share_writer *writer = calloc(1, sizeof *writer);
    trf_arena arena = {.error = error};
    trf_status status =
        writer ? start(writer, path, sharing, party, sealing, &arena) : trf_fail_memory(error);
    trf_arena_free(&arena);
    if (status == TRF_OK)
        return writer;
    trf_share_writer_free(writer);
    return NULL;
}

trf_share_writer *trf_share_writer_open(const char *path, const trf_sharing *sharing, int party,
                                        trf_public_key recipient, trf_error *error) {
    return open_writer(path, sharing, party, (trf_sealing){TRF_SEALED_BY_ANYONE, recipient, NULL},
                       error);
}

trf_share_writer *trf_share_writer_open_guarded(const char *path, const trf_sharing *sharing,
                                                int party, trf_public_key recipient,
                                                trf_error *error) {
    return open_writer(path, sharing, party, (trf_sealing){TRF_SEALED_GUARDED, recipient, NULL},
                       error);
}

trf_share_writer *trf_share_writer_open_own(const char *path, const trf_sharing *sharing, int party,
                                            const trf_key *key, trf_error *error) {
    return open_writer(path, sharing, party,
                       (trf_sealing){TRF_SEALED_BY_HOLDER, trf_key_public(key), key}, error);
}

static trf_status count_missing(const trf_share_writer *writer, uint64_t *missing,
                                trf_error *error) {
    const trf_sealer *sealer = &writer->sealer;
    if (!sealer->draft.stream)
        return trf_fail(error, TRF_ERROR_INPUT, "the share file has been closed");
    *missing = (sealer->head.body_bytes - sealer->written) / sizeof(trf_share_pair);
    return TRF_OK;
}

trf_status trf_share_writer_write(trf_share_writer *writer, const uint64_t *first,
                                  const uint64_t *second, size_t count, trf_error *error) {
    uint64_t missing;
    TRF_TRY(count_missing(writer, &missing, error));
    if (count > missing)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has room for only %" PRIu64 " more elements",
                        writer->sealer.draft.path, missing);
    for (size_t done = 0; done < count; done += TRF_SHARE_BLOCK) {
        size_t step = trf_share_step(count - done);
        for (size_t i = 0; i < step; i++)
            writer->pairs[i] = (trf_share_pair){first[done + i], second[done + i]};
        TRF_TRY(
            trf_sealer_write(&writer->sealer, writer->pairs, step * sizeof *writer->pairs, error));
    }
    return TRF_OK;
}

trf_status trf_share_writer_commit(trf_share_writer *writer, trf_error *error) {
    uint64_t missing;
    TRF_TRY(count_missing(writer, &missing, error));
    if (missing)
        return trf_fail(error, TRF_ERROR_INPUT, "%s still lacks %" PRIu64 " elements",
                        writer->sealer.draft.path, missing);
    return trf_draft_commit(&writer->sealer.draft, error);
}

void trf_share_writer_free(trf_share_writer *writer) {
    if (writer)
        trf_sealer_close(&writer->sealer);
    trf_free_secret(writer, sizeof *writer);
}

trf_status trf_share_writers_open(trf_share_writers *writers, const char *name,
                                  const trf_sharing *sharing, const trf_cluster *cluster,
                                  trf_parties parties, trf_error *error) {
    for (int party = 0; party < 3; party++) {
        if (!(parties & TRF_PARTY(party)))
            continue;
        char path[PATH_MAX + 1]; /* a name that is cut short is still too long to open */
        (void)snprintf(path, sizeof path, "%s.%d", name, party);
        trf_error cause = {0};
        trf_public_key recipient = trf_public_key_text(cluster->parties[party].public_key);
        writers->of[party] = trf_share_writer_open(path, sharing, party, recipient, &cause);
        if (!writers->of[party])
            return trf_fail(error, cause.status, "%s", cause.message);
    }
    return TRF_OK;
}

trf_status trf_share_writers_write(trf_share_writers *writers, const trf_share_block *block,
                                   size_t count, trf_error *error) {
    for (int party = 0; party < 3; party++)
        if (writers->of[party])
            TRF_TRY(trf_share_writer_write(writers->of[party], block->words[party],
                                           block->words[(party + 1) % 3], count, error));
    return TRF_OK;
}

trf_status trf_share_writers_commit(trf_share_writers *writers, trf_error *error) {
    for (int party = 0; party < 3; party++)
        if (writers->of[party])
            TRF_TRY(trf_share_writer_commit(writers->of[party], error));
    return TRF_OK;
}

void trf_share_writers_close(trf_share_writers *writers) {
    for (int party = 0; party < 3; party++)
        trf_share_writer_free(writers->of[party]);
    *writers = (trf_share_writers){0};
}
