/* Graphs that reach every primitive. Their inputs "a", "b" and "c" belong to parties 0, 1 and 2. */
#ifndef TESTS_PROTOCOLS_PROGRAMS_H
#define TESTS_PROTOCOLS_PROGRAMS_H

#include "trefoil/trefoil.h"

enum { PROGRAM_COUNT = 64 };

typedef trf_tensor *program(trf_tensor *a, trf_tensor *b, trf_tensor *c);

trf_tensor *product_and_relu(trf_tensor *a, trf_tensor *b, trf_tensor *c);

/* Every primitive but the reveal, with weights of all three parties and work for the setup. */
trf_tensor *everything(trf_tensor *a, trf_tensor *b, trf_tensor *c);

/* Its result is handed out as the shares "result", and revealed as "shown" to any `recipients`.
 * The guard's bit is handed out too. */
trf_graph *graph_of(program *build, trf_parties recipients);

/* Element i of every input and weight. */
double program_value(int64_t i);

/* Feeds the party's own input. */
trf_status feed_program(trf_party *party, trf_plan *plan);

#endif
