#include "job/text.h"

#include <fnmatch.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

const char *trf_printable(trf_arena *arena, const char *name) {
    size_t room = TRF_ESCAPE_GROWTH * strlen(name) + 1;
    char *copy = trf_arena_alloc(arena, room, 1);
    if (copy)
        trf_escape(copy, room, name, TRF_ESCAPE_NAME);
    return trf_text_or_empty(copy);
}

const char *trf_hex(trf_arena *arena, const uint8_t *bytes, size_t count) {
    char *digits = trf_arena_alloc(arena, 2 * count + 1, 1);
    return digits ? sodium_bin2hex(digits, 2 * count + 1, bytes, count) : "";
}

const char *trf_parties_text(trf_parties parties) {
    static const char *const names[] = {"no party",        "party 0",    "party 1",
                                        "parties 0 and 1", "party 2",    "parties 0 and 2",
                                        "parties 1 and 2", "all parties"};
    return names[parties & TRF_PUBLIC];
}

bool trf_matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool trf_has_ending(const char *path, const char *ending) {
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

trf_status trf_explain(trf_error *error, const char *format, ...) {
    char context[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    trf_error cause = *error;
    error->status = TRF_OK;
    return trf_fail(error, cause.status, "%s: %s", context, cause.message);
}
