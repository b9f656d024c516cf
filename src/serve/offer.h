/* What the parties offer their clients: the model's inputs and outputs, and how data is cut to fit.
 *
 * A slot is what one copy of a plan takes: mostly one row of each input. A request has one or more
 * slots of the same shapes, and each slot has a guard of its own. */
#ifndef TRF_SERVE_OFFER_H
#define TRF_SERVE_OFFER_H

#include "base/arena.h"
#include "trefoil/onnx.h"

enum {
    TRF_MOST_SLOTS = 1024,
    TRF_MOST_VALUES = 256, /* inputs, and outputs */
    TRF_MOST_LENGTHS = 16,
    TRF_MOST_OPEN_SIZE = 4096 /* of a dimension that the model leaves open, unless it is padded */
};

typedef struct trf_offered_input {
    trf_model_value value;
    int fraction_bits, range; /* a value is at most 2^range in size */
    int rest_fraction_bits;   /* not 0: a second word has what the first leaves over */
} trf_offered_input;

typedef struct trf_offered_output {
    trf_model_value value;
    unsigned padded_axes; /* a bit for each that has the inputs' padded length */
} trf_offered_output;

typedef struct trf_offer {
    trf_offered_input *inputs;
    trf_offered_output *outputs;
    size_t input_count, output_count;
    int precision;
    int64_t slot_rows;  /* 0 if rows cannot be cut apart, so that a request is one slot */
    int64_t most_slots; /* in a request */
    int64_t lengths[TRF_MOST_LENGTHS]; /* rising */
    size_t length_count;
} trf_offer;

/* Whether clients pad this dimension of the input to one of the lengths. */
bool trf_offer_pads(const trf_offer *offer, const trf_offered_input *input, int axis);

/* Whether a slot may have these shapes, one for each input. */
bool trf_offer_takes(const trf_offer *offer, const trf_shape *shapes);

/* The words of such a slot: each input's values, and after them any rests. */
int64_t trf_input_words(const trf_offered_input *input, trf_shape shape);
int64_t trf_slot_words(const trf_offer *offer, const trf_shape *shapes);

/* The offer as bytes, which the caller frees. */
trf_status trf_offer_write(const trf_offer *offer, uint8_t **data, size_t *bytes, trf_error *error);

/* False unless the bytes are an offer, or if the arena has no memory. */
bool trf_offer_read(const uint8_t *data, size_t bytes, trf_offer *offer, trf_arena *arena);

#endif
