#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

#define ALIGN                                                                                      \
    "trefoil align --input a.csv@0 --id patient --input b.csv@2 --id member --output out/a.csv@0 " \
    "--output out/b.csv@2"

/* The ids P0 to P59, and every third from P147 down, so that 20 are common. */
static void put_files(void) {
    FILE *a = fopen("a.csv", "w"), *b = fopen("b.csv", "w");
    (void)fputs("patient,kg\n", a);
    (void)fputs("\xef\xbb\xbfMembers;\r\nfee;member\r\n", b);
    for (int i = 0; i < 60; i++)
        (void)fprintf(a, "P%d,%d.5\n", i, i);
    for (int i = 147; i >= 0; i -= 3)
        (void)fprintf(b, "-%d,25;\"P%d\"\r\n", i, i);
    assert_true(fclose(a) == 0 && fclose(b) == 0);
}

static void check_outputs(void) {
    char *a = get_file("out/a.csv", NULL), *b = get_file("out/b.csv", NULL);
    assert_string_equal(strsep(&a, "\n"), "\"patient\",\"kg\"");
    assert_string_equal(strsep(&b, "\n"), "\xef\xbb\xbf\"fee\";\"member\"");
    bool seen[60] = {false};
    for (int row = 0; row < 20; row++) {
        long id = strtol(a + 2, NULL, 10);
        assert_true(id >= 0 && id < 60 && id % 3 == 0 && !seen[id]);
        seen[id] = true;
        assert_string_equal(strsep(&a, "\n"), text_of("\"P%ld\",%ld.5", id, id));
        assert_string_equal(strsep(&b, "\n"), text_of("-%ld,25;\"P%ld\"", id, id));
    }
    assert_true(!*a && !*b);
}

static void owners_get_their_common_rows_in_one_order(void **state) {
    (void)state;
    put_files();
    succeeds("trefoil keygen --local keys");
    process *parties[3];
    for (int party = 0; party < 3; party++)
        parties[party] = start_party(party, ALIGN);
    ends(parties[0], 0, "the 20 of 60 rows whose ids are among the other owner's 50");
    ends(parties[2], 0, "the 20 of 50 rows");
    assert_string_equal(ends(parties[1], 0, NULL)->err, "");
    check_outputs();
    const char *before = get_file("out/a.csv", NULL);
    succeeds(ALIGN " --mode sim");
    check_outputs();
    assert_string_not_equal(get_file("out/a.csv", NULL), before);
}

/* Party 0 may write `blocks` of 512 bytes to a file. */
static void start_three(process *parties[3], int blocks) {
    parties[0] = start("sh -c 'ulimit -f %d; exec " ALIGN
                       " --cluster keys/cluster.ini --party 0 --key keys/party0.key'",
                       blocks);
    for (int party = 1; party < 3; party++)
        parties[party] = start_party(party, ALIGN);
}

/* Whether the disk suffices, which the third party sees, must not depend on what is common. */
static void a_full_disk_changes_neither_file(void **state) {
    (void)state;
    put_files();
    succeeds("trefoil keygen --local keys");
    succeeds(ALIGN " --mode sim");
    const char *a = get_file("out/a.csv", NULL), *b = get_file("out/b.csv", NULL);
    for (int common = 0; common < 2; common++) {
        put_text("a.csv", text_of("patient,note\nP%d,x\nQ,%05000d\n", common ? 3 : 4, 1));
        process *parties[3];
        start_three(parties, 4);
        ends(parties[0], 1, "cannot write out/a.csv: File too large");
        ends(parties[1], 3, "party 0");
        ends(parties[2], 3, "party 0");
    }
    assert_string_equal(get_file("out/a.csv", NULL), a);
    assert_string_equal(get_file("out/b.csv", NULL), b);
    assert_int_equal(count_files("out"), 2);
}

static void the_third_party_is_not_told_that_nothing_is_common(void **state) {
    (void)state;
    put_files();
    put_text("a.csv", "patient\nQ1\n\nQ2\n");
    put_text("out/a.csv", "old");
    succeeds("trefoil keygen --local keys");
    process *parties[3];
    start_three(parties, 100);
    assert_contains(ends(parties[0], 2, "none of the 2 ids")->err, "a.csv: row 3 is blank");
    ends(parties[2], 2, "none of the 50 ids");
    assert_string_equal(ends(parties[1], 0, NULL)->err, "");
    assert_string_equal(get_file("out/a.csv", NULL), "old");
    assert_int_equal(count_files("out"), 1);
}

static void text_stays_text_and_columns_make_one_id(void **state) {
    (void)state;
    put_text("a.csv", "first,last,note\nab,c,x\n=a,bc,\"@SUM(1), \"\"or\"\"\nnot\"\n");
    put_text("b.csv", "last\tfirst\nbc\ta\nbc\t=a\n");
    succeeds(
        "trefoil align --input a.csv@1 --input b.csv@0 --id first --id last --output out/a.csv@1 "
        "--output out/b.tsv@0");
    assert_string_equal(
        get_file("out/a.csv", NULL),
        "\"first\",\"last\",\"note\"\n\"'=a\",\"bc\",\"'@SUM(1), \"\"or\"\"\nnot\"\n");
    assert_string_equal(get_file("out/b.tsv", NULL), "\"last\"\t\"first\"\n\"bc\"\t\"'=a\"\n");
}

static void bad_ids_are_errors_with_their_row(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"patient\nSECRET\nP3\n\nSECRET\n", "a.csv: row 5 repeats the id of row 2"},
        {"patient,kg\nP3,1\n,2\n", "a.csv: row 3, column 'patient' (A) is an empty id"},
        {"patient\nP3\nSECRET\xfc\n", "row 3, column 'patient' (A) is not UTF-8"},
        {"name\nP3\n", "no column named 'patient'"},
        {"patient\np3\nP03\n", "compared as exact text"}};
    put_files();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_text("a.csv", cases[i][0]);
        assert_null(strstr(fails(2, cases[i][1], ALIGN " --mode sim")->err, "SECRET"));
    }
    assert_int_equal(count_files("out"), 0);
}

static void jobs_that_make_no_sense_are_refused(void **state) {
    (void)state;
    put_files();
    fails(2, "two parties",
          "trefoil align --input a.csv --input b.csv --id x --output c.csv --output d.csv");
    fails(2, "--id", "trefoil align --input a.csv@0 --input b.csv --output c.csv@0 --output d.csv");
    fails(2, "lose its other rows",
          "trefoil align --input a.csv@0 --id patient --input b.csv --id member "
          "--output ./a.csv@0 --output d.csv");
    fails(2, "both owners",
          "trefoil align --input a.csv@0 --input b.csv --id x --output c.csv@0 --output c.csv");
    fails(2, "two parties", ALIGN " --mode plain");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(owners_get_their_common_rows_in_one_order),
        command_test(a_full_disk_changes_neither_file),
        command_test(the_third_party_is_not_told_that_nothing_is_common),
        command_test(text_stays_text_and_columns_make_one_id),
        command_test(bad_ids_are_errors_with_their_row),
        command_test(jobs_that_make_no_sense_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
