/* A client's lines to the doors of the three parties. A line that is down is dialled again while
 * the client waits, and starts with the client's greeting each time. */
#ifndef TRF_NET_LINE_H
#define TRF_NET_LINE_H

#include "net/cluster.h"

typedef struct trf_dialer trf_dialer;

typedef struct trf_line_event {
    enum {
        TRF_LINE_NOTHING,
        TRF_LINE_MESSAGE,
        TRF_LINE_DOWN,   /* it has broken, or could not be made */
        TRF_LINE_REFUSED /* the same, because the party does not admit the key */
    } kind;
    int party;
    const uint8_t *data; /* a message lasts until the next wait */
    size_t bytes;
    char why[384]; /* it is down, as in "does not answer at ..." */
} trf_line_event;

/* It copies what it is given, and dials nothing yet. NULL on failure. */
trf_dialer *trf_dialer_open(const trf_cluster *cluster, const trf_key *key, const void *greeting,
                            size_t greeting_bytes, trf_error *error);

/* Messages that have not left are dropped. It accepts NULL. */
void trf_dialer_close(trf_dialer *dialer);

/* Waits at most `seconds` for one event. It fails only for a fault of this host. */
trf_status trf_dialer_wait(trf_dialer *dialer, double seconds, trf_line_event *event,
                           trf_error *error);

/* A message for a line that is down is dropped. */
void trf_dialer_send(trf_dialer *dialer, int party, const void *data, size_t bytes);

/* Takes a line down, with no event. Each time in a row, the pause before it is dialled is longer.
 */
void trf_dialer_hang_up(trf_dialer *dialer, int party);

/* Says that a line has been of use, which ends such a row. */
void trf_dialer_trust(trf_dialer *dialer, int party);

#endif
