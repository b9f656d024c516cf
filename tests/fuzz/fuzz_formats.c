/* A file of formats must be refused with a message, or else be the same after saving and loading.
 */
#include "fuzz/scratch.h"
#include "graph/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(".json", data, size);
    trf_error error = {0};
    trf_formats *formats = trf_formats_load(path, &error);
    fuzz_require(formats ? !error.status : error.status && *error.message);
    if (!formats)
        return 0;
    fuzz_require(trf_formats_save(formats, path, &error) == TRF_OK);
    trf_formats *again = trf_formats_load(path, &error);
    const trf_format_entry *entry;
    for (size_t i = 0; (entry = trf_formats_entry(formats, i)); i++) {
        const trf_format_entry *copy = trf_formats_entry(again, i);
        fuzz_require(copy && trf_format_key_compare(entry, copy) == 0 &&
                     entry->frac == copy->frac && entry->range == copy->range);
    }
    trf_formats_free(formats);
    trf_formats_free(again);
    return 0;
}
