/* A session: one party's copy of a model, who has each of its weights, and its warm plans. */
#ifndef TRF_JOB_SESSION_H
#define TRF_JOB_SESSION_H

#include <sodium.h>
#include <sys/stat.h>

#include "job/data.h"
#include "onnx/model.h"
#include "runtime/party.h"
#include "trefoil/shares.h"

/* A party or a sharing, with the weights that match `data.name`. */
typedef struct trf_weight_owner {
    trf_data data;
    trf_share_reader *shares; /* of a sharing */
    size_t file_tensors;      /* how many its own file holds, if this party has read that */
} trf_weight_owner;

/* Each has the memory of a run, so a session keeps only the latest few. */
enum { TRF_WARM_PLANS = 4 };

struct trf_session {
    trf_party *party;
    trf_session_options options; /* with copies of its texts, but without `weights` */
    trf_parties owns;            /* whose data it may open: its own, or all in plaintext mode */
    bool writes_public;          /* of parties on one host, only one does */
    trf_error error;             /* of opening it */
    trf_arena arena;
    double opening_seconds; /* they count towards the first job's setup */

    trf_model *model; /* with the values of the weights that this party knows; or NULL */
    uint8_t digest[TRF_DIGEST_BYTES], public_weights_digest[TRF_DIGEST_BYTES];
    trf_weight_owner *owners; /* the first is the model's own, and has all other weights */
    size_t owner_count;
    TRF_LIST(struct stat) weight_files; /* the external data of the files that it has read */
    const char *label;                  /* for trf_graph_weights_of */
    trf_formats *formats;               /* or NULL */

    struct trf_compiled *warm[TRF_WARM_PLANS]; /* the latest first */
};

/* ---- session.c ---- */

/* Reads the model's own file, with the weights if they are this party's. */
trf_status trf_session_load_model(const trf_session *session, trf_model **model, trf_error *error);

/* Gives a finished graph the session's formats, if it has any. */
trf_status trf_session_use_formats(const trf_session *session, trf_graph *graph, trf_error *error);

/* ---- weights.c ---- */

/* The first secret weight from *index on, or NULL. It leaves *index one past that weight. */
trf_onnx_stored *trf_next_weight(const trf_model *model, size_t *index);

const trf_weight_owner *trf_owner_of(const trf_session *session, const char *weight);

/* Whether this party has the weight's values. */
bool trf_session_knows(const trf_session *session, const char *weight);

/* Opens the owners' files that are this party's, and checks that they have the weights. */
trf_status trf_weights_open(trf_session *session);

/* For a cost: a session without weights reads those that its files turn out to hold. */
trf_status trf_weights_read_at_hand(trf_session *session, trf_error *error);

/* The values that go into a graph, or NULL. */
const void *trf_weight_values(const trf_session *session, const trf_onnx_stored *weight);

/* Hashes the values, as doubles, of a model's weights that `parties` own. */
void trf_weights_hash(const trf_session *session, const trf_model *model, trf_parties parties,
                      crypto_generichash_state *hash);

/* Proposes the model and its owners, so that a job fails unless the parties have the same. */
trf_status trf_weights_propose(const trf_session *session, trf_arena *arena);

/* Gives a graph the session's label, and the overflow bits of the weights' sharings. */
void trf_weights_prepare(const trf_session *session, trf_graph *graph);

/* For trf_import_options, with the session as `user`: a weight from its owner or from its shares.
 */
trf_tensor *trf_weights_supply(void *user, trf_graph *graph, const trf_model_value *weight);

/* The same for a graph that is only looked at, as by trf_choose_batch. It needs no `user`. */
trf_tensor *trf_weights_as_public(void *user, trf_graph *graph, const trf_model_value *weight);

/* Before the setup of such a graph's plan: feeds what it takes from the sharings. */
trf_status trf_weights_feed(const trf_session *session, trf_plan *plan, trf_error *error);

bool trf_weights_carry_overflow(const trf_session *session);

#endif
