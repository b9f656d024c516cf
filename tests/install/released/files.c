/* Arrays, models, sharings and clusters. */
#include <string.h>

#include "released.h"

#define READER(...) SIZED(trf_reader_options, skip_rows, __VA_ARGS__)

static void arrays_are_read_and_written(void **state) {
    (void)state;
    trf_error *error = NEW_ERROR();
    put_file("table.csv", "a title\n1;2;3\n1,5;7;2,5\n");
    trf_reader *reader = trf_reader_open("table.csv",
                                         READER(.columns = (const char *[]){"2"}, .column_count = 1,
                                                .all_but = true, .header = TRF_HEADER_PRESENT,
                                                .delimiter = ';', .decimal = ',', .skip_rows = 1),
                                         error);
    assert_string_equal(error->message, "");
    assert_true(trf_shape_equal(trf_reader_shape(reader), TRF_SHAPE(1, 2)));
    double values[2];
    assert_ok(trf_reader_read(reader, 0, 1, values, error));
    ASSERT_VALUES(values, 1.5, 2.5);
    trf_reader_free(reader);

    trf_writer *writer = trf_writer_open("array.npy", "a", TRF_SHAPE(2), TRF_F32, error);
    assert_ok(trf_writer_write(writer, (double[]){3, 4}, 2, error));
    assert_ok(trf_writer_commit(writer, error));
    trf_writer_free(writer);
    reader = trf_reader_open("array.npy", NULL, error);
    assert_int_equal(trf_reader_dtype(reader), TRF_F32);
    assert_ok(trf_reader_read(reader, 0, 2, values, error));
    ASSERT_VALUES(values, 3, 4);
    trf_reader_free(reader);
}

static trf_status align(trf_party *party, void *alignments) {
    return trf_align(party, TRF_PARTY(0) | TRF_PARTY(1),
                     ((trf_alignment **)alignments)[trf_party_number(party)]);
}

static void ids_are_aligned(void **state) {
    (void)state;
    put_file("0.csv", "id\nann\nbob\ncy\n");
    put_file("1.csv", "id\nbob\ndee\n");
    trf_reader_options *options = READER(.columns = (const char *[]){"id"}, .column_count = 1);
    trf_alignment *alignments[3] = {trf_alignment_open("0.csv", options, NEW_ERROR()),
                                    trf_alignment_open("1.csv", options, NEW_ERROR())};
    simulate(align, alignments);
    trf_id_counts counts = trf_alignment_counts(alignments[0]);
    assert_true(counts.own == 3 && counts.other == 2 && counts.common == 1);
    assert_ok(trf_alignment_save(alignments[0], "aligned.csv", NEW_ERROR()));
    trf_alignment_free(alignments[0]);
    trf_alignment_free(alignments[1]);
}

/* Every weight is 0, but a bias counts up from 0. */
static trf_tensor *supply_weight(void *calls, trf_graph *graph, const trf_model_value *stored) {
    static double values[1 << 17];
    int64_t count = trf_shape_count(stored->shape);
    assert_in_range(count, 1, sizeof values / sizeof *values);
    assert_true(stored->secret && stored->dtype == TRF_F32 && stored->kind == TRF_REAL);
    for (int64_t i = 0; i < count; i++)
        values[i] = stored->shape.rank == 1 ? (double)i : 0;
    ++*(size_t *)calls;
    return trf_weight(graph, stored->name, stored->shape, TRF_PARTY(1), TRF_F64, values);
}

static void a_model_describes_itself_and_asks_for_weights(void **state) {
    (void)state;
    trf_error *error = NEW_ERROR();
    trf_model *model = trf_model_load(SOURCE_DIR "/examples/fashion/model.onnx", true, error);
    const trf_model_value *input = trf_model_input(model, 0), *stored;
    assert_true(input->shape.dims[0] == -1 && input->dim_names[0] && !input->dim_names[1]);
    assert_null(trf_model_output(model, 1));
    size_t secrets = 0, calls = 0;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++)
        secrets += stored->secret;

    static const double image[28 * 28];
    trf_shape shape = input->shape;
    shape.dims[0] = 1;
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_weight(graph, "image", shape, TRF_PARTY(0), TRF_F64, image), *y = NULL;
    assert_ok(
        trf_model_build(model, graph, &x, &y,
                        SIZED(trf_import_options, user, .weight = supply_weight, .user = &calls)));
    assert_int_equal(calls, secrets);
    ASSERT_TENSOR(y, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);

    assert_ok(trf_model_save(model, "stripped.onnx", true, error));
    trf_model *stripped = trf_model_load("stripped.onnx", false, error);
    uint8_t digest[32], *other = fenced_copy("", sizeof digest, 0);
    trf_model_digest(model, digest);
    trf_model_digest(stripped, other);
    assert_memory_equal(digest, other, sizeof digest);
    trf_model_free(stripped);
    trf_model_free(model);
}

