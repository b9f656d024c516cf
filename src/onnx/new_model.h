/* An ONNX model that the library puts together itself, node by node.
 *
 * Each call gives the name of the value that it adds, for later nodes to read. Failures go to the
 * arena, and are reported when the model is saved. Nothing is copied unless that is said. */
#ifndef TRF_ONNX_NEW_MODEL_H
#define TRF_ONNX_NEW_MODEL_H

#include "onnx/model.h"

/* Start one as {.arena = ...}, and end it with trf_sketch_free. */
typedef struct trf_sketch {
    trf_arena *arena;
    TRF_LIST(Trf__Pb__Node *) nodes;
    TRF_LIST(Trf__Pb__Tensor *) tensors;
    TRF_LIST(Trf__Pb__ValueInfo *) inputs;
    Trf__Pb__Node spare; /* takes the attributes of a node for which there was no memory */
} trf_sketch;

void trf_sketch_free(trf_sketch *sketch);

/* An input of shape [rows, 1], of float32 or of strings. */
const char *trf_sketch_input(trf_sketch *sketch, const char *name, bool is_text);

/* Stored tensors, which are copied: float32, which are zeros if `values` is NULL, and int64. */
const char *trf_sketch_floats(trf_sketch *sketch, const char *name, trf_shape shape,
                              const double *values);
const char *trf_sketch_integers(trf_sketch *sketch, const char *name, trf_shape shape,
                                const int64_t *values);

/* A node with one output. `type` is such as "Add" or "ai.onnx.ml.Scaler". */
#define TRF_NAMES(...)                                                                             \
    (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *)
const char *trf_sketch_node(trf_sketch *sketch, const char *type, const char *output,
                            const char *const *inputs, size_t count);

/* The latest node, and attributes for it. Floats are copied, and are zeros if they are NULL. */
Trf__Pb__Node *trf_sketch_latest(trf_sketch *sketch);
void trf_sketch_set_int(trf_sketch *sketch, const char *name, int64_t value);
void trf_sketch_set_float(trf_sketch *sketch, const char *name, double value);
void trf_sketch_set_floats(trf_sketch *sketch, const char *name, const double *values,
                           size_t count);
void trf_sketch_set_texts(trf_sketch *sketch, const char *name, const char *const *texts,
                          size_t count);

/* The name of an input that is a node's or a tensor's too, or NULL. */
const char *trf_sketch_clash(const trf_sketch *sketch);

/* The model's one output is the latest node's, of shape [rows, 1]. The first call writes it, and
 * the second gives what trf_model_load would give for that file. */
trf_status trf_sketch_save(const trf_sketch *sketch, const char *path);
trf_model *trf_sketch_load(const trf_sketch *sketch, const char *path);

#endif
