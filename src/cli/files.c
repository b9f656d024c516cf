#include "cli/files.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool cli_has_ending(const char *path, const char *ending) {
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

trf_status cli_file_parse(const char *text, trf_parties usual, cli_file *file, trf_error *error) {
    char *path = cli_format("%s", text);
    file->path = path;
    file->who = cli_has_ending(path, ".shares") ? CLI_SHARED : usual;
    char *at = strrchr(path, '@');
    if (at && !strpbrk(at, "/.")) { /* otherwise the @ is part of the file's name */
        *at = '\0';
        cli_choice who = {.words = "0|1|2|public"};
        if (cli_parse_choice(at + 1, &who, error) != TRF_OK)
            return cli_explain(error, "the owner in %s", text);
        if (cli_has_ending(path, ".shares"))
            return cli_refuse(error, "%s takes no @%s: each party has its own shares", path,
                              at + 1);
        file->who = who.index < 3 ? TRF_PARTY(who.index) : TRF_PUBLIC;
    }
    return *path ? TRF_OK : cli_refuse(error, "'%s' names no file", text);
}

trf_status cli_parse_files(const char *text, void *target, trf_error *error) {
    cli_files *files = target;
    files->items = cli_grow(files->items, files->count, sizeof *files->items);
    cli_file *file = &files->items[files->count++];
    if (files->latest)
        *files->latest = file;
    const char *equals = strchr(text, '=');
    if (equals)
        file->name = cli_format("%.*s", (int)(equals - text), text);
    return cli_file_parse(equals ? equals + 1 : text, TRF_PARTY(1), file, error);
}

static trf_status latest_csv(void *target, trf_reader_options **csv, trf_error *error) {
    cli_file *file = *(cli_file **)target;
    if (!file)
        return cli_refuse(error, "it must come after the file that it describes");
    *csv = &file->csv;
    return TRF_OK;
}

static trf_status parse_columns(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    if (csv->columns)
        return cli_refuse(error, "the columns of this file have been chosen already");
    cli_texts columns = {0};
    char *name = cli_alloc(strlen(text) + 1, 1), *end = name;
    for (const char *at = text; !csv->columns; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            *end++ = *at;
            continue;
        }
        if (end == name)
            return cli_refuse(error, "'%s' has an empty name", text);
        cli_texts_add(&columns, name);
        name = ++end;
        if (!*at)
            csv->columns = columns.items;
    }
    csv->column_count = columns.count;
    return TRF_OK;
}

static trf_status parse_except(const char *text, void *target, trf_error *error) {
    CLI_TRY(parse_columns(text, target, error));
    (*(cli_file **)target)->csv.all_but = true;
    return TRF_OK;
}

static trf_status parse_header(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    cli_choice choice = {.words = "yes|no"};
    CLI_TRY(latest_csv(target, &csv, error));
    CLI_TRY(cli_parse_choice(text, &choice, error));
    csv->header = choice.index == 0 ? TRF_HEADER_PRESENT : TRF_HEADER_ABSENT;
    return TRF_OK;
}

static trf_status parse_delimiter(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    if (strcmp(text, "tab") == 0)
        text = "\t";
    csv->delimiter = text[0];
    return strlen(text) == 1 ? TRF_OK : cli_refuse(error, "give one character, or 'tab'");
}

static trf_status parse_decimal(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    csv->decimal = text[0];
    return cli_parse_choice(text, &(cli_choice){.words = ".|,"}, error);
}

static trf_status parse_skip_rows(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    return cli_integer(text, 0, TRF_MAX_ELEMENTS, &csv->skip_rows, error);
}

void cli_csv_layout_options(cli_syntax *syntax, cli_file **latest) {
    cli_heading(syntax, "For the CSV file named just before");
    cli_option(syntax, "header", "yes|no", "whether a row names the columns (default: detected)",
               parse_header, latest);
    cli_option(syntax, "delimiter", "C", "the character between cells, or tab (default: detected)",
               parse_delimiter, latest);
    cli_option(syntax, "skip-rows", "N", "rows above the table (default: detected)",
               parse_skip_rows, latest);
}

void cli_csv_options(cli_syntax *syntax, cli_file **latest) {
    cli_csv_layout_options(syntax, latest);
    cli_option(syntax, "decimal", ".|,", "the decimal mark (default: detected)", parse_decimal,
               latest);
    cli_option(syntax, "columns", "A,B,...", "read these columns, in this order (\\, is a comma)",
               parse_columns, latest);
    cli_option(syntax, "except", "A,B,...", "read all columns but these", parse_except, latest);
}

trf_status cli_file_open(const cli_file *file, trf_reader **reader, trf_error *error) {
    trf_reader_options options = file->csv;
    options.size = sizeof options;
    return CLI_KEEP(*reader = trf_reader_open(file->path, &options, error), trf_reader_free, error);
}

cli_files cli_files_named(cli_files files, const char *name) {
    cli_files named = {.items = cli_alloc(files.count, sizeof *files.items)};
    for (size_t i = 0; i < files.count; i++)
        if (!files.items[i].name || strcmp(files.items[i].name, name) == 0)
            named.items[named.count++] = files.items[i];
    return named;
}

bool cli_same_file(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

trf_status cli_check_writable(const char *path, trf_error *error) {
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return cli_refuse(error, "cannot write %s: it is not a regular file", path);
    if (access(cli_format("%s/", dirname(cli_format("%s", path))), W_OK | X_OK))
        return cli_refuse(error, "cannot write %s: %s", path, strerror(errno));
    return TRF_OK;
}
