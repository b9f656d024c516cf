#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void trf_record(trf_error *error, trf_status status, const char *format, ...) {
    if (!error || error->status != TRF_OK)
        return;
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    trf_escape(error->message, sizeof error->message, text, TRF_ESCAPE_MESSAGE);
    error->status = status;
}

const char *trf_version(void) {
    return TRF_VERSION;
}

trf_status trf_pass_on(const trf_error *from, trf_error *to) {
    if (from->status != TRF_OK && to && to->status == TRF_OK)
        *to = *from;
    return from->status;
}
