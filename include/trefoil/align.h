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

/* Reads the ids in a CSV file, whose column `options` must name; several columns make one id
 * together. Ids are UTF-8 text, compared exactly. An empty or repeated one is an error. NULL on
 * failure. */
TRF_API trf_alignment *trf_alignment_open(const char *path, const trf_reader_options *options,
                                          trf_error *error);
TRF_API void trf_alignment_free(trf_alignment *alignment);

/* Together: finds the common ids of the two parties `owners`. The third party gives NULL. A failure
 * leaves its reason in trf_party_error. */
TRF_API TRF_CHECKED trf_status trf_align(trf_party *party, trf_parties owners,
                                         trf_alignment *alignment);

typedef struct trf_id_counts {
    int64_t own, other, common; /* the last two are 0 until trf_align has succeeded */
} trf_id_counts;
TRF_API trf_id_counts trf_alignment_counts(const trf_alignment *alignment);

/* Writes the header and the rows that have a common id, with all their columns, in a random order
 * that is the same for both owners. It fails if there are none. */
TRF_API TRF_CHECKED trf_status trf_alignment_save(trf_alignment *alignment, const char *path,
                                                  trf_error *error);

#endif
