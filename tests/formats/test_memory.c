/* Each allocation of the readers and writers fails in turn. The sanitizers' build finds the leaks.
 */
#include "formats/parties.h"
#include "support/scarcity.h"
#include "trefoil/align.h"

static void fail_each_allocation(bool (*work)(trf_error *), size_t files_made) {
    size_t files = count_files();
    for (long spared = 0;; spared++) {
        trf_error error = {0};
        test_fail_allocation(spared);
        bool done = work(&error), failed = test_allocation_failed();
        assert_int_equal(done, !failed);
        assert_int_equal(count_files(), files + (done ? files_made : 0));
        if (done) {
            assert_true(spared > 2);
            return;
        }
        assert_failure(&error, TRF_ERROR_MEMORY, "out of memory");
    }
}

static bool copy_array(const char *path, const trf_reader_options *options, trf_error *error) {
    double values[24];
    trf_reader *reader = trf_reader_open(path, options, error);
    trf_writer *writer = NULL;
    bool done = reader && !trf_reader_read(reader, 0, 2, values, error) &&
                (writer = trf_writer_open(options ? "c.npy" : "c.csv", "x", TRF_SHAPE(2), TRF_F32,
                                          error)) &&
                !trf_writer_write(writer, values, 2, error) && !trf_writer_commit(writer, error);
    trf_writer_free(writer);
    trf_reader_free(reader);
    return done;
}

static const char *const id_column[] = {"id"};

static bool copy_npy(trf_error *error) {
    return copy_array(FIXTURES "i2-big-fortran.npy", NULL, error);
}

static bool copy_csv(trf_error *error) {
    return copy_array("a.csv",
                      TRF_READER_OPTIONS(.columns = id_column, .column_count = 1, .all_but = true),
                      error);
}

static bool read_ids(trf_error *error) {
    trf_alignment *ids = trf_alignment_open(
        "a.csv", TRF_READER_OPTIONS(.columns = id_column, .column_count = 1), error);
    bool done = ids != NULL;
    trf_alignment_free(ids);
    return done;
}

static void arrays(void **state) {
    (void)state;
    put_text("a.csv", "Title\nid;a;b;\nx;1,5;2;\ny;3;4;\n");
    fail_each_allocation(copy_npy, 1);
    fail_each_allocation(copy_csv, 1);
    fail_each_allocation(read_ids, 0);
}

static bool split(trf_error *error) {
    trf_shared_tensor tensor = {"x", TRF_SHAPE(1, 2), TRF_REAL, 18};
    trf_splitter *splitter =
        trf_splitter_open("s", TRF_SHARING(.tensors = &tensor, .tensor_count = 1), cluster, error);
    bool done = splitter && !trf_splitter_write(splitter, (double[]){1, 2}, 2, error) &&
                !trf_splitter_commit(splitter, error);
    trf_splitter_free(splitter);
    return done;
}

static bool to_paddle(trf_error *error) {
    trf_share_reader *readers[2] = {NULL};
    bool done = (readers[0] = trf_share_reader_open("s.0", keys[0], error)) &&
                (readers[1] = trf_share_reader_open("s.1", keys[1], error)) &&
                !trf_paddle_export(readers, 2, NULL, false, "p", error);
    trf_share_reader_free(readers[0]);
    trf_share_reader_free(readers[1]);
    return done;
}

static bool from_paddle(trf_error *error) {
    return !trf_paddle_import("p", "t", cluster, TRF_PADDLE_OPTIONS(.record = TRF_SHAPE(2)), error);
}

static void sharings(void **state) {
    (void)state;
    fail_each_allocation(split, 3);
    fail_each_allocation(to_paddle, 3);
    fail_each_allocation(from_paddle, 3);
    assert_joins_to("t", (double[]){1, 2}, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(arrays), parties_test(sharings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
