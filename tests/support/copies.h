/* Checks of a graph's copies against the graph alone. They fail the test. */
#ifndef TESTS_SUPPORT_COPIES_H
#define TESTS_SUPPORT_COPIES_H

#include "plan/circuit.h"
#include "support/parties.h"

/* Stacks the circuit, and computes it on random loads and pads. Every message and result of each
 * copy must be what the circuit gave before, on that copy's words. */
void test_stacking(trf_circuit *circuit, int copies);

/* The same for the graph's circuit on shares. */
void test_stacking_of(trf_graph *graph, const trf_options *options, int copies);

/* Runs the job in both modes, with exact rounding. Copy k gets each input rotated by k places, if
 * plaintext mode accepts that, and must give that mode's bits. */
void test_run_copies(const test_job *job, int copies);

#endif
