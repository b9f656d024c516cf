#include "cli/csv_options.h"

#include <string.h>

static trf_status parse_header(const char *text, void *target, trf_error *error) {
    cli_choice header = {.words = "yes|no"};
    CLI_TRY(cli_parse_choice(text, &header, error));
    *(trf_header *)target = header.index ? TRF_HEADER_ABSENT : TRF_HEADER_PRESENT;
    return TRF_OK;
}

static trf_status parse_delimiter(const char *text, void *target, trf_error *error) {
    bool tab = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0;
    if (!tab && strlen(text) != 1)
        return cli_refuse(error, "'%s' is neither one character nor 'tab'", text);
    *(char *)target = tab ? '\t' : *text;
    return TRF_OK;
}

static trf_status parse_decimal(const char *text, void *target, trf_error *error) {
    CLI_TRY(cli_parse_choice(text, &(cli_choice){.words = ".|,"}, error));
    *(char *)target = *text;
    return TRF_OK;
}

static trf_status parse_rows(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 0, TRF_MAX_ELEMENTS, target, error);
}

void cli_csv_options(cli_syntax *syntax, trf_reader_options *options) {
    *options = (trf_reader_options){.size = sizeof *options};
    cli_heading(syntax, "For CSV files that can be read in more than one way");
    cli_option(syntax, "header", "yes|no", "whether the first row names the columns", parse_header,
               &options->header);
    cli_option(syntax, "delimiter", "C|tab", "what stands between cells", parse_delimiter,
               &options->delimiter);
    cli_option(syntax, "decimal", ".|,", "the decimal mark", parse_decimal, &options->decimal);
    cli_option(syntax, "skip-rows", "N", "rows above the table", parse_rows, &options->skip_rows);
}
