/* The files of a job as the command line names them: [NAME=]FILE[@WHO]. */
#ifndef TRF_CLI_FILES_H
#define TRF_CLI_FILES_H

#include "cli/options.h"
#include "trefoil/files.h"
#include "trefoil/job.h"

/* The `who` of a sharing, NAME.shares, of which party i has the file NAME.shares.i. */
#define CLI_SHARED 0U

typedef struct cli_file {
    const char *name; /* the NAME=, or NULL */
    const char *path;
    trf_parties who;        /* one party, TRF_PUBLIC or CLI_SHARED */
    trf_reader_options csv; /* all but its size, which cli_file_data sets */
} cli_file;

typedef struct cli_files {
    cli_file *items;
    size_t count;
    cli_file **latest; /* if set, it follows the file that was parsed last */
} cli_files;

bool cli_has_ending(const char *path, const char *ending);

/* Reads FILE[@WHO] into `path` and `who`. Without WHO, the file is `usual`'s. */
trf_status cli_file_parse(const char *text, trf_parties usual, cli_file *file, trf_error *error);

/* Each appends a file to a cli_files. */
cli_parser cli_parse_files;     /* [NAME=]FILE[@WHO], by default party 1's */
cli_parser cli_parse_weights;   /* the same, by default party 0's */
cli_parser cli_parse_own_files; /* [NAME=]FILE, which is no party's */
cli_parser cli_parse_models;    /* FILE[@WHO], by default party 0's */

/* The first adds --header, --delimiter, --skip-rows and --encoding; the second also --decimal,
 * --columns, --except and --id. Each option applies to the file that *latest then points to. */
void cli_csv_layout_options(cli_syntax *syntax, cli_file **latest);
void cli_csv_options(cli_syntax *syntax, cli_file **latest);

/* The second and --text, for a command that takes raw tables. */
void cli_raw_csv_options(cli_syntax *syntax, cli_file **latest);

/* The file as the library takes it. It is kept. */
const trf_data *cli_file_data(const cli_file *file);
void cli_files_add(trf_job *job, trf_role role, cli_files files);

/* The parties that any of these files are for. */
trf_parties cli_recipients(cli_files files);

#endif
