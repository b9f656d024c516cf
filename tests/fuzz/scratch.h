/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_SCRATCH_H
#define TESTS_FUZZ_SCRATCH_H

#include "trefoil/arrays.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the bytes to a private file whose name has this ending, such as ".npy", and gives its
 * path. Both last until the next call. */
const char *fuzz_file(const char *ending, const void *data, size_t size);

/* Aborts unless `holds`, which libFuzzer reports as a crash. */
void fuzz_require(bool holds);

/* An array file must be refused with a message, or else read alike whole and row by row. */
void fuzz_array(const char *path, const trf_reader_options *options);

#endif
