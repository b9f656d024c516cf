/* The guard joins all of a run's tests into one secret bit. docs/protocol.md derives it.
 *
 * Each test gives an array that is zero unless a value has left its range. A few sums of all those
 * arrays, with public random coefficients, are then compared with zero. What an outside client can
 * set at will is kept out of those sums, where it could cancel a fault. */
#ifndef TRF_MPC_OPS_GUARD_GUARD_H
#define TRF_MPC_OPS_GUARD_GUARD_H

#include "mpc_ops/fixed/value.h"

/* Start one as {0}. */
typedef struct trf_guard {
    TRF_LIST(trf_share) residuals;
    size_t residuals_tested;
    /* These three have a count of 0 before their first test. */
    trf_share sums, excess_sums;
    trf_share raised;    /* how many bits have been raised since a client's input came in */
    int64_t most_raised; /* how many could have been */
    bool has_client;
} trf_guard;

void trf_guard_free(trf_guard *guard);

/* Raises the alarm if an element is not 0. They are multiples of 2^TRF_ALARM_SHIFT, modulo 2^63.
 * With `few_values`, they may be multiples of 2^57, and so cancel more easily. */
void trf_guard_expect_zero(trf_lowering *l, trf_share x, bool few_values);

/* Says that a client's input has come in, and raises the alarm if its excess is not 0. */
void trf_guard_admit_client(trf_lowering *l, const trf_confined *input);

/* Raises it if any of the bits is set. After a client's input, nothing can cancel that. */
void trf_guard_raise(trf_lowering *l, trf_share bits);

/* A residual is a sum that should be at most 2^TRF_RESIDUAL_SIZE. A wrap moves it by a multiple of
 * four times that. */
#define TRF_RESIDUAL_SIZE 45

/* Raises it if an element is more than rounding explains, which is 2^noise. */
void trf_guard_expect_small(trf_lowering *l, trf_share x, int noise);

/* The bit that says whether any test so far has failed. It is public if there has been none. */
trf_value trf_guard_alarm(trf_lowering *l);

/* ---- Random sums ---- */

/* Public odd numbers below 2^bits in size, of either sign. With `once`, the setup draws them. */
trf_share trf_guard_coefficients(trf_lowering *l, int64_t count, int bits, bool once);

/* The bits by which a sum of `count` terms with random signs may exceed one term. */
int trf_guard_growth(int64_t count);

#endif
