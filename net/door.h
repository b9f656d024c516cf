/* A party's listener for outside clients. They are not trusted, so it bounds what they can hold:
 * connections, time before a first message, and the memory of ZeroMQ's queues.
 *
 * One thread at a time uses a door. Nothing here blocks but trf_door_wait and closing. */
#ifndef TRF_NET_DOOR_H
#define TRF_NET_DOOR_H

#include "net/cluster.h"

/* The seconds that a client may take to move so many bytes. */
static inline double trf_patience_for(uint64_t bytes) {
    return 5 + (double)bytes / 250e3;
}

typedef struct trf_door trf_door;

/* A connection that has sent a message. It lasts until the call of `closed` for it. */
typedef struct trf_caller {
    uint8_t key[TRF_KEY_BYTES];
    void *state; /* the door's user's; NULL at first */
} trf_caller;

typedef struct trf_door_calls {
    bool (*admit)(void *user, const uint8_t key[TRF_KEY_BYTES]);
    /* The message is wiped afterwards. One of several parts comes as one of no bytes. */
    void (*message)(void *user, trf_caller *caller, const uint8_t *data, size_t bytes);
    void (*closed)(void *user, trf_caller *caller);
    void *user;
} trf_door_calls;

/* Listens on the party's two ports for clients. A message above `most_bytes` ends its connection.
 * NULL on failure. */
trf_door *trf_door_open(const trf_member *party, const trf_key *key, size_t most_bytes,
                        trf_door_calls calls, trf_error *error);

/* Ends all connections, once the last messages have had a few seconds to leave. It accepts NULL. */
void trf_door_close(trf_door *door);

/* The most connections that it keeps at a time. */
int trf_door_capacity(const trf_door *door);

/* Handles some of what has come, and says whether there may be more. It must follow any send. */
bool trf_door_serve(trf_door *door);

/* Once trf_door_serve has found no more: sleeps until there may be, for a twentieth of a second at
 * most, or until `wake` is readable, which it then says. Another thread may use the door meanwhile.
 */
bool trf_door_wait(const trf_door *door, int wake);

/* Calls `visit`, with the calls' `user`, for each caller that has not been dismissed. */
void trf_door_visit(trf_door *door, void (*visit)(void *user, trf_caller *caller));

/* A message has at least one byte. One for a caller that has gone is dropped. */
void trf_door_send(trf_door *door, trf_caller *caller, const void *data, size_t bytes);

/* Ends a connection soon, after what has been sent to it. Its further messages are ignored. */
void trf_door_dismiss(trf_caller *caller);

#endif
