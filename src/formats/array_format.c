#include "formats/array_format.h"

#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"

trf_status trf_array_format_of(const char *path, trf_array_format *format, trf_error *error) {
    const char *dot = strrchr(path, '.'), *ending = dot ? dot + 1 : "";
    bool tabs = trf_cell_is_like(ending, "tsv");
    *format = (trf_array_format){tabs || trf_cell_is_like(ending, "csv"), tabs ? '\t' : ','};
    if (format->csv || trf_cell_is_like(ending, "npy"))
        return TRF_OK;
    const char *advice = trf_cell_is_like(ending, "npz")
                             ? "an .npz file is an archive: save one array with numpy.save"
                             : "an array file's name must end in .npy, .csv or .tsv";
    return trf_fail(error, TRF_ERROR_INPUT, "%s: %s", path, advice);
}
