#include "net/peer_status.h"

#include <stdio.h>
#include <time.h>

#include "base/error.h"
#include "net/flow.h"

bool trf_cause_is_link(trf_cause cause) {
    return cause == TRF_CAUSE_CUT || cause == TRF_CAUSE_RESET || cause == TRF_CAUSE_GONE ||
           cause == TRF_CAUSE_LOST_FRAME || cause == TRF_CAUSE_BAD_FRAME;
}

bool trf_cause_is_giving_up(trf_cause cause) {
    return cause == TRF_CAUSE_GAVE_UP || cause == TRF_CAUSE_NO_PROGRESS;
}

bool trf_cause_is_mismatch(trf_cause cause) {
    return !trf_cause_is_link(cause) && !trf_cause_is_giving_up(cause) &&
           cause != TRF_CAUSE_ABSENT && cause != TRF_CAUSE_KILLED && cause != TRF_CAUSE_SILENT;
}

bool trf_cause_is_final(trf_cause cause) {
    return trf_cause_is_giving_up(cause) ||
           (trf_cause_is_mismatch(cause) && cause != TRF_CAUSE_TWINS);
}

trf_peer_status trf_peer_status_told(trf_peer_status status, int peer) {
    for (int other = 0; other < 3; other++)
        if (other != peer && status.hidden & TRF_PARTY(other)) {
            status.sent[other] = status.taken[other] = 0;
            status.needs_frames = status.needs_credit = 0;
        }
    return status;
}

/* Whether `party` needs something that `peer` has not yet provided. */
static bool waits_for(const trf_peer_status statuses[3], int party, int peer) {
    const trf_peer_status *own = &statuses[party];
    return (own->needs_frames & TRF_PARTY(peer) &&
            own->taken[peer] >= statuses[peer].sent[party]) ||
           (own->needs_credit & TRF_PARTY(peer) && !trf_has_credit(statuses, party, peer));
}

static bool is_stuck(const trf_peer_status statuses[3], int party) {
    const trf_peer_status *own = &statuses[party];
    if (own->phase != TRF_RUNNING)
        return own->phase == TRF_FINISHED;
    trf_parties needs = own->needs_frames | own->needs_credit;
    for (int peer = 0; peer < 3; peer++) {
        bool frame_due =
            own->needs_frames & TRF_PARTY(peer) && own->taken[peer] != statuses[peer].sent[party];
        bool credit_due =
            own->needs_credit & TRF_PARTY(peer) && trf_has_credit(statuses, party, peer);
        if (frame_due || credit_due)
            return false;
    }
    return needs != 0;
}

static bool find_unread(const trf_peer_status statuses[3], int self, trf_fault *fault) {
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            if (statuses[to].phase == TRF_FINISHED &&
                statuses[from].sent[to] > statuses[to].taken[from]) {
                *fault = (trf_fault){TRF_CAUSE_UNREAD, from, to};
                return statuses[self].phase == TRF_FINISHED || from == self;
            }
    return false;
}

/* The statuses may date from different moments. If each is stuck by the others' counts, the first
 * party to move on would have needed another to move before it, so none ever does. */
bool trf_waits_in_vain(const trf_peer_status statuses[3], int self, trf_fault *fault) {
    bool finished = statuses[self].phase == TRF_FINISHED;
    for (int peer = 0; peer < 3; peer++)
        if (statuses[peer].phase == TRF_FAILED && (finished || waits_for(statuses, self, peer))) {
            *fault = statuses[peer].fault;
            return true;
        }
    if (find_unread(statuses, self, fault))
        return true;
    if (finished)
        return false;
    for (int peer = 0; peer < 3; peer++)
        if (waits_for(statuses, self, peer)) {
            bool ended = statuses[peer].phase == TRF_FINISHED;
            *fault = (trf_fault){ended ? TRF_CAUSE_ENDED_EARLY : TRF_CAUSE_DEADLOCK, peer, self};
            if (ended)
                return true;
        }
    return is_stuck(statuses, 0) && is_stuck(statuses, 1) && is_stuck(statuses, 2);
}

#define NOT_THE_SAME ": the parties are not running the same job"

/* Each follows "party CULPRIT ". The witness's number comes after `before`, if there is `after`. */
static const struct {
    const char *before, *after;
} wording[TRF_CAUSES] = {
    [TRF_CAUSE_GAVE_UP] = {"gave up; its own error says why", NULL},
    [TRF_CAUSE_ABSENT] = {"never started, or has no connection with", ""},
    [TRF_CAUSE_KILLED] = {"was killed or crashed: its connections closed without a goodbye", NULL},
    [TRF_CAUSE_SILENT] = {"was silent for the timeout: it is stopped, or its host is down", NULL},
    [TRF_CAUSE_CUT] = {"is running, but its link with", " was cut for the timeout"},
    [TRF_CAUSE_RESET] = {"is running, but its connection with", " was reset"},
    [TRF_CAUSE_GONE] = {"was killed, or its connection with", " was reset"},
    [TRF_CAUSE_LOST_FRAME] = {"sent a frame that was lost on its way to", ""},
    [TRF_CAUSE_BAD_FRAME] = {"sent a frame that was damaged or forged on its way to", ""},
    [TRF_CAUSE_WRONG_KEY] = {"and", " could not prove who they are: one has a wrong key on file"},
    [TRF_CAUSE_OTHER_CLUSTER] = {"and", " have cluster files that differ: one lists a wrong key"},
    [TRF_CAUSE_OTHER_VERSION] = {"runs another version of Trefoil's protocol than", ""},
    [TRF_CAUSE_OTHER_PURPOSE] = {"and", " cannot work together: only one is running a ping"},
    [TRF_CAUSE_TWINS] = {"connected twice to", ": two hosts were given one party number"},
    [TRF_CAUSE_OTHER_TAG] = {"is at another step than", NOT_THE_SAME},
    [TRF_CAUSE_ENDED_EARLY] = {"finished while", " still waited for it" NOT_THE_SAME},
    [TRF_CAUSE_UNREAD] = {"sent more than", " took before it finished" NOT_THE_SAME},
    [TRF_CAUSE_DEADLOCK] = {"keeps", " waiting, and all wait for each other" NOT_THE_SAME},
    [TRF_CAUSE_NO_PROGRESS] = {"gave up, since a link kept breaking without progress", NULL},
};

void trf_fault_record(trf_fault fault, int self, const char *detail, trf_error *error) {
    char witness[128] = "";
    if (wording[fault.cause].after)
        (void)snprintf(witness, sizeof witness, " party %d%s", fault.witness,
                       wording[fault.cause].after);
    trf_record(error, TRF_ERROR_PEER, "party %d%s %s%s%s%s", fault.culprit,
               fault.culprit == self ? " (this one)" : "", wording[fault.cause].before, witness,
               detail[0] ? "; " : "", detail);
}

double trf_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
