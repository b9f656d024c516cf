/* A plan: a graph compiled for one party, with all of its work, traffic and memory known.
 *
 * A failed call leaves its reason in trf_party_error. Calls on a NULL plan fail, so the result of
 * trf_compile needs no check of its own. A plan may outlive its party: it then still describes
 * itself, and all other calls on it give TRF_ERROR_INPUT. `count` is always a number of elements.
 */
#ifndef TREFOIL_PLAN_H
#define TREFOIL_PLAN_H

#include "trefoil/graph.h"
#include "trefoil/party.h"

typedef struct trf_plan trf_plan;

/* Compiles the graph's outputs and assignments as they stand. It sends nothing. NULL on failure,
 * which includes a plan with a message that the privacy checker cannot account for. */
TRF_API trf_plan *trf_compile(trf_party *party, trf_graph *graph);
TRF_API void trf_plan_free(trf_plan *plan);

/* One of a plan's inputs or outputs. It lasts as the plan. */
typedef struct trf_plan_value {
    size_t size; /* of this struct in the library */
    const char *name;
    trf_shape shape;
    trf_kind kind;
    trf_parties parties; /* an input's owner or an output's recipients; TRF_PUBLIC if `shared` */
    bool shared;         /* it goes through trf_feed_shares or trf_read_shares */
    bool once;           /* an input that is fed before the setup only */
    int fraction_bits;   /* of its shares, if `shared` */
} trf_plan_value;

/* Those of all parties, in the order in which the graph was given them; NULL past the last. */
TRF_API const trf_plan_value *trf_plan_input(const trf_plan *plan, size_t index);
TRF_API const trf_plan_value *trf_plan_output(const trf_plan *plan, size_t index);

/* Checks and copies the values of an input that this party owns or that is public. They stay until
 * they are fed again. Stopping at a refused value tells the peers in which run it came. */
TRF_API TRF_CHECKED trf_status trf_feed(trf_plan *plan, const char *name, trf_dtype dtype,
                                        const void *data, size_t count);

/* NULL, or advice for the owner: the values that the input was last fed are so small or so large
 * that a product of them may lose too much. The run goes ahead all the same. */
TRF_API const char *trf_input_warning(const trf_plan *plan, const char *name);

/* Does the work that a run does on this party's inputs before it sends anything, and gives the
 * refusal that the run would: of an index outside its table, say. Going through all batches with it
 * first keeps the peers from seeing which one is bad. */
TRF_API TRF_CHECKED trf_status trf_check_inputs(trf_plan *plan);

/* Together: compares plans with the peers, allocates memory, shares the weights and initializes
 * new parameters. The first trf_run does it if it has not been done. Weights that another plan
 * holds at all three parties are not shared or stored again: see trf_graph_weights_of. */
TRF_API TRF_CHECKED trf_status trf_setup(trf_plan *plan);

/* Together: runs the plan once. If it fails, there are no outputs and no parameter has changed. */
TRF_API TRF_CHECKED trf_status trf_run(trf_plan *plan);

/* Copies an output of the latest run that was revealed to this party. It sends nothing, and works
 * after trf_party_finish too.
 *
 * If the guard has noticed an overflow, or the output is out of range, it stores zeros and gives
 * TRF_ERROR_RANGE. That says something of the secrets, so keep it from the peers: the party and the
 * plan can go on, and should, as if all were well. Report the failure once trf_party_finish has
 * returned. */
TRF_API TRF_CHECKED trf_status trf_read(trf_plan *plan, const char *name, trf_dtype dtype,
                                        void *data, size_t count);

/* A value times 2^fraction_bits is s0 + s1 + s2 modulo 2^64, and party i holds s(i) as `first` and
 * s(i + 1 mod 3) as `second`. In plaintext mode `first` is the whole value and `second` is 0. */
TRF_API TRF_CHECKED trf_status trf_feed_shares(trf_plan *plan, const char *name,
                                               const uint64_t *first, const uint64_t *second,
                                               size_t count);
TRF_API TRF_CHECKED trf_status trf_read_shares(trf_plan *plan, const char *name, uint64_t *first,
                                               uint64_t *second, size_t count, int *fraction_bits);

/* Start one as {.size = sizeof(trf_cost)}. Bytes are payload, summed over the three parties.
 * Rounds are the longest chain of messages, each of which waits for the one before. */
typedef struct trf_cost {
    size_t size;
    uint64_t bytes, rounds;             /* of one run */
    uint64_t setup_bytes, setup_rounds; /* of sharing the weights */
    uint64_t link_bytes[3][3];          /* of one run, from party i to party j */
    uint64_t memory[3];                 /* each party's peak, in bytes on its device */
    uint64_t multiply_adds[3];          /* in each party's matrix products, a run */
    uint64_t word_operations[3];        /* in each party's other kernels, a run */
    uint64_t party_rounds[3]; /* of a run, as each party counts them; `rounds` is the most */
    /* An estimate of the bytes that a party needs on its host beside `memory`, at the party that
     * needs most: for the graph, for compiling it, for its steps and for copies of its inputs. It
     * leaves out a model's file, queued frames and the program itself. */
    uint64_t host_memory;
} trf_cost;

/* Until the setup, the costs are those of a plan that is alone. From then on, the setup's are what
 * it sent, and `memory` leaves out what the plan has taken from others. */
TRF_API void trf_plan_cost(const trf_plan *plan, trf_cost *cost);

/* One layer's part of a run. Layers that work side by side share rounds. */
typedef struct trf_layer_cost {
    const char *name;
    uint64_t bytes, rounds, multiply_adds;
} trf_layer_cost;

/* The layers in the order of their first step, or NULL past the last. They last as the plan. */
TRF_API const trf_layer_cost *trf_plan_layer(const trf_plan *plan, size_t index);

/* Messages, by the rule that let them pass the privacy checker. */
typedef struct trf_message_counts {
    uint64_t padded;     /* under a pad that the receiver lacks and that hides nothing else */
    uint64_t point_keys; /* keys of point functions, under such a seed */
    uint64_t reveals;    /* the missing part of one of the receiver's outputs */
} trf_message_counts;

/* Start one as {.size = sizeof(trf_privacy)}. */
typedef struct trf_privacy {
    size_t size;
    trf_message_counts setup, run;
} trf_privacy;

TRF_API void trf_plan_privacy(const trf_plan *plan, trf_privacy *privacy);

/* Whether random rounding may make the output `name`, revealed or shared, differ between two runs
 * on the same values. Its recipient knows some of the masks that decide how, and so may learn more
 * than the output. Any secret parameter counts as rounded. True also if there is no such output. */
TRF_API bool trf_output_depends_on_masks(const trf_plan *plan, const char *name);

/* What this party's channel counted in the plan's latest run. */
TRF_API void trf_plan_traffic(const trf_plan *plan, uint64_t *bytes_sent, uint64_t *rounds);

#endif
