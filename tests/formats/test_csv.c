#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/scratch.h"
#include "trefoil/arrays.h"

static trf_error error;

typedef struct example {
    const char *text;
    const char *result; /* the rows as "1 2|3 4|", or words of the error */
    trf_reader_options options;
} example;

static trf_reader *open_example(const example *e) {
    trf_reader_options options = e->options;
    options.size = sizeof options;
    put_text("a.csv", e->text);
    return trf_reader_open("a.csv", &options, &error);
}

static void assert_all_read(const example *examples, size_t count) {
    for (const example *e = examples; e < examples + count; e++) {
        trf_reader *reader = open_example(e);
        if (!reader)
            fail_msg("%s\n%s", e->text, error.message);
        trf_shape shape = trf_reader_shape(reader);
        double values[32];
        assert_ok(trf_reader_read(reader, 0, shape.dims[0], values, &error), &error);
        char text[512] = "", *end = text;
        for (int64_t i = 0; i < trf_shape_count(shape); i++)
            end += sprintf(end, "%.10g%c", values[i], (i + 1) % shape.dims[1] ? ' ' : '|');
        if (strcmp(text, e->result) != 0)
            fail_msg("%s\nwas read as %s", e->text, text);
        trf_reader_free(reader);
    }
}

static void reads_one_table_however_it_is_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        "a,b\n1.5,2\n-3,4000.25\n",
        "1.5,2\n-3,4000.25",
        "\ufeff1.5,2\r\n-3,4000.25\r\n",
        "a,b\r1.5,2\r-3,4000.25\r",
        "a,b\r\r\n1.5,2\r\r\n-3,4000.25\r\r\n",
        "\"a\",\"b\nin \"\"kg\"\"\"\n\"1.5\",\"2\"\n\"-3\",\"4,000.25\"\n",
        "a;b\n1,5;2\n-3;4000,25\n",
        "1,5;2\n-3;4.000,25\n",
        "a;b\n1,5;2\n\u22123;4\u202f000,25\n",
        "a;b\n1.5;2\n-3;4'000.25\n",
        "a,b\n\"1,5\",2\n-3,\"4000,25\"\n",
        "a\tb\n1,5\t2\n-3\t4000,25\n",
        "a|b\n1.5|2\n-3|4000.25\n",
        "1.500e+00 2.000e+00\n-3.000e+00 4.00025E3\n",
        "a, b\n 1.5, +2 \n-3.,\t4000.25\n",
        "sep=:\r\na:b\r\n1.5:2\r\n-3:4000.25\r\n",
        "Sales\na,b\n1.5,2\n-3,4000.25\n",
        "Sales\n1.5,2\n-3,4000.25\n",
        "Sales, March\n\na,b\n1.5,2\n-3,4000.25\n",
        "Sales, by shop, March 2024\na,b\n1.5,2\n-3,4000.25\n",
        "Sales;\n2024;\n;\na;b\n1,5;2\n-3;4000,25\n",
        "\n\na,b\n\n1.5,2\n,\n  \n\"\"\n-3,4000.25\n\n,\n",
        "a,b,\n1.5,2,\n-3,4000.25,\n",
        ",,\n,a,b\n,1.5,2\n,-3,4000.25\n",
        "Gr\366\337e,b\n1.5,2\n-3,4000.25\n",
    };
    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_all_read(&(example){.text = texts[i], .result = "1.5 2|-3 4000.25|"}, 1);
}

