/* Every row of the table of ops: its value and gradients, from every source and at every precision.
 * An argument chooses rows by name, with * as a wildcard. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpc_ops/table.h"
#include "support/testing.h"

/* Operand i comes from `first` if bit i of `which` is set, and else from `rest`. */
static void try_row(const op_row *row, int precision, unsigned which, source first, source rest) {
    trial t = {row, .precision = precision, .gradients = true};
    t.seed = (uint64_t)(row - op_rows) * 1000 + (uint64_t)precision * 7 + first + which % 5;
    for (int i = 0; i < MAX_OPERANDS; i++)
        t.sources[i] = which >> i & 1 ? first : rest;
    run_trial(&t);
}

static void check_row(void **state) {
    const op_row *row = *state;
    const unsigned even = 0x155, odd = 0xaa;
    for (source all = SECRET; all <= FINE; all++)
        try_row(row, 18, 0, SECRET, all);
    bool several = row->operands[1].high != 0 && !row->operands[1].parameter;
    for (source some = PUBLIC; several && some <= FINE; some++) {
        if (some == WEIGHT || some == PRODUCT)
            continue;
        try_row(row, 18, even, some, SECRET);
        try_row(row, 18, odd, some, PRODUCT);
    }
    try_row(row, 10, even, PRODUCT, SECRET);
    try_row(row, 14, odd, CONSTANT, FINE);
    try_row(row, 22, odd, FINE, SECRET);
    try_row(row, 24, even, SECRET, PRODUCT);
}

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

int main(int argc, char **argv) {
    struct CMUnitTest *tests = calloc(op_row_count + 1, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < op_row_count; i++)
        tests[i] = (struct CMUnitTest){op_rows[i].name, check_row,
                                       .initial_state = (void *)&op_rows[i]};
    tests[op_row_count] = (struct CMUnitTest)cmocka_unit_test(every_public_op_has_a_row);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests("table", tests, op_row_count + 1, NULL, NULL);
    free(tests);
    return failures;
}
