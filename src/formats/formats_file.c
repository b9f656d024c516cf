/* Number formats as a JSON file, with one line a tensor. docs/formats.md has the layout. */
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "trefoil/formats.h"

#define VERSION_KEY "trefoil_formats"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { VERSION = 1 };

/* ---- Loading ---- */

static bool fits_int(json_int_t number) {
    return number >= -INT_MAX && number <= INT_MAX;
}

static trf_status read_entry(json_t *line, trf_formats *formats, trf_error *error) {
    trf_format_entry entry = {0};
    json_int_t ordinal = 0, range, step;
    json_error_t problem;
    int failed = json_object_get(line, "name")
                     ? json_unpack_ex(line, &problem, JSON_STRICT, "{s:s, s:I, s:I}", "name",
                                      &entry.name, "range_log2", &range, "step_log2", &step)
                     : json_unpack_ex(line, &problem, JSON_STRICT, "{s:s, s:s, s:I, s:I, s:I}",
                                      "layer", &entry.layer, "op", &entry.op, "ordinal", &ordinal,
                                      "range_log2", &range, "step_log2", &step);
    if (failed)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "it must have just a name, or a layer, an op and an ordinal, and the whole "
                        "numbers range_log2 and step_log2 (%s)",
                        problem.text);
    if (!fits_int(ordinal) || !fits_int(range) || !fits_int(step))
        return trf_fail(error, TRF_ERROR_INPUT, "one of its numbers is far too large");
    entry.ordinal = (int)ordinal;
    entry.range = (int)range;
    entry.frac = (int)-step;
    return trf_formats_add(formats, &entry, error);
}

static trf_status read_root(json_t *root, const char *path, trf_formats *formats,
                            trf_error *error) {
    const json_t *stated = json_object_get(root, VERSION_KEY);
    if (!stated)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is not a file of formats: it has no version under \"" VERSION_KEY "\"",
                        path);
    json_int_t version = json_integer_value(stated);
    if (version < 1)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: its version, \"" VERSION_KEY "\", must be a whole number from 1 up, "
                        "without quotes or a decimal point",
                        path);
    if (version > VERSION)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has formats of version %lld, which needs a newer Trefoil", path,
                        (long long)version);
    const char *label = "";
    json_t *lines;
    json_error_t problem;
    if (json_unpack_ex(root, &problem, JSON_STRICT, "{s:I, s?s, s:o}", VERSION_KEY, &version,
                       "model", &label, "tensors", &lines))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s must have just its version, \"model\" and \"tensors\" (%s)", path,
                        problem.text);
    if (!json_is_array(lines))
        return trf_fail(error, TRF_ERROR_INPUT, "%s: \"tensors\" must be a list", path);
    trf_error cause = {0};
    if (trf_formats_set_label(formats, label, &cause))
        return trf_fail(error, cause.status, "%s: its model: %s", path, cause.message);
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (read_entry(json_array_get(lines, i), formats, &cause))
            return trf_fail(error, cause.status, "%s: tensor %zu: %s", path, i, cause.message);
    return TRF_OK;
}

static trf_status read_file(const char *path, trf_formats *formats, trf_error *error) {
    void *data;
    size_t bytes;
    TRF_TRY(trf_read_file(path, TRF_MAX_FORMATS_FILE, &data, &bytes, error));
    const char *text = data;
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t start = strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_error_t problem;
    json_t *root = json_loadb(text + start, bytes - start, JSON_REJECT_DUPLICATES, &problem);
    free(data);
    if (!root)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is not JSON in UTF-8: line %d: %s", path,
                        problem.line, problem.text);
    trf_status status = read_root(root, path, formats, error);
    json_decref(root);
    return status;
}

trf_formats *trf_formats_load(const char *path, trf_error *error) {
    if (!path) {
        trf_record(error, TRF_ERROR_INPUT, "loading formats needs a path");
        return NULL;
    }
    trf_formats *formats = trf_formats_new(error);
    if (formats && read_file(path, formats, error) == TRF_OK)
        return formats;
    trf_formats_free(formats);
    return NULL;
}

/* ---- Saving ---- */

static json_t *entry_json(const trf_format_entry *entry) {
    if (entry->name)
        return json_pack("{s:s, s:i, s:i}", "name", entry->name, "range_log2", entry->range,
                         "step_log2", -entry->frac);
    return json_pack("{s:s, s:s, s:i, s:i, s:i}", "layer", entry->layer, "op", entry->op, "ordinal",
                     entry->ordinal, "range_log2", entry->range, "step_log2", -entry->frac);
}

/* It frees `value`. A write that fails shows when the draft is committed. */
static trf_status print_value(FILE *stream, const char *before, json_t *value, trf_error *error) {
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    json_decref(value);
    if (!text)
        return trf_fail_memory(error);
    (void)fprintf(stream, "%s%s", before, text);
    free(text);
    return TRF_OK;
}

static trf_status print_formats(const trf_formats *formats, trf_draft *draft, trf_error *error) {
    FILE *stream = draft->stream;
    const char *label = trf_formats_label(formats);
    (void)fprintf(stream, "{\n  \"" VERSION_KEY "\": %d", VERSION);
    if (*label)
        TRF_TRY(print_value(stream, ",\n  \"model\": ", json_string(label), error));
    (void)fputs(",\n  \"tensors\": [", stream);
    const trf_format_entry *entry;
    for (size_t i = 0; (entry = trf_formats_entry(formats, i)); i++)
        TRF_TRY(print_value(stream, i ? ",\n    " : "\n    ", entry_json(entry), error));
    (void)fputs("\n  ]\n}\n", stream);
    if (ftell(stream) > TRF_MAX_FORMATS_FILE)
        return trf_fail(error, TRF_ERROR_INPUT, "%s would pass the limit of %d bytes", draft->path,
                        TRF_MAX_FORMATS_FILE);
    return TRF_OK;
}

trf_status trf_formats_save(const trf_formats *formats, const char *path, trf_error *error) {
    if (!formats || !path)
        return trf_fail(error, TRF_ERROR_INPUT, "saving formats needs formats and a path");
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, 0666, error));
    trf_status status = print_formats(formats, &draft, error);
    if (status == TRF_OK)
        return trf_draft_commit(&draft, error);
    trf_draft_abandon(&draft);
    return status;
}