static void chooses_columns_and_obeys_options(void **state) {
    (void)state;
    const char *people =
        "Patients, 2024\nid,note,Age,kg\nA1,\"tall, \"\"x\"\"\nand y\",30,70.5\nB2,,41,80\n";
    const example examples[] = {
        {people, "70.5 30|80 41|", {NAMES("kg", "Age")}},
        {people, "30|41|", {NAMES("age")}},
        {people, "30 70.5|41 80|", {NAMES("id", "note"), .all_but = true}},
        {"x,X\n1,2\n", "2|", {NAMES("X")}},
        {",a,b\n0,5,6\n1,7,8\n", "5 6|7 8|", {NAMES("a", "b")}},
        {"id,2023,2024\nA,5,6\n", "6|", {NAMES("2024")}},
        {"\"'=a\",b\n1,2\n", "1|", {NAMES("=a")}},
        {"A,5,6\nB,7,8\n", "6 5|8 7|", {NAMES("3", "2"), .header = TRF_HEADER_ABSENT}},
        {"a,b\nTrue,FALSE\n", "1 0|", {0}},
        {"17_0\n1\n", "1|", {0}},
        {"label\n1\n\n0\n", "1|0|", {0}},
        {"0,1\n1,0\n", "0 1|1 0|", {0}},
        {"a,b\n1.234,2\n", "1.234 2|", {0}},
        {"a;b\n1.234;0.5\n", "1.234 0.5|", {0}},
        {"a;b\n1.234;0,5\n", "1234 0.5|", {0}},
        {"price\n1,5\n2,5\n", "1.5|2.5|", {NAMES("price")}},
        {"a,k,b\n1,x,2\n", "1 2|", {.id = "k"}},
        {"a,k,b\n1,7,2\n", "2 1|", {NAMES("b", "k", "a"), .id = "K"}},
        {"a,k,b\n1,7,2\n", "2|", {NAMES("a"), .all_but = true, .id = "k"}},
        {"k,2023,2024\nx,5,6\n", "5 6|", {.id = "k"}},
        {"x,5\ny,6\n", "5|6|", {.id = "1", .header = TRF_HEADER_ABSENT}},
        {"Gr\366\337e;\200\n1\240000,5;2\n",
         "2 1000.5|",
         {NAMES("\u20ac", "Gr\u00f6\u00dfe"), .encoding = "windows-1252"}},
        {"\ufeffa\n1\n", "1|", {NAMES("a"), .encoding = "utf-8"}},
        /* The ambiguous files of the next test, settled. */
        {"price\n1,5\n2,5\n", "1.5|2.5|", {.delimiter = ';'}},
        {"price\n1,5\n2,5\n", "1 5|2 5|", {.delimiter = ','}},
        {"1,5\n2,5\n", "1.5|2.5|", {.decimal = ','}},
        {"a;b\n1.234;2\n", "1234 2|", {.decimal = ','}},
        {"a;b\n1.234;2\n", "1.234 2|", {.decimal = '.'}},
        {"0,1,2\n5,6,7\n", "5 6 7|", {.header = TRF_HEADER_PRESENT}},
        {"0,1,2\n5,6,7\n", "0 1 2|5 6 7|", {.header = TRF_HEADER_ABSENT}},
        {"The 5\" pipes,x\n\na,b\n1,2\n", "1 2|", {.skip_rows = 2}},
    };
    assert_all_read(examples, LENGTH(examples));
}

