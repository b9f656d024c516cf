/* Key pairs and their files. Either half is one line: "trefoil-KIND-VERSION-", then the key and
 * the first four bytes of its BLAKE2b-256 hash in URL-safe base64. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"
#include "net/cluster.h"

#define PUBLIC_PREFIX "trefoil-public-"
#define SECRET_PREFIX "trefoil-secret-"
#define VERSION "1-"
#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

enum { CHECK_BYTES = 4, LINE_BYTES = sizeof(trf_public_key), MAX_FILE_BYTES = 4096 };

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void encode(const char *prefix, const uint8_t *key, char line[LINE_BYTES]) {
    uint8_t raw[TRF_KEY_BYTES + crypto_generichash_BYTES];
    memcpy(raw, key, TRF_KEY_BYTES);
    crypto_generichash(raw + TRF_KEY_BYTES, crypto_generichash_BYTES, key, TRF_KEY_BYTES, NULL, 0);
    size_t used = (size_t)snprintf(line, LINE_BYTES, "%s" VERSION, prefix);
    sodium_bin2base64(line + used, LINE_BYTES - used, raw, TRF_KEY_BYTES + CHECK_BYTES, BASE64);
    sodium_memzero(raw, sizeof raw);
}

/* Reads what follows the prefix. */
static const char *decode(const char *text, uint8_t *key) {
    if (!starts_with(text, VERSION))
        return "is in a format that needs a newer version of Trefoil";
    text += strlen(VERSION);
    uint8_t raw[TRF_KEY_BYTES + CHECK_BYTES] = {0}, hash[crypto_generichash_BYTES];
    size_t bytes = 0;
    int failed =
        sodium_base642bin(raw, sizeof raw, text, strlen(text), BLANKS, &bytes, NULL, BASE64);
    crypto_generichash(hash, sizeof hash, raw, TRF_KEY_BYTES, NULL, 0);
    bool whole = !failed && bytes == sizeof raw &&
                 sodium_memcmp(hash, raw + TRF_KEY_BYTES, CHECK_BYTES) == 0;
    memcpy(key, raw, TRF_KEY_BYTES);
    sodium_memzero(raw, sizeof raw);
    return whole ? NULL : "is damaged: a character is wrong, missing or extra";
}

trf_public_key trf_public_key_text(const uint8_t key[TRF_KEY_BYTES]) {
    trf_public_key line = {{0}};
    encode(PUBLIC_PREFIX, key, line.text);
    return line;
}

const char *trf_public_key_parse(const char *text, uint8_t key[TRF_KEY_BYTES]) {
    if (starts_with(text, SECRET_PREFIX))
        return "is a secret key, which nobody else may see; use the line in NAME.pub";
    if (!starts_with(text, PUBLIC_PREFIX))
        return "is not the line in NAME.pub, which starts with " PUBLIC_PREFIX;
    return decode(text + strlen(PUBLIC_PREFIX), key);
}

static trf_key *key_new(trf_error *error) {
    if (sodium_init() < 0) {
        trf_record(error, TRF_ERROR_SYSTEM, "cannot start libsodium");
        return NULL;
    }
    trf_key *key = sodium_malloc(sizeof *key);
    if (!key)
        (void)trf_fail_memory(error);
    return key;
}

trf_key *trf_key_generate(trf_error *error) {
    trf_key *key = key_new(error);
    if (key)
        crypto_box_keypair(key->public_key, key->secret_key);
    return key;
}

trf_key *trf_key_copy(const trf_key *key, trf_error *error) {
    trf_key *copy = key_new(error);
    if (copy)
        *copy = *key;
    return copy;
}

