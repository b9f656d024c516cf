/* Statuses, errors, shapes and element types: the vocabulary of the whole API. */
#ifndef TREFOIL_TYPES_H
#define TREFOIL_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TRF_API extern "C" __attribute__((visibility("default")))
#else
#define TRF_API __attribute__((visibility("default")))
#endif
#define TRF_CHECKED __attribute__((warn_unused_result))

#define TRF_VERSION "0.1.0"

/* The version of the library that is running, which may be newer than TRF_VERSION. */
TRF_API const char *trf_version(void);

typedef enum trf_status {
    TRF_OK = 0,
    TRF_ERROR_INPUT = 1,     /* a bad argument, shape, file or model */
    TRF_ERROR_RANGE = 2,     /* a value is not a number, or does not fit its fixed-point range */
    TRF_ERROR_PEER = 3,      /* another party failed, is missing or disagrees */
    TRF_ERROR_MEMORY = 4,    /* out of host or device memory */
    TRF_ERROR_DEVICE = 5,    /* the device is absent or failed */
    TRF_ERROR_SYSTEM = 6,    /* the operating system refused: a full disk, a port in use */
    TRF_ERROR_INTERNAL = 7,  /* a bug in Trefoil */
    TRF_ERROR_CANCELLED = 8, /* the caller asked for the work to stop */
    TRF_ERROR_BUSY = 9       /* a server is full, and a later try may succeed */
} trf_status;

/* Start one as {0}. It keeps the first failure written to it. A message never holds a secret, and
 * the names and paths in it have been through trf_escape. */
typedef struct trf_error {
    trf_status status;
    char message[2044];
} trf_error;

typedef enum trf_escape_mode {
    TRF_ESCAPE_NAME = 0,   /* different texts stay different: a backslash before x is escaped too */
    TRF_ESCAPE_MESSAGE = 1 /* escapes that the text already holds stay as they are */
} trf_escape_mode;

#define TRF_ESCAPE_GROWTH 4 /* the most bytes that one byte becomes */

/* Copies text from outside as one line of UTF-8 that is safe to show. Each byte of a control
 * character, of one that is invisible or reorders text, or of invalid UTF-8 becomes \xNN. The copy
 * and its terminator take at most `room` bytes; what does not fit is left out. */
TRF_API void trf_escape(char *to, size_t room, const char *text, trf_escape_mode mode);

#define TRF_MAX_RANK 8
#define TRF_MAX_ELEMENTS ((int64_t)1 << 32)

/* Tensors are dense and row-major. Every dimension is at least 1; rank 0 is a scalar. */
typedef struct trf_shape {
    int rank;
    int64_t dims[TRF_MAX_RANK];
} trf_shape;

#define TRF_SHAPE(...)                                                                             \
    ((trf_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define TRF_SCALAR ((trf_shape){0, {0}})

/* The number of elements, or -1 if the rank, a dimension or the product is past its limits. */
TRF_API int64_t trf_shape_count(trf_shape shape);

TRF_API bool trf_shape_equal(trf_shape a, trf_shape b);

/* A shape as "[2,3]", by value, so that trf_shape_text(s).text can be an argument of printf. */
typedef struct trf_shape_string {
    char text[176];
} trf_shape_string;
TRF_API trf_shape_string trf_shape_text(trf_shape shape);

/* The types in which callers hand over and receive numbers, in the machine's byte order. */
typedef enum trf_dtype {
    TRF_F32 = 1,
    TRF_F64 = 2,
    TRF_I32 = 3,
    TRF_I64 = 4,
    TRF_U8 = 5,
    TRF_BOOL = 6 /* one byte, 0 or 1 */
} trf_dtype;

/* Bytes an element, or 0 for a value that is no type. */
TRF_API size_t trf_dtype_size(trf_dtype dtype);

/* A set of parties: TRF_PARTY(0) | TRF_PARTY(2). */
typedef unsigned trf_parties;
#define TRF_PARTY(number) (1U << (number))
#define TRF_PUBLIC 7U

#endif
