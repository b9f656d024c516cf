/* The cells of a raw table, which their owner turns into something that can be shared.
 *
 * A cell may be a gap (NaN) or of any size, so it may not fit the ring. These ops take a tensor
 * that is a selection of cells: owners' inputs that were only moved, cast, joined or chosen among.
 * Each hands its work down to those owners, and makes the same selection of their results. */
#ifndef TRF_MPC_OPS_CELLS_H
#define TRF_MPC_OPS_CELLS_H

#include "trefoil/ops.h"

/* The bits that say where x has a gap. NULL, without an error, if it can have none. */
trf_tensor *trf_missing(trf_tensor *x);

/* x with 0 in its gaps. */
trf_tensor *trf_present(trf_tensor *x);

/* `value`, which was computed from each element of `source`, as a selection that has the same gaps.
 * `present` is the same computed from trf_present(source). */
trf_tensor *trf_with_gaps_of(trf_tensor *source, trf_tensor *value, trf_tensor *present);

/* The sum of owners' parts that each have zeros in the rows of the others, as a selection. */
trf_tensor *trf_join_rows(trf_tensor *const *parts, size_t count);

/* Reals rounded toward zero by their owners. NULL, without an error, if x is no selection. */
trf_tensor *trf_truncate_cells(trf_tensor *x);

/* A cell is its high part times this, plus its low part. Those two fit the ring where it may not.
 * The first is NULL, without an error, if x has no owner's cells. */
#define TRF_HIGH_UNIT 0x1p16
trf_tensor *trf_high_part(trf_tensor *x);
trf_tensor *trf_low_part(trf_tensor *x);

/* ---- Keys: small numbers that compare as the float32 values do that they stand for ---- */

#define TRF_KEY_STEP 0x1p-11 /* between the keys of neighbouring floats */

/* Keys are below 2^20 and need 12 fraction bits. */
enum { TRF_KEY_LEAST_PRECISION = 12, TRF_KEY_MOST_PRECISION = 20 };

/* The key of zero and of NaN is 0. That of a value between two floats is half way between theirs.
 */
double trf_float_key_of(double value);

/* The keys of a selection, of a constant or of one owner's weight; else NULL, without an error.
 * The second rounds each value to the nearest float32 first. */
trf_tensor *trf_float_key(trf_tensor *x);
trf_tensor *trf_rounded_float_key(trf_tensor *x);

/* ---- Categories ---- */

/* What its owner hears of a value that is no category. */
typedef enum trf_unseen {
    TRF_UNSEEN_USUAL, /* nothing: the categories are marks for a gap, which is filled later */
    TRF_UNSEEN_WARNED,
    TRF_UNSEEN_REFUSED
} trf_unseen;

typedef struct trf_category {
    double value; /* it may be NaN, for a gap */
    int64_t result;
} trf_category;

/* The integer that each element has as a category, or `otherwise`. Of categories with one value the
 * last counts. Owners look up what is a selection, and all else is compared on shares. */
trf_tensor *trf_look_up(trf_tensor *x, const trf_category *categories, size_t count,
                        int64_t otherwise, trf_unseen unseen);

/* A new last axis with a bit for each category. Their results must be 0, 1, 2 and so on. */
trf_tensor *trf_category_bits(trf_tensor *x, const trf_category *categories, size_t count,
                              trf_unseen unseen);

#endif
