#include "net/seal.h"

#include <sodium.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"
#include "net/wire.h"

enum { NUMBER_BYTES = 8, MAC_BYTES = 16, NONCE_BYTES = 12, AES_KEY_BYTES = 16, BLOCK_BYTES = 16 };

/* The label fills one block, so that it can be opened before any of the payload. */
enum { LABEL_BYTES = BLOCK_BYTES };

/* Training can send terabytes, more than one AES key should seal. This is at most 16 GiB. */
#define FRAMES_A_KEY ((uint64_t)1 << 16)

trf_status trf_seal_check_cipher(trf_error *error) {
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (!context)
        return trf_fail_memory(error);
    bool offered = EVP_EncryptInit_ex(context, EVP_aes_128_ocb(), NULL, NULL, NULL) == 1;
    EVP_CIPHER_CTX_free(context);
    if (offered)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_SYSTEM,
                    "OpenSSL does not offer AES-128-OCB, which protects the parties' traffic. In "
                    "FIPS mode it never does, and parties cannot connect: check this host's "
                    "OpenSSL configuration");
}

bool trf_seal_init(trf_seal *seal, bool sealing) {
    *seal = (trf_seal){.cipher = EVP_CIPHER_CTX_new()};
    return seal->cipher &&
           EVP_CipherInit_ex(seal->cipher, EVP_aes_128_ocb(), NULL, NULL, NULL, sealing) == 1;
}

void trf_seal_free(trf_seal *seal) {
    EVP_CIPHER_CTX_free(seal->cipher);
    sodium_memzero(seal, sizeof *seal);
}

/* With `to` NULL, the bytes are only authenticated. OpenSSL writes whole blocks, whose length it
 * returns, and keeps the rest for the next call. */
static size_t update(trf_seal *seal, uint8_t *to, const uint8_t *from, size_t bytes) {
    int written = 0;
    if (bytes)
        seal->failed |= EVP_CipherUpdate(seal->cipher, to, &written, from, (int)bytes) != 1;
    return (size_t)written;
}

static bool has_key_for(const trf_seal *seal, const trf_sequence *sequence) {
    return seal->keyed && seal->last.number / FRAMES_A_KEY == sequence->number / FRAMES_A_KEY &&
           !sodium_memcmp(seal->last.key, sequence->key, TRF_SEAL_KEY_BYTES);
}

static void begin(trf_seal *seal, trf_sequence *sequence, uint8_t *frame) {
    uint8_t nonce[NONCE_BYTES] = {0}, key[AES_KEY_BYTES];
    trf_put_number(nonce, sequence->number, 8);
    bool rekey = !has_key_for(seal, sequence);
    if (rekey)
        crypto_kdf_derive_from_key(key, sizeof key, sequence->number / FRAMES_A_KEY, "trfframe",
                                   sequence->key);
    seal->failed |= EVP_CipherInit_ex(seal->cipher, NULL, NULL, rekey ? key : NULL, nonce, -1) != 1;
    sodium_memzero(key, sizeof key);
    update(seal, NULL, frame, NUMBER_BYTES);
    seal->keyed = true;
    seal->last = *sequence;
    sequence->number++;
    seal->frame = frame;
    seal->at = seal->opened = frame + NUMBER_BYTES;
}

void trf_seal_start(trf_seal *seal, trf_sequence *sequence, uint8_t *frame, trf_label label) {
    trf_put_number(frame, sequence->number, NUMBER_BYTES);
    begin(seal, sequence, frame);
    uint8_t block[LABEL_BYTES];
    trf_put_number(trf_put_number(block, label.tag, 8), label.round, 8);
    trf_seal_write(seal, block, sizeof block);
}

void trf_seal_write(trf_seal *seal, const void *data, size_t bytes) {
    seal->at += update(seal, seal->at, data, bytes);
}

size_t trf_seal_finish(trf_seal *seal) {
    int written = 0;
    seal->failed |= EVP_CipherFinal_ex(seal->cipher, seal->at, &written) != 1;
    seal->at += written;
    seal->failed |=
        EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_AEAD_GET_TAG, MAC_BYTES, seal->at) != 1;
    return seal->failed ? 0 : (size_t)(seal->at - seal->frame) + MAC_BYTES;
}

trf_status trf_seal_fail(trf_error *error) {
    return trf_fail(error, TRF_ERROR_SYSTEM, "OpenSSL could not seal a frame");
}

bool trf_unseal_start(trf_seal *seal, trf_sequence *sequence, uint8_t *frame, size_t bytes,
                      trf_label *label, trf_cause *cause) {
    *cause = TRF_CAUSE_BAD_FRAME;
    if (bytes <= TRF_SEAL_OVERHEAD || bytes > TRF_SEAL_OVERHEAD + TRF_FRAME_BYTES)
        return false;
    uint64_t number =
        trf_cursor_number(&(trf_cursor){.next = frame, .left = NUMBER_BYTES}, NUMBER_BYTES);
    if (number > sequence->number)
        *cause = TRF_CAUSE_LOST_FRAME;
    if (number != sequence->number)
        return false;
    seal->mac = frame + bytes - MAC_BYTES;
    begin(seal, sequence, frame);
    uint8_t block[LABEL_BYTES] = {0};
    trf_unseal_read(seal, block, sizeof block);
    trf_cursor opened = {.next = block, .left = sizeof block};
    label->tag = trf_cursor_number(&opened, 8);
    label->round = trf_cursor_number(&opened, 8);
    return true;
}

/* Decrypts in place what is left, which OpenSSL completes only when it checks the MAC. */
static void open_to_end(trf_seal *seal) {
    if (!seal->mac)
        return;
    int written = 0;
    uint8_t *last =
        seal->opened + update(seal, seal->opened, seal->opened, (size_t)(seal->mac - seal->opened));
    seal->failed |=
        EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_AEAD_SET_TAG, MAC_BYTES, seal->mac) != 1 ||
        EVP_CipherFinal_ex(seal->cipher, last, &written) != 1;
    seal->opened = seal->mac;
    seal->mac = NULL;
}

/* Copies up to `bytes` of what has been decrypted in place. */
static size_t take_opened(trf_seal *seal, uint8_t *to, size_t bytes) {
    size_t ready = (size_t)(seal->opened - seal->at), taken = ready < bytes ? ready : bytes;
    memcpy(to, seal->at, taken);
    seal->at += taken;
    return taken;
}

/* Whole blocks go straight to the reader. One that two reads share is decrypted in place. */
void trf_unseal_read(trf_seal *seal, void *data, size_t bytes) {
    size_t done = take_opened(seal, data, bytes),
           whole = (bytes - done) / BLOCK_BYTES * BLOCK_BYTES;
    update(seal, (uint8_t *)data + done, seal->at, whole);
    seal->at += whole;
    seal->opened += whole;
    done += whole;
    if (done == bytes)
        return;
    if (seal->mac - seal->opened > BLOCK_BYTES) {
        update(seal, seal->opened, seal->opened, BLOCK_BYTES);
        seal->opened += BLOCK_BYTES;
    } else {
        open_to_end(seal);
    }
    take_opened(seal, (uint8_t *)data + done, bytes - done);
}

const uint8_t *trf_unseal_finish(trf_seal *seal) {
    open_to_end(seal);
    return seal->failed ? NULL : seal->at;
}
