/* The files of a generation, for a command_test. */
#ifndef TESTS_GENERATE_FILES_H
#define TESTS_GENERATE_FILES_H

#include "cli/samples.h"
#include "decoders.h"

/* Makes that decoder m.onnx, and the prompt of that length p.npy. */
text put_reference(const char *name, int64_t length);

void put_ids(const char *path, const char *shape, const int64_t *ids, int64_t count);
void check_tokens(const char *path, const int64_t *tokens, int64_t count);

/* As --stream prints them. */
const char *lines_of(const int64_t *ids, int64_t count);

#endif
