/* A CUDA stream on the host, as late as CUDA may be: its work runs only when something waits for
 * it.
 */
#ifndef TESTS_SUPPORT_EMULATED_STREAM_H
#define TESTS_SUPPORT_EMULATED_STREAM_H

#include "base/arena.h"
#include "device/cuda/driver.h"

/* A stream's first so many commands. {0} is no work. */
typedef struct stream_event {
    struct emulated_stream *stream;
    size_t commands;
} stream_event;

typedef struct stream_command {
    enum { STREAM_COPY, STREAM_LAUNCH, STREAM_GEMM, STREAM_FOLLOW } kind;
    void *to; /* the scratch memory of a GEMM */
    const void *from;
    size_t bytes;
    union {
        trf_gpu_launch launch;
        trf_gpu_gemm gemm;
        stream_event followed;
    };
} stream_command;
typedef TRF_LIST(stream_command) stream_commands;

/* Start it as {0}, and free `queue.items`. */
typedef struct emulated_stream {
    stream_commands queue;
    size_t dropped, done; /* commands that have left the queue, and that have run */
    const char *fault;    /* sticks, as on a GPU */
} emulated_stream;

stream_event stream_end(emulated_stream *stream);
bool stream_is_idle(const emulated_stream *stream);

/* Runs the event's work, what that follows, and no more. NULL, or the rule that it has broken. */
const char *stream_reach(stream_event event);

#endif
