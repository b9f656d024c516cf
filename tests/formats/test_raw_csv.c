/* Raw tables: gaps, text, and what is neither. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "formats/scratch.h"
#include "trefoil/arrays.h"

#define TEXT(name) .text_columns = (const char *const[]){name}, .text_column_count = 1

static trf_error error;

typedef struct example {
    const char *text;
    const char *result; /* the rows as "1 'a'|_ _|", with _ for a gap, or words of the error */
    trf_reader_options options;
    const char *note;
} example;

static trf_reader *open_example(const example *e) {
    trf_reader_options options = e->options;
    options.size = sizeof options;
    options.raw = true;
    put_text("a.csv", e->text);
    return trf_reader_open("a.csv", &options, &error);
}

static void describe(trf_reader *reader, char *end) {
    trf_shape shape = trf_reader_shape(reader);
    for (int64_t row = 0; row < shape.dims[0]; row++) {
        double values[8];
        const char *cells[8];
        assert_ok(trf_reader_read(reader, row, 1, values, &error), &error);
        assert_ok(trf_reader_texts(reader, row, cells, &error), &error);
        for (int64_t i = 0; i < shape.dims[1]; i++) {
            bool text = trf_reader_is_text(reader, (size_t)i);
            assert_int_equal(isnan(values[i]) != 0, text || !cells[i]);
            end += !cells[i] ? sprintf(end, "_")
                   : text    ? sprintf(end, "'%s'", cells[i])
                             : sprintf(end, "%.10g", values[i]);
            end += sprintf(end, i + 1 < shape.dims[1] ? " " : "|");
        }
    }
}

static void reads_gaps_and_text(void **state) {
    (void)state;
    const example examples[] = {
        {"a,b\n1,x\n,y\n3,\n", .result = "1 'x'|_ 'y'|3 _|"},
        {"a,b\nNA,NA\n?,?\n.,None\nNone,#N/A\n5,Na\n6,Cl\n",
         .result = "_ _|_ '?'|_ 'None'|_ _|5 'Na'|6 'Cl'|"},
        {"a,b\n-,1\n2,3\n", .result = "_ 1|2 3|", .note = "row 2 has a dash in column 1"},
        {"a,b\nNA,1\nUS,2\n,3\n", .result = "'NA' 1|'US' 2|_ 3|", .options = {TEXT("a")}},
        {"a,b\n007,1\n3+,2\n", .result = "'007' 1|'3+' 2|", .options = {TEXT("a")}},
        {"a,b\nfew,1\nmany,2\n0,3\n", .result = "'few' 1|'many' 2|'0' 3|",
         .note = "row 4 has a number"},
        {"a,b\n\" x y \",\" NA\"\n x y\u00a0,\"\t2\"\n", .result = "'x y' _|'x y' 2|"},
        {"a,b\nTRUE,yes\nfalse,no\n", .result = "1 'yes'|0 'no'|"},
        {"a,b\n,1\n,2\n", .result = "_ 1|_ 2|"},
        {"a,b\n\"'-x\",1\n", .result = "'-x' 1|"},
        /* Finding the table */
        {"a,b,c\nx,,u\ny,v,\nz,,w\n", .result = "'x' _ 'u'|'y' 'v' _|'z' _ 'w'|"},
        {"a,b,c\nx,,\ny,,\nz,1,\nw,2,\n", .result = "'x' _ _|'y' _ _|'z' 1 _|'w' 2 _|"},
        {"Loans\na,b\nx,\ny,1\n", .result = "'x' _|'y' 1|"},
        {"Loans,May\n\na,b\nx,2\ny,1\n", .result = "'x' 2|'y' 1|"},
        {",x,1\n2,y,\n", .result = "_ 'x' 1|2 'y' _|"},
        {"a,b\n12 to 18 months,x\n3 to 6 months,y\n",
         .result = "'12 to 18 months' 'x'|'3 to 6 months' 'y'|"},
        {"a;b\nx, y;1,5\nz, w;2,5\n", .result = "'x, y' 1.5|'z, w' 2.5|"},
        {"a;b\n1.5;1,5\nx;2,25\n", .result = "'1.5' 1.5|'x' 2.25|", .options = {TEXT("a")}},
        {"a,b\nx,y\nz,b\n", .result = "'x' 'y'|'z' 'b'|",
         .options = {.header = TRF_HEADER_PRESENT}},
    };
    for (const example *e = examples; e < examples + LENGTH(examples); e++) {
        trf_reader *reader = open_example(e);
        if (!reader)
            fail_msg("%s\n%s", e->text, error.message);
        char text[512];
        describe(reader, text);
        const char *note = trf_reader_note(reader, 0);
        if (strcmp(text, e->result) != 0 || (e->note && !(note && strstr(note, e->note))))
            fail_msg("%s\nwas read as %s", e->text, text);
        trf_reader_free(reader);
    }
}

static void refuses_damaged_numbers(void **state) {
    (void)state;
    const example examples[] = {
        {"a,b\n1,1\n2,12kg\n3,4\n",
         .result = "row 3, column 'b' (B) is neither a finite number nor a gap"},
        {"a,b\n1,1.2.3\n2,5\n", .result = "row 2, column 'b' (B)"},
        {"a,b\n1,$5\n2,$6\n", .result = "list it with --text"},
        {"a,b\n1,5%\n2,(6)\n", .result = "1 more bad cell"},
        {"a,b\n1,inf\n2,inf\n3,4\n", .result = "row 2, column 'b'"},
        {"a,b\n1,missing\n2,missing\n3,4\n", .result = "row 2, column 'b'"},
        {"a;b\n1,5;x\n2.5;y\n", .result = "row 3, column 'a' (A) has a decimal point"},
        {"a;b\n1.234;x\n2.500;y\n", .result = "give --decimal"},
        {"a,b\n1,Gr\366\337e\n", .result = "--encoding"},
        {"x,u\ny,v\nx,w\n", .result = "row 3, column 1 (A) repeats the first row"},
        {"a,b\n1,2\n", .result = "has no column named 'c'", .options = {TEXT("c")}},
    };
    for (const example *e = examples; e < examples + LENGTH(examples); e++) {
        if (open_example(e))
            fail_msg("%s\nwas read", e->text);
        assert_failure(&error, TRF_ERROR_INPUT, e->result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(reads_gaps_and_text),
                                       scratch_test(refuses_damaged_numbers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
