/* The files of a job as the command line names them: [NAME=]FILE[@WHO]. */
#ifndef TRF_CLI_FILES_H
#define TRF_CLI_FILES_H

#include "cli/options.h"

typedef struct cli_file {
    const char *name; /* the NAME=, or NULL */
    const char *path;
    trf_parties who;   /* one party or TRF_PUBLIC; no party for shares, of which each has its own */
    cli_texts columns; /* of a CSV file; none means all */
} cli_file;

typedef struct cli_files {
    cli_file *items;
    size_t count;
} cli_files;

/* Reads FILE[@WHO]. Without WHO, the file is `usual`'s. */
trf_status cli_file_parse(const char *text, trf_parties usual, cli_file *file, trf_error *error);

/* Appends [NAME=]FILE[@WHO], by default party 1's, to a cli_files. */
cli_parser cli_parse_files;

/* Gives "a,b,c" to the latest file of a cli_files. */
cli_parser cli_parse_columns;

/* Those of `files` that have this name, or no name. */
cli_files cli_files_named(cli_files files, const char *name);

#endif
