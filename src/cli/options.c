#include "cli/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One without a parser is a heading. */
struct cli_option {
    const char *name, *value, *help;
    cli_parser *parse;
    void *target;
};

void *cli_grow(void *items, size_t count, size_t size) {
    if (count & (count - 1))
        return items; /* room comes in powers of two */
    void *larger = cli_alloc(count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void cli_texts_add(cli_texts *texts, const char *text) {
    texts->items = cli_grow(texts->items, texts->count, sizeof *texts->items);
    texts->items[texts->count++] = text;
}

trf_status cli_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                       trf_error *error) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno || end == text || *end || *value < least || *value > most)
        return cli_refuse(error, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text,
                          least, most);
    return TRF_OK;
}

trf_status cli_parse_flag(const char *text, void *target, trf_error *error) {
    (void)text, (void)error;
    *(bool *)target = true;
    return TRF_OK;
}

trf_status cli_parse_text(const char *text, void *target, trf_error *error) {
    *(const char **)target = text;
    return *text ? TRF_OK : cli_refuse(error, "the value is empty");
}

trf_status cli_parse_texts(const char *text, void *target, trf_error *error) {
    (void)error;
    cli_texts_add(target, text);
    return TRF_OK;
}

trf_status cli_parse_count(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 1, TRF_MAX_ELEMENTS, target, error);
}

trf_status cli_parse_megabytes(const char *text, void *target, trf_error *error) {
    int64_t megabytes;
    CLI_TRY(cli_integer(text, 1, 1000000000, &megabytes, error));
    *(uint64_t *)target = 1000000 * (uint64_t)megabytes;
    return TRF_OK;
}

trf_status cli_parse_real(const char *text, void *target, trf_error *error) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0)
        return cli_refuse(error, "'%s' is not a number of 0 or more", text);
    *(double *)target = value;
    return TRF_OK;
}

trf_status cli_parse_positive(const char *text, void *target, trf_error *error) {
    if (cli_parse_real(text, target, &(trf_error){0}) != TRF_OK || *(double *)target == 0)
        return cli_refuse(error, "'%s' is not a number above 0", text);
    return TRF_OK;
}

trf_status cli_parse_choice(const char *text, void *target, trf_error *error) {
    cli_choice *choice = target;
    char *rest = cli_format("%s", choice->words);
    for (choice->index = 0; rest; choice->index++)
        if (strcmp(strsep(&rest, "|"), text) == 0) {
            choice->given = true;
            return TRF_OK;
        }
    return cli_refuse(error, "'%s' is not one of %s", text, choice->words);
}

trf_status cli_parse_shape(const char *text, void *target, trf_error *error) {
    trf_shape *shape = target;
    *shape = TRF_SCALAR;
    char *rest = strcmp(text, "scalar") == 0 ? NULL : cli_format("%s", text);
    bool empty = false;
    while (rest) {
        if (shape->rank == TRF_MAX_RANK)
            return cli_refuse(error, "'%s' has more than %d dimensions", text, TRF_MAX_RANK);
        const char *size = strsep(&rest, "x");
        int64_t *dim = &shape->dims[shape->rank++];
        if (strcmp(size, "0") == 0)
            empty = true;
        else if (cli_parse_count(size, dim, &(trf_error){0}))
            return cli_refuse(error, "'%s' is not a shape such as 2x3", text);
    }
    if (!empty && trf_shape_count(*shape) < 0)
        return cli_refuse(error, "'%s' has more than %" PRId64 " elements", text, TRF_MAX_ELEMENTS);
    return TRF_OK;
}

void cli_option(cli_syntax *syntax, const char *name, const char *value, const char *help,
                cli_parser *parse, void *target) {
    syntax->options = cli_grow(syntax->options, syntax->option_count, sizeof *syntax->options);
    syntax->options[syntax->option_count++] = (struct cli_option){name, value, help, parse, target};
}

void cli_heading(cli_syntax *syntax, const char *heading) {
    cli_option(syntax, "", NULL, heading, NULL, NULL);
}

static void print_help(const cli_syntax *syntax) {
    enum { COLUMN = 28 };
    printf("Usage: trefoil %s\n\n%s\n", syntax->usage, syntax->about);
    for (size_t i = 0; i < syntax->option_count; i++) {
        const struct cli_option *option = &syntax->options[i];
        if (!option->parse) {
            printf("\n%s:\n", option->help);
            continue;
        }
        if (i == 0)
            printf("\nOptions:\n");
        int used = printf("  --%s %s", option->name, option->value ? option->value : "");
        if (used >= COLUMN) {
            putchar('\n');
            used = 0;
        }
        printf("%*s%s\n", COLUMN - used, "", option->help);
    }
}

static const struct cli_option *find_option(const cli_syntax *syntax, const char *word,
                                            size_t length) {
    for (size_t i = 0; i < syntax->option_count; i++) {
        const struct cli_option *option = &syntax->options[i];
        if (option->parse && length == strlen(option->name) + 2 && word[1] == '-' &&
            strncmp(word + 2, option->name, length - 2) == 0)
            return option;
    }
    return NULL;
}

/* Takes the option at argv[*at], and moves *at on to its value if that is the next word. */
static trf_status take_option(const cli_syntax *syntax, char **argv, int *at, trf_error *error) {
    const char *word = argv[*at];
    size_t length = strcspn(word, "=");
    const struct cli_option *option = find_option(syntax, word, length);
    if (!option)
        return cli_refuse(error, "there is no option %.*s; see trefoil %s --help", (int)length,
                          word, argv[0]);
    const char *value = word[length] ? word + length + 1 : NULL;
    if (!option->value && value)
        return cli_refuse(error, "--%s takes no value", option->name);
    if (option->value && !value) {
        value = argv[++*at];
        if (!value || strncmp(value, "--", 2) == 0)
            return cli_refuse(error, "--%s needs a value: %s", option->name, option->value);
    }
    if (option->parse(value, option->target, error) != TRF_OK)
        return cli_explain(error, "--%s", option->name);
    return TRF_OK;
}

trf_status cli_parse(cli_syntax *syntax, int argc, char **argv, trf_error *error) {
    cli_texts *operands = &syntax->operands.given;
    bool options_ended = false;
    for (int at = 1; at < argc; at++) {
        const char *word = argv[at];
        if (options_ended || word[0] != '-' || !word[1]) {
            cli_texts_add(operands, word);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(syntax);
            exit(fflush(stdout) != 0);
        } else {
            CLI_TRY(take_option(syntax, argv, &at, error));
        }
    }
    if (operands->count > syntax->operands.most)
        return cli_refuse(error, "did not expect '%s'; usage: trefoil %s",
                          operands->items[syntax->operands.most], syntax->usage);
    if (operands->count < syntax->operands.least)
        return cli_refuse(error, "usage: trefoil %s", syntax->usage);
    return TRF_OK;
}
