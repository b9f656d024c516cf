/* The table of ops against the public headers, and docs/numbers.md against measurements.
 * With the argument --print, it prints the measurements instead. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/node.h"
#include "mpc_ops/table.h"
#include "support/testing.h"

static bool has_row(const char *call) {
    for (size_t i = 0; i < op_row_count; i++)
        if (strstr(op_rows[i].text, call))
            return true;
    return false;
}

static void every_public_op_has_a_row(void **state) {
    (void)state;
    const char *const headers[] = {SOURCE_DIR "/include/trefoil/ops.h",
                                   SOURCE_DIR "/include/trefoil/nn.h"};
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(headers[i], "r");
        assert_non_null(file);
        int found = 0;
        for (char line[200]; fgets(line, sizeof line, file);) {
            char *end = strchr(line, '('), *name = end;
            if (strncmp(line, "TRF_API", 7) != 0 || !end)
                continue;
            while (name[-1] != ' ' && name[-1] != '*')
                name--;
            end[1] = 0;
            if (!has_row(name))
                fail_msg("%s...) has no row in rows.inc", name);
            found++;
        }
        assert_int_equal(fclose(file), 0);
        assert_true(found > 20);
    }
}

enum { ROWS = 32, COLUMNS = 128 };

/* The error; the bytes an element and the rounds; and those two with exact rounding. */
enum { FIGURES = 5 };

/* A row of the table of ops, on [ROWS, COLUMNS] operands from low to high. */
typedef struct figure {
    const char *name;
    spacing spacing;
    double low, high;
} figure;

/* clang-format off */
static const figure figures[] = {
    {"add", EVENLY, -1e3, 1e3}, {"scale", EVENLY, -1, 1}, {"mul", EVENLY, -2, 2},
    {"matmul", EVENLY, -1, 1}, {"div", EITHER_SIGN, 1e-2, 1e4}, {"floor", EVENLY, -1e3, 1e3},
    {"less", EVENLY, -1, 1}, {"equal", QUARTERS, -1, 1}, {"where", EVENLY, -1, 1},
    {"relu", EVENLY, -1, 1}, {"abs", EVENLY, -1, 1}, {"maximum", EVENLY, -1, 1},
    {"exp", EVENLY, -20, 16}, {"log", BY_SIZE, 1e-5, 1e7}, {"reciprocal", EITHER_SIGN, 1e-5, 1e7},
    {"sqrt", BY_SIZE, 1e-5, 1e7}, {"rsqrt", BY_SIZE, 1e-5, 1e7}, {"sigmoid", EVENLY, -20, 20},
    {"tanh", EVENLY, -10, 10}, {"erf", EVENLY, -5, 5}, {"softplus", EVENLY, -20, 20},
    {"silu", EVENLY, -20, 20},
    {"gelu", EVENLY, -10, 10}, {"gelu_tanh", EVENLY, -10, 10}, {"sin", EVENLY, -100, 100},
    {"cos", EVENLY, -100, 100}, {"mean", EVENLY, -1, 1}, {"argmax", EVENLY, -1, 1},
    {"softmax", EVENLY, -30, 30}, {"log_softmax", EVENLY, -30, 30},
    {"standardize", EVENLY, -10, 10}, {"rms_normalize", EVENLY, -10, 10}};
/* clang-format on */

/* Assigns x to a parameter. Its two uses make it be truncated first, as before another product. */
static void keep(trf_tensor *x, const char *name) {
    trf_graph *graph = trf_tensor_graph(x);
    for (int use = 0; use < 2; use++) {
        const char label[] = {name[0], (char)('0' + use), 0};
        trf_assign(trf_state(graph, label, x->shape, 0, TRF_DEFAULT_PRECISION, true), x);
    }
}

/* The traffic of an op is what a run sends beyond sharing its operands, with its result kept. */
static trf_cost cost_of(const op_row *row, bool with_op, trf_rounding rounding) {
    trf_graph *graph = trf_graph_new();
    trf_tensor *x[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS && row->operands[i].high != 0; i++) {
        const char name[] = {(char)('a' + i), 0};
        const operand *spec = &row->operands[i];
        x[i] = trf_input_kind(graph, name, spec->shape, TRF_PARTY(i % 2), spec->kind);
        keep(x[i], name);
    }
    if (with_op)
        keep(row->build(x), "y");
    return cost_on_shares(graph, rounding);
}

static void measure(const figure *f, double measured[FIGURES]) {
    op_row row = row_named(f->name);
    for (int i = 0; i < MAX_OPERANDS && row.operands[i].high != 0; i++) {
        operand *spec = &row.operands[i];
        bool square = i && !strcmp(f->name, "matmul");
        spec->shape = TRF_SHAPE(square ? COLUMNS : ROWS, COLUMNS);
        if (spec->kind == TRF_REAL)
            *spec = (operand){spec->shape, f->low, f->high, .spacing = f->spacing};
    }
    trial t = {&row, .precision = TRF_DEFAULT_PRECISION, .seed = 1};
    run_trial(&t);
    measured[0] = t.error;
    for (int exact = 0; exact < 2; exact++) {
        trf_cost all = cost_of(&row, true, (trf_rounding)exact);
        trf_cost operands = cost_of(&row, false, (trf_rounding)exact);
        measured[1 + 2 * exact] = ceil((double)(all.bytes - operands.bytes) / (ROWS * COLUMNS));
        measured[2 + 2 * exact] = (double)(all.rounds - operands.rounds);
    }
}

/* The last cells of the op's line. */
static void read_figures(FILE *page, const char *name, double stated[FIGURES]) {
    char start[40], line[300] = "";
    (void)snprintf(start, sizeof start, "| `%s` |", name);
    rewind(page);
    while (strncmp(line, start, strlen(start)) != 0)
        if (!fgets(line, sizeof line, page))
            fail_msg("docs/numbers.md has no line for %s", name);
    *strrchr(line, '|') = 0;
    for (int i = FIGURES - 1; i >= 0; i--) {
        char *cell = strrchr(line, '|');
        stated[i] = strtod(cell + 1, NULL);
        *cell = 0;
    }
}

/* A stated figure is an upper bound, and may not be far from the truth. */
static void the_page_states_what_is_measured(void **state) {
    (void)state;
    FILE *page = fopen(SOURCE_DIR "/docs/numbers.md", "r");
    assert_non_null(page);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        double measured[FIGURES], stated[FIGURES];
        measure(&figures[i], measured);
        read_figures(page, figures[i].name, stated);
        for (int k = 0; k < FIGURES; k++)
            if (measured[k] > stated[k] || stated[k] > measured[k] * (k ? 1.25 : 3))
                fail_msg("%s: docs/numbers.md says %g where %g is measured; see --print",
                         figures[i].name, stated[k], measured[k]);
    }
    assert_int_equal(fclose(page), 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_public_op_has_a_row),
                                       cmocka_unit_test(the_page_states_what_is_measured)};
    if (argc < 2 || strcmp(argv[1], "--print") != 0)
        return cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        const figure *f = &figures[i];
        double measured[FIGURES];
        measure(f, measured);
        printf("| `%s` | %s%g to %g | %.2g | %g | %g | %g | %g |\n", f->name,
               f->spacing == EITHER_SIGN ? "sizes " : "", f->low, f->high, measured[0], measured[1],
               measured[2], measured[3], measured[4]);
    }
    return 0;
}
