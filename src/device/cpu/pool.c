#include "device/cpu/pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/thread.h"

struct trf_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    trf_worker *workers;
    const trf_cpu_job *job;
    int64_t next, end; /* the items that nobody has taken */
    int busy, seated, started;
    bool closing;
    pthread_t threads[];
};

/* Takes items until none is left. The lock is held on entry and on return. */
static void work(trf_pool *pool, trf_worker *worker) {
    pool->busy++;
    while (pool->next < pool->end) {
        const trf_cpu_job *job = pool->job;
        int64_t first = pool->next, count = trf_least(job->grain, pool->end - first);
        pool->next += count;
        pthread_mutex_unlock(&pool->lock);
        job->task(job, worker, first, count);
        pthread_mutex_lock(&pool->lock);
    }
    if (!--pool->busy)
        pthread_cond_signal(&pool->finished);
}

static void *serve(void *argument) {
    trf_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    trf_worker *worker = &pool->workers[++pool->seated];
    while (!pool->closing) {
        work(pool, worker);
        pthread_cond_wait(&pool->posted, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* The threads block all signals, which belong to the program that uses the library. */
static bool start_threads(trf_pool *pool, int count) {
    while (pool->started < count &&
           !trf_thread_start(&pool->threads[pool->started], serve, pool, NULL))
        pool->started++;
    return pool->started == count;
}

trf_status trf_pool_open(trf_worker *workers, int count, trf_pool **pool, trf_error *error) {
    *pool = malloc(sizeof **pool + (size_t)count * sizeof(pthread_t));
    if (!*pool)
        return trf_fail_memory(error);
    **pool = (trf_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                        .posted = PTHREAD_COND_INITIALIZER,
                        .finished = PTHREAD_COND_INITIALIZER,
                        .workers = workers};
    if (start_threads(*pool, count - 1))
        return TRF_OK;
    trf_pool_close(*pool);
    *pool = NULL;
    return trf_fail(error, TRF_ERROR_MEMORY, "the system has no room for %d threads", count);
}

void trf_pool_run(trf_pool *pool, const trf_cpu_job *job) {
    if (job->items <= job->grain) {
        if (job->items)
            job->task(job, pool->workers, job->first, job->items);
        return;
    }
    int64_t wanted = trf_least(trf_divide_up(job->items, job->grain) - 1, pool->started);
    pthread_mutex_lock(&pool->lock);
    pool->job = job;
    pool->next = job->first;
    pool->end = job->first + job->items;
    for (int64_t i = 0; i < wanted; i++)
        pthread_cond_signal(&pool->posted);
    work(pool, pool->workers);
    while (pool->busy)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void trf_pool_close(trf_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->posted);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
