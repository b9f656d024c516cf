/* Each file has a key of its own, so a chunk's number can be its nonce, which pins it to its
 * place. The head's checksum is every chunk's associated data, which pins the party, the sharing
 * and the length. */
#include "formats/sealed.h"

#include <inttypes.h>
#include <string.h>

#include "trefoil/shares.h"

#define MAGIC "TRFSHARE"

/* What a key that is derived from a party's secret key is for. */
enum { FILE_KEYS = 1, TAGS = 2 };

_Static_assert(sizeof(trf_sealed_head) == 168, "the head has no padding");

typedef struct nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
} nonce;

static nonce nonce_of(uint64_t chunk) {
    nonce n = {{0}};
    memcpy(n.bytes, &chunk, sizeof chunk);
    return n;
}

static void checksum_of(const trf_sealed_head *head, uint8_t checksum[16]) {
    crypto_generichash(checksum, sizeof head->checksum, (const uint8_t *)head,
                       offsetof(trf_sealed_head, checksum), NULL, 0);
}

static void keyed_hash(const trf_key *key, uint64_t purpose, const void *data, size_t bytes,
                       uint8_t *hash, size_t hash_bytes) {
    uint8_t derived[crypto_generichash_KEYBYTES];
    _Static_assert(sizeof key->secret_key == crypto_kdf_KEYBYTES, "it is the master key");
    crypto_kdf_derive_from_key(derived, sizeof derived, purpose, MAGIC, key->secret_key);
    crypto_generichash(hash, hash_bytes, data, bytes, derived, sizeof derived);
    sodium_memzero(derived, sizeof derived);
}

void trf_key_tag(const trf_key *key, const void *data, size_t bytes, uint8_t tag[16]) {
    keyed_hash(key, TAGS, data, bytes, tag, 16);
}

static void derive_file_key(const trf_key *key, const trf_sealed_head *head, uint8_t *file_key) {
    keyed_hash(key, FILE_KEYS, head, offsetof(trf_sealed_head, checksum), file_key,
               crypto_aead_chacha20poly1305_ietf_KEYBYTES);
}

trf_status trf_sodium_start(trf_error *error) {
    return sodium_init() < 0 ? trf_fail(error, TRF_ERROR_SYSTEM, "libsodium cannot start") : TRF_OK;
}

trf_status trf_sealer_open(trf_sealer *sealer, const char *path, int party, const uint8_t id[16],
                           uint64_t body_bytes, trf_sealing sealing, trf_error *error) {
    trf_public_key recipient = sealing.recipient;
    const trf_key *own = sealing.own;
    TRF_TRY(trf_sodium_start(error));
    trf_sealed_head *head = &sealer->head;
    *head = (trf_sealed_head){
        .version = sealing.version, .party = (uint32_t)party, .body_bytes = body_bytes};
    memcpy(head->magic, MAGIC, sizeof head->magic);
    memcpy(head->id, id, sizeof head->id);
    recipient.text[sizeof recipient.text - 1] = '\0';
    const char *problem = trf_public_key_parse(recipient.text, head->recipient);
    if (own) {
        randombytes_buf(head->boxed_key, sizeof head->boxed_key);
        derive_file_key(own, head, sealer->key);
    } else {
        crypto_aead_chacha20poly1305_ietf_keygen(sealer->key);
    }
    if (problem || (!own && crypto_box_seal(head->boxed_key, sealer->key, sizeof sealer->key,
                                            head->recipient)))
        return trf_fail(error, TRF_ERROR_INPUT, "cannot seal %s: the recipient's public key %s",
                        path, problem ? problem : "is not usable");
    checksum_of(head, head->checksum);
    TRF_TRY(trf_draft_open(&sealer->draft, path, 0666, error));
    (void)fwrite(head, sizeof *head, 1, sealer->draft.stream);
    return TRF_OK;
}

trf_status trf_sealer_write(trf_sealer *sealer, const void *data, size_t bytes, trf_error *error) {
    FILE *stream = sealer->draft.stream;
    for (size_t done = 0; done < bytes;) {
        uint64_t chunk = sealer->written / TRF_SEALED_CHUNK;
        size_t used = sealer->written % TRF_SEALED_CHUNK, room = TRF_SEALED_CHUNK - used;
        size_t step = bytes - done < room ? bytes - done : room;
        memcpy(sealer->chunk + used, (const uint8_t *)data + done, step);
        done += step;
        sealer->written += step;
        if (step == room || sealer->written == sealer->head.body_bytes) {
            crypto_aead_chacha20poly1305_ietf_encrypt(
                sealer->chunk, NULL, sealer->chunk, used + step, sealer->head.checksum,
                sizeof sealer->head.checksum, NULL, nonce_of(chunk).bytes, sealer->key);
            (void)fwrite(sealer->chunk, 1, used + step + TRF_SEALED_TAG, stream);
        }
    }
    if (sealer->written == sealer->head.body_bytes)
        (void)fflush(stream);
    /* After a failed write, the commit says why and removes the draft. */
    return ferror(stream) ? trf_draft_commit(&sealer->draft, error) : TRF_OK;
}

