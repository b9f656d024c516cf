/* Sharings that carry the overflow bit of the job that wrote them. */
#include <stdio.h>

#include "formats/parties.h"

static trf_error error;
static const trf_shared_tensor tensor = {"y", {1, {2}}, TRF_REAL, 16};

/* The values (1.5, -0.25), and then the bit. Without `bit`, the file is not guarded. */
static void write_share(const char *name, int party, const uint64_t *bit) {
    const uint64_t words[3][2] = {{1, 2}, {10, 20}, {98293, (uint64_t)-16406}};
    int next = (party + 1) % 3;
    char path[32];
    (void)snprintf(path, sizeof path, "%s.%d", name, party);
    trf_share_writer *writer = (bit ? trf_share_writer_open_guarded : trf_share_writer_open)(
        path, TRF_SHARING(.tensors = &tensor, .tensor_count = 1), party,
        trf_key_public(keys[party]), &error);
    assert_ok(trf_share_writer_write(writer, words[party], words[next], 2, &error), &error);
    if (bit) {
        assert_int_equal(trf_share_writer_commit(writer, &error), TRF_ERROR_INPUT);
        assert_failure(&error, TRF_ERROR_INPUT, "still lacks 1");
        assert_ok(trf_share_writer_write(writer, &bit[party], &bit[next], 1, &error), &error);
    }
    assert_ok(trf_share_writer_commit(writer, &error), &error);
    trf_share_writer_free(writer);
}

static void write_sharing(const char *name, uint64_t overflowed) {
    for (int party = 0; party < 3; party++)
        write_share(name, party, (uint64_t[]){7, 8, overflowed - 15});
}

static void assert_not_joined(trf_share_reader *const *pair, trf_status status, const char *words) {
    double values[2] = {0};
    assert_int_equal(trf_shares_join(pair, 2, NULL, 0, 2, values, &error), status);
    assert_failure(&error, status, words);
    assert_true(values[0] == 0 && values[1] == 0);
    size_t files = count_files();
    assert_int_equal(trf_paddle_export(pair, 2, NULL, false, "p", &error), status);
    assert_failure(&error, status, words);
    assert_int_equal(count_files(), files);
}

static void a_clear_bit_is_no_tensor_and_changes_no_value(void **state) {
    (void)state;
    write_sharing("s", 0);
    assert_joins_to("s", (double[]){1.5, -0.25}, 2);
    uint64_t first, second;
    trf_share_reader *reader = open_share("s", 0);
    assert_int_equal(trf_share_reader_sharing(reader)->tensor_count, 1);
    assert_true(trf_share_reader_overflow(reader, &first, &second) && first == 7 && second == 8);
    assert_false(trf_share_reader_authentic(reader));
    assert_int_equal(get_file("s.0", NULL)[8], 3);

    write_share("bare", 0, NULL);
    assert_false(trf_share_reader_overflow(open_share("bare", 0), &first, &second));
    assert_true(first == 0 && second == 0);
    assert_int_equal(get_file("bare.0", NULL)[8], 1);
}

static void any_two_files_show_a_set_bit_also_once_resealed(void **state) {
    (void)state;
    write_sharing("s", 1);
    for (int party = 0; party < 3; party++) {
        trf_share_reader *pair[] = {open_share("s", party), open_share("s", (party + 1) % 3)};
        assert_not_joined(pair, TRF_ERROR_RANGE, "is not a result");
    }
    assert_ok(trf_share_reseal(open_share("s", 0), "r.0", trf_key_public(keys[0]), &error), &error);
    assert_not_joined((trf_share_reader *[]){open_share("r", 0), open_share("s", 2)},
                      TRF_ERROR_RANGE, "r.0 is not a result");
}

static void files_that_differ_in_the_bit_do_not_belong_together(void **state) {
    (void)state;
    write_sharing("set", 1);
    write_sharing("clear", 0);
    write_share("bare", 1, NULL);
    trf_share_reader *set = open_share("set", 2);
    assert_not_joined((trf_share_reader *[]){open_share("clear", 1), set}, TRF_ERROR_INPUT,
                      "do not belong together");
    assert_not_joined((trf_share_reader *[]){open_share("bare", 1), set}, TRF_ERROR_INPUT,
                      "do not belong together");
}

/* Results of trefoil infer, with the bit clear and set. Later versions must go on reading them. */
static void reads_version_3(void **state) {
    (void)state;
    static const char *const paths[] = {FIXTURES "version3.shares.0", FIXTURES "version3.shares.2",
                                        FIXTURES "version3-overflowed.shares.0",
                                        FIXTURES "version3-overflowed.shares.2"};
    trf_key *key = load_test_key();
    trf_share_reader *readers[LENGTH(paths)];
    for (size_t i = 0; i < LENGTH(paths); i++) {
        readers[i] = trf_share_reader_open(paths[i], key, &error);
        assert_ok(TRF_OK, &error);
        assert_true(trf_share_reader_overflow(readers[i], NULL, NULL));
    }
    double values[2];
    assert_ok(trf_shares_join(readers, 2, "y", 0, 2, values, &error), &error);
    assert_true(values[0] == 1536 && values[1] == -256);
    assert_not_joined(readers + 2, TRF_ERROR_RANGE, "is not a result");
    for (size_t i = 0; i < LENGTH(paths); i++)
        trf_share_reader_free(readers[i]);
    trf_key_free(key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        parties_test(a_clear_bit_is_no_tensor_and_changes_no_value),
        parties_test(any_two_files_show_a_set_bit_also_once_resealed),
        parties_test(files_that_differ_in_the_bit_do_not_belong_together),
        parties_test(reads_version_3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
