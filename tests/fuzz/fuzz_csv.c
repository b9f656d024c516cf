/* Each input is read with no options, with some that its length picks, and as a list of ids. */
#include "fuzz/scratch.h"
#include "trefoil/align.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(".csv", data, size);
    fuzz_array(path, NULL);
    static const char *const names[] = {"a", "b", "1", "2"};
    static const char *const encodings[] = {"windows-1252", "UTF-16"};
    trf_header header = (trf_header)(size % 3);
    const trf_reader_options *options =
        TRF_READER_OPTIONS(.header = header,
                           .columns = names + (header == TRF_HEADER_ABSENT ? 2 : 0),
                           .column_count = size / 3 % 3, .all_but = size % 5 == 0,
                           .delimiter = "\0\0\0\0,;\t"[size % 7], .decimal = "\0\0.,"[size % 4],
                           .skip_rows = size % 11 == 0,
                           .id = size % 13 < 3 ? names[size % 4] : NULL,
                           .encoding = size % 17 < 2 ? encodings[size % 17] : NULL);
    fuzz_array(path, options);
    trf_error error = {0};
    trf_alignment *alignment = trf_alignment_open(path, options, &error);
    fuzz_require(alignment ? trf_alignment_counts(alignment).own > 0
                           : error.status == TRF_ERROR_INPUT);
    trf_alignment_free(alignment);
    return 0;
}