static const char *start_of_key(const char *text) {
    if (starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return text + strspn(text, BLANKS);
}

bool trf_is_key_file(const char *path) {
    void *text = NULL;
    size_t bytes = 0;
    if (trf_read_file(path, MAX_FILE_BYTES, &text, &bytes, &(trf_error){0}) != TRF_OK)
        return false;
    const char *line = start_of_key(text);
    bool is_key = starts_with(line, SECRET_PREFIX) || starts_with(line, PUBLIC_PREFIX);
    trf_free_secret(text, bytes);
    return is_key;
}

trf_status trf_public_key_read(const char *path, uint8_t key[TRF_KEY_BYTES], trf_error *error) {
    void *text = NULL;
    size_t bytes = 0;
    TRF_TRY(trf_read_file(path, MAX_FILE_BYTES, &text, &bytes, error));
    const char *problem = trf_public_key_parse(start_of_key(text), key);
    trf_free_secret(text, bytes);
    return problem ? trf_fail(error, TRF_ERROR_INPUT, "%s %s", path, problem) : TRF_OK;
}

static const char *parse_secret(const char *text, trf_key *key) {
    text = start_of_key(text);
    if (starts_with(text, PUBLIC_PREFIX))
        return "is a public key; a party needs its secret key, NAME.key";
    if (!starts_with(text, SECRET_PREFIX))
        return "is not a key file as `trefoil keygen` writes it";
    const char *problem = decode(text + strlen(SECRET_PREFIX), key->secret_key);
    crypto_scalarmult_base(key->public_key, key->secret_key);
    return problem;
}

static trf_status read_key(const char *path, trf_key *key, trf_error *error) {
    void *text = NULL;
    size_t bytes = 0;
    TRF_TRY(trf_read_file(path, MAX_FILE_BYTES, &text, &bytes, error));
    const char *problem = parse_secret(text, key);
    trf_free_secret(text, bytes);
    if (problem)
        return trf_fail(error, TRF_ERROR_INPUT, "%s %s", path, problem);
    struct stat info;
    if (stat(path, &info) == 0 && info.st_mode & (S_IRWXG | S_IRWXO))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is open to other users (mode %04o); restrict it with chmod 600", path,
                        info.st_mode & 0777U);
    return TRF_OK;
}

trf_key *trf_key_load(const char *path, trf_error *error) {
    trf_key *key = key_new(error);
    if (key && read_key(path, key, error) != TRF_OK) {
        trf_key_free(key);
        return NULL;
    }
    return key;
}

static trf_status write_line(const char *path, unsigned mode, const char *prefix,
                             const uint8_t *key, trf_error *error) {
    struct stat info;
    if (lstat(path, &info) == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s already exists, and a key is never replaced",
                        path);
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, mode, error));
    (void)setvbuf(draft.stream, NULL, _IONBF, 0); /* so that stdio keeps no copy */
    char line[LINE_BYTES];
    encode(prefix, key, line);
    (void)fputs(line, draft.stream);
    (void)fputc('\n', draft.stream);
    sodium_memzero(line, sizeof line);
    return trf_draft_commit(&draft, error);
}

static trf_status write_pair(const trf_key *key, const char *secret_path, const char *public_path,
                             trf_error *error) {
    TRF_TRY(write_line(secret_path, 0600, SECRET_PREFIX, key->secret_key, error));
    trf_status status = write_line(public_path, 0644, PUBLIC_PREFIX, key->public_key, error);
    if (status != TRF_OK)
        unlink(secret_path);
    return status;
}

trf_status trf_key_save(const trf_key *key, const char *name, trf_error *error) {
    trf_arena arena = {.error = error};
    const char *secret_path = trf_arena_format(&arena, "%s.key", name);
    const char *public_path = trf_arena_format(&arena, "%s.pub", name);
    trf_status status = secret_path && public_path
                            ? write_pair(key, secret_path, public_path, error)
                            : TRF_ERROR_MEMORY;
    trf_arena_free(&arena);
    return status;
}

trf_public_key trf_key_public(const trf_key *key) {
    return trf_public_key_text(key->public_key);
}

void trf_key_free(trf_key *key) {
    sodium_free(key);
}
