#include "plan/script.h"

#include "base/error.h"
#include "net/flow.h"

/* What each end spends on a frame and on its bytes: sealing or opening, and the system's part. */
#define FRAME_SECONDS 20e-6
#define BYTE_SECONDS 0.6e-9

/* Steps that the executor does together: it receives, works and sends. Bytes are by peer. */
typedef struct turn {
    uint64_t in[3], out[3], expected[3];
    double seconds;
} turn;

typedef struct writer {
    const trf_layout *layout;
    const trf_processor *processor;
    trf_script *script;
    uint64_t received[3];
    trf_error *error;
} writer;

static void add_step(const writer *w, const trf_step *step, turn *t) {
    if (step->kind != TRF_NODE_SEND) {
        t->seconds += trf_step_seconds(w->processor, w->layout, step);
        return;
    }
    for (size_t at = 0; at < step->count; at++) {
        const trf_node *node = trf_node_of(w->layout->circuit, trf_step_nodes(w->layout, step)[at]);
        if (node->sender == w->layout->party)
            t->out[__builtin_ctz(node->holders)] += node->immediate;
        else
            t->in[node->sender] += node->immediate;
    }
    for (int peer = 0; peer < 3; peer++)
        t->expected[peer] = step->expected[peer];
}

static bool write_work(writer *w, double seconds) {
    trf_script *script = w->script;
    if (script->count && script->items[script->count - 1].kind == TRF_ACTIVITY_WORK)
        script->items[script->count - 1].seconds += seconds;
    else if (seconds > 0)
        return TRF_PUSH(w->error, *script, (trf_activity){TRF_ACTIVITY_WORK, .seconds = seconds});
    return true;
}

/* The frames that part `part` of the turn's `parts` fills or begins. */
static bool write_frames(writer *w, const turn *t, enum trf_activity_kind kind, uint64_t part,
                         uint64_t parts) {
    for (int peer = 0; peer < 3; peer++) {
        uint64_t all = kind == TRF_ACTIVITY_SEND ? t->out[peer] : t->in[peer];
        uint64_t frames = (all + TRF_FRAME_BYTES - 1) / TRF_FRAME_BYTES;
        uint64_t early = kind == TRF_ACTIVITY_SEND ? 0 : parts - 1;
        uint64_t frame = (frames * part + early) / parts;
        if (frame == (frames * (part + 1) + early) / parts)
            continue;
        uint64_t bytes = frame + 1 < frames ? TRF_FRAME_BYTES : all - frame * TRF_FRAME_BYTES;
        trf_activity activity = {.kind = kind,
                                 .peer = peer,
                                 .bytes = bytes,
                                 .seconds = FRAME_SECONDS + BYTE_SECONDS * (double)bytes};
        for (int from = 0; from < 3; from++)
            activity.expected[from] = t->expected[from] - w->received[from];
        if (!TRF_PUSH(w->error, *w->script, activity))
            return false;
        w->received[peer] += kind == TRF_ACTIVITY_RECEIVE ? bytes : 0;
    }
    return true;
}

/* A turn is cut into as many parts as its busiest link has frames. */
static bool write_turn(writer *w, const turn *t) {
    uint64_t most = 1;
    for (int peer = 0; peer < 3; peer++) {
        most = t->in[peer] > most ? t->in[peer] : most;
        most = t->out[peer] > most ? t->out[peer] : most;
    }
    uint64_t parts = (most + TRF_FRAME_BYTES - 1) / TRF_FRAME_BYTES;
    for (uint64_t part = 0; part < parts; part++)
        if (!write_frames(w, t, TRF_ACTIVITY_RECEIVE, part, parts) ||
            !write_work(w, t->seconds / (double)parts) ||
            !write_frames(w, t, TRF_ACTIVITY_SEND, part, parts))
            return false;
    return true;
}

trf_status trf_script_write(const trf_layout *layout, const trf_processor *processor,
                            trf_script *script, trf_error *error) {
    writer w = {layout, processor, script, .error = error};
    for (size_t first = layout->setup_steps, end; first < layout->steps.count; first = end) {
        end = trf_action_end(layout, first, layout->steps.count);
        turn t = {0};
        for (size_t number = first; number < end; number++)
            add_step(&w, &layout->steps.items[number], &t);
        if (!write_turn(&w, &t))
            return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}
