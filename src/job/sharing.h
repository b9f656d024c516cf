/* A party's side of share files: the sharing NAME is its file NAME.0, NAME.1 or NAME.2.
 * Failures go to the arena's error. */
#ifndef TRF_JOB_SHARING_H
#define TRF_JOB_SHARING_H

#include "job/session.h"
#include "trefoil/files.h"

/* Opens this party's file. The caller frees the reader even after a failure. */
trf_status trf_sharing_open(const trf_session *session, const char *name, trf_arena *arena,
                            trf_share_reader **reader);

/* Whether a sharing has weights of the model with this digest. */
bool trf_sharing_is_of(const trf_share_reader *reader, const uint8_t digest[TRF_DIGEST_BYTES]);

/* Proposes the file's sharing, so that the job fails unless the three files are of one. */
trf_status trf_sharing_propose(trf_party *party, const char *name, const trf_share_reader *reader,
                               trf_arena *arena);

/* Checks that this party can write its file, and gives the key to seal it to: the one in the file
 * `seal_to` or, if that is NULL, the party's own. */
trf_status trf_sharing_prepare(const trf_session *session, const char *name, const char *seal_to,
                               trf_arena *arena, trf_public_key *recipient);

/* Together: starts this party's file under a new id. A guarded file ends with trf_overflow_write.
 */
trf_status trf_sharing_create(trf_party *party, const char *name, trf_sharing sharing,
                              trf_public_key recipient, bool guarded, trf_arena *arena,
                              trf_share_writer **writer);

#endif
