/* Runs a model on shares or in plaintext mode, and compares its outputs with the right ones. */
#ifndef TESTS_ONNX_TRIAL_H
#define TESTS_ONNX_TRIAL_H

#include <onnx.pb-c.h>

#include "support/testing.h"
#include "trefoil/onnx.h"
#include "trefoil/trefoil.h"

enum { MOST_PORTS = 32 };

typedef struct array {
    trf_shape shape; /* it may have no elements; rank -1 if the values are not numbers */
    double *values;
} array;

/* An array that lasts as the block, such as ARRAY(TRF_SHAPE(2), 1, -1). */
#define ARRAY(shape, ...) ((array){shape, (double[]){__VA_ARGS__}})

/* Decodes a tensor without the library's help. The caller frees its values. */
array array_from_tensor(const Trf__Pb__Tensor *tensor);

typedef struct trial {
    const trf_model *model;
    const trf_import_options *options;
    array inputs[MOST_PORTS], expected[MOST_PORTS];
    bool constant[MOST_PORTS]; /* the other inputs are party 1's secrets */
    bool plain;
    int precision;    /* 0 for the default */
    double tolerance; /* absolute, on top of 1e-3 of the value; 0 means 1e-4 */
    /* Filled in by the run: */
    trf_error error;
    uint64_t bytes;
} trial;

/* The trial's graph, whose outputs are named "0", "1" and so on. The caller frees it. */
trf_graph *trial_graph(const trial *t, trf_tensor **outputs);

/* The status of building and running. A wrong output gives TRF_ERROR_INTERNAL. */
trf_status trial_run(trial *t);

/* Frees arrays that array_from_tensor made. */
void trial_free(trial *t);

/* Fails the test unless the outputs are right both on shares and in plaintext mode. */
void trial_check(trial *t);

/* The same for the model that sketch() makes of a text: CHECK_SKETCH(text, {inputs}, {outputs}). */
void trial_check_sketch(const char *text, trial t);
#define CHECK_SKETCH(text, ...) trial_check_sketch(text, (trial){.inputs = __VA_ARGS__})

/* How many ops of that name the outputs need. */
size_t trial_count(const trial *t, const char *op);

/* Fails the test unless the model loads. */
trf_model *load(const char *path);

/* Fails the test unless `error` has that status and its message holds `words`. */
void assert_refusal(const trf_error *error, trf_status status, const char *words);

#endif
