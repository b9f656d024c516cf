/* What every part of the command uses: errors, cleanup and small helpers. */
#ifndef TRF_CLI_CLI_H
#define TRF_CLI_CLI_H

#include <stdarg.h>

#include "trefoil/types.h"

#define CLI_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))
#define CLI_LENGTH(array) (sizeof(array) / sizeof *(array))

/* Returns from the calling function if `call` fails. */
#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        trf_status tried_ = (call);                                                                \
        if (tried_ != TRF_OK)                                                                      \
            return tried_;                                                                         \
    } while (0)

/* Records a failure, unless `error` holds one, and has the value `status`. Only main prints it. */
#define cli_fail(error, status, ...) (cli_record(error, status, __VA_ARGS__), (status))
#define cli_refuse(error, ...) cli_fail(error, TRF_ERROR_INPUT, __VA_ARGS__)
void cli_record(trf_error *error, trf_status status, const char *format, ...) CLI_PRINTF(3);

/* Puts "CONTEXT: " before the message that `error` holds, and returns its status. */
trf_status cli_explain(trf_error *error, const char *format, ...) CLI_PRINTF(2);

/* Each thread has a stack of things to free, which is unwound when its command or its party ends.
 * CLI_KEEP pushes what a library call returned, or gives the call's failure if that was NULL:
 *
 *     CLI_TRY(CLI_KEEP(key = trf_key_load(path, error), trf_key_free, error));
 */
#define CLI_KEEP(object, free_function, error)                                                     \
    (cli_defer((object), (void (*)(void *))(free_function)) ? TRF_OK : cli_failure(error))
bool cli_defer(void *object, void (*free_function)(void *));

/* The status that `error` holds after a call that failed; out of memory if it holds none. */
static inline trf_status cli_failure(trf_error *error) {
    trf_status status = error->status;
    return status != TRF_OK ? status : cli_fail(error, TRF_ERROR_MEMORY, "out of memory");
}

/* A loop frees what each turn has kept with cli_unwind(mark). NULL unwinds everything. */
typedef struct cli_kept cli_kept;
cli_kept *cli_mark(void);
void cli_unwind(cli_kept *mark);

/* Zeroed memory and text on that stack, wiped when freed. Without memory the process ends. */
void *cli_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *cli_format(const char *format, ...) CLI_PRINTF(1) __attribute__((returns_nonnull));
char *cli_vformat(const char *format, va_list arguments) __attribute__((returns_nonnull));

/* A name or a path through trf_escape, which all text from outside needs on its way to a terminal.
 * The library's errors, messages and reports have had it. */
char *cli_printable(const char *name);

/* The `warn` of the library's options: a line on standard error. */
void cli_print_warning(void *user, const char *text);

/* "12.3 MB". */
char *cli_bytes_text(double bytes);

/* Seconds since some fixed moment. */
double cli_now(void);

#endif
