#include "files.h"

#include <inttypes.h>
#include <stdlib.h>

#include "onnx/sketch.h"

text put_reference(const char *name, int64_t length) {
    size_t bytes;
    const char *model = get_file(decoder_path(name), &bytes);
    write_bytes("m.onnx", model, bytes);
    const text reference = reference_text(name, length);
    put_ids("p.npy", text_of("%" PRId64, length), reference.prompt, length);
    return reference;
}

void put_ids(const char *path, const char *shape, const int64_t *ids, int64_t count) {
    double *values = keep(calloc((size_t)count, sizeof *values));
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)ids[i];
    put_npy(path, shape, values);
}

void check_tokens(const char *path, const int64_t *tokens, int64_t count) {
    const double *got = get_npy(path, text_of("%" PRId64, count));
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(got[i], tokens[i]);
}

const char *lines_of(const int64_t *ids, int64_t count) {
    const char *lines = "";
    for (int64_t i = 0; i < count; i++)
        lines = text_of("%s%" PRId64 "\n", lines, ids[i]);
    return lines;
}
