#include "formats/reader_options.h"

#include <string.h>

#include "base/error.h"

static const char *problem_with(const trf_reader_options *options) {
    if (options->decimal && !strchr(".,", options->decimal))
        return "have a decimal mark other than '.' and ','";
    if (options->delimiter && strchr("\"\r\n", options->delimiter))
        return "have a quote or a line break as the delimiter";
    if (options->skip_rows < 0 || (unsigned)options->header > TRF_HEADER_ABSENT)
        return "have negative rows to skip or an unknown header setting";
    if ((options->column_count && !options->columns) ||
        (options->text_column_count && !options->text_columns))
        return "count columns but name none";
    return NULL;
}

trf_status trf_reader_options_copy(const trf_reader_options *given, trf_reader_options *options,
                                   trf_error *error) {
    *options = (trf_reader_options){.size = sizeof *options};
    if (!given)
        return TRF_OK;
    if (given->size < offsetof(trf_reader_options, encoding) || given->size > sizeof *options)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the CSV options must start from TRF_READER_OPTIONS");
    memcpy(options, given, given->size);
    options->size = sizeof *options;
    const char *problem = problem_with(options);
    return problem ? trf_fail(error, TRF_ERROR_INPUT, "the CSV options %s", problem) : TRF_OK;
}
