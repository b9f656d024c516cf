/* Models and arrays for the command's tests, written and read by code that the library has no part
 * in. Shapes are text, such as "N,4", in which a name stands for an open dimension. */
#ifndef TESTS_CLI_SAMPLES_H
#define TESTS_CLI_SAMPLES_H

#include "cli/command.h"

/* A model is built by these calls, and ends with onnx_save. Lists of names have spaces between. */
enum { ONNX_FLOAT = 1, ONNX_INT64 = 7, ONNX_BOOL = 9 };
void onnx_input(const char *name, int type, const char *shape);
void onnx_output(const char *name, int type, const char *shape);
void onnx_weight(const char *name, const char *shape, const double *values);
void onnx_node(const char *op, const char *inputs, const char *output);
void onnx_node_with(const char *op, const char *inputs, const char *output, const char *attribute,
                    int64_t value);
void onnx_save(const char *path);

/* Writes float64, and reads float32, float64 or int64. What is read lasts as the test. */
void put_npy(const char *path, const char *shape, const double *values);
const double *get_npy(const char *path, const char *shape);

void fill_random(double *values, size_t count, uint64_t seed);

/* Within the tolerance for a secure result. */
void assert_close(const double *values, const double *right, size_t count);

/* y = relu(x w + b) v, with x of the shape [rows, 4] and y of [rows, 3]. The seed picks the
 * weights. */
enum { FEATURES = 4, HIDDEN = 5, CLASSES = 3 };
void put_network(const char *path, const char *rows, uint64_t seed);
void run_network(const double *x, size_t rows, uint64_t seed, double *y);

/* Writes m.onnx, that network for any number of rows, and x.npy. check_result compares a file with
 * the right result of this job. */
void put_job(size_t rows);
void check_result(const char *path, size_t rows);

/* The rows that put_job writes. They last as the test. */
double *job_rows(size_t rows);

#endif
