/* Writes small ONNX files from a line of text for each part, with an encoder of its own.
 *
 *   opset 13                        the default is 17
 *   input x f32 2,n                 "-" is a scalar's shape, and a word is a dynamic dimension
 *   init w f16 2 = 1 -0.5           one value fills the tensor
 *   external w f32 2 = location=w.bin offset=8
 *   constant c i64 1 = 3            a Constant node
 *   y,z = Split x _ axis=1          "_" leaves an input out; the node is named "node_y"
 *   note some words                 the graph's doc string
 *   output y
 *
 * An attribute is an integer, a float with a point, a list of either with a comma, a word, or a
 * graph in braces whose lines end with semicolons. "ml:" or "ms:" before an operator is its domain,
 * ai.onnx.ml or com.microsoft. */
#ifndef TESTS_ONNX_SKETCH_H
#define TESTS_ONNX_SKETCH_H

#include "support/testing.h"

/* A cmocka group's setup and teardown: tests run inside a scratch folder. */
int enter_scratch(void **state);
int leave_scratch(void **state);

/* Writes "model.onnx" and returns that name. */
const char *sketch(const char *description);

void write_bytes(const char *path, const void *data, size_t bytes);

/* The caller frees the bytes, which end with an extra NUL. */
uint8_t *read_bytes(const char *path, size_t *bytes);

#endif
