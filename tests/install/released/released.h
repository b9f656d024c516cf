/* A program written for the first release. It is compiled against that release's headers, which
 * are kept unchanged in fixtures/30c2fa8, and runs on today's shared library. */
#ifndef TESTS_INSTALL_RELEASED_H
#define TESTS_INSTALL_RELEASED_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <trefoil/trefoil.h>

#ifdef TRF_ESCAPE_GROWTH
#error "These are not the released headers"
#endif

/* A copy that ends where unmapped memory starts, so that a read or a write past it crashes. The
 * bytes from `used` on are junk, as padding may be, which spoils a new field that is put there. */
void *fenced_copy(const void *data, size_t bytes, size_t used);

/* A fenced struct whose last field is `last`; and one that begins with its size. */
#define FENCED(type, last, ...)                                                                    \
    ((type *)fenced_copy(&(type){__VA_ARGS__}, sizeof(type),                                       \
                         offsetof(type, last) + sizeof((type){0}.last)))
#define SIZED(type, last, ...) FENCED(type, last, .size = sizeof(type), __VA_ARGS__)

#define NEW_ERROR() FENCED(trf_error, message, 0)
#define OPTIONS(...) SIZED(trf_options, seed, .threads = 1, __VA_ARGS__)
#define PARAMETER(...) SIZED(trf_parameter_options, fraction_bits, .dtype = TRF_F64, __VA_ARGS__)

#define assert_ok(call) assert_int_equal(call, TRF_OK)

/* For a party's thread, where cmocka's assertions may not be used. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        trf_status tried = (call);                                                                 \
        if (tried != TRF_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

void assert_near(const double *got, const double *expected, size_t count);
#define ASSERT_VALUES(got, ...)                                                                    \
    assert_near(got, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

/* Runs the program on three simulated parties, and fails the test with its message if it fails. */
void simulate(trf_program *program, void *user);

/* Fails the test unless, in plaintext mode, x has these values. Each graph serves once. */
void assert_tensor(trf_tensor *x, const double *expected, size_t count);
#define ASSERT_TENSOR(x, ...)                                                                      \
    assert_tensor(x, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

void put_file(const char *path, const char *text);

/* Each runs one group of tests in the current folder, and returns the number of failures. */
int run_graph_tests(void);
int run_file_tests(void);

#endif
