/* Frames under AES-128-OCB, which OpenSSL 3.0 runs twice as fast as GCM. A frame is
 * its number (8 bytes, authenticated); its tag, its round (8 bytes each) and its payload, all
 * encrypted; and a 16-byte MAC. The nonce is the number. */
#ifndef TRF_NET_SEAL_H
#define TRF_NET_SEAL_H

#include <openssl/evp.h>

#include "net/transport.h"

#define TRF_SEAL_KEY_BYTES 32
#define TRF_SEAL_OVERHEAD 40U

/* The frames of one direction of one connection. Each takes the next number as it is started. */
typedef struct trf_sequence {
    uint8_t key[TRF_SEAL_KEY_BYTES];
    uint64_t number;
} trf_sequence;

/* Works on one frame at a time, of any sequence. Once the frame is started it no longer touches
 * that, so several threads can each go on with a frame of their own. */
typedef struct trf_seal {
    EVP_CIPHER_CTX *cipher;
    bool keyed;
    trf_sequence last;   /* as it was for the last frame, whose AES key the cipher has */
    uint8_t *frame, *at; /* the frame in hand, and the place reached */
    uint8_t *opened,
        *mac;    /* when opening: the end of what is decrypted, and the MAC until checked */
    bool failed; /* it stays set, so that one check at a frame's end is enough */
} trf_seal;

/* Fails unless OpenSSL offers the cipher. */
trf_status trf_seal_check_cipher(trf_error *error);

/* False without memory or that cipher. Free a seal either way; a zeroed one may be freed too. */
bool trf_seal_init(trf_seal *seal, bool sealing);
void trf_seal_free(trf_seal *seal);

/* `frame` has room for the payload and the overhead. Finishing gives its length, or 0 on failure.
 */
void trf_seal_start(trf_seal *seal, trf_sequence *sequence, uint8_t *frame, trf_label label);
void trf_seal_write(trf_seal *seal, const void *data, size_t bytes);
size_t trf_seal_finish(trf_seal *seal);

/* Records that failure. */
trf_status trf_seal_fail(trf_error *error);

/* Takes a frame as it came. False, with the cause, if it is malformed or not the next in turn. */
bool trf_unseal_start(trf_seal *seal, trf_sequence *sequence, uint8_t *frame, size_t bytes,
                      trf_label *label, trf_cause *cause);

/* The reads of one frame add up to at most its payload. */
void trf_unseal_read(trf_seal *seal, void *data, size_t bytes);

/* Decrypts the unread payload in place and returns it, or NULL unless the frame is authentic. */
const uint8_t *trf_unseal_finish(trf_seal *seal);

#endif
