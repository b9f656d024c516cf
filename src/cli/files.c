#include "cli/files.h"

#include <string.h>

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

static cli_file *append(cli_files *files) {
    files->items = cli_grow(files->items, files->count, sizeof *files->items);
    cli_file *file = &files->items[files->count++];
    if (files->latest)
        *files->latest = file;
    return file;
}

static trf_status parse_named(const char *text, trf_parties usual, cli_file *file,
                              trf_error *error) {
    const char *equals = strchr(text, '=');
    if (equals)
        file->name = cli_format("%.*s", (int)(equals - text), text);
    return cli_file_parse(equals ? equals + 1 : text, usual, file, error);
}

trf_status cli_parse_files(const char *text, void *target, trf_error *error) {
    return parse_named(text, TRF_PARTY(1), append(target), error);
}

trf_status cli_parse_weights(const char *text, void *target, trf_error *error) {
    return parse_named(text, TRF_PARTY(0), append(target), error);
}

trf_status cli_parse_own_files(const char *text, void *target, trf_error *error) {
    const trf_parties no_party = 0;
    cli_file *file = append(target);
    CLI_TRY(parse_named(text, no_party, file, error));
    if (file->who != no_party)
        return cli_refuse(error, "%s takes no @WHO: it is the client's alone", file->path);
    return TRF_OK;
}

trf_status cli_parse_models(const char *text, void *target, trf_error *error) {
    return cli_file_parse(text, TRF_PARTY(0), append(target), error);
}

static trf_status latest_csv(void *target, trf_reader_options **csv, trf_error *error) {
    cli_file *file = *(cli_file **)target;
    if (!file)
        return cli_refuse(error, "it must come after the file that it describes");
    *csv = &file->csv;
    return TRF_OK;
}

/* Splits A,B,... at the commas that no backslash escapes. */
static trf_status split_names(const char *text, const char *const **names, size_t *count,
                              trf_error *error) {
    cli_texts columns = {0};
    char *name = cli_alloc(strlen(text) + 1, 1), *end = name;
    for (const char *at = text; !*names; at++) {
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
            *names = columns.items;
    }
    *count = columns.count;
    return TRF_OK;
}

static trf_status parse_columns(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    if (csv->columns)
        return cli_refuse(error, "the columns of this file have been chosen already");
    return split_names(text, &csv->columns, &csv->column_count, error);
}

static trf_status parse_text_columns(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    if (csv->text_columns)
        return cli_refuse(error, "this file has its text columns already; list them all at once");
    return split_names(text, &csv->text_columns, &csv->text_column_count, error);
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

static trf_status parse_encoding(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    return cli_parse_text(text, (void *)&csv->encoding, error);
}

static trf_status parse_id(const char *text, void *target, trf_error *error) {
    trf_reader_options *csv = NULL;
    CLI_TRY(latest_csv(target, &csv, error));
    if (csv->id)
        return cli_refuse(error, "this file has its id already; give it after each file");
    return cli_parse_text(text, (void *)&csv->id, error);
}

void cli_csv_layout_options(cli_syntax *syntax, cli_file **latest) {
    cli_heading(syntax, "For the CSV file named just before");
    cli_option(syntax, "header", "yes|no", "whether a row names the columns (default: detected)",
               parse_header, latest);
    cli_option(syntax, "delimiter", "C", "the character between cells, or tab (default: detected)",
               parse_delimiter, latest);
    cli_option(syntax, "skip-rows", "N", "rows above the table (default: detected)",
               parse_skip_rows, latest);
    cli_option(syntax, "encoding", "NAME", "such as windows-1252 or UTF-16 (default UTF-8)",
               parse_encoding, latest);
}

void cli_csv_options(cli_syntax *syntax, cli_file **latest) {
    cli_csv_layout_options(syntax, latest);
    cli_option(syntax, "decimal", ".|,", "the decimal mark (default: detected)", parse_decimal,
               latest);
    cli_option(syntax, "columns", "A,B,...", "read these columns, in this order (\\, is a comma)",
               parse_columns, latest);
    cli_option(syntax, "except", "A,B,...", "read all columns but these", parse_except, latest);
    cli_option(syntax, "id", "COLUMN", "the column that names the rows, and is no feature",
               parse_id, latest);
}

void cli_raw_csv_options(cli_syntax *syntax, cli_file **latest) {
    cli_csv_options(syntax, latest);
    cli_option(syntax, "text", "A,B,...", "these columns are text, even where they hold numbers",
               parse_text_columns, latest);
}

const trf_data *cli_file_data(const cli_file *file) {
    trf_reader_options *csv = cli_alloc(1, sizeof *csv);
    trf_data *data = cli_alloc(1, sizeof *data);
    *csv = file->csv;
    csv->size = sizeof *csv;
    *data = *TRF_DATA(.name = file->name, .who = file->who, .path = file->path, .csv = csv);
    return data;
}

void cli_files_add(trf_job *job, trf_role role, cli_files files) {
    for (size_t i = 0; i < files.count; i++)
        trf_job_add(job, role, cli_file_data(&files.items[i]));
}

trf_parties cli_recipients(cli_files files) {
    trf_parties all = 0;
    for (size_t i = 0; i < files.count; i++)
        all |= files.items[i].who;
    return all;
}
