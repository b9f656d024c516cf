/* What a circuit must do, and in which round.
 *
 * A goal is a node with a round of its own: a result, a message of a round, an urgent value, or a
 * value that the setup keeps for the runs. Any other node is done only for a goal's sake. */
#ifndef TRF_PLAN_GOALS_H
#define TRF_PLAN_GOALS_H

#include "plan/circuit.h"

typedef struct trf_goal {
    trf_vec node;
    bool setup;
    int32_t round; /* how many rounds of its phase are over when the work for it starts */
} trf_goal;

typedef TRF_LIST(trf_goal) trf_goals;

/* Who needs input `i` of a node that the parties `needed` need. */
trf_parties trf_needed_of_input(const trf_circuit *c, const trf_node *node, trf_parties needed,
                                uint32_t i);

/* Sets needed[v], which starts as 0, to the parties that need node v. Lists the goals by phase,
 * round and node. Free the list even after a failure. */
trf_status trf_goals_find(const trf_circuit *c, uint8_t *needed, trf_goals *goals,
                          trf_error *error);

#endif
