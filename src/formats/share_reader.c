#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/sealed.h"
#include "formats/share_file.h"
#include "formats/share_list.h"

struct trf_share_reader {
    trf_arena arena;
    trf_share_list list;
    uint64_t shares_offset;
    trf_unsealer unsealer;
    trf_share_pair overflow; /* if the file is guarded */
    trf_share_pair pairs[TRF_SHARE_BLOCK];
};

trf_status trf_share_file_inspect(const char *path, int *party, trf_public_key *recipient,
                                  trf_error *error) {
    trf_unsealer unsealer = {0};
    trf_status status = trf_unsealer_open(&unsealer, path, NULL, error);
    if (status == TRF_OK) {
        *party = (int)unsealer.head.party;
        *recipient = trf_public_key_text(unsealer.head.recipient);
    }
    trf_unsealer_close(&unsealer);
    return status;
}

static bool is_guarded(const trf_share_reader *reader) {
    return reader->unsealer.head.version == TRF_SEALED_GUARDED;
}

static trf_status start(trf_share_reader *reader, const char *path, const trf_key *key,
                        trf_error *error) {
    if (!key)
        return trf_fail(error, TRF_ERROR_INPUT, "%s cannot be opened without a key", path);
    trf_unsealer *unsealer = &reader->unsealer;
    TRF_TRY(trf_unsealer_open(unsealer, path, key, error));
    uint64_t body_bytes = unsealer->head.body_bytes;
    uint32_t list_bytes = 0;
    if (body_bytes >= sizeof list_bytes)
        TRF_TRY(trf_unsealer_read(unsealer, 0, &list_bytes, sizeof list_bytes, error));
    reader->shares_offset = sizeof list_bytes + list_bytes;
    if (list_bytes > TRF_MAX_SHARE_LIST_BYTES || reader->shares_offset > body_bytes)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is damaged: its list of tensors is too long",
                        path);
    reader->arena.error = error;
    uint8_t *stored = trf_arena_alloc(&reader->arena, list_bytes, 1);
    if (!stored)
        return TRF_ERROR_MEMORY;
    TRF_TRY(trf_unsealer_read(unsealer, sizeof list_bytes, stored, list_bytes, error));
    TRF_TRY(trf_share_list_parse(stored, list_bytes, path, &reader->arena, &reader->list));
    memcpy(reader->list.sharing.id, unsealer->head.id, sizeof unsealer->head.id);
    uint64_t elements = reader->list.elements + is_guarded(reader);
    if (body_bytes - reader->shares_offset != elements * sizeof(trf_share_pair))
        return trf_fail(error, TRF_ERROR_INPUT, "%s is damaged: its shares do not fit its tensors",
                        path);
    if (!is_guarded(reader))
        return TRF_OK;
    return trf_unsealer_read(unsealer, body_bytes - sizeof reader->overflow, &reader->overflow,
                             sizeof reader->overflow, error);
}

trf_share_reader *trf_share_reader_open(const char *path, const trf_key *key, trf_error *error) {
    trf_share_reader *reader = calloc(1, sizeof *reader);
    if ((reader ? start(reader, path, key, error) : trf_fail_memory(error)) == TRF_OK)
        return reader;
    trf_share_reader_free(reader);
    return NULL;
}

void trf_share_reader_free(trf_share_reader *reader) {
    if (!reader)
        return;
    trf_arena_free(&reader->arena);
    trf_unsealer_close(&reader->unsealer);
    trf_free_secret(reader, sizeof *reader);
}

const trf_sharing *trf_share_reader_sharing(const trf_share_reader *reader) {
    return &reader->list.sharing;
}

int trf_share_reader_party(const trf_share_reader *reader) {
    return (int)reader->unsealer.head.party;
}

bool trf_share_reader_authentic(const trf_share_reader *reader) {
    return reader->unsealer.head.version == TRF_SEALED_BY_HOLDER;
}

bool trf_share_reader_overflow(const trf_share_reader *reader, uint64_t *first, uint64_t *second) {
    if (first)
        *first = reader->overflow.first;
    if (second)
        *second = reader->overflow.second;
    return is_guarded(reader);
}

