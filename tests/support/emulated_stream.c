#include "support/emulated_stream.h"

#include "support/emulated_gpu.h"

#include <string.h>

stream_event stream_end(emulated_stream *stream) {
    return (stream_event){stream, stream->dropped + stream->queue.count};
}

bool stream_is_idle(const emulated_stream *stream) {
    return !stream->queue.count;
}

static const char *perform(const stream_command *work) {
    switch (work->kind) {
    case STREAM_COPY: memcpy(work->to, work->from, work->bytes); return NULL;
    case STREAM_LAUNCH: return emulate_launch(&work->launch);
    case STREAM_GEMM: return emulate_gemm(&work->gemm, work->to);
    default: return stream_reach(work->followed);
    }
}

const char *stream_reach(stream_event event) {
    emulated_stream *s = event.stream;
    if (!s)
        return NULL;
    for (; s->done < event.commands; s->done++)
        if (!s->fault)
            s->fault = perform(&s->queue.items[s->done - s->dropped]);
    if (s->done == s->dropped + s->queue.count) {
        s->dropped = s->done;
        s->queue.count = 0;
    }
    return s->fault;
}
