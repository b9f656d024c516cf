/* A decoder with a key-value cache, as Hugging Face's exporter writes it: which of its inputs and
 * outputs is which, and one pass of it in a graph. */
#ifndef TRF_JOB_DECODER_H
#define TRF_JOB_DECODER_H

#include "job/job.h"

/* The keys or the values of one layer. */
typedef struct trf_decoder_cache {
    const char *name;
    size_t past, present; /* among the model's inputs, and among its outputs */
    trf_shape shape;      /* for one text and one position */
    int axis;             /* of the positions */
} trf_decoder_cache;

typedef struct trf_decoder {
    size_t ids, mask, positions; /* among the inputs */
    size_t use_cache;            /* the switch of a merged export, or SIZE_MAX */
    size_t logits;               /* among the outputs */
    trf_decoder_cache *caches;
    size_t cache_count;
} trf_decoder;

/* Refuses, with a remedy, a model that is no such decoder. */
trf_status trf_decoder_find(trf_job *job, trf_decoder *decoder);

/* The cache's shape for so many positions. */
trf_shape trf_decoder_cache_shape(const trf_decoder_cache *cache, int64_t positions);

/* A pass over n tokens, after p earlier positions. */
typedef struct trf_decoder_pass {
    trf_tensor *ids, *positions; /* [1, n] */
    trf_tensor *mask;            /* [1, p + n]: the positions that are no padding */
    trf_tensor **caches;         /* the p positions go in, and the n new ones come out */
} trf_decoder_pass;

/* Adds it to the graph, with the session's weights and formats. It gives the logits, [1, n, V], or
 * NULL with the reason in the job's error. */
trf_tensor *trf_decoder_build(trf_job *job, const trf_decoder *decoder, trf_graph *graph,
                              trf_decoder_pass pass);

/* The logits of the last position alone, as a vector. The others are then never computed. */
trf_tensor *trf_last_logits(trf_tensor *logits);

#endif
