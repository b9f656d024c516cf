/* The options that settle how a CSV file is read. */
#ifndef TRF_CLI_CSV_OPTIONS_H
#define TRF_CLI_CSV_OPTIONS_H

#include "cli/options.h"
#include "trefoil/arrays.h"

/* Sets the defaults and adds --header, --delimiter, --decimal and --skip-rows under a heading. */
void cli_csv_options(cli_syntax *syntax, trf_reader_options *options);

#endif
