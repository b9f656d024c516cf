/* Every row of the table of ops: its value and gradients, from every source and at every precision.
 * An argument chooses rows by name, with * as a wildcard. */
#include <stdlib.h>

#include "mpc_ops/table.h"
#include "support/testing.h"

/* Operand i comes from `first` if bit i of `which` is set, and else from `rest`. */
static void try_row(const op_row *row, int precision, unsigned which, source first, source rest) {
    trial t = {row, .precision = precision, .gradients = true};
    /* Exact rounding has no kernel of its own, so one trial of it is enough on another device. */
    t.exactly = !getenv("TREFOIL_TEST_DEVICE") || (first == SECRET && rest == SECRET);
    /* Copies get secret operands, and those of one other source, which the rows take in turn. */
    if (t.exactly && !which && rest == (source)((row - op_rows) % (FINE + 1)))
        t.copies = 2;
    if (!which && rest == SECRET)
        t.copies = 3;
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
    const source mixed[] = {PUBLIC, CONSTANT, FINE};
    for (int i = 0; several && i < 3; i++) {
        try_row(row, 18, even, mixed[i], SECRET);
        try_row(row, 18, odd, mixed[i], PRODUCT);
    }
    try_row(row, 10, even, PRODUCT, SECRET);
    try_row(row, 14, odd, CONSTANT, FINE);
    try_row(row, 22, odd, FINE, SECRET);
    try_row(row, 24, even, SECRET, PRODUCT);
}

int main(int argc, char **argv) {
    struct CMUnitTest *tests = calloc(op_row_count, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < op_row_count; i++)
        tests[i] =
            (struct CMUnitTest){op_rows[i].name, check_row, .initial_state = (void *)&op_rows[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests("table", tests, op_row_count, NULL, NULL);
    free(tests);
    return failures;
}
