/* What each party tells the others about itself, and what follows from the three accounts:
 * whether everybody waits in vain, and who is to blame for a failure. */
#ifndef TRF_NET_PEER_STATUS_H
#define TRF_NET_PEER_STATUS_H

#include <stdatomic.h>

#include "trefoil/types.h"

/* These numbers and the phases' are sent between parties. */
typedef enum trf_cause {
    TRF_CAUSE_GAVE_UP,
    TRF_CAUSE_ABSENT,
    TRF_CAUSE_KILLED,
    TRF_CAUSE_SILENT,
    TRF_CAUSE_CUT,
    TRF_CAUSE_RESET,
    TRF_CAUSE_GONE,
    TRF_CAUSE_LOST_FRAME,
    TRF_CAUSE_BAD_FRAME,
    TRF_CAUSE_WRONG_KEY,
    TRF_CAUSE_OTHER_CLUSTER,
    TRF_CAUSE_OTHER_VERSION,
    TRF_CAUSE_OTHER_PURPOSE,
    TRF_CAUSE_TWINS,
    TRF_CAUSE_OTHER_TAG,
    TRF_CAUSE_ENDED_EARLY,
    TRF_CAUSE_UNREAD,
    TRF_CAUSE_DEADLOCK,
    TRF_CAUSE_NO_PROGRESS,
    TRF_CAUSES
} trf_cause;

/* Whether the cause lies in a link and not in a party, or in parties that do not fit together. */
bool trf_cause_is_link(trf_cause cause);
bool trf_cause_is_mismatch(trf_cause cause);

/* Whether a party chose to end, with or without saying why. */
bool trf_cause_is_giving_up(trf_cause cause);

/* Whether a party that is reconnecting should stop trying. One that seems to be its own twin may
 * only have met its earlier connection. */
bool trf_cause_is_final(trf_cause cause);

/* What `witness` found wrong with `culprit`. Parties that only hear of it pass it on unchanged. */
typedef struct trf_fault {
    trf_cause cause;
    int culprit, witness;
} trf_fault;

typedef enum trf_phase { TRF_RUNNING, TRF_FINISHED, TRF_FAILED } trf_phase;

/* A party's account of itself, which its heartbeats carry. */
typedef struct trf_peer_status {
    trf_phase phase;
    trf_fault fault;                        /* why it has failed */
    trf_parties needs_frames, needs_credit; /* if any, it is blocked until one of these comes */
    uint64_t sent[3], taken[3];             /* flow to and from each party */
    uint8_t doublings[3];                   /* of the window that it gives each party */
    trf_parties hidden; /* the peer whose link the third party is not told of; it is never sent */
} trf_peer_status;

/* What `peer` is told of a status. To the third party, one that hides a link is busy and has not
 * used that link, from which no deadlock and no unread frame can follow. */
trf_peer_status trf_peer_status_told(trf_peer_status status, int peer);

/* Whether `self` is blocked on, or has finished before, something that can never happen. */
bool trf_waits_in_vain(const trf_peer_status statuses[3], int self, trf_fault *fault);

/* Records the fault as party `self` reports it, followed by `detail` unless that is empty. */
void trf_fault_record(trf_fault fault, int self, const char *detail, trf_error *error);

/* Whether a cancel flag, which may be NULL, has been set. */
static inline bool trf_is_cancelled(const atomic_bool *flag) {
    return flag && atomic_load_explicit(flag, memory_order_relaxed);
}

/* Seconds on a clock that never goes back. */
double trf_now(void);

#endif
