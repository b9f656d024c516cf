/* What a reader gives besides values: names, ids and notes. And its options at their limits. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>
#include <unistd.h>

#include "formats/scratch.h"
#include "trefoil/align.h"

static trf_error error;

static trf_reader *open_file(const trf_reader_options *options) {
    trf_reader *reader = trf_reader_open("a.csv", options, &error);
    assert_ok(TRF_OK, &error);
    return reader;
}

static void assert_id(trf_reader *reader, int64_t row, const char *expected) {
    const char *id;
    assert_ok(trf_reader_id(reader, row, &id, &error), &error);
    assert_string_equal(id, expected);
}

static void gives_names_and_ids(void **state) {
    (void)state;
    put_text("a.csv", "Visits\nAge,key,\"'=kg\"\n30, 007 ,70\n\n41,\"'@b,\nc\",80\n");
    trf_reader *reader = open_file(TRF_READER_OPTIONS(NAMES("=kg", "age"), .id = "key"));
    assert_string_equal(trf_reader_column(reader, 0), "=kg");
    assert_string_equal(trf_reader_column(reader, 1), "Age");
    assert_null(trf_reader_column(reader, 2));
    assert_id(reader, 1, "@b,\nc");
    assert_id(reader, 0, "007");
    const char *id;
    assert_int_equal(trf_reader_id(reader, 2, &id, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "has 2 rows");
    trf_reader_free(reader);

    put_text("a.csv", "1.5,2\n");
    reader = open_file(NULL);
    assert_null(trf_reader_column(reader, 0));
    assert_int_equal(trf_reader_id(reader, 0, &id, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "without a column of ids");
    trf_reader_free(reader);
}

static void npy_files_have_no_names(void **state) {
    (void)state;
    trf_writer *writer = trf_writer_open("a.npy", "x", TRF_SCALAR, TRF_F64, &error);
    assert_ok(trf_writer_write(writer, (double[]){1}, 1, &error), &error);
    assert_ok(trf_writer_commit(writer, &error), &error);
    trf_writer_free(writer);
    trf_reader *reader = trf_reader_open("a.npy", NULL, &error);
    assert_true(reader && !trf_reader_column(reader, 0) && !trf_reader_note(reader, 0));
    trf_reader_free(reader);
    assert_null(trf_reader_open("a.npy", TRF_READER_OPTIONS(.id = "x"), &error));
    assert_failure(&error, TRF_ERROR_INPUT, "only CSV files have named columns");
}

static void reads_no_field_past_the_size_given(void **state) {
    (void)state;
    put_text("a.csv", "skipped,title\na,b\n1,2\n");
    trf_reader_options options = {.size = offsetof(trf_reader_options, encoding),
                                  .skip_rows = 1,
                                  .encoding = "klingon",
                                  .id = "b"};
    trf_reader *reader = open_file(&options);
    assert_string_equal(trf_reader_column(reader, 1), "b");
    trf_reader_free(reader);
    options.size = 0;
    assert_null(trf_reader_open("a.csv", &options, &error));
    assert_failure(&error, TRF_ERROR_INPUT, "TRF_READER_OPTIONS");
}

static void notes_what_it_skipped_or_guessed(void **state) {
    (void)state;
    const struct {
        const char *text;
        int64_t rows;
        const char *note; /* words of the only one, or NULL for none */
        trf_reader_options options;
    } examples[] = {
        {"a,b\n1,2\n,\n3,4\n", 2, "a.csv: row 3 is blank and was skipped", {0}},
        {"a,b\n1,2\n,\n\n\n", 1, "row 3 is blank", {0}},
        {"a\n\n1\n\n\n2\n\n", 2, "row 2 is the first of 3 blank rows", {0}},
        {"\n1.5\n2.5\n", 2, "row 1 is blank", {0}},
        {",\n1,2\n", 1, "row 1 is blank", {.header = TRF_HEADER_ABSENT}},
        {"Title\n\na,b\n1,2\n\n\r\n", 1, NULL, {0}},
        {"2023,2024\n1500,3000\n2500,1800\n", 3, "row 1 was read as data", {0}},
        {"2024\n1.5\n", 2, "--header", {0}},
        {"Sales\n7157,672,1956\n1,2,3\n", 2, "row 2 was read as data", {0}},
        {"400.5,401,401.5\n0.3,0.2,0.4\n", 2, "--header", {0}},
        {"2023,2024\n1,2\n", 1, NULL, {.header = TRF_HEADER_PRESENT}},
        {"2023,2024\n1,2\n", 2, NULL, {.header = TRF_HEADER_ABSENT}},
        {"5.1,3.5,1.4\n4.9,3,1.4\n", 2, NULL, {0}},
        {"0,0,255\n0,3,9\n", 2, NULL, {0}},
        {"1\n0\n1\n", 3, NULL, {0}},
        {"missing\n1\n2\n", 2, "row 1 was read as the header", {0}},
        {"--,#SPILL!\n1,2\n", 1, "--header", {0}},
        {"missing,present\n1,2\n", 1, NULL, {0}},
        {"nil,\n1.5,2\n", 1, "row 1 was skipped as a title", {0}},
        {"5,6\n1,2\n3,4\n", 1, "row 2 has the names given", {NAMES("1", "2")}},
        {"x,5\ny,2\nz,4\n", 1, "--header no", {NAMES("2")}},
        {"id,2023\nx,5\n", 1, NULL, {NAMES("2023")}},
    };
    for (size_t i = 0; i < LENGTH(examples); i++) {
        trf_reader_options options = examples[i].options;
        options.size = sizeof options;
        put_text("a.csv", examples[i].text);
        trf_reader *reader = open_file(&options);
        double values[16];
        assert_int_equal(trf_reader_shape(reader).dims[0], examples[i].rows);
        assert_ok(trf_reader_read(reader, 0, examples[i].rows, values, &error), &error);
        const char *note = trf_reader_note(reader, 0), *words = examples[i].note;
        if (words ? !note || !strstr(note, words) : note != NULL)
            fail_msg("%s\nhas the note: %s", examples[i].text, note ? note : "(none)");
        assert_null(trf_reader_note(reader, 1));
        trf_reader_free(reader);
    }
}

