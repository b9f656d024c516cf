/* Reading a command's arguments, and printing its --help.
 *
 *     cli_syntax syntax = {.usage = "keygen NAME", .about = "Makes a key.", .operands = {1, 1}};
 *     cli_option(&syntax, "batch", "N", "rows in one run", cli_parse_count, &batch);
 *     CLI_TRY(cli_parse(&syntax, argc, argv, error));
 */
#ifndef TRF_CLI_OPTIONS_H
#define TRF_CLI_OPTIONS_H

#include "cli/cli.h"

/* Stores an option's value in `target`. The option's name is put before its error. */
typedef trf_status cli_parser(const char *text, void *target, trf_error *error);

cli_parser cli_parse_flag;      /* bool; for an option without a value */
cli_parser cli_parse_text;      /* const char * */
cli_parser cli_parse_texts;     /* cli_texts; the option may be repeated */
cli_parser cli_parse_count;     /* int64_t, 1 or more */
cli_parser cli_parse_megabytes; /* uint64_t, in bytes */
cli_parser cli_parse_positive;  /* double, more than 0 */
cli_parser cli_parse_real;      /* double, 0 or more */
cli_parser cli_parse_choice;    /* cli_choice */
cli_parser cli_parse_shape;     /* trf_shape, from "2x3" or "scalar" */

typedef struct cli_texts {
    const char **items;
    size_t count;
} cli_texts;

/* Start one as {"sgd|adam"}: `index` becomes the position of the word chosen. */
typedef struct cli_choice {
    const char *words;
    int index;
    bool given;
} cli_choice;

typedef struct cli_syntax {
    const char *usage; /* what follows "trefoil " */
    const char *about;
    struct {
        size_t least, most;
        cli_texts given;
    } operands;
    struct cli_option *options;
    size_t option_count;
} cli_syntax;

/* Adds --NAME. `value` stands for its value in the help, and is NULL for a flag. */
void cli_option(cli_syntax *syntax, const char *name, const char *value, const char *help,
                cli_parser *parse, void *target);

/* Puts a heading above the options that are added next. */
void cli_heading(cli_syntax *syntax, const char *heading);

/* Reads argv[1...]. Options and operands mix freely, and --NAME=VALUE is --NAME VALUE. For --help
 * it prints the help and ends the process. */
trf_status cli_parse(cli_syntax *syntax, int argc, char **argv, trf_error *error);

/* For writing parsers. */
trf_status cli_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                       trf_error *error);
void cli_texts_add(cli_texts *texts, const char *text);

/* An array of `count` items with room for one more: `items` itself, or a larger copy. */
void *cli_grow(void *items, size_t count, size_t size);

#endif
