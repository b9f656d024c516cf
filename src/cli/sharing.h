/* A party's side of share files: the sharing NAME is its file NAME.0, NAME.1 or NAME.2. */
#ifndef TRF_CLI_SHARING_H
#define TRF_CLI_SHARING_H

#include "cli/where.h"
#include "trefoil/shares.h"

/* Reads NAME.pub. The key is checked when something is sealed to it. */
trf_status cli_public_key_load(const char *path, trf_public_key *key, trf_error *error);

/* Opens this party's file of a sharing, and keeps the reader. */
trf_status cli_sharing_open(cli_party *self, const char *name, trf_share_reader **reader);

/* Proposes the file's sharing, so that the job fails unless the three files are of one. */
trf_status cli_sharing_propose(cli_party *self, const char *name, const trf_share_reader *reader);

/* Checks that this party can write its file of a sharing, and gives the key to seal it to: the one
 * in the file `seal_to` or, if that is NULL, the party's own. */
trf_status cli_sharing_prepare(cli_party *self, const char *name, const char *seal_to,
                               trf_public_key *recipient);

/* Together: starts this party's file under a new id, and keeps the writer. A guarded file ends
 * with cli_overflow_write. */
trf_status cli_sharing_create(cli_party *self, const char *name, trf_sharing sharing,
                              trf_public_key recipient, bool guarded, trf_share_writer **writer);

#endif
