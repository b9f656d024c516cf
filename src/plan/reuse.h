/* Choosing the arrays that a setup takes from earlier setups, in place of making them.
 *
 * A source is what may have other words in each setup: a pad, a weight, or a value's fed shares.
 * The sources that a taken array follows from are old: they had their words in an earlier setup.
 * Arrays fit together only if they agree on the words of every source, so an old source is never
 * drawn or loaded again, and is old in one lender only. Nor is anything sent under an old pad.
 * docs/protocol.md has the argument. */
#ifndef TRF_PLAN_REUSE_H
#define TRF_PLAN_REUSE_H

#include "plan/twins.h"

/* Another circuit, whose setup has been done. */
typedef struct trf_lender {
    const trf_vec *twins;   /* by node of the borrower: see trf_twins_find */
    const uint8_t *keepers; /* by its own node: the parties that still have it */
} trf_lender;

/* By node. */
typedef struct trf_provenance {
    /* The number, from 1, of the lender that gives the node its words, or 0. A node that follows
     * from no source has one only if it is taken. */
    int lender;
    trf_parties takers; /* the parties that take it from there */
} trf_provenance;

/* Takes all that it can from lender `number`, beside what `origins` has from others. Start those as
 * zeros. `shares` says, by port, whether it loads shares. It is NULL in plaintext mode, where
 * nothing is a source since no arrays have to fit together. */
trf_status trf_reuse_choose(const trf_circuit *c, const bool *shares, trf_lender lender, int number,
                            trf_provenance *origins);

/* Turns node v of the setup into a STATE node of that slot, which has no inputs and is no work. */
trf_status trf_reuse_replace(trf_circuit *c, trf_vec v, uint64_t slot);

#endif
