/* Tensors whose values are not in the model's file: they lie beside it, or have been stripped. */
#ifndef TRF_ONNX_EXTERNAL_H
#define TRF_ONNX_EXTERNAL_H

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

/* Whether a checked tensor, which may be NULL, has its values in the file at `path`. */
bool trf_external_lies_in(const Trf__Pb__Tensor *tensor, int folder, const char *path);

#endif