static void assert_sharing(const char *const paths[2], trf_key *const *keys, const char *name) {
    trf_share_reader *readers[2];
    for (int p = 0; p < 2; p++)
        assert_non_null(readers[p] = trf_share_reader_open(paths[p], keys[p], NULL));
    const trf_sharing *sharing = trf_share_reader_sharing(readers[0]);
    const trf_shared_tensor *last = &sharing->tensors[sharing->tensor_count - 1];
    assert_string_equal(last->name, name);
    assert_true(last->kind == TRF_REAL && last->fraction_bits == 16);
    assert_true(trf_shape_equal(last->shape, TRF_SHAPE(2)));
    double values[2];
    assert_ok(trf_shares_join(readers, 2, name, 0, 2, values, NEW_ERROR()));
    ASSERT_VALUES(values, 1.5, -2);
    assert_ok(trf_paddle_export(readers, 2, name, true, "paddle", NEW_ERROR()));
    trf_share_reader_free(readers[0]);
    trf_share_reader_free(readers[1]);
}

static void sharings_are_written_converted_and_joined(void **state) {
    (void)state;
    trf_error *error = NEW_ERROR();
    trf_key *keys[3];
    trf_cluster *cluster = trf_cluster_local(keys, error);
    const trf_shared_tensor list[] = {{"n", TRF_SCALAR, TRF_INTEGER, 0},
                                      {"v", TRF_SHAPE(2), TRF_REAL, 16}};
    trf_sharing *sharing = SIZED(trf_sharing, note_bytes, .id = {[15] = 9},
                                 .tensors = fenced_copy(list, sizeof list, sizeof list),
                                 .tensor_count = 2, .note = "note", .note_bytes = 5);
    trf_splitter *splitter = trf_splitter_open("split", sharing, cluster, error);
    assert_ok(trf_splitter_write(splitter, (double[]){4, 1.5, -2}, 3, error));
    assert_ok(trf_splitter_commit(splitter, error));
    trf_splitter_free(splitter);
    assert_sharing((const char *[]){"split.0", "split.1"}, keys, "v");
    assert_ok(trf_paddle_import("paddle", "back", cluster,
                                SIZED(trf_paddle_options, label, .record = TRF_SHAPE(2),
                                      .single = true, .tensor = "u",
                                      .parties = TRF_PARTY(0) | TRF_PARTY(1), .label = "l"),
                                error));
    assert_sharing((const char *[]){"back.0", "back.1"}, keys, "u");

    uint64_t words[] = {1, 2, 3, 4}, first = 0, second = 0;
    trf_share_writer *writer =
        trf_share_writer_open("own.2", sharing, 2, trf_key_public(keys[2]), error);
    assert_ok(trf_share_writer_write(writer, words, words + 1, 3, error));
    assert_ok(trf_share_writer_commit(writer, error));
    trf_share_writer_free(writer);
    int party = 0;
    trf_public_key *recipient = FENCED(trf_public_key, text, "");
    assert_ok(trf_share_file_inspect("own.2", &party, recipient, error));
    assert_string_equal(recipient->text, trf_key_public(keys[party]).text);
    trf_share_reader *reader = trf_share_reader_open("own.2", keys[2], error);
    assert_int_equal(trf_share_reader_sharing(reader)->id[15], 9);
    assert_string_equal(trf_share_reader_sharing(reader)->note, "note");
    assert_ok(trf_share_reader_read(reader, "v", 1, 1, &first, &second, error));
    assert_true(first == 3 && second == 4);
    trf_share_reader_free(reader);
    for (int p = 0; p < 3; p++)
        trf_key_free(keys[p]);
    trf_cluster_free(cluster);
}

static void a_party_alone_finds_its_peers_absent(void **state) {
    (void)state;
    trf_key *keys[3];
    trf_cluster *cluster = trf_cluster_local(keys, NULL);
    trf_ping_result *results = fenced_copy("", 3 * sizeof *results, 0);
    assert_int_equal(trf_ping(cluster, 0, keys[0], 0.05, results, NEW_ERROR()), TRF_ERROR_PEER);
    assert_int_equal(results[0].outcome, TRF_PING_OK);
    assert_int_equal(results[2].outcome, TRF_PING_UNREACHABLE);
    assert_non_null(strstr(results[2].message, "party 2"));

    trf_party *party = trf_party_join(cluster, 1, keys[1], OPTIONS(.timeout = 0.05), NEW_ERROR());
    assert_true(trf_party_is(party, TRF_PARTY(1)) && !trf_party_is(party, TRF_PARTY(0)));
    assert_int_equal(trf_party_connect(party), TRF_ERROR_PEER);
    trf_party_free(party);
    for (int p = 0; p < 3; p++)
        trf_key_free(keys[p]);
    trf_cluster_free(cluster);
}

int run_file_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_read_and_written),
        cmocka_unit_test(ids_are_aligned),
        cmocka_unit_test(a_model_describes_itself_and_asks_for_weights),
        cmocka_unit_test(sharings_are_written_converted_and_joined),
        cmocka_unit_test(a_party_alone_finds_its_peers_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
