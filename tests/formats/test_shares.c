#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/parties.h"

enum { ROWS = 700, COLUMNS = 9, COUNT = ROWS * COLUMNS, HEAD = 168, CHUNK = 16384 + 16 };

static trf_error error;
static double values[COUNT];

static const trf_shared_tensor tensors[] = {{"x", {2, {ROWS, COLUMNS}}, TRF_REAL, 18},
                                            {"ids", {1, {3}}, TRF_INTEGER, 0},
                                            {"flag", {0, {0}}, TRF_BIT, 0}};

static void share_all(const char *name) {
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i < 2 ? (i ? 0x1p24 : -0x1p24) : test_uniform(&seed, -1000, 1000);
    trf_splitter *splitter = trf_splitter_open(
        name, TRF_SHARING(.tensors = tensors, .tensor_count = 3, .note = "step 7", .note_bytes = 6),
        cluster, &error);
    assert_ok(TRF_OK, &error);
    assert_ok(trf_splitter_write(splitter, values, COUNT - 1, &error), &error);
    assert_ok(
        trf_splitter_write(splitter, (double[]){values[COUNT - 1], 5, -7, 50256, 1}, 5, &error),
        &error);
    assert_ok(trf_splitter_commit(splitter, &error), &error);
    trf_splitter_free(splitter);
}

static void any_two_or_three_files_give_the_values(void **state) {
    (void)state;
    share_all("s");
    trf_share_reader *readers[5];
    for (int i = 0; i < 5; i++)
        readers[i] = open_share("s", i % 3);
    static double back[COUNT];
    for (size_t count = 2; count <= 3; count++) {
        for (size_t first = 0; first < 3; first++) {
            assert_ok(trf_shares_join(readers + first, count, "x", 0, COUNT, back, &error), &error);
            for (size_t i = 0; i < COUNT; i++)
                assert_true(fabs(back[i] - values[i]) <= 0x1p-19);
            assert_ok(trf_shares_join(readers + first, count, "ids", 1, 2, back, &error), &error);
            assert_ok(trf_shares_join(readers + first, count, "flag", 0, 1, back + 2, &error),
                      &error);
            assert_memory_equal(back, ((double[]){-7, 50256, 1}), 3 * sizeof *back);
        }
    }
    const trf_sharing *sharing = trf_share_reader_sharing(readers[2]);
    assert_int_equal(sharing->tensor_count, 3);
    assert_string_equal(sharing->tensors[1].name, "ids");
    assert_int_equal(sharing->tensors[1].kind, TRF_INTEGER);
    assert_int_equal(sharing->note_bytes, 6);
    assert_memory_equal(sharing->note, "step 7", 6);
}

static void rows_are_replicated_shares_in_any_order(void **state) {
    (void)state;
    share_all("s");
    trf_share_reader *readers[3] = {open_share("s", 0), open_share("s", 1), open_share("s", 2)};
    uint64_t seed = 2, first[3][COLUMNS], second[3][COLUMNS];
    for (int turn = 0; turn < 200; turn++) {
        int64_t start = (int64_t)(test_word(&seed) % ROWS) * COLUMNS;
        for (int p = 0; p < 3; p++)
            assert_ok(
                trf_share_reader_read(readers[p], "x", start, COLUMNS, first[p], second[p], &error),
                &error);
        for (int p = 0; p < 3; p++)
            assert_memory_equal(second[p], first[(p + 1) % 3], sizeof *first);
        for (int i = 0; i < COLUMNS; i++)
            assert_int_equal(first[0][i] + first[1][i] + first[2][i],
                             llround(values[start + i] * 0x1p18));
    }
    assert_int_equal(trf_share_reader_read(readers[0], "ids", 2, 2, *first, *second, &error),
                     TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "'ids' has 3 elements");
    assert_null(trf_share_reader_find(readers[0], "y", &error));
    assert_failure(&error, TRF_ERROR_INPUT, "no tensor named 'y'");
    assert_null(trf_share_reader_find(readers[0], NULL, &error));
    assert_failure(&error, TRF_ERROR_INPUT, "holds 3 tensors");
}

