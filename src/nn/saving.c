/* A party's parameters as a share file. Its note holds a head, the attributes of each tensor, and
 * the caller's note. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "runtime/party.h"
#include "trefoil/shares.h"
#include "trefoil/train.h"

#define MAGIC "TRFPARAM"
enum { VERSION = 1 };

typedef struct head {
    char magic[8];
    uint32_t version, plain;
} head;

typedef struct attributes {
    double learning_rate_factor, l1, l2;
    uint8_t dtype, secret, frozen, no_clip, model_average, distributed, unused[2];
} attributes;

_Static_assert(sizeof(head) == 16 && sizeof(attributes) == 32, "they are stored as they are");

/* Gives all three parties a failure if one has had any, and leaves them in step. */
static trf_status settle(trf_party *party, const char *what) {
    trf_error own = party->error;
    int failed = -1;
    uint8_t statuses[3] = {0};
    statuses[party->number] = (uint8_t)own.status;
    trf_status told = trf_party_gather(party, statuses, 1);
    if (told && !own.status)
        return told;
    for (int from = 0; from < 3; from++)
        failed = statuses[from] ? from : failed;
    party->error = own;
    if (failed >= 0)
        trf_record(&party->error, TRF_ERROR_PEER, "party %d could not %s its parameters", failed,
                   what);
    return party->error.status;
}

/* ---- Saving ---- */

static attributes attributes_of(const trf_stored_parameter *parameter) {
    const trf_parameter_options *o = &parameter->options;
    return (attributes){o->learning_rate_factor, o->l1,     o->l2,      (uint8_t)o->dtype,
                        parameter->secret,       o->frozen, o->no_clip, o->model_average,
                        o->distributed,          {0}};
}

static trf_status describe(const trf_party *party, trf_arena *arena, const void *note,
                           size_t note_bytes, trf_sharing *sharing) {
    size_t most = party->store.count, count = 0;
    trf_shared_tensor *tensors = trf_arena_alloc(arena, most, sizeof *tensors);
    head *start = trf_arena_alloc(arena, 1, sizeof(head) + most * sizeof(attributes) + note_bytes);
    if (!tensors || !start)
        return TRF_ERROR_MEMORY;
    *start = (head){.version = VERSION, .plain = party->plain};
    memcpy(start->magic, MAGIC, sizeof start->magic);
    attributes *list = (attributes *)(start + 1);
    for (size_t i = 0; i < most; i++) {
        const trf_stored_parameter *p = party->store.items[i];
        if (p->ready) {
            tensors[count] = (trf_shared_tensor){p->name, p->shape, TRF_REAL, p->frac};
            list[count++] = attributes_of(p);
        }
    }
    if (!count)
        return trf_fail(arena->error, TRF_ERROR_INPUT, "the party holds no parameters to save");
    if (note_bytes)
        memcpy(list + count, note, note_bytes);
    sharing->tensors = tensors;
    sharing->tensor_count = count;
    sharing->note = start;
    sharing->note_bytes = sizeof(head) + count * sizeof(attributes) + note_bytes;
    return TRF_OK;
}

/* A public value v is stored as the sharing v + v - v, from which each party can read it. */
static void share_public(int party, uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        words[count + i] = party == 1 ? 0 - words[i] : words[i];
        words[i] = party == 2 ? 0 - words[i] : words[i];
    }
}

static void write_file(trf_party *party, const char *path, const trf_key *key,
                       const trf_sharing *sharing) {
    trf_error *error = &party->error;
    trf_share_writer *writer = trf_share_writer_open_own(path, sharing, party->number, key, error);
    trf_arena arena = {.error = error};
    for (size_t i = 0; i < sharing->tensor_count && !error->status; i++) {
        const trf_stored_parameter *p = trf_store_find(&party->store, sharing->tensors[i].name);
        size_t count = (size_t)trf_shape_count(p->shape);
        uint64_t *words = trf_arena_alloc(&arena, count, 2 * sizeof *words);
        if (words && !trf_store_read(party, p, words)) {
            if (!p->secret)
                share_public(party->number, words, count);
            error->status = trf_share_writer_write(writer, words, words + count, count, error);
        }
        trf_arena_free(&arena);
    }
    if (!error->status)
        error->status = trf_share_writer_commit(writer, error);
    trf_share_writer_free(writer);
}

static trf_status check_arguments(trf_party *party, const char *path, const trf_key *key,
                                  const void *note, size_t note_bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    if (!path || !key)
        return trf_fail(error, TRF_ERROR_INPUT, "a file of parameters needs a path and a key");
    if (note_bytes > (note ? TRF_MAX_PARAMETERS_NOTE : 0))
        return trf_fail(error, TRF_ERROR_INPUT, "the note must be given, and have at most %d bytes",
                        TRF_MAX_PARAMETERS_NOTE);
    return TRF_OK;
}

trf_status trf_parameters_save(trf_party *party, const char *path, const trf_key *key,
                               const void *note, size_t note_bytes) {
    TRF_TRY(check_arguments(party, path, key, note, note_bytes));
    trf_sharing sharing = {.size = sizeof sharing};
    TRF_TRY(trf_party_agree(party, "the note to save", note ? note : "", note_bytes));
    TRF_TRY(trf_party_common_random(party, sharing.id, sizeof sharing.id));
    trf_arena arena = {.error = &party->error};
    if (!describe(party, &arena, note, note_bytes, &sharing))
        write_file(party, path, key, &sharing);
    trf_arena_free(&arena);
    return settle(party, "save");
}

