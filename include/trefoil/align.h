/* Lining up two owners' CSV files by the ids that they have in common.
 *
 * Each owner learns which of its ids the other has too, and how many ids the other has. The third
 * party gets none of the messages. docs/files.md says what this does and does not protect. */
#ifndef TREFOIL_ALIGN_H
#define TREFOIL_ALIGN_H

#include "trefoil/arrays.h"
#include "trefoil/party.h"

typedef struct trf_alignment trf_alignment;

#define TRF_MAX_IDS 100000000

/* Reads the ids in a CSV file. `options` must name their column in `id`, or in `columns`, where
 * several make one id together. Ids are compared exactly, as UTF-8 text. An empty or repeated one
 * is an error. NULL on failure. */
TRF_API trf_alignment *trf_alignment_open(const char *path, const trf_reader_options *options,
                                          trf_error *error);
TRF_API void trf_alignment_free(trf_alignment *alignment);

/* As trf_reader_note. */
TRF_API const char *trf_alignment_note(const trf_alignment *alignment, size_t index);

/* Together: finds the common ids of the two parties `owners`. The third party gives NULL. A failure
 * leaves its reason in trf_party_error. */
TRF_API TRF_CHECKED trf_status trf_align(trf_party *party, trf_parties owners,
                                         trf_alignment *alignment);

typedef struct trf_id_counts {
    int64_t own, other, common; /* the last two are 0 until trf_align has succeeded */
} trf_id_counts;
TRF_API trf_id_counts trf_alignment_counts(const trf_alignment *alignment);

/* Writes the header and the rows that have a common id, with all their columns, in a random order
 * that is the same for both owners. It fails if there are none. The other owner is not told of a
 * failure: the two calls below keep the owners' files in step. */
TRF_API TRF_CHECKED trf_status trf_alignment_save(trf_alignment *alignment, const char *path,
                                                  trf_error *error);

/* Together: as trf_align, and each owner writes its result to a draft of `path`, which takes room
 * for all its rows. An owner succeeds only if both drafts are on disk. The third party gives NULL
 * twice. Having no id in common is not yet a failure, since the third party would see that. */
TRF_API TRF_CHECKED trf_status trf_align_to_draft(trf_party *party, trf_parties owners,
                                                  trf_alignment *alignment, const char *path);

/* Gives the draft its name, or fails if no id is common. Call it after trf_party_finish: its time
 * and its outcome depend on how many are. Without it, nothing is left on disk. */
TRF_API TRF_CHECKED trf_status trf_alignment_commit(trf_alignment *alignment, trf_error *error);

#endif
