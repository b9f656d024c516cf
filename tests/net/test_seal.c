/* Frames against the format that docs/network.md states, and their order. */
#include <sodium.h>
#include <string.h>

#include "net/seal.h"
#include "support/testing.h"

enum { PAYLOAD = 21, FRAME = PAYLOAD + 40 };
static const trf_sequence fresh = {.key = {9, 8, 7}};
static const uint8_t payload[PAYLOAD] = "twenty bytes and NUL";

static void seal_next(trf_seal *seal, trf_sequence *sequence, uint8_t frame[FRAME]) {
    trf_seal_start(seal, sequence, frame, (trf_label){.tag = 0x1122, .round = 3});
    trf_seal_write(seal, payload, 5);
    trf_seal_write(seal, payload + 5, PAYLOAD - 5);
    assert_int_equal(trf_seal_finish(seal), FRAME);
}

static void reference_frame(uint32_t number, uint8_t frame[FRAME]) {
    uint8_t header[8] = {number & 255, number >> 8 & 255, number >> 16};
    const uint8_t label[16] = {0x22, 0x11, [8] = 3};
    uint8_t nonce[12] = {header[0], header[1], header[2]}, aes_key[16];
    crypto_kdf_derive_from_key(aes_key, sizeof aes_key, number >> 16, "trfframe", fresh.key);
    memcpy(frame, header, sizeof header);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int bytes = 0;
    assert_true(EVP_EncryptInit_ex(cipher, EVP_aes_128_ocb(), NULL, aes_key, nonce) &&
                EVP_EncryptUpdate(cipher, NULL, &bytes, header, sizeof header) &&
                EVP_EncryptUpdate(cipher, frame + 8, &bytes, label, sizeof label) &&
                EVP_EncryptUpdate(cipher, frame + 24, &bytes, payload, PAYLOAD) &&
                EVP_EncryptFinal_ex(cipher, frame + 24 + bytes, &bytes) &&
                EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, 16, frame + 24 + PAYLOAD));
    EVP_CIPHER_CTX_free(cipher);
}

static void frames_follow_the_format_across_a_change_of_key(void **state) {
    (void)state;
    trf_seal out, in;
    trf_sequence sealing = fresh, opening = fresh;
    assert_true(trf_seal_init(&out, true) && trf_seal_init(&in, false));
    for (uint32_t number = 0; number < 65539; number++) {
        uint8_t frame[FRAME], expected[FRAME];
        seal_next(&out, &sealing, frame);
        if (number < 3 || number > 65533) {
            reference_frame(number, expected);
            assert_memory_equal(frame, expected, FRAME);
        }
        trf_label label;
        trf_cause cause = TRF_CAUSES;
        assert_true(trf_unseal_start(&in, &opening, frame, FRAME, &label, &cause));
        assert_true(label.tag == 0x1122 && label.round == 3);
        const uint8_t *opened = trf_unseal_finish(&in);
        assert_non_null(opened);
        assert_memory_equal(opened, payload, PAYLOAD);
    }
    trf_seal_free(&out);
    trf_seal_free(&in);
}

/* A seal keeps its cipher's key from frame to frame, and must see when another is due. */
static void any_seal_makes_the_same_frame_whatever_it_made_before(void **state) {
    (void)state;
    trf_seal seals[3];
    for (int i = 0; i < 3; i++)
        assert_true(trf_seal_init(&seals[i], true));
    trf_sequence sequence = fresh, other = {.key = {1}, .number = 65500};
    sequence.number = 65500;
    uint64_t seed = 3;
    for (uint32_t number = 65500; number < 65600; number++) {
        uint8_t frame[FRAME], expected[FRAME];
        seal_next(&seals[test_word(&seed) % 2], &other, frame);
        seal_next(&seals[test_word(&seed) % 3], &sequence, frame);
        reference_frame(number, expected);
        assert_memory_equal(frame, expected, FRAME);
    }
    for (int i = 0; i < 3; i++)
        trf_seal_free(&seals[i]);
}

static void a_frame_cannot_be_skipped_replayed_or_renumbered(void **state) {
    (void)state;
    uint8_t frames[3][FRAME];
    for (uint32_t number = 0; number < 3; number++)
        reference_frame(number, frames[number]);
    trf_seal in;
    trf_sequence opening = fresh;
    trf_label label;
    trf_cause cause = TRF_CAUSES;
    assert_true(trf_seal_init(&in, false));
    assert_false(trf_unseal_start(&in, &opening, frames[1], FRAME, &label, &cause));
    assert_int_equal(cause, TRF_CAUSE_LOST_FRAME);
    assert_true(trf_unseal_start(&in, &opening, frames[0], FRAME, &label, &cause) &&
                trf_unseal_finish(&in));
    assert_false(trf_unseal_start(&in, &opening, frames[0], FRAME, &label, &cause));
    assert_int_equal(cause, TRF_CAUSE_BAD_FRAME);
    frames[2][0] = 1;
    assert_true(trf_unseal_start(&in, &opening, frames[2], FRAME, &label, &cause));
    assert_null(trf_unseal_finish(&in));
    trf_seal_free(&in);
}

/* The cipher works on blocks of 16 bytes, and pieces end anywhere. */
static void a_frame_can_be_cut_anywhere_and_any_damage_is_seen(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int trial = 0; trial < 4000; trial++) {
        trf_seal out, in;
        trf_sequence sealing = fresh, opening = fresh;
        assert_true(trf_seal_init(&out, true) && trf_seal_init(&in, false));
        uint8_t sent[100], got[100], frame[100 + TRF_SEAL_OVERHEAD];
        size_t length = 1 + test_word(&seed) % 100, wanted = test_word(&seed) % (length + 1);
        for (size_t i = 0; i < length; i++)
            sent[i] = (uint8_t)test_word(&seed);
        trf_seal_start(&out, &sealing, frame, (trf_label){0});
        for (size_t at = 0, cut; at < length; at += cut) {
            cut = test_word(&seed) % (length - at + 1);
            trf_seal_write(&out, sent + at, cut);
        }
        assert_int_equal(trf_seal_finish(&out), length + TRF_SEAL_OVERHEAD);
        bool damaged = trial % 2;
        frame[8 + test_word(&seed) % (length + TRF_SEAL_OVERHEAD - 8)] ^= damaged;

        trf_label label;
        trf_cause cause;
        assert_true(
            trf_unseal_start(&in, &opening, frame, length + TRF_SEAL_OVERHEAD, &label, &cause));
        for (size_t at = 0, cut; at < wanted; at += cut) {
            cut = test_word(&seed) % (wanted - at + 1);
            trf_unseal_read(&in, got + at, cut);
        }
        const uint8_t *rest = trf_unseal_finish(&in);
        assert_int_equal(rest == NULL, damaged);
        if (rest) {
            memcpy(got + wanted, rest, length - wanted);
            assert_memory_equal(got, sent, length);
        }
        trf_seal_free(&out);
        trf_seal_free(&in);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_can_be_cut_anywhere_and_any_damage_is_seen),
        cmocka_unit_test(frames_follow_the_format_across_a_change_of_key),
        cmocka_unit_test(any_seal_makes_the_same_frame_whatever_it_made_before),
        cmocka_unit_test(a_frame_cannot_be_skipped_replayed_or_renumbered),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
