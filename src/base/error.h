/* Recording failures. */
#ifndef TRF_BASE_ERROR_H
#define TRF_BASE_ERROR_H

#include "trefoil/types.h"

/* Writes the failure, escaped to one line, unless `error` is NULL or already holds one. */
void trf_record(trf_error *error, trf_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies the failure of `from`, if it has one, under the same condition. Returns its status. */
trf_status trf_pass_on(const trf_error *from, trf_error *to);

/* Records a failure and has the value `status`, in a way that static analysis can follow. */
#define trf_fail(error, status, ...) (trf_record(error, status, __VA_ARGS__), (status))
#define trf_fail_memory(error) trf_fail(error, TRF_ERROR_MEMORY, "out of memory")
#define trf_fail_cancelled(error) trf_fail(error, TRF_ERROR_CANCELLED, "the job was cancelled")

/* Returns from the calling function if `call` fails. */
#define TRF_TRY(call)                                                                              \
    do {                                                                                           \
        trf_status tried_ = (call);                                                                \
        if (tried_ != TRF_OK)                                                                      \
            return tried_;                                                                         \
    } while (0)

#endif
