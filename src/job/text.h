/* Small texts that jobs put into messages and names. */
#ifndef TRF_JOB_TEXT_H
#define TRF_JOB_TEXT_H

#include "base/arena.h"

/* Formatted text in an arena. Without memory it is "", and the arena's error says so. */
#define trf_text(arena, ...) trf_text_or_empty(trf_arena_format(arena, __VA_ARGS__))

static inline const char *trf_text_or_empty(const char *text) {
    return text ? text : "";
}

/* A name through trf_escape, likewise. */
const char *trf_printable(trf_arena *arena, const char *name);
const char *trf_hex(trf_arena *arena, const uint8_t *bytes, size_t count);

/* "party 1", "parties 0 and 2". */
const char *trf_parties_text(trf_parties parties);

/* Whether a name is the pattern, or matches it as a shell's would. */
bool trf_matches(const char *pattern, const char *name);
bool trf_has_ending(const char *path, const char *ending);

/* Puts "CONTEXT: " before the message that `error` holds, and returns its status. */
trf_status trf_explain(trf_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
