/* Tensors whose values are not in the model's file: they lie beside it, or have been stripped. */
#ifndef TRF_ONNX_EXTERNAL_H
#define TRF_ONNX_EXTERNAL_H

#include <sys/stat.h>

#include "onnx/wire.h"

/* A tensor's data_location. */
#define TRF_ONNX_EXTERNAL 1

/* A stripped weight is external data whose only entry is this key, with the format's version. */
#define TRF_STRIPPED_KEY "trefoil.stripped"
#define TRF_STRIPPED_VERSION "2"

/* Checks an external tensor's entries without opening anything. `stripped` becomes the version of
 * its mark, or 0. */
trf_status trf_external_check(const Trf__Pb__Tensor *tensor, const char *name, int *stripped,
                              trf_error *error);

/* Reads a checked tensor's `bytes` into memory from trf_wire_alloc. It follows no symbolic link. */
trf_status trf_external_read(const Trf__Pb__Tensor *tensor, const char *name, int folder,
                             size_t bytes, uint8_t **raw, trf_error *error);

/* Describes the file that has a checked tensor's values. False if there is none. */
bool trf_external_file(const Trf__Pb__Tensor *tensor, int folder, struct stat *info);

#endif
