/* Seeded random graphs of square matrices, with their right values. */
#ifndef TESTS_MPC_OPS_STORY_H
#define TESTS_MPC_OPS_STORY_H

#include "mpc_ops/table.h"

enum { SIDE = 5, INPUTS = 3, MAX_STEPS = 9, MAX_ITEMS = 32 };
#define SQUARE TRF_SHAPE(SIDE, SIDE)

/* A tensor, its right value, and a bound on its error. */
typedef struct item {
    trf_tensor *tensor;
    ref right;
    double error;
} item;

typedef struct story {
    uint64_t state;
    trf_graph *graph;
    int precision, range, count;
    item items[MAX_ITEMS];
    bool tame; /* inputs, constants and factors are near 1, and no op jumps */
    bool may_overflow;
    int input_count;
    test_array inputs[MAX_ITEMS];
    char text[2048];
} story;

/* A number below `choices`. */
int pick(story *s, int choices);

/* The largest size of an element. */
double size_of(ref x);

/* An input of a random owner, or a public one. The name must last. */
item story_input(story *s, const char *name, trf_kind kind, ref values);

/* Makes the graph and its first INPUTS items, of which the first is a mask. */
void story_start(story *s);

/* Appends an item that was made from two others, and tells of it in `text`. */
void story_add(story *s, item made, int first, int second);

/* A random op on earlier items, which is mostly one on the last. */
void story_add_step(story *s);

item story_product(item a, item b, bool matrix);

/* op is + a M or m, as for ref_reduce. The result is square again. */
item story_reduced(item a, char op, int axis);

#endif
