/* Clients of the small network, each in a process of its own. They ask about random rows, and check
 * every answer against the reference. */
#ifndef TESTS_SERVE_CROWD_H
#define TESTS_SERVE_CROWD_H

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "trefoil/trefoil.h"

/* Only what hangs takes so long. */
enum { HANG_SECONDS = 100 };

typedef struct habits {
    int64_t most_rows; /* half of its requests have one row, and the others up to so many */
    int stay;          /* not 0: it leaves after so many calls on average, and after its last */
    int pause_ms;      /* between requests */
    double timeout;    /* not 0: it gives up after so many seconds, which is then no fault */
} habits;

/* It lies in shared memory. */
typedef struct visitor {
    habits habits;
    pid_t pid;
    sem_t news;
    atomic_long goal, calls, answers;
    atomic_long visits;         /* times that it has connected */
    atomic_long heap_bytes;     /* that it had allocated when it last reached its goal */
    _Atomic double called_at;   /* when the call under way began, or 0 */
    atomic_bool leaving, wrong; /* the latter with `error`, after which it ends */
    trf_error error;            /* the latest */
} visitor;

typedef struct crowd {
    size_t count, room;
    visitor visitors[];
} crowd;

crowd *crowd_new(size_t room);

/* Starts a client, which asks nothing yet. */
visitor *crowd_add(crowd *c, const trf_cluster *cluster, const trf_key *key, habits h);

/* Has each client make so many more calls, from now. */
void crowd_order(crowd *c, long calls);

/* These fail the test if a client has had a wrong answer or an error that it should not have, has
 * died, or hangs. The second waits until all calls are made, and the third until each client has
 * had the answer to a request that it began after now. */
void crowd_check(const crowd *c);
void crowd_await_calls(const crowd *c);
void crowd_await_new_answers(const crowd *c);

/* Lets each client end its call, and waits for it to leave. */
void crowd_dismiss(crowd *c);

typedef struct tally {
    long calls, answers, visits;
} tally;

tally crowd_tally(const crowd *c);

/* Kills those that are left. It accepts NULL. */
void crowd_free(crowd *c);

#endif
