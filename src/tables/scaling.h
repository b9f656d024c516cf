/* Columns of any size as shares near 1. The means and scales that do it are joint, and secret. */
#ifndef TRF_TABLES_SCALING_H
#define TRF_TABLES_SCALING_H

#include "tables/stage.h"

/* A scale is 2^e, for one of so many exponents e. */
enum { TRF_LEAST_EXPONENT = -22, TRF_EXPONENTS = 80 };

/* A number for each row, which an owner reads from its cell in one column. */
typedef struct trf_term {
    size_t column;
    enum trf_term_kind {
        TRF_TERM_NUMBER,   /* the cell, which may be a gap */
        TRF_TERM_CATEGORY, /* 1 if the cell is that category, else 0 */
        TRF_TERM_GAP,      /* 1 if it is a gap, else 0 */
        TRF_TERM_ONE
    } kind;
    int category;
    enum trf_term_scaling {
        TRF_STANDARDIZED, /* to a mean near 0 and a deviation from 0.7 to 1.4 */
        TRF_BY_SIZE,      /* to a mean size near 1, with the centre 0 */
        TRF_UNSCALED      /* the caller has checked that it is at most 2^20 */
    } scaling;
} trf_term;

/* A term x has become x / 2^e - centre, exactly but for one rounding, and a gap has become 0.
 * The centre is at most 2^20, so a term that is nearly constant gets a smaller deviation. */
typedef struct trf_scaled_terms {
    trf_stash values;    /* [rows, terms] */
    trf_stash centres;   /* [terms] */
    trf_stash exponents; /* [terms, TRF_EXPONENTS], integers: 1 at e, and else 0 */
} trf_scaled_terms;

/* Together. Held-out rows count like all others. */
trf_status trf_scale_terms(trf_job *job, const trf_term *terms, size_t count,
                           trf_scaled_terms *scaled);

/* Alone: one of the terms by itself. */
trf_status trf_pick_term(trf_job *job, const trf_scaled_terms *all, int64_t term,
                         trf_scaled_terms *one);

/* The integers e, of shape [terms]. */
trf_tensor *trf_stage_exponents(trf_table_stage *stage, const trf_scaled_terms *scaled);

/* Alone: shares of each 2^e, or with a sign of -1 of 2^-e, times 2^TRF_SCALE_BITS, for a sharing.
 * The second call makes the job overflow unless that fits. */
enum { TRF_SCALE_BITS = 2 * TRF_DEFAULT_PRECISION };
trf_status trf_stash_scales(trf_job *job, const trf_scaled_terms *scaled, int sign, trf_stash *to);
void trf_stage_check_scales(trf_table_stage *stage, const trf_scaled_terms *scaled, int sign);

#endif
