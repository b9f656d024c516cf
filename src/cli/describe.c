/* trefoil describe: joint statistics of the owners' raw tables. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/tables.h"

typedef struct description_spec {
    cli_table_spec table;
    trf_description_options options;
    double levels[TRF_MAX_QUANTILES];
} description_spec;

/* ---- Tables of text ---- */

/* Cells, row by row. The first column is aligned to the left, and the others to the right. */
typedef struct grid {
    cli_texts cells;
    size_t width; /* it is known once the first row has ended */
} grid;

static void add_text(grid *g, const char *text) {
    cli_texts_add(&g->cells, cli_printable(text));
}

static void add_number(grid *g, const json_t *number, int digits) {
    if (json_is_integer(number))
        add_text(g, cli_format("%" JSON_INTEGER_FORMAT, json_integer_value(number)));
    else
        add_text(g,
                 json_is_real(number) ? cli_format("%.*g", digits, json_real_value(number)) : "-");
}

static void end_heading(grid *g) {
    g->width = g->cells.count;
}

static size_t characters_in(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* It prints nothing for a heading alone. */
static void print_grid(const grid *g) {
    size_t *widths = cli_alloc(g->width, sizeof *widths);
    for (size_t i = 0; i < g->cells.count; i++)
        if (characters_in(g->cells.items[i]) > widths[i % g->width])
            widths[i % g->width] = characters_in(g->cells.items[i]);
    for (size_t i = 0; g->cells.count > g->width && i < g->cells.count; i++) {
        const char *cell = g->cells.items[i];
        const int spaces = (int)(widths[i % g->width] - characters_in(cell));
        if (i % g->width)
            printf("  %*s%s", spaces, "", cell);
        else
            printf("%s%s%*s", i ? "" : "\n", cell, spaces, "");
        if ((i + 1) % g->width == 0)
            putchar('\n');
    }
}

/* ---- The summary ---- */

static void print_numbers(const json_t *columns, const json_t *levels) {
    static const char *const figures[] = {"count", "gaps", "mean", "deviation"};
    grid g = {0};
    add_text(&g, "");
    for (size_t k = 0; k < CLI_LENGTH(figures); k++)
        add_text(&g, figures[k]);
    for (size_t k = 0; k < json_array_size(levels); k++)
        add_text(&g, cli_format("%g%%", 100 * json_number_value(json_array_get(levels, k))));
    end_heading(&g);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (json_object_get(column, "categories"))
            continue;
        add_text(&g, cli_text_of(column, "name"));
        for (size_t k = 0; k < CLI_LENGTH(figures); k++)
            add_number(&g, json_object_get(column, figures[k]), 5);
        for (size_t k = 0; k < json_array_size(levels); k++)
            add_number(&g, json_array_get(json_object_get(column, "quantiles"), k), 7);
    }
    print_grid(&g);
}

static void print_categories(const json_t *column, const char *group_by) {
    json_t *groups = json_object_get(column, "by_group"), *count, *in_group;
    const char *category, *group;
    grid g = {0};
    add_text(&g, cli_text_of(column, "name"));
    add_text(&g, "count");
    json_object_foreach(groups, group, in_group) {
        add_text(&g, cli_format("%s=%s", group_by, group));
    }
    end_heading(&g);
    json_object_foreach(json_object_get(column, "categories"), category, count) {
        add_text(&g, cli_format("  %s", category));
        add_number(&g, count, 0);
        json_object_foreach(groups, group, in_group) {
            add_number(&g, json_object_get(in_group, category), 0);
        }
    }
    print_grid(&g);
    if (cli_integer_of(column, "gaps"))
        printf("  and %" PRId64 " without a value\n", cli_integer_of(column, "gaps"));
}

static void print_correlations(const json_t *names, const json_t *matrix) {
    grid g = {0};
    add_text(&g, "correlation");
    for (size_t i = 0; i < json_array_size(names); i++)
        add_text(&g, json_string_value(json_array_get(names, i)));
    end_heading(&g);
    for (size_t i = 0; i < json_array_size(names); i++) {
        add_text(&g, json_string_value(json_array_get(names, i)));
        for (size_t j = 0; j < json_array_size(names); j++) {
            const json_t *r = json_array_get(json_array_get(matrix, i), j);
            add_text(&g, json_is_number(r) ? cli_format("%.4f", json_number_value(r)) : "-");
        }
    }
    print_grid(&g);
}

static void print_description(const json_t *summary) {
    const json_t *columns = json_object_get(summary, "columns");
    const json_t *correlations = json_object_get(summary, "correlations");
    printf("Rows: %" PRId64 "\n", cli_integer_of(summary, "rows"));
    print_numbers(columns, json_object_get(summary, "quantiles"));
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (json_object_get(json_array_get(columns, i), "categories"))
            print_categories(json_array_get(columns, i), cli_text_of(summary, "group_by"));
    print_correlations(json_object_get(correlations, "columns"),
                       json_object_get(correlations, "matrix"));
}

/* ---- The command ---- */

static trf_status describe(cli_party *self, const void *argument) {
    const description_spec *spec = argument;
    trf_session *session;
    CLI_TRY(cli_table_session(self, &session));
    trf_job *job = trf_job_describe(session, &spec->options, self->error);
    CLI_TRY(cli_table_job(self, &spec->table, job));
    return cli_table_run(self, &spec->table, job, cli_table_recipients(&spec->table), "step",
                         print_description);
}

static trf_status parse_quantiles(const char *text, void *target, trf_error *error) {
    description_spec *spec = target;
    size_t *count = &spec->options.quantile_count;
    spec->options.quantiles = spec->levels;
    for (char *rest = strcmp(text, "none") ? cli_format("%s", text) : NULL; rest; ++*count) {
        if (*count == TRF_MAX_QUANTILES)
            return cli_refuse(error, "there can be at most %d", TRF_MAX_QUANTILES);
        CLI_TRY(cli_parse_real(strsep(&rest, ","), &spec->levels[*count], error));
    }
    return TRF_OK;
}

trf_status cli_describe(int argc, char **argv, trf_error *error) {
    description_spec spec = {.options.size = sizeof spec.options};
    cli_where where;
    cli_syntax syntax = {
        .usage = "describe --input FILE[@WHO]...",
        .about = "Reveals counts, means, deviations and quantiles of the owners' joint table, and\n"
                 "nothing else of its cells. The names of columns and categories become public."};
    cli_table_options(&syntax, &spec.table);
    cli_option(&syntax, "quantiles", "Q,...|none",
               "from 0, the minimum, to 1, the maximum (default 0.25,0.5,0.75)", parse_quantiles,
               &spec);
    cli_option(&syntax, "correlations", NULL, "Pearson's, of each two columns of numbers",
               cli_parse_flag, &spec.options.correlations);
    cli_option(&syntax, "group-by", "COLUMN", "also count all other categories within each of its",
               cli_parse_text, &spec.options.group_by);
    cli_raw_csv_options(&syntax, &spec.table.job.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    spec.options.join = (trf_join)spec.table.job.join.index;
    return cli_launch(&where, describe, &spec, error);
}