static void names_the_cause_and_never_the_value(void **state) {
    (void)state;
    const example examples[] = {
        {"a,b\n1,2\n\n3,\n", "row 4, column 'b' (B) is empty", {0}},
        {"a,b\r\n1,2\r\n3,SECRET\r\n", "row 3, column 'b' (B) is not a number", {0}},
        {"a,b\n\"x\ny\",2\nz,SECRET\n", "row 3, column 'b' (B) is not a number", {NAMES("b")}},
        {"1,,3\n4,5,6\n7,8,9\n", "row 1, column 2 (B) is empty", {0}},
        {",2\n4,5\n7,8\n", "row 1, column 1 (A) is empty", {0}},
        {"1,,3\n4,,6\n", "row 1, column 2 (B) is empty", {0}},
        {"1,SECRET\n4,5\n", "row 1, column 2 (B) is not a number", {0}},
        {"label\n1\n\"\"\n0\n", "row 3, column 'label' (A) is empty", {0}},
        {"NA\n1\n2\n", "row 1, column 1 (A) is not a number", {0}},
        {"\\N\n1\n2\n", "missing or infinite; if that row is a header, give --header", {0}},
        {"\\N,\\N\n1,2\n", "row 1, column 1 (A) is not a number", {0}},
        {"NULL,null\n1,2\n", "--header", {0}},
        {"nan\n1\n", "--header", {0}},
        {"Na,Cl\n1,2\n", "--header", {0}},
        {"\"\"\n1\n2\n", "row 1, column 1 (A) is empty", {0}},
        {"SECRET\nSECRET2\n", "row 2, column 1 (A) is not a number", {0}},
        {"a,b\n1,2\n,3\n4,\n5,SECRET\n",
         "row 3, column 'a' (A) is empty (2 more bad cells follow)",
         {0}},
        {"a,b\n1,\n2,\n3\n4,\n",
         "row 2, column 'b' (B) is empty (at least 1 more bad cell follows)",
         {0}},
        {",1\n,2\n3,4\n,5\n", "row 1, column 1 (A) is empty (2 more bad", {0}},
        {"k,a\nx,1\n,2\n\" \",3\n", "row 3, column 'k' (A) is an empty id (1 more", {.id = "k"}},
        {"k,a\nSECRET\374,1\n", "--encoding", {.id = "k"}},
        {"k,a\nx,1\n", "no column named 'id'", {.id = "id"}},
        {"k,a\nx,1\n", "no column left", {NAMES("k"), .id = "k"}},
        {"Gr\366\337e,b\n1,2\n",
         "not UTF-8 text; name the file's encoding, as in --encoding windows-1252",
         {NAMES("Gr\u00f6\u00dfe")}},
        {"Gr\366\337e,b\n1,2\n",
         "--encoding windows-1252",
         {NAMES("Gr\u00f6\u00dfe"), .header = TRF_HEADER_PRESENT}},
        {"Gr\u00f6\u00dfe\n1\n",
         "when it is read with --encoding latin1",
         {NAMES("Gr\u00f6\u00dfe"), .encoding = "latin1"}},
        {"a;b\n1;2\n3;4\240000\n", "--encoding", {0}},
        {"a\r\n1\r\nSECRET\201\r\n",
         "line 3 is not windows-1252 text",
         {.encoding = "windows-1252"}},
        {"\ufeff1\n2\n", "marked as UTF-8", {.encoding = "windows-1252"}},
        {"1\n", "'klingon' is unknown", {.encoding = "klingon"}},
        {"1\n", "not the name of an encoding", {.encoding = "ASCII//IGNORE"}},
        {"1\n", "not the name of an encoding", {.encoding = ""}},
        {"", "no rows", {.encoding = "UTF-16"}},
        {"a,A,b\n1,2,3\n", "no column named 'c'", {NAMES("A", "c")}},
        {"ab,AB\n1,2\n", "more than one column named 'Ab'", {NAMES("Ab")}},
        {"a,b\nSECRET,SECRET\n1,2\n", "row 2, column 'a' (A) is not a number", {0}},
        {"12kg\n1\n2\n", "row 1, column 1 (A) is not a number", {0}},
        {"a,b\n1,nan\n", "missing or infinite", {0}},
        {"a,b\n1,1e999\n", "row 2, column 'b' (B) is not a number", {0}},
        {"a,b\n1,0x10\n", "row 2, column 'b' (B) is not a number", {0}},
        {"a,b\n1,15%\n", "row 2, column 'b' (B) is not a number", {0}},
        {"a,b\n1,2024-01-02\n", "row 2, column 'b' (B) is not a number", {0}},
        {"a;b\n1,5;2\n3.5;4\n", "row 3, column 'a' (A) has a decimal point", {0}},
        {"a,b\n1,2\n3,4\n5,6,7\n", "row 4 has 3 cells, but row 1 has 2", {0}},
        {"a,b,c\n1,2,3\n4,5\n", "row 3 has 2 cells, but row 1 has 3", {NAMES("a")}},
        {"a,b\n1,2\n\"SECRET,4\n5,6\n", "row 3 opens a quote", {0}},
        {"a,b\n\"x,1\n\"y,2\n", "row 2 has a stray quote", {NAMES("b")}},
        {",a,b\n0,5,6\n1,7,8\n", "row 1, column 1 (A) is empty, so that column has no name", {0}},
        {",a\n0,5\n1,7\n", "has no name", {0}},
        {"id,a\nx,1\ny,2\nTotal,3\n", "last row, 4, is labelled as a total", {NAMES("a")}},
        {"a,b\n1,2\n", "no column named 'c'", {NAMES("a", "c")}},
        {"a,a\n1,2\n", "more than one column named 'a'", {NAMES("a")}},
        {"1,2\n", "no column '3'", {NAMES("3"), .header = TRF_HEADER_ABSENT}},
        {"a\n1\n", "no column left", {NAMES("a"), .all_but = true}},
        {"a,b\n", "no rows", {0}},
        {"", "no rows", {0}},
        {"1\n", "decimal mark", {.decimal = ';'}},
        {"price\n1,5\n2,5\n", "--delimiter", {0}},
        {"a;b\n1.234;2\n", "row 2, column 'a' (A) has a mark before its last three", {0}},
        {"a,b\n2,\"1,234\"\n", "--decimal", {0}},
        {"0,1,2\n5,6,7\n", "--header", {0}},
        {"0\n0.25\n0.5\n", "--header", {0}},
    };
    for (size_t i = 0; i < LENGTH(examples); i++) {
        if (open_example(&examples[i]))
            fail_msg("%s\nwas accepted", examples[i].text);
        assert_null(strstr(error.message, "SECRET"));
        assert_failure(&error, TRF_ERROR_INPUT, examples[i].result);
    }
    put_bytes("a.csv",
              "\xff\xfe"
              "1\0,\0"
              "2\0",
              8);
    assert_null(trf_reader_open("a.csv", NULL, &error));
    assert_failure(&error, TRF_ERROR_INPUT, "--encoding UTF-16");
}

