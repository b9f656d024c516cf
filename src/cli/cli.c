#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct cli_kept {
    cli_kept *below;
    void *object;
    void (*free_function)(void *);
    size_t bytes;
    max_align_t memory[];
};

static _Thread_local cli_kept *top;

void cli_record(trf_error *error, trf_status status, const char *format, ...) {
    if (error->status != TRF_OK)
        return;
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    trf_escape(error->message, sizeof error->message, text, TRF_ESCAPE_MESSAGE);
    error->status = status;
}

trf_status cli_explain(trf_error *error, const char *format, ...) {
    char context[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    trf_error cause = *error;
    error->status = TRF_OK;
    return cli_fail(error, cause.status, "%s: %s", context, cause.message);
}

static cli_kept *push(size_t count, size_t size) {
    bool fits = size == 0 || count <= (SIZE_MAX - sizeof(cli_kept)) / size;
    cli_kept *kept = fits ? calloc(1, sizeof(cli_kept) + count * size) : NULL;
    if (!kept) {
        (void)fputs("trefoil: out of memory\n", stderr);
        _exit(1);
    }
    kept->below = top;
    kept->bytes = count * size;
    return top = kept;
}

bool cli_defer(void *object, void (*free_function)(void *)) {
    if (!object)
        return false;
    cli_kept *kept = push(0, 0);
    kept->object = object;
    kept->free_function = free_function;
    return true;
}

cli_kept *cli_mark(void) {
    return top;
}

void cli_unwind(cli_kept *mark) {
    while (top != mark) {
        cli_kept *kept = top;
        top = kept->below;
        if (kept->object)
            kept->free_function(kept->object);
        explicit_bzero(kept->memory, kept->bytes);
        free(kept);
    }
}

void *cli_alloc(size_t count, size_t size) {
    return push(count, size)->memory;
}

char *cli_vformat(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t room = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = cli_alloc(room, 1);
    (void)vsnprintf(text, room, format, arguments);
    return text;
}

char *cli_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = cli_vformat(format, arguments);
    va_end(arguments);
    return text;
}

char *cli_printable(const char *name) {
    size_t room = TRF_ESCAPE_GROWTH * strlen(name) + 1;
    char *copy = cli_alloc(room, 1);
    trf_escape(copy, room, name, TRF_ESCAPE_NAME);
    return copy;
}

void cli_print_warning(void *user, const char *text) {
    (void)user;
    (void)fprintf(stderr, "Warning: %s\n", text);
}

char *cli_bytes_text(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < CLI_LENGTH(units); unit++)
        bytes /= 1000;
    return cli_format("%.3g %s", bytes, units[unit]);
}

double cli_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
