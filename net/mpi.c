/* Open MPI's handles are the addresses of its variables, and its constants are fixed for a version
 * of the library. So nothing of it is needed to build Trefoil. */
#include "net/mpi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"

#define LIBRARY "libmpi.so.40" /* Open MPI 3 to 5 */
#define IN_PLACE ((void *)1)
enum { THREAD_SERIALIZED = 2, THREAD_MULTIPLE = 3, TYPE_SHARED = 0, MAX_ERROR_STRING = 256 };

typedef void *handle;

#define FUNCTIONS(X)                                                                               \
    X(Initialized, int *flag)                                                                      \
    X(Finalized, int *flag)                                                                        \
    X(Query_thread, int *level)                                                                    \
    X(Init_thread, int *argc, char ***argv, int wanted, int *level)                                \
    X(Finalize, void)                                                                              \
    X(Error_string, int code, char *text, int *length)                                             \
    X(Comm_dup, handle group, handle *copy)                                                        \
    X(Comm_split_type, handle group, int type, int key, handle info, handle *part)                 \
    X(Comm_set_errhandler, handle group, handle handler)                                           \
    X(Comm_size, handle group, int *count)                                                         \
    X(Comm_rank, handle group, int *number)                                                        \
    X(Comm_free, handle *group)                                                                    \
    X(Iallreduce, const void *in, void *out, int count, handle type, handle op, handle group,      \
      trf_mpi_request *request)                                                                    \
    X(Ibcast, void *data, int count, handle type, int root, handle group,                          \
      trf_mpi_request *request)                                                                    \
    X(Isend, const void *data, int count, handle type, int to, int tag, handle group,              \
      trf_mpi_request *request)                                                                    \
    X(Irecv, void *data, int count, handle type, int from, int tag, handle group,                  \
      trf_mpi_request *request)                                                                    \
    X(Test, trf_mpi_request *request, int *done, void *status)

#define HANDLES(X) X(comm_world) X(info_null) X(errors_return) X(byte) X(uint64_t) X(op_sum)

struct trf_mpi {
#define FUNCTION_FIELD(name, ...) int (*MPI_##name)(__VA_ARGS__);
#define HANDLE_FIELD(name) handle ompi_mpi_##name;
    FUNCTIONS(FUNCTION_FIELD)
    HANDLES(HANDLE_FIELD)
    handle group;
    bool started_here;
    pthread_mutex_t lock; /* held in each call */
};

/* Its plug-ins look for its symbols, which must therefore be global. It is never unloaded. */
static trf_status load(trf_mpi *m, trf_error *error) {
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    bool loaded = library;
    /* A program that is linked with MPI has its own copies of the variables, which come first. */
#define LOAD(name) loaded = loaded && (m->name = (__typeof__(m->name))dlsym(RTLD_DEFAULT, #name));
#define LOAD_FUNCTION(name, ...) LOAD(MPI_##name)
#define LOAD_HANDLE(name) LOAD(ompi_mpi_##name)
    FUNCTIONS(LOAD_FUNCTION)
    HANDLES(LOAD_HANDLE)
    if (!loaded)
        return trf_fail(error, TRF_ERROR_SYSTEM,
                        "workers need Open MPI, such as Debian's openmpi-bin: %s", dlerror());
    return TRF_OK;
}

static trf_status checked(const trf_mpi *m, int code, trf_error *error) {
    if (!code)
        return TRF_OK;
    char text[MAX_ERROR_STRING] = "";
    m->MPI_Error_string(code, text, &(int){0});
    return trf_fail(error, TRF_ERROR_SYSTEM, "MPI failed: %s", text);
}