/* Rows of every length, so that quotes and line ends fall on the edges of the reader's buffer. */
static void reads_rows_of_a_large_file_in_any_order(void **state) {
    (void)state;
    enum { ROWS = 60000 };
    uint64_t seed = 1;
    FILE *stream = fopen("a.csv", "wb");
    (void)fputs("n;note;half\r\n", stream);
    for (int row = 0; row < ROWS; row++)
        (void)fprintf(stream, "%d;\"%*s\r\n\"\"\";%d,5\r\n%s", row, (int)(test_word(&seed) % 9), "",
                      row, test_word(&seed) % 7 ? "" : "\r\n");
    assert_int_equal(fclose(stream), 0);
    trf_reader *reader = trf_reader_open("a.csv", TRF_READER_OPTIONS(NAMES("half", "n")), &error);
    assert_ok(TRF_OK, &error);
    assert_true(trf_shape_equal(trf_reader_shape(reader), TRF_SHAPE(ROWS, 2)));
    static double values[ROWS][2];
    for (int turn = 0; turn < 2000; turn++) {
        int64_t rows = turn ? 1 + turn % 3 : ROWS;
        int64_t first = (int64_t)(test_word(&seed) % (uint64_t)(ROWS - rows + 1));
        assert_ok(trf_reader_read(reader, first, rows, *values, &error), &error);
        for (int64_t i = 0; i < rows; i++)
            assert_true(values[i][1] == first + i && values[i][0] == first + i + 0.5);
    }
    put_text("a.csv", "n;note;half\r\nthe file is now another one\r\n");
    assert_int_equal(trf_reader_read(reader, 0, 1, *values, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "changed while");
    trf_reader_free(reader);
}

static const char *write_csv(const char *name, trf_shape shape, trf_dtype dtype,
                             const double *values) {
    trf_writer *writer = trf_writer_open("a.csv", name, shape, dtype, &error);
    assert_ok(trf_writer_write(writer, values, (size_t)trf_shape_count(shape), &error), &error);
    assert_ok(trf_writer_commit(writer, &error), &error);
    trf_writer_free(writer);
    return get_file("a.csv", NULL);
}

static void writes_names_as_text(void **state) {
    (void)state;
    const double values[] = {1.5, -2, 0.25, 7};
    assert_string_equal(write_csv("y", TRF_SHAPE(2, 1, 2), TRF_F32, values),
                        "\"y_0\",\"y_1\"\n1.5,-2\n0.25,7\n");
    assert_string_equal(write_csv("class", TRF_SHAPE(2), TRF_I64, values), "\"class\"\n2\n-2\n");
    assert_string_equal(write_csv("17", TRF_SCALAR, TRF_F64, values), "\"17_0\"\n1.5\n");
    assert_string_equal(write_csv("=A1+\"x\",\n", TRF_SCALAR, TRF_F64, values),
                        "\"'=A1+\"\"x\"\",\\x0a\"\n1.5\n");
}

static void doubles_come_back_exactly(void **state) {
    (void)state;
    double values[3000], back[3000];
    uint64_t seed = 2;
    for (size_t i = 0; i < LENGTH(values); i++)
        values[i] = test_uniform(&seed, -1, 1) * (i % 3 == 0 ? 1e-30 : i % 3 == 1 ? 1 : 1e30);
    write_csv("x", TRF_SHAPE(1000, 3), TRF_F64, values);
    trf_reader *reader = trf_reader_open("a.csv", NULL, &error);
    assert_ok(TRF_OK, &error);
    assert_ok(trf_reader_read(reader, 0, 1000, back, &error), &error);
    assert_memory_equal(values, back, sizeof values);
    trf_reader_free(reader);
}

/* Few machines have a locale with a decimal comma, so the test compiles one. */
static void ignores_the_locale(void **state) {
    put_text(
        "comma.def",
        "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    put_text("comma.map", "<code_set_name> ASCII\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    assert_int_not_equal(
        system("localedef -c -f ./comma.map -i ./comma.def " BUILD_DIR "/comma 2>log"), -1);
    assert_int_equal(setenv("LOCPATH", BUILD_DIR, 1), 0);
    if (!setlocale(LC_NUMERIC, "comma"))
        skip();
    assert_string_equal(localeconv()->decimal_point, ",");
    writes_names_as_text(state);
    doubles_come_back_exactly(state);
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_non_null(setlocale(LC_NUMERIC, "C"));
}

/* A third takes 20 bytes as text and a zero 2, while both take 8 until the commit. */
static void only_the_commit_needs_room_for_the_text(void **state) {
    (void)state;
    enum { COUNT = 3000 };
    static double numbers[COUNT];
    for (int thirds = 0; thirds < 2; thirds++) {
        for (size_t i = 0; i < COUNT; i++)
            numbers[i] = thirds / 3.0;
        put_text("out.csv", "old");
        trf_writer *writer = trf_writer_open("out.csv", "y", TRF_SHAPE(COUNT), TRF_F64, &error);
        assert_non_null(writer);
        limit_file_size(sizeof numbers);
        trf_status written = trf_writer_write(writer, numbers, COUNT, &error);
        trf_status committed = trf_writer_commit(writer, &error);
        limit_file_size(0);
        trf_writer_free(writer);
        assert_int_equal(written, TRF_OK);
        assert_int_equal(committed, thirds ? TRF_ERROR_SYSTEM : TRF_OK);
        assert_int_equal(strcmp(get_file("out.csv", NULL), "old") == 0, thirds);
        assert_int_equal(count_files(), 1);
    }
    assert_failure(&error, TRF_ERROR_SYSTEM, "cannot write out.csv: File too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(reads_one_table_however_it_is_saved),
        scratch_test(chooses_columns_and_obeys_options),
        scratch_test(names_the_cause_and_never_the_value),
        scratch_test(reads_rows_of_a_large_file_in_any_order),
        scratch_test(writes_names_as_text),
        scratch_test(doubles_come_back_exactly),
        scratch_test(ignores_the_locale),
        scratch_test(only_the_commit_needs_room_for_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
