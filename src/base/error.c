#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void trf_record(trf_error *error, trf_status status, const char *format, ...) {
    if (!error || error->status != TRF_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}

const char *trf_version(void) {
    return TRF_VERSION;
}
