/* Saving a model with other values than its own, and files that hold only some of its weights.
 *
 * `values` has an entry for each of the model's listed tensors: NULL, or data of its type. */
#ifndef TRF_ONNX_SAVE_H
#define TRF_ONNX_SAVE_H

#include "onnx/model.h"

/* ---- save.c ---- */

/* trf_model_save, with those values in place of the model's. */
trf_status trf_onnx_save_changed(const trf_model *model, void *const *values, const char *path,
                                 trf_error *error);

/* Gives a tensor the type and shape of `stored`, and `data` as the file stores it. */
trf_status trf_onnx_fill_tensor(Trf__Pb__Tensor *tensor, const trf_onnx_stored *stored, void *data,
                                trf_arena *arena);

/* ---- weights_file.c ---- */

/* Writes an ONNX file that has just the tensors with values, as its initializers and outputs. */
trf_status trf_onnx_save_tensors(const trf_model *model, void *const *values, const char *path,
                                 trf_error *error);

/* Moves into `weight` the values of the tensor of its name in `file`, from trf_onnx_read. */
trf_status trf_onnx_take_values(trf_onnx_stored *weight, trf_model *file, trf_error *error);

#endif
