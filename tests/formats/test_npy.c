#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/scratch.h"
#include "trefoil/arrays.h"

static trf_error error;

static trf_reader *open_array(const char *path) {
    trf_reader *reader = trf_reader_open(path, NULL, &error);
    assert_ok(TRF_OK, &error);
    return reader;
}

/* A version 1 file with this header and `bytes` of zeros. */
static void put_npy(const char *header, size_t bytes) {
    char start[512];
    int length =
        snprintf(start, sizeof start, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(header), 0, header);
    put_bytes("a.npy", start, (size_t)length);
    assert_int_equal(truncate("a.npy", length + (off_t)bytes), 0);
}

static void check_fixture(const char *code, const char *variant, trf_dtype dtype) {
    char path[4096];
    (void)snprintf(path, sizeof path, FIXTURES "%s%s.npy", code, variant);
    trf_reader *reader = open_array(path);
    assert_true(trf_shape_equal(trf_reader_shape(reader), TRF_SHAPE(2, 3, 4)));
    assert_int_equal(trf_reader_dtype(reader), dtype);
    double whole[24], second[12];
    assert_ok(trf_reader_read(reader, 1, 1, second, &error), &error);
    assert_ok(trf_reader_read(reader, 0, 2, whole, &error), &error);
    assert_memory_equal(second, whole + 12, sizeof second);
    for (int i = 0; i < 24; i++) {
        double right = *code == 'b'   ? i % 3 == 0
                       : *code == 'u' ? i
                       : *code == 'i' ? i - 5
                                      : (i - 5) / 4.0;
        if (whole[i] != right)
            fail_msg("%s: element %d is %g", path, i, whole[i]);
    }
    trf_reader_free(reader);
}

static void reads_what_numpy_saves(void **state) {
    (void)state;
    static const struct {
        const char *code;
        trf_dtype dtype;
    } types[] = {{"i1", TRF_I32}, {"i2", TRF_I32}, {"i4", TRF_I32}, {"i8", TRF_I64},
                 {"u1", TRF_U8},  {"u2", TRF_I32}, {"u4", TRF_I64}, {"u8", TRF_I64},
                 {"f2", TRF_F32}, {"f4", TRF_F32}, {"f8", TRF_F64}};
    for (size_t i = 0; i < LENGTH(types); i++) {
        check_fixture(types[i].code, "", types[i].dtype);
        check_fixture(types[i].code, "-big-fortran", types[i].dtype);
    }
    check_fixture("bool", "", TRF_BOOL);
    check_fixture("f4", "-version2", TRF_F32);
    check_fixture("f4", "-version3", TRF_F32);
}

