/* An owner's side of an alignment. alignment_ids.c reads it, align.c does what the parties do
 * together, and alignment_output.c writes the result. */
#ifndef TRF_FORMATS_ALIGNMENT_H
#define TRF_FORMATS_ALIGNMENT_H

#include "formats/csv_table.h"
#include "formats/intersection.h"
#include "trefoil/align.h"

struct trf_alignment {
    trf_input_file source;
    TRF_LIST(trf_id) ids; /* once aligned, the common ones come first */
    size_t other, common;
    trf_draft draft;    /* between calls, open only if the other owner has one too */
    off_t common_bytes; /* how much of the draft is the result */
    trf_csv_table table;
};

/* Fails unless the name is that of a file that can be aligned. */
trf_status trf_alignment_check_path(const char *path, trf_error *error);

trf_status trf_alignment_open_draft(const char *path, trf_draft *draft, trf_error *error);

/* Fills and syncs the open draft, with the same work and room on disk however many ids are common:
 * each other row follows the result as a blank of its length. */
trf_status trf_alignment_fill_draft(trf_alignment *alignment, trf_error *error);

#endif