const char *trf_share_reader_path(const trf_share_reader *reader) {
    return reader->unsealer.source.path;
}

static const trf_share_entry *find(const trf_share_reader *reader, const char *name,
                                   trf_error *error) {
    const trf_sharing *sharing = &reader->list.sharing;
    const trf_share_entry *entry = name ? trf_share_list_find(&reader->list, name)
                                   : sharing->tensor_count == 1 ? reader->list.by_name
                                                                : NULL;
    if (!entry && name)
        trf_record(error, TRF_ERROR_INPUT, "%s has no tensor named '%s'",
                   trf_share_reader_path(reader), name);
    else if (!entry)
        trf_record(error, TRF_ERROR_INPUT, "%s holds %zu tensors: name one, such as '%s'",
                   trf_share_reader_path(reader), sharing->tensor_count, sharing->tensors[0].name);
    return entry;
}

const trf_shared_tensor *trf_share_reader_find(const trf_share_reader *reader, const char *name,
                                               trf_error *error) {
    const trf_share_entry *entry = find(reader, name, error);
    return entry ? entry->tensor : NULL;
}

trf_status trf_share_reader_read(trf_share_reader *reader, const char *name, int64_t start,
                                 size_t count, uint64_t *first, uint64_t *second,
                                 trf_error *error) {
    const trf_share_entry *entry = find(reader, name, error);
    if (!entry)
        return TRF_ERROR_INPUT;
    int64_t present = trf_shape_count(entry->tensor->shape);
    if (start < 0 || start > present || count > (size_t)(present - start))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: '%s' has %" PRId64 " elements: cannot read %zu from %" PRId64 " on",
                        trf_share_reader_path(reader), entry->tensor->name, present, count, start);
    TRF_TRY(trf_input_file_unchanged(&reader->unsealer.source, error)); /* a chunk may be held */
    for (size_t done = 0; done < count; done += TRF_SHARE_BLOCK) {
        size_t step = trf_share_step(count - done);
        uint64_t element = entry->start + (uint64_t)start + done;
        TRF_TRY(trf_unsealer_read(&reader->unsealer,
                                  reader->shares_offset + element * sizeof *reader->pairs,
                                  reader->pairs, step * sizeof *reader->pairs, error));
        for (size_t i = 0; i < step; i++) {
            first[done + i] = reader->pairs[i].first;
            second[done + i] = reader->pairs[i].second;
        }
    }
    return TRF_OK;
}

/* Reads the whole body, and hands it to `copy` unless that is NULL. */
static trf_status read_body(trf_share_reader *reader, trf_sealer *copy, trf_error *error) {
    uint64_t body_bytes = reader->unsealer.head.body_bytes, most = sizeof reader->pairs;
    for (uint64_t done = 0; done < body_bytes; done += most) {
        size_t step = body_bytes - done < most ? body_bytes - done : most;
        TRF_TRY(trf_unsealer_read(&reader->unsealer, done, reader->pairs, step, error));
        if (copy)
            TRF_TRY(trf_sealer_write(copy, reader->pairs, step, error));
    }
    return copy ? trf_draft_commit(&copy->draft, error) : TRF_OK;
}

trf_status trf_share_reader_verify(trf_share_reader *reader, trf_error *error) {
    return read_body(reader, NULL, error);
}

trf_status trf_share_reseal(trf_share_reader *reader, const char *path, trf_public_key recipient,
                            trf_error *error) {
    const trf_sealed_head *head = &reader->unsealer.head;
    trf_sealing sealing = {is_guarded(reader) ? TRF_SEALED_GUARDED : TRF_SEALED_BY_ANYONE,
                           recipient, NULL};
    trf_sealer sealer = {0};
    trf_status status = trf_sealer_open(&sealer, path, (int)head->party, head->id, head->body_bytes,
                                        sealing, error);
    if (status == TRF_OK)
        status = read_body(reader, &sealer, error);
    trf_sealer_close(&sealer);
    return status;
}
