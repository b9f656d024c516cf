/* Playing what three parties do against a model of their links and cores, to learn how long it
 * takes. */
#ifndef TRF_PLAN_PLAYBACK_H
#define TRF_PLAN_PLAYBACK_H

#include "base/arena.h"

/* Some time on a core. A send first waits for credit, and then puts its bytes on the link as one
 * frame. A receive first waits for its bytes. */
typedef struct trf_activity {
    enum trf_activity_kind { TRF_ACTIVITY_WORK, TRF_ACTIVITY_SEND, TRF_ACTIVITY_RECEIVE } kind;
    int peer;
    uint64_t bytes;
    double seconds;
    uint64_t
        expected[3]; /* the bytes yet to be received from each peer that a wait gives credit for */
} trf_activity;

/* One party's run. */
typedef TRF_LIST(trf_activity) trf_script;

typedef struct trf_stage {
    double bandwidth, latency; /* bytes a second, which may be infinite, and seconds */
    double cores;              /* for all three; each party uses at most one */
} trf_stage;

/* The seconds until all have been through their scripts `runs` times. */
trf_status trf_play(const trf_script scripts[3], int64_t runs, trf_stage stage, double *seconds,
                    trf_error *error);

#endif