void trf_sealer_close(trf_sealer *sealer) {
    trf_draft_abandon(&sealer->draft);
    sodium_memzero(sealer, sizeof *sealer);
}

static trf_status check_length(const trf_input_file *source, uint64_t body_bytes,
                               trf_error *error) {
    uint64_t chunks = body_bytes / TRF_SEALED_CHUNK + (body_bytes % TRF_SEALED_CHUNK != 0);
    uint64_t expected = sizeof(trf_sealed_head) + body_bytes + chunks * TRF_SEALED_TAG;
    if (source->size == expected && body_bytes < source->size)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT,
                    "%s is %s: it has %" PRIu64 " bytes instead of %" PRIu64, source->path,
                    source->size < expected ? "truncated" : "damaged", source->size, expected);
}

static trf_status read_head(const trf_input_file *source, trf_sealed_head *head, trf_error *error) {
    size_t bytes = source->size < sizeof *head ? source->size : sizeof *head;
    TRF_TRY(trf_input_file_read(source, 0, head, bytes, error));
    if (memcmp(head->magic, MAGIC, sizeof head->magic) != 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is not a share file", source->path);
    if (head->version > TRF_SEALED_GUARDED)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has format version %" PRIu32 ", but this Trefoil reads only up to %d; "
                        "it needs a newer one",
                        source->path, head->version, TRF_SEALED_GUARDED);
    if (bytes < sizeof *head)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is truncated: it has only %zu bytes",
                        source->path, bytes);
    uint8_t checksum[sizeof head->checksum];
    checksum_of(head, checksum);
    if (memcmp(checksum, head->checksum, sizeof checksum) != 0 || !head->version || head->party > 2)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is damaged in its first %zu bytes",
                        source->path, bytes);
    return check_length(source, head->body_bytes, error);
}

trf_status trf_unsealer_open(trf_unsealer *unsealer, const char *path, const trf_key *key,
                             trf_error *error) {
    const trf_sealed_head *head = &unsealer->head;
    TRF_TRY(trf_sodium_start(error));
    TRF_TRY(trf_input_file_open(&unsealer->source, path, error));
    TRF_TRY(read_head(&unsealer->source, &unsealer->head, error));
    if (!key)
        return TRF_OK;
    if (memcmp(head->recipient, key->public_key, TRF_KEY_BYTES) != 0)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "wrong key for %s: it holds party %" PRIu32 "'s shares, sealed to %s", path,
                        head->party, trf_public_key_text(head->recipient).text);
    if (head->version == TRF_SEALED_BY_HOLDER)
        derive_file_key(key, head, unsealer->key);
    else if (crypto_box_seal_open(unsealer->key, head->boxed_key, sizeof head->boxed_key,
                                  key->public_key, key->secret_key))
        return trf_fail(error, TRF_ERROR_INPUT, "%s is damaged: its seal does not open", path);
    return TRF_OK;
}

static trf_status hold_chunk(trf_unsealer *unsealer, uint64_t chunk, trf_error *error) {
    if (unsealer->held == chunk + 1)
        return TRF_OK;
    unsealer->held = 0;
    const trf_sealed_head *head = &unsealer->head;
    uint64_t left = head->body_bytes - chunk * TRF_SEALED_CHUNK;
    size_t bytes = (left < TRF_SEALED_CHUNK ? left : TRF_SEALED_CHUNK) + TRF_SEALED_TAG;
    uint64_t offset = sizeof *head + chunk * sizeof unsealer->chunk;
    TRF_TRY(trf_input_file_read(&unsealer->source, offset, unsealer->chunk, bytes, error));
    if (crypto_aead_chacha20poly1305_ietf_decrypt(unsealer->chunk, NULL, NULL, unsealer->chunk,
                                                  bytes, head->checksum, sizeof head->checksum,
                                                  nonce_of(chunk).bytes, unsealer->key))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is damaged between bytes %" PRIu64 " and %" PRIu64,
                        unsealer->source.path, offset, offset + bytes);
    unsealer->held = chunk + 1;
    return TRF_OK;
}

trf_status trf_unsealer_read(trf_unsealer *unsealer, uint64_t offset, void *data, size_t bytes,
                             trf_error *error) {
    for (size_t done = 0; done < bytes;) {
        TRF_TRY(hold_chunk(unsealer, (offset + done) / TRF_SEALED_CHUNK, error));
        size_t skipped = (offset + done) % TRF_SEALED_CHUNK, left = TRF_SEALED_CHUNK - skipped;
        size_t step = bytes - done < left ? bytes - done : left;
        memcpy((uint8_t *)data + done, unsealer->chunk + skipped, step);
        done += step;
    }
    return TRF_OK;
}

void trf_unsealer_close(trf_unsealer *unsealer) {
    trf_input_file_close(&unsealer->source);
    sodium_memzero(unsealer, sizeof *unsealer);
}