static int compare_words(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Over two sharings of zeros: no word, nor the sum of a pair, comes twice, and no bit leans. */
static void one_party_sees_fresh_uniform_words(void **state) {
    (void)state;
    static const double zeros[COUNT];
    split_one("a", tensors[0], zeros);
    split_one("b", tensors[0], zeros);
    for (int party = 0; party < 3; party++) {
        static uint64_t words[6 * COUNT];
        for (size_t s = 0; s < 2; s++) {
            uint64_t *first = words + 3 * s * COUNT, *second = first + COUNT;
            assert_ok(trf_share_reader_read(open_share(s ? "a" : "b", party), NULL, 0, COUNT, first,
                                            second, &error),
                      &error);
            for (size_t i = 0; i < COUNT; i++)
                second[COUNT + i] = first[i] + second[i];
        }
        for (int bit = 0; bit < 64; bit++) {
            size_t ones = 0;
            for (size_t i = 0; i < LENGTH(words); i++)
                ones += words[i] >> bit & 1;
            assert_in_range(ones, 3 * COUNT - 800, 3 * COUNT + 800); /* 8 standard deviations */
        }
        qsort(words, LENGTH(words), sizeof *words, compare_words);
        for (size_t i = 1; i < LENGTH(words); i++)
            assert_int_not_equal(words[i - 1], words[i]);
    }
}

static void shares_and_names_are_not_in_the_clear(void **state) {
    (void)state;
    share_all("s");
    uint64_t first, second;
    assert_ok(trf_share_reader_read(open_share("s", 0), "x", 5, 1, &first, &second, &error),
              &error);
    size_t bytes;
    const char *file = get_file("s.0", &bytes);
    assert_null(memmem(file, bytes, &first, sizeof first));
    assert_null(memmem(file, bytes, "step 7", 6));
}

static void assert_join_refused(trf_share_reader *a, trf_share_reader *b, const char *words) {
    double value;
    assert_int_equal(
        trf_shares_join((trf_share_reader *[]){a, b}, b ? 2 : 1, "ids", 0, 1, &value, &error),
        TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, words);
}

static void files_that_do_not_belong_together_are_refused(void **state) {
    (void)state;
    share_all("s");
    share_all("t");
    trf_share_reader *own = open_share("s", 0);
    assert_join_refused(own, open_share("t", 1), "s.0 and t.1 come from different sharings");
    assert_join_refused(own, open_share("s", 0), "the same party's");
    assert_join_refused(own, NULL, "two parties");

    /* Other words under the same id, as when a label is used twice. */
    trf_sharing same_id = *trf_share_reader_sharing(own);
    same_id.tensors = &tensors[1];
    same_id.tensor_count = 1;
    trf_share_writer *writer =
        trf_share_writer_open("u.2", &same_id, 2, trf_key_public(keys[2]), &error);
    assert_ok(trf_share_writer_write(writer, (uint64_t[3]){0}, (uint64_t[3]){0}, 3, &error),
              &error);
    assert_ok(trf_share_writer_commit(writer, &error), &error);
    trf_share_writer_free(writer);
    assert_join_refused(own, open_share("u", 2), "disagree");
}

static void assert_unreadable(const char *file, size_t bytes, const char *words) {
    put_bytes("bad", file, bytes);
    trf_share_reader *reader = trf_share_reader_open("bad", keys[0], &error);
    assert_true(!reader || trf_share_reader_verify(reader, &error) == TRF_ERROR_INPUT);
    trf_share_reader_free(reader);
    assert_failure(&error, TRF_ERROR_INPUT, words);
}

static void every_damaged_byte_and_every_cut_is_refused(void **state) {
    (void)state;
    split_one("s", tensors[1], (double[]){1, 2, 3});
    size_t bytes;
    char *file = get_file("s.0", &bytes);
    for (size_t i = 0; i < bytes; i++) {
        assert_unreadable(file, i, i < 8 ? "not a share file" : "truncated");
        file[i] ^= 4;
        assert_unreadable(file, bytes,
                          i < 8    ? "not a share file"
                          : i < 12 ? "needs a newer"
                                   : "damaged");
        file[i] ^= 4;
    }
    assert_unreadable(file, bytes + 1, "damaged");
    assert_null(trf_share_reader_open("s.0", keys[1], &error));
    assert_failure(&error, TRF_ERROR_INPUT, "wrong key for s.0: it holds party 0's shares");
}

static void chunks_cannot_change_places(void **state) {
    (void)state;
    share_all("s");
    size_t bytes;
    char *file = get_file("s.0", &bytes);
    memcpy(file + HEAD + CHUNK, file + HEAD + 2 * CHUNK, CHUNK);
    assert_unreadable(file, bytes, "damaged between bytes 16568 and 32968");
}

static void a_recipient_needs_no_key_of_a_party(void **state) {
    (void)state;
    share_all("s");
    trf_key *own = trf_key_generate(&error);
    trf_share_reader *readers[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(trf_share_reseal(open_share("s", 2 * i), "r", trf_key_public(own), &error),
                  &error);
        assert_null(trf_share_reader_open("r", keys[2 * i], &error));
        assert_failure(&error, TRF_ERROR_INPUT, "wrong key");
        readers[i] = trf_share_reader_open("r", own, &error);
    }
    int party;
    trf_public_key sealed_to;
    assert_ok(trf_share_file_inspect("r", &party, &sealed_to, &error), &error);
    assert_int_equal(party, 2);
    assert_string_equal(sealed_to.text, trf_key_public(own).text);
    double value;
    assert_ok(trf_shares_join(readers, 2, "ids", 2, 1, &value, &error), &error);
    assert_true(value == 50256);
    assert_int_equal(trf_share_reseal(readers[0], "q", (trf_public_key){"junk"}, &error),
                     TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "the recipient's public key");
    trf_share_reader_free(readers[0]);
    trf_share_reader_free(readers[1]);
    trf_key_free(own);
}

static void values_that_do_not_fit_leave_no_file(void **state) {
    (void)state;
    static const struct {
        trf_kind kind;
        double value;
        const char *words;
    } cases[] = {{TRF_REAL, NAN, "'v' at [1,0] is not a finite number"},
                 {TRF_REAL, -INFINITY, "not a finite number"},
                 {TRF_REAL, 1e30, "'v' at [1,0] is larger than the limit of 2^24"},
                 {TRF_REAL, -0x1p24 - 1, "limit of 2^24"},
                 {TRF_INTEGER, 0.5, "not a whole number"},
                 {TRF_BIT, 2, "neither 0 nor 1"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        trf_shared_tensor tensor = {"v", TRF_SHAPE(2, 2), cases[i].kind, cases[i].kind ? 0 : 18};
        trf_splitter *splitter = trf_splitter_open(
            "s", TRF_SHARING(.tensors = &tensor, .tensor_count = 1), cluster, &error);
        assert_int_equal(
            trf_splitter_write(splitter, (double[]){0, 1, cases[i].value, 0}, 4, &error),
            TRF_ERROR_RANGE);
        assert_failure(&error, TRF_ERROR_RANGE, cases[i].words);
        assert_int_equal(trf_splitter_commit(splitter, NULL), TRF_ERROR_INPUT);
        trf_splitter_free(splitter);
        assert_int_equal(count_files(), 0);
    }
}

static void impossible_sharings_are_refused(void **state) {
    (void)state;
    const struct {
        trf_shared_tensor second;
        const char *words;
    } cases[] = {{tensors[0], "two tensors named 'x'"},
                 {{"", TRF_SHAPE(1), TRF_REAL, 18}, "tensor 1 needs a name"},
                 {{"y", TRF_SHAPE(0), TRF_REAL, 18}, "shape"},
                 {{"y", TRF_SHAPE(1), TRF_INTEGER, 18}, "fraction bits"},
                 {{"y", TRF_SHAPE(1), TRF_REAL, 41}, "the limits are 10 and 24"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        trf_shared_tensor pair[] = {tensors[0], cases[i].second};
        assert_null(trf_splitter_open("s", TRF_SHARING(.tensors = pair, .tensor_count = 2), cluster,
                                      &error));
        assert_failure(&error, TRF_ERROR_INPUT, cases[i].words);
    }
    assert_int_equal(count_files(), 0);
}

static void a_full_disk_or_missing_values_leave_the_old_sharing(void **state) {
    (void)state;
    split_one("s", tensors[1], (double[]){1, 2, 3});
    trf_splitter *splitter =
        trf_splitter_open("s", TRF_SHARING(.tensors = tensors, .tensor_count = 1), cluster, &error);
    assert_int_equal(trf_splitter_commit(splitter, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "lacks 6300 elements");
    limit_file_size(COUNT * 16);
    trf_status status = trf_splitter_write(splitter, values, COUNT, &error);
    limit_file_size(0);
    assert_int_equal(status, TRF_ERROR_SYSTEM);
    assert_failure(&error, TRF_ERROR_SYSTEM, "cannot write s.0");
    trf_splitter_free(splitter);
    assert_int_equal(count_files(), 3);
    assert_joins_to("s", (double[]){1, 2, 3}, 3);
}

/* Written by Trefoil 0.1.0, in two chunks. Later versions must go on reading these very files. */
static void reads_version_1(void **state) {
    (void)state;
    trf_key *key = load_test_key();
    trf_share_reader *readers[] = {
        trf_share_reader_open(FIXTURES "version1.shares.0", key, &error),
        trf_share_reader_open(FIXTURES "version1.shares.2", key, &error)};
    assert_ok(TRF_OK, &error);
    const trf_shared_tensor *tensor = trf_share_reader_find(readers[1], NULL, &error);
    assert_string_equal(tensor->name, "data");
    assert_true(trf_shape_equal(tensor->shape, TRF_SHAPE(260, 4)));
    assert_int_equal(tensor->fraction_bits, 18);
    assert_int_equal(trf_share_reader_party(readers[1]), 2);
    assert_ok(trf_shares_join(readers, 2, NULL, 0, 1040, values, &error), &error);
    for (int i = 0; i < 1040; i++)
        assert_true(values[i] == (i - 5) / 4.0);
    trf_share_reader_free(readers[0]);
    trf_share_reader_free(readers[1]);
    trf_key_free(key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        parties_test(any_two_or_three_files_give_the_values),
        parties_test(rows_are_replicated_shares_in_any_order),
        parties_test(one_party_sees_fresh_uniform_words),
        parties_test(shares_and_names_are_not_in_the_clear),
        parties_test(files_that_do_not_belong_together_are_refused),
        parties_test(every_damaged_byte_and_every_cut_is_refused),
        parties_test(chunks_cannot_change_places),
        parties_test(a_recipient_needs_no_key_of_a_party),
        parties_test(values_that_do_not_fit_leave_no_file),
        parties_test(impossible_sharings_are_refused),
        parties_test(a_full_disk_or_missing_values_leave_the_old_sharing),
        parties_test(reads_version_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
