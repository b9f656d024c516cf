/* Values of outside clients, who are not trusted. docs/protocol.md derives this, under Clients.
 *
 * A client splits each word of an input into two halves that add up to it, one for party 0 and one
 * for party 1, and gets each output likewise. Party 2 sees neither. The graph's side is
 * trf_input_halves and trf_output_halves, and trf_halves_format_of says how to encode an input.
 * Plaintext mode refuses to compile a graph that has halves. */
#ifndef TRF_RUNTIME_HALVES_H
#define TRF_RUNTIME_HALVES_H

#include "graph/ports.h"
#include "mpc_ops/halves.h"
#include "trefoil/plan.h"

/* At parties 0 and 1: copies this party's halves of the input's `count` words. Any words will do.
 * `rest` has as many if the input is `with_rest`, and else is NULL. The next run wipes them,
 * whether or not it succeeds, and leaves the input unfed. */
trf_status trf_feed_half(trf_plan *plan, const char *name, const uint64_t *words,
                         const uint64_t *rest, size_t count);

/* At parties 0 and 1: this party's halves of the latest run's output. The two add up, modulo 2^64,
 * to the value times 2^fraction_bits as a signed word. `fraction_bits` may be NULL;
 * trf_plan_output has it too. */
trf_status trf_read_half(trf_plan *plan, const char *name, uint64_t *words, size_t count,
                         int *fraction_bits);

#endif
