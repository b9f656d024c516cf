/* Choosing the arrays that a setup takes from earlier setups, in place of making them.
 *
 * The sources of an array are the loads and pads that it follows from. Those of a taken array are
 * old: they had their words in an earlier setup. Arrays fit together only if they agree on the
 * words of every source, so an old source is never loaded or drawn again, and is old in one lender
 * only. Nor is anything sent under an old pad. docs/protocol.md has the argument. */
#ifndef TRF_PLAN_REUSE_H
#define TRF_PLAN_REUSE_H

#include "plan/twins.h"

/* Another circuit, whose setup has been done. */
typedef struct trf_lender {
    const trf_vec *twins;   /* by node of the borrower: see trf_twins_find */
    const uint8_t *keepers; /* by its own node: the parties that still have it */
} trf_lender;

/* By node. */
typedef struct trf_origin {
    /* The number, from 1, of the lender that gives the node its words, or 0. A node that follows
     * from constants alone has one only if it is taken. */
    int lender;
    trf_parties takers; /* the parties that take it from there */
} trf_origin;

/* Takes all that it can from lender `number`, beside what `origins` has from others. Start those as
 * zeros. `joint` says, by port, whether its slots are one source, as the shares of a value are. */
trf_status trf_reuse_choose(const trf_circuit *c, const bool *joint, trf_lender lender, int number,
                            trf_origin *origins);

/* Turns node v of the setup into a STATE node of that slot, which has no inputs and is no work. */
trf_status trf_reuse_replace(trf_circuit *c, trf_vec v, uint64_t slot);

#endif
