/* The compiler, as its parts share it. */
#ifndef TRF_RUNTIME_COMPILE_H
#define TRF_RUNTIME_COMPILE_H

#include "mpc_ops/lowering.h"
#include "runtime/plan.h"

/* By tensor. */
typedef struct trf_usage {
    int uses;
    bool constant; /* from run to run, so that the setup can compute it */
    bool late;     /* it follows from the guard's bit */
    size_t port;   /* of an input */
    int dealt_to;  /* the party that gets the first array that the setup deals for it */
} trf_usage;

typedef struct trf_compiler {
    trf_plan *plan;
    trf_lowering l;
    trf_usage *usage;
    size_t checks_saved;
} trf_compiler;

/* ---- compile.c ---- */

/* The number of the new port's first slot. */
uint64_t trf_add_port(trf_compiler *k, trf_port port);

/* In plaintext mode, party 0 stands for all. */
trf_parties trf_in_this_mode(const trf_compiler *k, trf_parties parties);
const trf_protocol *trf_protocol_of(const trf_compiler *k, const trf_tensor *x);
trf_parties trf_slot_holders(const trf_compiler *k, const trf_protocol *protocol, int slot);
size_t trf_parameter_number(trf_compiler *k, const trf_tensor *x);

/* Refuses, in plaintext mode, the input or output in halves that has this name. */
void trf_require_parties(const trf_compiler *k, const char *name);

/* ---- compile_sources.c ---- */

void trf_add_inputs(trf_compiler *k);

/* Sets `dealt_to` for all tensors. Which party is dealt an array decides what each party holds of
 * it, so another plan can use that only if it chooses alike. The choice therefore follows from the
 * graph's weights alone, and not from its shapes or from what it does with them. */
void trf_balance_setup(trf_compiler *k);

trf_value trf_lower_source(trf_compiler *k, const trf_tensor *x);

/* ---- compile_results.c ---- */

/* Does all that a result needs, except to reveal an output. It returns that output, finished. */
trf_value trf_lower_sink(trf_compiler *k, const trf_sink *sink);

/* Reveals an output, or zeros if the guard's `alarm` is set. */
void trf_reveal_output(trf_compiler *k, const trf_sink *sink, trf_value value, trf_value alarm);

/* The same in halves, for an outside client. */
void trf_hand_out_halves(trf_compiler *k, const trf_sink *sink, trf_value value, trf_value alarm);

/* Reveals the alarm to those who get outputs. */
void trf_reveal_alarm(trf_compiler *k, trf_value alarm, trf_parties to);

#endif