static void reads_scalars_and_the_edges_of_float16(void **state) {
    (void)state;
    double values[5];
    trf_reader *reader = open_array(FIXTURES "scalar.npy");
    assert_int_equal(trf_reader_shape(reader).rank, 0);
    assert_ok(trf_reader_read(reader, 0, 1, values, &error), &error);
    assert_true(values[0] == 2.5);
    assert_int_equal(trf_reader_read(reader, 1, 1, values, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "has 1 rows");
    trf_reader_free(reader);

    reader = open_array(FIXTURES "half-edges.npy");
    assert_ok(trf_reader_read(reader, 0, 5, values, &error), &error);
    assert_memory_equal(values, ((double[]){0x1p-24, 0x1p-14, 65504, -INFINITY}),
                        4 * sizeof *values);
    assert_true(isnan(values[4]));
    trf_reader_free(reader);
}

/* The files are sparse, and too large to be held or to be addressed with 32 bits. */
static void reads_single_rows_of_huge_files(void **state) {
    (void)state;
    const int64_t rows = 400000000, row = 399999998;
    for (int fortran = 0; fortran < 2; fortran++) {
        char header[128];
        int length = snprintf(header, sizeof header,
                              "{'descr':'<f8','fortran_order':%s,'shape':(400000000,2)}",
                              fortran ? "True" : "False");
        put_npy(header, (size_t)rows * 16);
        FILE *stream = fopen("a.npy", "r+b");
        assert_int_equal(
            fseeko(stream, 10 + length + 8 * (fortran ? rows + row : 2 * row + 1), SEEK_SET), 0);
        assert_int_equal(fwrite(&(double){7}, 8, 1, stream), 1);
        assert_int_equal(fclose(stream), 0);
        trf_reader *reader = open_array("a.npy");
        double values[4];
        assert_ok(trf_reader_read(reader, row, 2, values, &error), &error);
        assert_memory_equal(values, ((double[]){0, 7, 0, 0}), sizeof values);
        assert_int_equal(truncate("a.npy", 1000), 0);
        assert_int_equal(trf_reader_read(reader, row, 1, values, &error), TRF_ERROR_INPUT);
        assert_failure(&error, TRF_ERROR_INPUT, "changed while");
        trf_reader_free(reader);
    }
}

static void assert_refused(const char *path, const char *words) {
    assert_null(trf_reader_open(path, NULL, &error));
    assert_failure(&error, TRF_ERROR_INPUT, words);
}

static void refuses_by_name(void **state) {
    (void)state;
    static const struct {
        const char *type, *shape;
        size_t bytes;
        const char *words;
    } cases[] = {
        {"'|O'", "(2,)", 16, "Python objects"},
        {"'<c16'", "(2,)", 32, "complex numbers"},
        {"'<U3'", "(2,)", 24, "strings"},
        {"'|S3'", "(2,)", 6, "strings"},
        {"'<M8[ns]'", "(2,)", 16, "dates"},
        {"[('a', '<f4')]", "(2,)", 8, "structured"},
        {"'<f3'", "(2,)", 6, "unknown type"},
        {"'<f4'", "(2, 0)", 4, "takes 0 bytes"},
        {"'<f4'", "(2, 3)", 23, "truncated"},
        {"'<f4'", "(2, 3)", 200, "more than one array"},
        {"'<f4'", "(1,1,1,1,1,1,1,1,1)", 4, "limit of 8"},
        {"'<f4'", "(65536, 65537)", 0, "limit is 4294967296"},
        {"'<f4'", "(-2,)", 8, "damaged"},
        {"'<f4'", "(2 3)", 24, "damaged"},
        {"'<f4'", "(2,), 'shape': (2,)", 8, "damaged"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char header[200];
        (void)snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': False, 'shape': %s}",
                       cases[i].type, cases[i].shape);
        put_npy(header, cases[i].bytes);
        assert_refused("a.npy", cases[i].words);
    }
    put_text("a.npy", "PK\3\4 an archive");
    assert_refused("a.npy", ".npz");
    assert_refused("a.npz", ".npz file is an archive");
    put_text("a.npy", "1,2,3\n");
    assert_refused("a.npy", "not a .npy file");
    put_bytes("a.npy", "\x93NUMPY\4\0", 8);
    assert_refused("a.npy", "version 4.0");
    assert_refused("a.xlsx", "must end in");
    assert_refused("absent.npy", "No such file");
}

static void refuses_every_truncation(void **state) {
    (void)state;
    size_t bytes;
    const char *whole = get_file(FIXTURES "i2.npy", &bytes);
    for (size_t kept = 0; kept < bytes; kept++) {
        put_bytes("a.npy", whole, kept);
        assert_refused("a.npy", "a.npy");
    }
}

static void writes_what_numpy_would(void **state) {
    (void)state;
    static const struct {
        const char *path;
        trf_dtype dtype;
    } cases[] = {{FIXTURES "f4.npy", TRF_F32}, {FIXTURES "f8.npy", TRF_F64},
                 {FIXTURES "i4.npy", TRF_I32}, {FIXTURES "i8.npy", TRF_I64},
                 {FIXTURES "u1.npy", TRF_U8},  {FIXTURES "bool.npy", TRF_BOOL}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        double values[24];
        trf_reader *reader = open_array(cases[i].path);
        assert_ok(trf_reader_read(reader, 0, 2, values, &error), &error);
        trf_reader_free(reader);
        trf_writer *writer =
            trf_writer_open("out.npy", "x", TRF_SHAPE(2, 3, 4), cases[i].dtype, &error);
        assert_ok(trf_writer_write(writer, values, 5, &error), &error);
        assert_ok(trf_writer_write(writer, values + 5, 19, &error), &error);
        assert_ok(trf_writer_commit(writer, &error), &error);
        trf_writer_free(writer);

        char right[512];
        size_t right_bytes, bytes;
        const char *file = get_file(cases[i].path, &right_bytes);
        memcpy(right, file, right_bytes);
        file = get_file("out.npy", &bytes);
        assert_int_equal(bytes, right_bytes);
        assert_non_null(strstr(file + 10, "'fortran_order': False, 'shape': (2,3,4), }"));
        size_t up_to_shape = (size_t)(strchr(right + 10, '(') - right);
        assert_memory_equal(file, right, up_to_shape);
        assert_memory_equal(file + 127, right + 127, bytes - 127);
    }
}

static void an_unfinished_file_leaves_the_old_one(void **state) {
    (void)state;
    static const double zeros[20000];
    put_text("out.npy", "old");
    trf_writer *writer = trf_writer_open("out.npy", "x", TRF_SHAPE(20000), TRF_F64, &error);
    assert_int_equal(trf_writer_commit(writer, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "only 0 of its 20000");
    assert_int_equal(trf_writer_write(writer, zeros, 20001, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "room for only");
    limit_file_size(10000);
    trf_status status = trf_writer_write(writer, zeros, 20000, &error);
    limit_file_size(0);
    assert_int_equal(status, TRF_ERROR_SYSTEM);
    assert_failure(&error, TRF_ERROR_SYSTEM, "cannot write out.npy: File too large");
    assert_int_equal(trf_writer_commit(writer, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "closed");
    trf_writer_free(writer);
    assert_int_equal(count_files(), 1);
    assert_string_equal(get_file("out.npy", NULL), "old");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(reads_what_numpy_saves),
        scratch_test(reads_scalars_and_the_edges_of_float16),
        scratch_test(reads_single_rows_of_huge_files),
        scratch_test(refuses_by_name),
        scratch_test(refuses_every_truncation),
        scratch_test(writes_what_numpy_would),
        scratch_test(an_unfinished_file_leaves_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
