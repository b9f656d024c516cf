/* Text files in encodings other than UTF-8. */
#ifndef TRF_FORMATS_ENCODING_H
#define TRF_FORMATS_ENCODING_H

#include "formats/input_file.h"

#define TRF_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* How a message about text that is not UTF-8 ends. */
#define TRF_ENCODING_ADVICE "name the file's encoding, as in --encoding windows-1252"

/* Makes `source` read as UTF-8 from now on. The converted text is kept in memory, because a copy on
 * disk would outlast the job. `encoding` is a name that iconv knows. */
trf_status trf_convert_to_utf8(trf_input_file *source, const char *encoding, trf_error *error);

#endif
