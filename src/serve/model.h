/* A session's model as it is served: the offer that follows from it, and its graph for one slot. */
#ifndef TRF_SERVE_MODEL_H
#define TRF_SERVE_MODEL_H

#include "job/session.h"
#include "serve/offer.h"
#include "trefoil/serve.h"

/* The output that has a slot's alarm. */
#define TRF_ALARM_OUTPUT "#overflowed"

typedef struct trf_served_model {
    trf_session *session;
    bool argmax;
    trf_offer offer;
    size_t *output_numbers; /* among the model's */
    /* A size of the open dimensions for which the model can be built, or 0 if none was found. */
    int64_t trial_length;
    bool has_open_sizes; /* that are not padded, so that clients choose among many shapes */
} trf_served_model;

/* Finds the offer, all but its `most_slots`. What it keeps is in the arena. */
trf_status trf_served_model_open(trf_served_model *model, trf_session *session,
                                 const trf_server_options *options, trf_arena *arena);

/* The shapes of a slot whose open dimensions have this size, or 1 if they are the first. */
void trf_served_shapes(const trf_served_model *model, int64_t length, trf_shape *shapes);

/* The graph for a slot of these shapes, with inputs and outputs in halves. NULL on failure. */
trf_graph *trf_served_graph(const trf_served_model *model, const trf_shape *shapes,
                            trf_error *error);

#endif
