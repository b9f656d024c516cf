#include <stdio.h>
#include <string.h>

#include "formats/parties.h"

static trf_error error;

/* The record (1.5, -0.25), and then (1, 2). */
static const int64_t parts[3][8] = {{1, 2, 10, 20, 7, 8, -7, -8},
                                    {10, 20, 98293, -16406, -7, -8, 65536, 131072},
                                    {98293, -16406, 1, 2, 65536, 131072, 7, 8}};

static const char *part_path(const char *name, int party) {
    static char path[32];
    (void)snprintf(path, sizeof path, "%s.part%d", name, party);
    return path;
}

static void put_parts(size_t records) {
    for (int party = 0; party < 3; party++)
        put_bytes(part_path("p", party), parts[party], records * 32);
}

static void assert_part_is_back(int party, size_t records) {
    size_t bytes;
    const char *file = get_file(part_path("q", party), &bytes);
    assert_int_equal(bytes, records * 32);
    assert_memory_equal(file, parts[party], bytes);
}

static void records_convert_both_ways(void **state) {
    (void)state;
    for (size_t records = 1; records <= 2; records++) {
        bool single = records == 1;
        put_parts(records);
        assert_ok(trf_paddle_import("p", "s", cluster,
                                    TRF_PADDLE_OPTIONS(.record = TRF_SHAPE(2), .single = single),
                                    &error),
                  &error);
        assert_joins_to("s", (double[]){1.5, -0.25, 1, 2}, 2 * records);
        trf_share_reader *readers[] = {open_share("s", 2), open_share("s", 0), open_share("s", 1)};
        assert_true(trf_shape_equal(trf_share_reader_find(readers[0], "data", &error)->shape,
                                    single ? TRF_SHAPE(2) : TRF_SHAPE(2, 2)));
        assert_ok(trf_paddle_export(readers, 3, NULL, single, "q", &error), &error);
        for (int party = 0; party < 3; party++)
            assert_part_is_back(party, records);
    }
}

static void each_party_converts_its_part_alone(void **state) {
    (void)state;
    trf_paddle_options *options = TRF_PADDLE_OPTIONS(.record = TRF_SHAPE(2), .label = "March");
    for (int party = 0; party < 3; party++) {
        put_bytes(part_path("p", party), parts[party], 64);
        options->parties = TRF_PARTY(party);
        assert_ok(trf_paddle_import("p", "s", cluster, options, &error), &error);
        assert_ok(trf_paddle_export((trf_share_reader *[]){open_share("s", party)}, 1, NULL, false,
                                    "q", &error),
                  &error);
        assert_part_is_back(party, 2);
        assert_int_equal(count_files(), 3 * (party + 1));
    }
    assert_joins_to("s", (double[]){1.5, -0.25, 1, 2}, 4);
    options->label = NULL;
    assert_int_equal(trf_paddle_import("p", "t", cluster, options, &error), TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "common label");
}

/* Records longer than what is handled at a time, with fewer and with more fraction bits than 16. */
static void other_precisions_become_16_bits(void **state) {
    (void)state;
    enum { RECORD = 2500 };
    static double values[2 * RECORD], rounded[2 * RECORD];
    static int64_t words[3][2][2][RECORD];
    for (int bits = 12; bits <= 20; bits += 8) {
        for (int i = 0; i < 2 * RECORD; i++) {
            rounded[i] = (i - RECORD) / 8.0;
            values[i] = rounded[i] + (bits > 16 ? (i % 15 - 7) * 0x1p-20 : 0);
        }
        split_one("s", (trf_shared_tensor){"x", TRF_SHAPE(2, RECORD), TRF_REAL, bits}, values);
        trf_share_reader *readers[] = {open_share("s", 1), open_share("s", 2), open_share("s", 0)};
        assert_ok(trf_paddle_export(readers, bits > 16 ? 2 : 3, NULL, false, "q", &error), &error);
        for (int party = 0; party < 3; party++)
            memcpy(words[party], get_file(part_path("q", party), NULL), sizeof *words);
        for (int i = 0; i < 2 * RECORD; i++) {
            uint64_t sum = 0;
            for (int party = 0; party < 3; party++)
                sum += (uint64_t)words[party][i / RECORD][1][i % RECORD];
            assert_int_equal(sum, (int64_t)(rounded[i] * 65536));
        }
        assert_ok(trf_paddle_import("q", "t", cluster,
                                    TRF_PADDLE_OPTIONS(.record = TRF_SHAPE(RECORD)), &error),
                  &error);
        assert_joins_to("t", rounded, LENGTH(rounded));
    }
    assert_int_equal(
        trf_paddle_export((trf_share_reader *[]){open_share("s", 0)}, 1, NULL, false, "r", &error),
        TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, "takes two parties' files");
}

static void assert_import_refused(trf_shape record, const char *words) {
    assert_int_equal(
        trf_paddle_import("p", "s", cluster, TRF_PADDLE_OPTIONS(.record = record), &error),
        TRF_ERROR_INPUT);
    assert_failure(&error, TRF_ERROR_INPUT, words);
    assert_int_equal(count_files(), 3);
}

static void wrong_shapes_and_foreign_parts_are_refused(void **state) {
    (void)state;
    put_parts(2);
    assert_import_refused(TRF_SHAPE(3), "not a whole number of records");
    assert_import_refused(TRF_SHAPE(4), "the record's shape is another");
    put_bytes("p.part2", parts[0], 64);
    assert_import_refused(TRF_SHAPE(2), "different sharings");
    put_bytes("p.part2", parts[2], 32);
    assert_import_refused(TRF_SHAPE(2), "differ in length");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        parties_test(records_convert_both_ways),
        parties_test(each_party_converts_its_part_alone),
        parties_test(other_precisions_become_16_bits),
        parties_test(wrong_shapes_and_foreign_parts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
