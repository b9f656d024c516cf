#include "base/team.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/thread.h"

struct trf_team {
    pthread_mutex_t lock; /* over all but the threads */
    pthread_cond_t has_tasks, is_done;
    trf_team_task *task;
    void *user;
    size_t count, taken, done;
    bool closing;
    int members; /* that have taken a number, beside the caller */
    size_t thread_count;
    pthread_t threads[];
};

/* False if no task is left. The lock is held before and after. */
static bool do_a_task(trf_team *team, int member) {
    if (team->taken == team->count)
        return false;
    size_t index = team->taken++;
    pthread_mutex_unlock(&team->lock);
    team->task(team->user, index, member);
    pthread_mutex_lock(&team->lock);
    if (++team->done == team->count)
        pthread_cond_signal(&team->is_done);
    return true;
}

static void *help(void *user) {
    trf_team *team = user;
    pthread_mutex_lock(&team->lock);
    int member = ++team->members;
    while (!team->closing)
        if (!do_a_task(team, member))
            pthread_cond_wait(&team->has_tasks, &team->lock);
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

trf_status trf_team_open(int size, trf_team **team, trf_error *error) {
    *team = NULL;
    if (size <= 1)
        return TRF_OK;
    size_t helpers = (size_t)size - 1;
    trf_team *made = malloc(sizeof *made + helpers * sizeof *made->threads);
    if (!made)
        return trf_fail_memory(error);
    *made = (trf_team){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                       .is_done = PTHREAD_COND_INITIALIZER};
    for (; made->thread_count < helpers; made->thread_count++) {
        trf_status status = trf_thread_start(&made->threads[made->thread_count], help, made, error);
        if (status != TRF_OK) {
            trf_team_close(made);
            return status;
        }
    }
    *team = made;
    return TRF_OK;
}

void trf_team_close(trf_team *team) {
    if (!team)
        return;
    pthread_mutex_lock(&team->lock);
    team->closing = true;
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->has_tasks);
    while (team->thread_count)
        pthread_join(team->threads[--team->thread_count], NULL);
    pthread_cond_destroy(&team->has_tasks);
    pthread_cond_destroy(&team->is_done);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

void trf_team_run(trf_team *team, trf_team_task *task, void *user, size_t count) {
    if (!team || count <= 1) {
        for (size_t index = 0; index < count; index++)
            task(user, index, 0);
        return;
    }
    pthread_mutex_lock(&team->lock);
    team->task = task;
    team->user = user;
    team->count = count;
    team->taken = team->done = 0;
    pthread_mutex_unlock(&team->lock);
    for (size_t woken = 1; woken < count && woken <= team->thread_count; woken++)
        pthread_cond_signal(&team->has_tasks);
    pthread_mutex_lock(&team->lock);
    while (team->done < count)
        if (!do_a_task(team, 0))
            pthread_cond_wait(&team->is_done, &team->lock);
    pthread_mutex_unlock(&team->lock);
}
