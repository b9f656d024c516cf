/* Threads that share tasks with the caller, and sleep in between. */
#ifndef TRF_BASE_TEAM_H
#define TRF_BASE_TEAM_H

#include "trefoil/types.h"

typedef struct trf_team trf_team;

/* `member` says which thread does the task. The caller is 0. */
typedef void trf_team_task(void *user, size_t index, int member);

/* A team of `size`, of which the caller is one. A team of one is NULL. */
trf_status trf_team_open(int size, trf_team **team, trf_error *error);
void trf_team_close(trf_team *team);

/* Calls `task` for each index below `count`, and returns when all calls have. The caller starts at
 * once, and never waits for a thread that has yet to wake. One thread at a time may call it. */
void trf_team_run(trf_team *team, trf_team_task *task, void *user, size_t count);

#endif
