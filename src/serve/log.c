#include "serve/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "net/peer_status.h"

static void write_line(trf_server_log *log, bool seldom, const char *format, va_list arguments) {
    char text[sizeof((trf_error){0}.message)], line[sizeof text];
    pthread_mutex_lock(&log->lock);
    if (log->write && (!seldom || trf_now() >= log->quiet_until)) {
        (void)vsnprintf(text, sizeof text, format, arguments);
        trf_escape(line, sizeof line, text, TRF_ESCAPE_MESSAGE);
        log->write(log->user, line);
        if (seldom)
            log->quiet_until = trf_now() + 1;
    }
    pthread_mutex_unlock(&log->lock);
}

void trf_log_line(trf_server_log *log, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(log, false, format, arguments);
    va_end(arguments);
}

void trf_log_seldom(trf_server_log *log, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(log, true, format, arguments);
    va_end(arguments);
}