static void reads_utf16_and_leaves_no_copy(void **state) {
    (void)state;
    static const char16_t text[] = u"\ufeffname\tGr\u00f6\u00dfe\r\n\U00020bb7\u7530\t1,5\r\n";
    static const char *const encodings[] = {"UTF-16", "utf-16le"};
    put_bytes("a.csv", text, sizeof text - sizeof *text);
    for (size_t i = 0; i < LENGTH(encodings); i++) {
        trf_reader *reader = open_file(TRF_READER_OPTIONS(.id = "name", .encoding = encodings[i]));
        assert_int_equal(count_files(), 1);
        assert_string_equal(trf_reader_column(reader, 0), "Gr\u00f6\u00dfe");
        assert_id(reader, 0, "\U00020bb7\u7530");
        double value;
        assert_ok(trf_reader_read(reader, 0, 1, &value, &error), &error);
        assert_true(value == 1.5);
        trf_reader_free(reader);
    }
    assert_int_equal(truncate("a.csv", sizeof text - 3), 0);
    assert_null(trf_reader_open("a.csv", TRF_READER_OPTIONS(.encoding = "UTF-16"), &error));
    assert_failure(&error, TRF_ERROR_INPUT, "is not UTF-16 text");
    assert_int_equal(truncate("a.csv", (1 << 30) + 1), 0);
    assert_null(trf_reader_open("a.csv", TRF_READER_OPTIONS(.encoding = "UTF-16"), &error));
    assert_failure(&error, TRF_ERROR_INPUT, "limit of 1 GiB");
}

static void chooses_many_columns_among_many(void **state) {
    (void)state;
    enum { COLUMNS = 100000, CHOSEN = 10000 };
    FILE *stream = fopen("a.csv", "w");
    for (int i = 0; i < 2 * COLUMNS; i++)
        (void)fprintf(stream, "%s%d%c", i < COLUMNS ? "c" : "", i % COLUMNS,
                      (i + 1) % COLUMNS ? ',' : '\n');
    assert_int_equal(fclose(stream), 0);
    static char texts[CHOSEN][16];
    static const char *names[CHOSEN];
    for (int i = 0; i < CHOSEN; i++) {
        (void)sprintf(texts[i], "%c%d", i % 2 ? 'c' : 'C', COLUMNS - 1 - 10 * i);
        names[i] = texts[i];
    }
    trf_reader_options options = {sizeof options, .columns = names, .column_count = CHOSEN};
    trf_alignment *alignment = trf_alignment_open("a.csv", &options, &error);
    assert_non_null(alignment);
    trf_alignment_free(alignment);
    for (int others = 0; others < 2; others++) {
        options.all_but = others;
        trf_reader *reader = open_file(&options);
        static double values[COLUMNS];
        int count = others ? COLUMNS - CHOSEN : CHOSEN;
        assert_int_equal(trf_reader_shape(reader).dims[1], count);
        assert_ok(trf_reader_read(reader, 0, 1, values, &error), &error);
        for (int i = 0; i < count; i++)
            assert_int_equal((int)values[i], others ? i + i / 9 : COLUMNS - 1 - 10 * i);
        trf_reader_free(reader);
    }
}

/* Split at any other delimiter, the row would be one cell that is no number. */
static void a_row_past_the_limit_is_refused_for_that(void **state) {
    (void)state;
    enum { CELLS = (1 << 24) + 1 };
    char *row = malloc(CELLS + 1);
    assert_non_null(row);
    memset(row, ';', CELLS + 1);
    row[0] = row[CELLS] = '1';
    put_bytes("a.csv", row, CELLS + 1);
    free(row);
    assert_null(trf_reader_open("a.csv", NULL, &error));
    assert_failure(&error, TRF_ERROR_INPUT, "row 1 has more cells than the limit of 16777216");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(gives_names_and_ids),
        scratch_test(npy_files_have_no_names),
        scratch_test(reads_no_field_past_the_size_given),
        scratch_test(notes_what_it_skipped_or_guessed),
        scratch_test(reads_utf16_and_leaves_no_copy),
        scratch_test(chooses_many_columns_among_many),
        scratch_test(a_row_past_the_limit_is_refused_for_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