/* ---- Loading ---- */

static trf_stored_parameter parameter_in(const trf_sharing *sharing, size_t i) {
    attributes a;
    memcpy(&a, (const char *)sharing->note + sizeof(head) + i * sizeof a, sizeof a);
    const trf_shared_tensor *tensor = &sharing->tensors[i];
    return (trf_stored_parameter){
        (char *)tensor->name, tensor->shape, tensor->fraction_bits, a.secret,
        .options = *TRF_PARAMETER_OPTIONS(.dtype = (trf_dtype)a.dtype, .init = TRF_INIT_EXISTING,
                                          .frozen = a.frozen, .no_clip = a.no_clip,
                                          .model_average = a.model_average,
                                          .distributed = a.distributed, .l1 = a.l1, .l2 = a.l2,
                                          .learning_rate_factor = a.learning_rate_factor)};
}

/* Everything that can refuse a file, before any value changes. */
static trf_status check_file(trf_party *party, const char *path, trf_share_reader *reader,
                             size_t note_bytes) {
    trf_error *error = &party->error;
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    head start = {0};
    if (sharing->note_bytes >= sizeof start)
        memcpy(&start, sharing->note, sizeof start);
    if (memcmp(start.magic, MAGIC, sizeof start.magic) != 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s does not hold saved parameters", path);
    if (start.version != VERSION)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has parameters in format %" PRIu32 ", which needs a newer Trefoil",
                        path, start.version);
    if (start.plain != party->plain)
        return trf_fail(error, TRF_ERROR_INPUT, "%s was %s in plaintext mode", path,
                        start.plain ? "saved" : "not saved");
    if (trf_share_reader_party(reader) != party->number)
        return trf_fail(error, TRF_ERROR_INPUT, "%s holds the shares of party %d, not of party %d",
                        path, trf_share_reader_party(reader), party->number);
    if (sharing->note_bytes !=
        sizeof start + sharing->tensor_count * sizeof(attributes) + note_bytes)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no note of %zu bytes", path, note_bytes);
    TRF_TRY(trf_share_reader_verify(reader, error));
    for (size_t i = 0; i < sharing->tensor_count; i++) {
        trf_stored_parameter wanted = parameter_in(sharing, i), *parameter;
        if (trf_store_find(&party->store, wanted.name))
            TRF_TRY(trf_store_declare(party, &wanted, &parameter));
    }
    return TRF_OK;
}

static trf_status load_one(trf_party *party, trf_share_reader *reader, trf_arena *arena, size_t i) {
    trf_stored_parameter wanted = parameter_in(trf_share_reader_sharing(reader), i), *parameter;
    size_t count = (size_t)trf_shape_count(wanted.shape);
    uint64_t *words = trf_arena_alloc(arena, count, 2 * sizeof *words);
    if (!words)
        return TRF_ERROR_MEMORY;
    TRF_TRY(
        trf_share_reader_read(reader, wanted.name, 0, count, words, words + count, &party->error));
    if (!wanted.secret && party->number == 2)
        memcpy(words, words + count, count * sizeof *words);
    TRF_TRY(trf_store_declare(party, &wanted, &parameter));
    parameter->options = wanted.options;
    return trf_store_write(party, parameter, words);
}

static trf_status load_file(trf_party *party, trf_share_reader *reader, void *note,
                            size_t note_bytes) {
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    TRF_TRY(trf_party_agree(party, "which sharing the saved parameters are from", sharing->id,
                            sizeof sharing->id));
    trf_status status = TRF_OK;
    for (size_t i = 0; i < sharing->tensor_count && !status; i++) {
        trf_arena arena = {.error = &party->error};
        status = load_one(party, reader, &arena, i);
        trf_arena_free(&arena);
    }
    if (!status && note_bytes)
        memcpy(note, (const char *)sharing->note + sharing->note_bytes - note_bytes, note_bytes);
    return trf_party_end(party, status);
}

static trf_status load(trf_party *party, const char *path, const trf_key *key, void *note,
                       size_t note_bytes, bool only_authentic) {
    TRF_TRY(check_arguments(party, path, key, note, note_bytes));
    trf_share_reader *reader = trf_share_reader_open(path, key, &party->error);
    if (reader && only_authentic && !trf_share_reader_authentic(reader))
        trf_record(&party->error, TRF_ERROR_INPUT,
                   "%s is not authenticated: anyone with the public key could have made it", path);
    else if (reader)
        (void)check_file(party, path, reader, note_bytes);
    trf_status status = settle(party, "load");
    if (!status)
        status = load_file(party, reader, note, note_bytes);
    trf_share_reader_free(reader);
    return status;
}

trf_status trf_parameters_load(trf_party *party, const char *path, const trf_key *key, void *note,
                               size_t note_bytes) {
    return load(party, path, key, note, note_bytes, false);
}

trf_status trf_parameters_load_authentic(trf_party *party, const char *path, const trf_key *key,
                                         void *note, size_t note_bytes) {
    return load(party, path, key, note, note_bytes, true);
}
