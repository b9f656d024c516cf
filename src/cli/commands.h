/* The commands. Each has a file of its own, and a row in the table in main.c. */
#ifndef TRF_CLI_COMMANDS_H
#define TRF_CLI_COMMANDS_H

#include "cli/cli.h"

/* argv[0] is the command's name. main prints the error and turns its status into the exit status.
 */
typedef trf_status cli_command(int argc, char **argv, trf_error *error);

cli_command cli_infer;
cli_command cli_train;
cli_command cli_fit;
cli_command cli_evaluate;
cli_command cli_describe;
cli_command cli_generate;
cli_command cli_serve;
cli_command cli_ask;
cli_command cli_check;
cli_command cli_calibrate;
cli_command cli_cost;
cli_command cli_strip;
cli_command cli_keygen;
cli_command cli_ping;
cli_command cli_bench;
cli_command cli_share;
cli_command cli_reveal;
cli_command cli_align;

#endif
