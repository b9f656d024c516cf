/* NumPy's .npy format, versions 1 to 3. */
#ifndef TRF_FORMATS_NPY_H
#define TRF_FORMATS_NPY_H

#include <stdio.h>

#include "formats/input_file.h"

typedef struct trf_npy_header {
    trf_shape shape;
    char kind;    /* NumPy's letter: b, i, u or f */
    size_t width; /* bytes an element */
    bool big_endian, column_major;
    uint64_t data_offset;
} trf_npy_header;

/* Also checks that the file is exactly as long as the header says. */
trf_status trf_npy_read_header(const trf_input_file *source, trf_npy_header *header,
                               trf_error *error);
void trf_npy_write_header(FILE *stream, trf_shape shape, trf_dtype dtype);

/* Start one as {0}. */
typedef struct trf_npy {
    const trf_input_file *source;
    trf_npy_header header;
    uint8_t *held; /* all the data of a small column-major file, or NULL */
} trf_npy;

trf_status trf_npy_open(trf_npy *npy, const trf_input_file *source, trf_error *error);
void trf_npy_close(trf_npy *npy);
trf_dtype trf_npy_dtype(const trf_npy *npy);
trf_status trf_npy_read(const trf_npy *npy, int64_t first, int64_t rows, double *values,
                        trf_error *error);

#endif
