/* One call of trf_client_ask: the user's data on its way into slots, and out of them. */
#ifndef TRF_SERVE_ASKING_H
#define TRF_SERVE_ASKING_H

#include "job/data.h"
#include "serve/offer.h"
#include "trefoil/client.h"

typedef struct trf_asked_input {
    const trf_data *data;
    trf_reader *reader;
    trf_data_limits limits; /* with its shape as stored */
    trf_shape shape;        /* fitted to the model */
} trf_asked_input;

typedef struct trf_asked_output {
    trf_writer **writers; /* for each of the user's files; NULL for another output's */
    trf_data result;      /* its values are NULL unless it is kept in memory */
    trf_shape slot_shape; /* as the parties give it */
    size_t stored;
} trf_asked_output;

typedef struct trf_asking {
    const trf_offer *offer;
    const trf_client_options *options;
    trf_error error;
    trf_arena arena;
    trf_data_list given_inputs, given_outputs;

    trf_asked_input *inputs;
    trf_shape *slot_shapes;
    size_t input_count;
    int64_t rows, slots; /* of all the data */
    int64_t length;      /* of its padded dimensions, before they are */
    trf_asked_output *outputs;
    size_t output_count;
    double *values, *padded; /* room for one tensor of a slot */
    size_t room;
    int64_t first_alarm; /* the first slot that gave no result, or -1 */
} trf_asking;

/* Each leaves the reason for its failure in `error`. */

/* ---- asking_inputs.c ---- */

trf_status trf_asking_open_inputs(trf_asking *asking);

/* Checks a slot's values and, unless `words` is NULL, encodes them. */
trf_status trf_asking_encode(trf_asking *asking, int64_t slot, uint64_t *words);

/* Makes `values` and `padded` hold at least so many. */
trf_status trf_asking_reserve(trf_asking *asking, size_t count);

/* Copies the corner that two arrays of one rank have in common. */
void trf_copy_corner(double *to, trf_shape to_shape, const double *from, trf_shape from_shape);

/* ---- asking_outputs.c ---- */

trf_status trf_asking_check_outputs(trf_asking *asking);

/* Stores the next slot, from the two halves of its words. */
trf_status trf_asking_decode(trf_asking *asking, int64_t slot, const trf_shape *shapes,
                             const uint8_t *const halves[2]);

/* Fails if a slot gave no result, and else gives the files their names. */
trf_status trf_asking_commit(trf_asking *asking);

#endif
