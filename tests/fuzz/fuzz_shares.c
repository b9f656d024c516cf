/* Anyone who knows a party's public key can seal a file to it, so what lies behind the checksum and
 * the seal is fuzzed too: an input that starts as a share file is tried as it is and with its
 * checksum put right, and any other is sealed first. */
#include <stdlib.h>
#include <string.h>

#include "formats/sealed.h"
#include "fuzz/scratch.h"
#include "trefoil/shares.h"

static const trf_key *test_key(void) {
    static trf_key *key;
    void *text = NULL;
    size_t bytes = 0;
    if (!key && trf_read_file(SOURCE_DIR "/tests/formats/fixtures/test-key.txt", 4096, &text,
                              &bytes, NULL) == TRF_OK)
        key = trf_key_load(fuzz_file(".key", text, bytes), NULL);
    free(text);
    fuzz_require(key != NULL);
    return key;
}

/* A file that opens and verifies must give every element of every tensor. */
static void read_all(const char *path, const trf_key *key) {
    trf_error error = {0};
    trf_share_reader *reader = trf_share_reader_open(path, key, &error);
    bool sound = reader && trf_share_reader_verify(reader, &error) == TRF_OK;
    fuzz_require(error.status == (sound ? TRF_OK : TRF_ERROR_INPUT));
    for (size_t i = 0; sound && i < trf_share_reader_sharing(reader)->tensor_count; i++) {
        const trf_shared_tensor *tensor = &trf_share_reader_sharing(reader)->tensors[i];
        fuzz_require(trf_share_reader_find(reader, tensor->name, &error) == tensor);
        size_t count = (size_t)trf_shape_count(tensor->shape);
        uint64_t *words = calloc(count, 2 * sizeof *words);
        fuzz_require(trf_share_reader_read(reader, tensor->name, 0, count, words, words + count,
                                           &error) == TRF_OK);
        free(words);
    }
    trf_share_reader_free(reader);
}

static void read_as_file(const uint8_t *data, size_t size, const trf_key *key) {
    read_all(fuzz_file(".0", data, size), key);
    if (size < sizeof(trf_sealed_head))
        return;
    uint8_t *copy = memcpy(malloc(size), data, size);
    size_t checked = offsetof(trf_sealed_head, checksum);
    crypto_generichash(copy + checked, sizeof(trf_sealed_head) - checked, data, checked, NULL, 0);
    read_all(fuzz_file(".0", copy, size), key);
    free(copy);
}

static void read_as_body(const uint8_t *data, size_t size, const trf_key *key,
                         trf_sealed_version version) {
    trf_sealer sealer = {0};
    const char *path = fuzz_file(".0", "", 0);
    fuzz_require(trf_sealer_open(&sealer, path, 0, (uint8_t[16]){0}, size,
                                 (trf_sealing){version, trf_key_public(key), NULL},
                                 NULL) == TRF_OK &&
                 trf_sealer_write(&sealer, data, size, NULL) == TRF_OK &&
                 trf_draft_commit(&sealer.draft, NULL) == TRF_OK);
    read_all(path, key);
    trf_sealer_close(&sealer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= 3 && memcmp(data, "TRF", 3) == 0) {
        read_as_file(data, size, test_key());
    } else {
        read_as_body(data, size, test_key(), TRF_SEALED_BY_ANYONE);
        read_as_body(data, size, test_key(), TRF_SEALED_GUARDED);
    }
    return 0;
}
