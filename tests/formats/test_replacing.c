/* Inputs that change while they are open, and outputs that replace a file. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/parties.h"
#include "trefoil/arrays.h"

static trf_error error;

/* Some kernels stamp files by a coarse clock, and a test is quicker than its tick. */
static void make_old(const char *path) {
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
}

static void rewrite_last_byte(const char *path) {
    FILE *stream = fopen(path, "r+");
    assert_non_null(stream);
    assert_true(fseek(stream, -1, SEEK_END) == 0 && fputc('9', stream) == '9');
    assert_int_equal(fclose(stream), 0);
}

/* The rows 1 2 and 3 4. */
static trf_reader *open_input(int kind, const char **path) {
    *path = kind < 2 ? "a.csv" : "a.npy";
    if (kind < 2) {
        put_text(*path, "k,a,b\nx,1,2\ny,3,4");
    } else {
        char file[132] = "\x93NUMPY\1\0\x76\0";
        (void)snprintf(file + 10, 119, "{'descr': '|u1', 'shape': (2, 2), 'fortran_order': %-66s\n",
                       kind == 2 ? "False}" : "True}");
        memcpy(file + 128, (char[]){1, kind == 2 ? 2 : 3, kind == 2 ? 3 : 2, 4}, 4);
        put_bytes(*path, file, sizeof file);
    }
    make_old(*path);
    trf_reader *reader = trf_reader_open(
        *path,
        TRF_READER_OPTIONS(.id = kind < 2 ? "k" : NULL, .encoding = kind == 1 ? "latin1" : NULL),
        &error);
    assert_ok(TRF_OK, &error);
    return reader;
}

/* CSV, CSV that is converted, .npy, and .npy that is held in memory. */
enum { KINDS = 4 };

static void every_read_after_a_rewrite_fails(void **state) {
    (void)state;
    for (int kind = 0; kind < KINDS; kind++) {
        const char *path, *id;
        trf_reader *reader = open_input(kind, &path);
        double values[2];
        assert_ok(trf_reader_read(reader, 0, 1, values, &error), &error);
        rewrite_last_byte(path);
        assert_int_equal(trf_reader_read(reader, 0, 1, values, &error), TRF_ERROR_INPUT);
        assert_failure(&error, TRF_ERROR_INPUT, "changed while it was being read");
        assert_int_equal(trf_reader_unchanged(reader, NULL), TRF_ERROR_INPUT);
        assert_int_equal(trf_reader_id(reader, 0, &id, NULL), TRF_ERROR_INPUT);
        trf_reader_free(reader);
    }
}

static void a_rewritten_sharing_fails_too(void **state) {
    (void)state;
    split_one("x.shares",
              (trf_shared_tensor){.name = "x", .shape = TRF_SHAPE(1), .fraction_bits = 16},
              (double[]){1});
    make_old("x.shares.0");
    trf_share_reader *reader = open_share("x.shares", 0);
    uint64_t first, second;
    assert_ok(trf_share_reader_read(reader, "x", 0, 1, &first, &second, &error), &error);
    rewrite_last_byte("x.shares.0");
    assert_int_equal(trf_share_reader_read(reader, "x", 0, 1, &first, &second, &error),
                     TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "changed while");
}

static void a_file_that_is_still_whole_is_read(void **state) {
    (void)state;
    for (int kind = 0; kind < KINDS; kind++) {
        const char *path;
        trf_reader *reader = open_input(kind, &path);
        (void)get_file(path, NULL);
        put_text("new", "other");
        assert_true(chmod(path, 0400) == 0 && rename("new", path) == 0);
        double values[4];
        assert_ok(trf_reader_read(reader, 0, 2, values, &error), &error);
        assert_memory_equal(values, ((double[]){1, 2, 3, 4}), sizeof values);
        assert_ok(trf_reader_unchanged(reader, &error), &error);
        trf_reader_free(reader);
    }
}

static unsigned mode_of(const char *path) {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_mode & ALLPERMS;
}

static void a_replaced_file_keeps_its_mode(void **state) {
    (void)state;
    static const struct {
        unsigned old, asked, expected; /* no file is there if `old` is 0 */
    } cases[] = {{0, 0666, 0644},    {0, 0600, 0600},     {0600, 0666, 0600}, {0664, 0666, 0664},
                 {0440, 0644, 0440}, {04750, 0666, 0750}, {0644, 0600, 0600}, {0400, 0600, 0400}};
    mode_t mask = umask(022);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        if (cases[i].old) {
            put_text("out", "old");
            assert_int_equal(chmod("out", cases[i].old), 0);
        }
        assert_ok(trf_write_file("out", cases[i].asked, "new", 3, &error), &error);
        assert_int_equal(mode_of("out"), cases[i].expected);
        assert_string_equal(get_file("out", NULL), "new");
        assert_int_equal(unlink("out"), 0);
    }
    umask(mask);
}

static void a_chmod_during_the_job_counts(void **state) {
    (void)state;
    put_text("out.csv", "old");
    trf_writer *writer = trf_writer_open("out.csv", "y", TRF_SCALAR, TRF_F64, &error);
    assert_ok(trf_writer_write(writer, (double[]){1}, 1, &error), &error);
    assert_int_equal(chmod("out.csv", 0640), 0);
    assert_ok(trf_writer_commit(writer, &error), &error);
    trf_writer_free(writer);
    assert_int_equal(mode_of("out.csv"), 0640);
}

/* The list lets user 7 read and the group not, though the mode shows as 0640. */
static void an_access_list_is_kept(void **state) {
    (void)state;
    static const char name[] = "system.posix_acl_access";
    static const uint32_t list[] = {2, 0x60001, ~0u, 0x40002, 7, 0x4, ~0u, 0x40010, ~0u, 0x20, ~0u};
    put_text("out", "old");
    if (setxattr("out", name, list, sizeof list, 0))
        skip();
    assert_ok(trf_write_file("out", 0666, "new", 3, &error), &error);
    uint32_t kept[LENGTH(list)];
    assert_int_equal(getxattr("out", name, kept, sizeof kept), sizeof kept);
    assert_memory_equal(kept, list, sizeof list);
    assert_ok(trf_write_file("out", 0600, "key", 3, &error), &error);
    assert_true(mode_of("out") == 0600 && getxattr("out", name, NULL, 0) < 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_read_after_a_rewrite_fails),
        parties_test(a_rewritten_sharing_fails_too),
        scratch_test(a_file_that_is_still_whole_is_read),
        scratch_test(a_replaced_file_keeps_its_mode),
        scratch_test(a_chmod_during_the_job_counts),
        scratch_test(an_access_list_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
