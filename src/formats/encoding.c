#include "formats/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

/* Room that the text does not fill is never touched, and so takes no memory. */
enum { MAX_BYTES = 1 << 30, MAX_GROWTH = 4 };

static size_t last_line(const char *text, size_t bytes) {
    size_t line = 1;
    for (size_t i = 0; i < bytes; i++)
        line += text[i] == '\n' || (text[i] == '\r' && (i + 1 == bytes || text[i + 1] != '\n'));
    return line;
}

static bool is_marked(const char *text, size_t bytes) {
    return bytes >= 3 && memcmp(text, TRF_BYTE_ORDER_MARK, 3) == 0;
}

static trf_status convert(trf_input_file *source, iconv_t converter, const char *encoding,
                          char *stored, trf_error *error) {
    size_t left = source->size, room = MAX_GROWTH * left + 1;
    TRF_TRY(trf_input_file_read(source, 0, stored, left, error));
    bool marked = is_marked(stored, left);
    char *end = source->converted = malloc(room);
    if (!end)
        return trf_fail_memory(error);
    /* The call without input gives up a last letter that was held back for its accents. */
    bool whole = iconv(converter, &stored, &left, &end, &room) != (size_t)-1 &&
                 iconv(converter, NULL, NULL, &end, &room) != (size_t)-1;
    source->size = (uint64_t)(end - source->converted);
    /* Read as letters, the mark would turn a first number into a name. */
    if (marked && !is_marked(source->converted, source->size))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is marked as UTF-8, not %s; leave out --encoding", source->path,
                        encoding);
    if (!whole)
        return trf_fail(error, TRF_ERROR_INPUT, "%s: line %zu is not %s text; check --encoding",
                        source->path, last_line(source->converted, source->size), encoding);
    return TRF_OK;
}

trf_status trf_convert_to_utf8(trf_input_file *source, const char *encoding, trf_error *error) {
    size_t bytes = source->size;
    if (bytes > MAX_BYTES)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is over the limit of 1 GiB for --encoding; save it as UTF-8 and leave "
                        "that out",
                        source->path);
    /* To iconv, "" is the locale's encoding, and a suffix such as //IGNORE drops bad bytes. */
    if (!*encoding || strchr(encoding, '/'))
        return trf_fail(error, TRF_ERROR_INPUT, "'%s' is not the name of an encoding", encoding);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return errno == EINVAL
                   ? trf_fail(error, TRF_ERROR_INPUT,
                              "the encoding '%s' is unknown; `iconv -l` lists the names", encoding)
                   : trf_fail(error, TRF_ERROR_SYSTEM, "cannot convert from %s: %s", encoding,
                              strerror(errno));
    char *stored = malloc(bytes + 1);
    trf_status status =
        stored ? convert(source, converter, encoding, stored, error) : trf_fail_memory(error);
    trf_free_secret(stored, bytes);
    iconv_close(converter);
    return status;
}
