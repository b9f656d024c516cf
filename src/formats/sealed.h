/* The envelope of a share file: a clear head, then a body that only one key opens, in chunks that
 * are authenticated one by one and so can be read in any order. docs/files.md has the layout. */
#ifndef TRF_FORMATS_SEALED_H
#define TRF_FORMATS_SEALED_H

#include <sodium.h>

#include "base/file.h"
#include "formats/input_file.h"
#include "net/cluster.h"

#define TRF_SEALED_CHUNK 16384
#define TRF_SEALED_TAG crypto_aead_chacha20poly1305_ietf_ABYTES

/* Anyone can write version 1 to a public key. Only the secret key's holder can write version 2.
 * Version 3 is sealed as 1 is, and its body ends with the overflow bit, which no reader may skip.
 */
typedef enum trf_sealed_version {
    TRF_SEALED_BY_ANYONE = 1,
    TRF_SEALED_BY_HOLDER = 2,
    TRF_SEALED_GUARDED = 3
} trf_sealed_version;

/* As it stands in the file: no field needs padding, and machines are little-endian. */
typedef struct trf_sealed_head {
    char magic[8];
    uint32_t version, party;
    uint8_t id[16];
    uint8_t recipient[TRF_KEY_BYTES];
    uint64_t body_bytes;
    /* Versions 1 and 3: the file's key in a sealed box. Version 2: random, and the key is derived.
     */
    uint8_t boxed_key[crypto_box_SEALBYTES + crypto_aead_chacha20poly1305_ietf_KEYBYTES];
    uint8_t checksum[16];
} trf_sealed_head;

/* Start either kind as {0}, and close it whatever happens. */
typedef struct trf_sealer {
    trf_draft draft;
    trf_sealed_head head;
    uint64_t written;
    uint8_t key[crypto_aead_chacha20poly1305_ietf_KEYBYTES];
    uint8_t chunk[TRF_SEALED_CHUNK + TRF_SEALED_TAG];
} trf_sealer;

typedef struct trf_unsealer {
    trf_input_file source;
    trf_sealed_head head;
    uint64_t held; /* one more than the number of the chunk in `chunk`, or 0 */
    uint8_t key[crypto_aead_chacha20poly1305_ietf_KEYBYTES];
    uint8_t chunk[TRF_SEALED_CHUNK + TRF_SEALED_TAG];
} trf_unsealer;

trf_status trf_sodium_start(trf_error *error);

/* Who can open a new file. */
typedef struct trf_sealing {
    trf_sealed_version version;
    trf_public_key recipient;
    const trf_key *own; /* the recipient's secret key, for version 2 */
} trf_sealing;

trf_status trf_sealer_open(trf_sealer *sealer, const char *path, int party, const uint8_t id[16],
                           uint64_t body_bytes, trf_sealing sealing, trf_error *error);

/* The caller keeps within `body_bytes`. Its last byte flushes the file, so that a full disk shows
 * here, before any file of a sharing has replaced an older one. A failure removes the draft. */
trf_status trf_sealer_write(trf_sealer *sealer, const void *data, size_t bytes, trf_error *error);
void trf_sealer_close(trf_sealer *sealer);

/* Without a key, it reads and checks the head alone. */
trf_status trf_unsealer_open(trf_unsealer *unsealer, const char *path, const trf_key *key,
                             trf_error *error);

/* The caller keeps within the body. */
trf_status trf_unsealer_read(trf_unsealer *unsealer, uint64_t offset, void *data, size_t bytes,
                             trf_error *error);
void trf_unsealer_close(trf_unsealer *unsealer);

#endif
