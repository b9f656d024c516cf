/* The files of a job as the command line names them: [NAME=]FILE[@WHO]. */
#ifndef TRF_CLI_FILES_H
#define TRF_CLI_FILES_H

#include "cli/options.h"
#include "trefoil/arrays.h"

/* The `who` of a sharing, NAME.shares, of which party i has the file NAME.shares.i. */
#define CLI_SHARED 0U

typedef struct cli_file {
    const char *name; /* the NAME=, or NULL */
    const char *path;
    trf_parties who;        /* one party, TRF_PUBLIC or CLI_SHARED */
    trf_reader_options csv; /* all but its size, which cli_file_open sets */
} cli_file;

typedef struct cli_files {
    cli_file *items;
    size_t count;
    cli_file **latest; /* if set, it follows the file that was parsed last */
} cli_files;

bool cli_has_ending(const char *path, const char *ending);

/* Reads FILE[@WHO] into `path` and `who`. Without WHO, the file is `usual`'s. */
trf_status cli_file_parse(const char *text, trf_parties usual, cli_file *file, trf_error *error);

/* Appends [NAME=]FILE[@WHO], by default party 1's, to a cli_files. */
cli_parser cli_parse_files;

/* The first adds --header, --delimiter and --skip-rows; the second also --decimal, --columns and
 * --except. Each option applies to the file that *latest then points to. */
void cli_csv_layout_options(cli_syntax *syntax, cli_file **latest);
void cli_csv_options(cli_syntax *syntax, cli_file **latest);

/* Opens a .npy or .csv file, and keeps the reader. */
trf_status cli_file_open(const cli_file *file, trf_reader **reader, trf_error *error);

/* Those of `files` that have this name, or no name. */
cli_files cli_files_named(cli_files files, const char *name);

/* Whether two paths lead to one file that exists. */
bool cli_same_file(const char *one, const char *other);

/* Fails unless a file could be made at `path`: for finding that out before a long job. */
trf_status cli_check_writable(const char *path, trf_error *error);

#endif