static trf_status start(trf_mpi *m, trf_error *error) {
    int running = 0, ended = 0, level = 0;
    m->MPI_Initialized(&running);
    m->MPI_Finalized(&ended);
    if (ended)
        return trf_fail(error, TRF_ERROR_INPUT, "this process has ended MPI, which starts once");
    m->started_here = !running;
    int wanted = running ? THREAD_MULTIPLE : THREAD_SERIALIZED;
    TRF_TRY(checked(
        m, running ? m->MPI_Query_thread(&level) : m->MPI_Init_thread(NULL, NULL, wanted, &level),
        error));
    if (level < wanted)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "workers call MPI from two threads: start it with MPI_THREAD_MULTIPLE");
    TRF_TRY(checked(m, m->MPI_Comm_dup(m->ompi_mpi_comm_world, &m->group), error));
    return checked(m, m->MPI_Comm_set_errhandler(m->group, m->ompi_mpi_errors_return), error);
}

static trf_status describe(const trf_mpi *m, trf_mpi_group *group, trf_error *error) {
    handle host = NULL;
    TRF_TRY(checked(m, m->MPI_Comm_size(m->group, &group->count), error));
    TRF_TRY(checked(m, m->MPI_Comm_rank(m->group, &group->number), error));
    TRF_TRY(checked(
        m, m->MPI_Comm_split_type(m->group, TYPE_SHARED, 0, m->ompi_mpi_info_null, &host), error));
    TRF_TRY(checked(m, m->MPI_Comm_size(host, &group->on_this_host), error));
    return checked(m, m->MPI_Comm_free(&host), error);
}

trf_mpi *trf_mpi_open(trf_mpi_group *group, trf_error *error) {
    trf_mpi *m = calloc(1, sizeof *m);
    if (!m) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    if (load(m, error) || start(m, error) || describe(m, group, error)) {
        free(m);
        return NULL;
    }
    pthread_mutex_init(&m->lock, NULL);
    return m;
}

void trf_mpi_close(trf_mpi *mpi, bool in_order) {
    if (in_order)
        mpi->MPI_Comm_free(&mpi->group);
    if (in_order && mpi->started_here)
        mpi->MPI_Finalize();
    pthread_mutex_destroy(&mpi->lock);
    free(mpi);
}

/* ---- Calls. Each takes the lock, and ends with this. ---- */

static trf_status unlock(trf_mpi *m, int code, trf_error *error) {
    trf_status status = checked(m, code, error);
    pthread_mutex_unlock(&m->lock);
    return status;
}

trf_status trf_mpi_sum(trf_mpi *mpi, uint64_t *words, int count, trf_mpi_request *request,
                       trf_error *error) {
    pthread_mutex_lock(&mpi->lock);
    int code = mpi->MPI_Iallreduce(IN_PLACE, words, count, mpi->ompi_mpi_uint64_t,
                                   mpi->ompi_mpi_op_sum, mpi->group, request);
    return unlock(mpi, code, error);
}

trf_status trf_mpi_broadcast(trf_mpi *mpi, void *data, int bytes, trf_mpi_request *request,
                             trf_error *error) {
    pthread_mutex_lock(&mpi->lock);
    int code = mpi->MPI_Ibcast(data, bytes, mpi->ompi_mpi_byte, 0, mpi->group, request);
    return unlock(mpi, code, error);
}

trf_status trf_mpi_send(trf_mpi *mpi, int to, int tag, const void *data, int bytes,
                        trf_mpi_request *request, trf_error *error) {
    pthread_mutex_lock(&mpi->lock);
    int code = mpi->MPI_Isend(data, bytes, mpi->ompi_mpi_byte, to, tag, mpi->group, request);
    return unlock(mpi, code, error);
}

trf_status trf_mpi_receive(trf_mpi *mpi, int from, int tag, void *data, int bytes,
                           trf_mpi_request *request, trf_error *error) {
    pthread_mutex_lock(&mpi->lock);
    int code = mpi->MPI_Irecv(data, bytes, mpi->ompi_mpi_byte, from, tag, mpi->group, request);
    return unlock(mpi, code, error);
}

trf_status trf_mpi_test(trf_mpi *mpi, trf_mpi_request *request, trf_error *error) {
    int done = 0;
    pthread_mutex_lock(&mpi->lock);
    int code = *request ? mpi->MPI_Test(request, &done, NULL) : 0;
    if (done)
        *request = NULL;
    return unlock(mpi, code, error);
}
