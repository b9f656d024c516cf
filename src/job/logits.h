/* What a model's prediction was before the model made probabilities of it.
 *
 * The losses for classes take scores, and apply softmax or the sigmoid themselves. Applied to
 * probabilities, they would train the model towards 0 and 1. */
#ifndef TRF_JOB_LOGITS_H
#define TRF_JOB_LOGITS_H

#include "trefoil/graph.h"

typedef enum trf_head {
    TRF_HEAD_SCORES,  /* the prediction is no probability */
    TRF_HEAD_SOFTMAX, /* over its last axis */
    TRF_HEAD_SIGMOID, /* of each element by itself */
    TRF_HEAD_UNKNOWN  /* it is made of probabilities in some other way */
} trf_head;

/* Sets `logits`, which has the prediction's shape, unless the head is unknown. */
trf_head trf_find_logits(trf_tensor *prediction, trf_tensor **logits);

#endif
