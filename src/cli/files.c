#include "cli/files.h"

#include <string.h>

trf_status cli_file_parse(const char *text, trf_parties usual, cli_file *file, trf_error *error) {
    char *path = cli_format("%s", text);
    *file = (cli_file){.path = path, .who = usual};
    char *at = strrchr(path, '@');
    if (at && !strpbrk(at, "/.")) { /* otherwise the @ is part of the file's name */
        *at = '\0';
        cli_choice who = {.words = "0|1|2|public"};
        if (cli_parse_choice(at + 1, &who, error) != TRF_OK)
            return cli_explain(error, "the owner in %s", text);
        file->who = who.index < 3 ? TRF_PARTY(who.index) : TRF_PUBLIC;
    }
    return *path ? TRF_OK : cli_refuse(error, "'%s' names no file", text);
}

trf_status cli_parse_files(const char *text, void *target, trf_error *error) {
    cli_files *files = target;
    files->items = cli_grow(files->items, files->count, sizeof *files->items);
    cli_file *file = &files->items[files->count++];
    const char *equals = strchr(text, '=');
    CLI_TRY(cli_file_parse(equals ? equals + 1 : text, TRF_PARTY(1), file, error));
    if (equals)
        file->name = cli_format("%.*s", (int)(equals - text), text);
    return TRF_OK;
}

trf_status cli_parse_columns(const char *text, void *target, trf_error *error) {
    cli_files *files = target;
    if (files->count == 0)
        return cli_refuse(error, "it must come after the file whose columns it names");
    cli_texts *columns = &files->items[files->count - 1].columns;
    char *name = cli_alloc(strlen(text) + 1, 1), *end = name;
    for (const char *at = text;; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            *end++ = *at;
            continue;
        }
        if (end == name)
            return cli_refuse(error, "'%s' has an empty name", text);
        cli_texts_add(columns, name);
        name = ++end;
        if (!*at)
            return TRF_OK;
    }
}

cli_files cli_files_named(cli_files files, const char *name) {
    cli_files named = {cli_alloc(files.count, sizeof *files.items), 0};
    for (size_t i = 0; i < files.count; i++)
        if (!files.items[i].name || strcmp(files.items[i].name, name) == 0)
            named.items[named.count++] = files.items[i];
    return named;
}
