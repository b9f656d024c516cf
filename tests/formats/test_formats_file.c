/* The JSON file of number formats. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/scratch.h"
#include "trefoil/formats.h"

#define VERSION_1 FIXTURES "version1.formats"
#define WITH_TENSORS(lines) "{\"trefoil_formats\": 1, \"tensors\": [" lines "]}"
#define X_WITH(range, step) "{\"name\": \"x\", \"range_log2\": " range ", \"step_log2\": " step "}"

static trf_formats *load(const char *path) {
    trf_error error = {0};
    trf_formats *formats = trf_formats_load(path, &error);
    assert_ok(error.status, &error);
    return formats;
}

static void assert_saved_as_version_1(trf_formats *formats) {
    assert_int_equal(trf_formats_save(formats, "again.json", NULL), TRF_OK);
    trf_formats_free(formats);
    char *saved = strdup(get_file("again.json", NULL));
    assert_string_equal(saved, get_file(VERSION_1, NULL));
    free(saved);
}

static void version_1_is_read_and_written_byte_for_byte(void **state) {
    (void)state;
    trf_formats *formats = load(VERSION_1);
    assert_string_equal(trf_formats_label(formats), "a \"label\"");
    const trf_format_entry *input = trf_formats_entry(formats, 0);
    assert_string_equal(input->name, "images");
    assert_true(input->range == 10 && input->frac == -3 && !input->layer && !input->op);
    assert_string_equal(trf_formats_entry(formats, 1)->name, "größe\\x0a");
    const trf_format_entry *sum = trf_formats_entry(formats, 3);
    assert_string_equal(sum->op, "add");
    assert_true(!sum->name && !*sum->layer && sum->ordinal == 2 && sum->frac == 40);
    assert_null(trf_formats_entry(formats, 4));
    assert_saved_as_version_1(formats);
}

static void a_windows_editor_may_save_it(void **state) {
    (void)state;
    char text[2048] = "\xef\xbb\xbf", *next = text + 3;
    for (const char *c = get_file(VERSION_1, NULL); *c; c++) {
        if (*c == '\n')
            *next++ = '\r';
        *next++ = *c;
    }
    put_text("windows.json", text);
    assert_saved_as_version_1(load("windows.json"));
}

static void bad_files_are_refused_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "not JSON"},
        {"\xff\xfe{", "UTF-8"},
        {"{\n\"trefoil_formats\": 1,\n\"tensors\": [", "line 3"},
        {WITH_TENSORS("") "x", "not JSON"},
        {"[1]", "not a file of formats"},
        {"{\"version\": \"0.1.0\"}", "not a file of formats"},
        {"{\"trefoil_formats\": 1.0, \"tensors\": []}", "a decimal point"},
        {"{\"trefoil_formats\": \"1\", \"tensors\": []}", "without quotes"},
        {"{\"trefoil_formats\": 2, \"other\": 1}", "newer Trefoil"},
        {"{\"trefoil_formats\": 1}", "tensors"},
        {"{\"trefoil_formats\": 1, \"tensors\": {}}", "must be a list"},
        {"{\"trefoil_formats\": 1, \"tensors\": [], \"modle\": \"\"}", "modle"},
        {"{\"trefoil_formats\": 1, \"tensors\": [], \"tensors\": []}", "duplicate"},
        {"{\"trefoil_formats\": 1, \"tensors\": [], \"model\": \"\\n\"}", "its model"},
        {WITH_TENSORS("3"), "tensor 0"},
        {WITH_TENSORS("{\"name\": \"x\", \"range_log2\": 1}"), "step_log2"},
        {WITH_TENSORS(X_WITH("1", "-3, \"op\": \"add\"")), "unpacked: op"},
        {WITH_TENSORS(X_WITH("1.5", "-3")), "whole numbers"},
        {WITH_TENSORS(X_WITH("4294967297", "-3")), "far too large"},
        {WITH_TENSORS(X_WITH("3", "3")), "range of 2^3 in steps of 2^3"},
        {WITH_TENSORS(X_WITH("21", "-20")), "range of 2^21"},
        {WITH_TENSORS(X_WITH("41", "30")), "range of 2^41"},
        {WITH_TENSORS(X_WITH("-30", "-41")), "steps of 2^-41"},
        {WITH_TENSORS(X_WITH("1", "-3") "," X_WITH("2", "-3")), "tensor 1: 'x' has two formats"},
        {WITH_TENSORS("{\"name\": \"\", \"range_log2\": 1, \"step_log2\": 0}"), "either a name"},
        {WITH_TENSORS("{\"name\": \"\\u001b[2J\", \"range_log2\": 1, \"step_log2\": 0}"), "\\x1b"},
        {WITH_TENSORS("{\"layer\": \"\", \"op\": \"add\", \"ordinal\": -1, \"range_log2\": 1, "
                      "\"step_log2\": 0}"),
         "0 or more"},
    };
    trf_error error = {0};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        put_text("bad.json", cases[i][0]);
        assert_null(trf_formats_load("bad.json", &error));
        assert_non_null(strstr(error.message, "bad.json"));
        assert_failure(&error, TRF_ERROR_INPUT, cases[i][1]);
    }
    assert_int_equal(truncate("bad.json", TRF_MAX_FORMATS_FILE + 1), 0);
    assert_null(trf_formats_load("bad.json", &error));
    assert_failure(&error, TRF_ERROR_INPUT, "the limit is");
    assert_null(trf_formats_load("absent.json", &error));
    assert_failure(&error, TRF_ERROR_INPUT, "cannot read absent.json");
}

static void a_full_disk_leaves_the_older_file(void **state) {
    (void)state;
    trf_formats *formats = load(VERSION_1);
    trf_error error = {0};
    put_text("f.json", "older");
    limit_file_size(100);
    trf_status status = trf_formats_save(formats, "f.json", &error);
    limit_file_size(0);
    trf_formats_free(formats);
    assert_int_equal(status, TRF_ERROR_SYSTEM);
    assert_string_equal(get_file("f.json", NULL), "older");
    assert_int_equal(count_files(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(version_1_is_read_and_written_byte_for_byte),
        scratch_test(a_windows_editor_may_save_it),
        scratch_test(bad_files_are_refused_with_the_cause),
        scratch_test(a_full_disk_leaves_the_older_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
