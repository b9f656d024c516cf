/* The primitives of protocols/protocol.h, as ops call them. Work on a secret goes to the lowering's
 * protocol, and work on public values alone to trf_plain.
 *
 * An op may ask whether a share is `secret`, which is the same in plaintext mode. It must not let
 * anything else about a share decide its result, or exact rounding would differ between modes. */
#ifndef TRF_MPC_OPS_FIXED_SHARE_H
#define TRF_MPC_OPS_FIXED_SHARE_H

#include "protocols/protocol.h"

struct trf_lowering;

/* What a share that repeats a shorter one was made from. */
typedef struct trf_broadcast {
    trf_share source;
    trf_view view;
} trf_broadcast;

/* The protocol that holds x. */
const trf_protocol *trf_share_protocol(const struct trf_lowering *l, trf_share x);

trf_share trf_share_add(struct trf_lowering *l, trf_share x, trf_share y);
trf_share trf_share_sub(struct trf_lowering *l, trf_share x, trf_share y);
trf_share trf_share_times(struct trf_lowering *l, trf_share x, uint64_t word);
trf_share trf_share_gather(struct trf_lowering *l, trf_share x, const trf_view *view);
/* x at `positions`, which follow from an `index` that is in the clear. */
trf_share trf_share_take(struct trf_lowering *l, trf_share x, trf_share index, trf_vec positions,
                         int64_t count);
trf_share trf_share_scatter(struct trf_lowering *l, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count);

trf_share trf_share_multiply(struct trf_lowering *l, trf_share x, trf_share y,
                             const trf_contraction *axes);
trf_share trf_share_rescale(struct trf_lowering *l, trf_share x, uint64_t factor, int shift);
trf_share trf_share_narrow(struct trf_lowering *l, trf_share x, int shift, int size);
trf_share trf_share_at_least(struct trf_lowering *l, trf_share x, int64_t bound, int low,
                             int width);
trf_share trf_share_and(struct trf_lowering *l, trf_share bit, trf_share other);
/* The AND of up to TRF_MAX_ANDED bits, of which all or none are secret. */
trf_share trf_share_all(struct trf_lowering *l, const trf_share *bits, int count);
trf_share trf_share_select(struct trf_lowering *l, trf_share bit, trf_share x);

trf_scaled trf_share_piecewise(struct trf_lowering *l, trf_share x, const trf_piecewise *function);
void trf_share_leading_one(struct trf_lowering *l, trf_share x, const trf_size_table *table,
                           trf_share *columns);
trf_share trf_share_lookup(struct trf_lowering *l, trf_share index, trf_share x,
                           trf_lookup_shape shape, bool back);

trf_share trf_share_coarse(struct trf_lowering *l, trf_share x, int shift, trf_coarse_use use);
trf_share trf_share_out_of_range(struct trf_lowering *l, trf_share x, const trf_range_test *test);
trf_share trf_share_hasten(struct trf_lowering *l, trf_share x);

#endif
