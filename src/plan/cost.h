/* What a schedule will send and compute, counted from its nodes, and its fingerprint. */
#ifndef TRF_PLAN_COST_H
#define TRF_PLAN_COST_H

#include "plan/layout.h"
#include "trefoil/plan.h"

/* Adds all but memory and rounds to `cost`, and each run's part to layers[its node's layer]. */
void trf_schedule_cost(const trf_schedule *schedule, trf_cost *cost, trf_layer_cost *layers);

/* Fills in the rounds, which start at 0, by the rule that net/channel.h gives. */
trf_status trf_count_rounds(const trf_layout layouts[3], trf_cost *cost, trf_error *error);

/* The multiply-adds of a matrix product; for any other node, 0. */
uint64_t trf_node_multiply_adds(const trf_node *node);

/* The words that any other kernel handles. */
uint64_t trf_node_word_operations(const trf_circuit *circuit, const trf_node *node);

/* Mixes into `hash` the messages and results, in order, and how each is computed. */
trf_status trf_schedule_hash(const trf_schedule *schedule, uint64_t *hash, trf_error *error);

#endif
