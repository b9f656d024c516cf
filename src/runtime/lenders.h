/* Finding, together, the earlier plans that hold some of a plan's weights at all three parties. */
#ifndef TRF_RUNTIME_LENDERS_H
#define TRF_RUNTIME_LENDERS_H

#include "runtime/plan.h"

enum { TRF_MAX_LENDERS = 16 };

/* The newest first. Start it as {0}, and free `ports` whatever happens. */
typedef struct trf_lenders {
    int count;
    const trf_plan *plans[TRF_MAX_LENDERS];
    /* A row for each lender. By port of the borrower's first copy, it has the lender's port with
     * the same values, or TRF_NO_TWIN. */
    int32_t *ports;
} trf_lenders;

/* Gives the ports that the setup loads their identities, and lists the lenders as this party sees
 * them. It sends nothing. */
trf_status trf_lenders_find(trf_plan *plan, trf_lenders *lenders);

/* Together: compares all that has been proposed, as trf_party_agree does, and leaves only what all
 * parties have listed. It takes one exchange if that is nothing. */
trf_status trf_lenders_agree(trf_plan *plan, trf_lenders *lenders);

#endif
