/* Files for the tests of formats, in a folder of their own that is the working directory. */
#ifndef TESTS_FORMATS_SCRATCH_H
#define TESTS_FORMATS_SCRATCH_H

#include "support/testing.h"
#include "trefoil/types.h"

#define FIXTURES SOURCE_DIR "/tests/formats/fixtures/"
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The fields of trf_reader_options that choose these columns. */
#define NAMES(...)                                                                                 \
    .columns = (const char *const[]){__VA_ARGS__},                                                 \
    .column_count = LENGTH(((const char *[]){__VA_ARGS__}))

/* cmocka's setup and teardown. */
int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

void put_bytes(const char *path, const void *data, size_t bytes);
void put_text(const char *path, const char *text);

/* The whole file with a NUL after it. It lasts until the next call. `bytes` may be NULL. */
char *get_file(const char *path, size_t *bytes);

size_t count_files(void);

/* Makes writes past `bytes` fail as on a full disk; 0 lifts that. */
void limit_file_size(size_t bytes);

void assert_ok(trf_status status, const trf_error *error);

/* Checks the status and that the message has `words` in it, and clears the error. */
void assert_failure(trf_error *error, trf_status status, const char *words);

#endif
