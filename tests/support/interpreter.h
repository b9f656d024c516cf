/* Computes every node of a circuit in turn, as if one party knew all, with none of the library's
 * layout, fusion or kernels. */
#ifndef TESTS_SUPPORT_INTERPRETER_H
#define TESTS_SUPPORT_INTERPRETER_H

#include "plan/circuit.h"

typedef struct interpreter {
    const trf_circuit *circuit;
    uint64_t **values;      /* by node */
    bool keeps_unsent_bits; /* of a message, as its sender does; else they are spoiled */
} interpreter;

/* Gives the words of a pad, a load or a parameter. */
typedef void source_of_words(void *user, const trf_node *node, uint64_t *words);

interpreter interpreter_of(const trf_circuit *circuit);

/* Computes the nodes of the setup, or those of a run. */
void interpret(const interpreter *in, bool setup, source_of_words *source, void *user);
void interpreter_free(interpreter *in);

#endif
