/* A plan, as the parts of the runtime share it. */
#ifndef TRF_RUNTIME_PLAN_H
#define TRF_RUNTIME_PLAN_H

#include "graph/identity.h"
#include "mpc_ops/cells/needs.h"
#include "mpc_ops/fixed/value.h"
#include "mpc_ops/widths/widths.h"
#include "plan/bind.h"
#include "runtime/kept.h"
#include "runtime/party.h"
#include "runtime/transfer.h"
#include "trefoil/plan.h"

/* Where values enter or leave a plan. Slot k of port or parameter i is numbered 3 i + k. */
typedef struct trf_port {
    enum trf_port_kind {
        TRF_PORT_FED,   /* an input's values, from trf_feed */
        TRF_PORT_KNOWN, /* a weight, or what its owner computes before sharing */
        TRF_PORT_FED_SHARES,
        TRF_PORT_FED_HALF,
        TRF_PORT_REVEALED,
        TRF_PORT_SHARES,
        TRF_PORT_HALF,
        TRF_PORT_CHECK,
        TRF_PORT_SAMPLE,
        TRF_PORT_ALARM /* the guard's bit */
    } kind;
    const trf_tensor *tensor;
    const char *name; /* CHECK: the problem */
    trf_parties parties;
    trf_format format;
    trf_width_choice chosen; /* FED and KNOWN */
    trf_identity identity;   /* of what the setup has loaded, as it was then */
    const char *warning;     /* FED: of the values that it was last fed, or NULL */
    int64_t words;           /* CHECK, SAMPLE and ALARM: how many it holds */
    int bits;                /* REVEALED, SAMPLE and ALARM: how many bits of each word are known */
    bool mask_dependent;     /* of an output: see trf_share */
    bool guarded;            /* REVEALED: it is no result if the alarm is set */
    bool used;               /* the circuit loads it */
    bool ready;              /* it has been fed or computed, or holds the latest run's result */
    void *data;              /* doubles for FED and KNOWN; else the words of one or two shares */
    size_t data_bytes;
    const uint8_t *needs;       /* FED and KNOWN: see trf_needs_of */
    const uint64_t *results[2]; /* of an output: in `data`, or where the run left them */
} trf_port;

/* The steps of the setup or of a run, ready to be done. */
typedef struct trf_executor {
    TRF_LIST(struct trf_action) actions;
    trf_arena arena;
    trf_binding binding;
    size_t scratch_bytes;
} trf_executor;

/* A run of which the dealer has done its part. */
typedef struct trf_dealt_run {
    uint64_t number;     /* of its pads; 0 if there is no such run */
    uint64_t connection; /* party->connections when it was dealt */
    uint8_t *bytes;      /* what the dealer sent this party */
    size_t size;
} trf_dealt_run;

struct trf_plan {
    trf_party *party; /* NULL once that has been freed */
    int references;   /* its user's, and one for each checker */
    trf_graph *graph;
    trf_circuit circuit;
    trf_layout layout;
    trf_cell_needs needs;
    uint8_t *keepers; /* by node: the parties that hold it once the setup is over */
    TRF_LIST(trf_port) ports;
    TRF_LIST(trf_plan_value) inputs;
    TRF_LIST(trf_plan_value) outputs;
    TRF_LIST(const trf_tensor *) parameters;
    bool initializes;       /* see trf_compile_initializer */
    int64_t copies;         /* of the graph, one for each batch in flight */
    size_t ports_a_copy;    /* the copies' ports follow one another; the setup uses the first's */
    int64_t current;        /* the copy that is being fed or read */
    int64_t most_run_words; /* a run's scratch memory, at the party that needs most */
    uint64_t hash;
    trf_cost cost;
    trf_privacy privacy;
    trf_layer_cost *layers; /* never moved; it has room for all `graph_layers` */
    size_t layer_count, graph_layers;

    bool set_up;
    uint64_t setup_number; /* party->runs at its setup, which is the same at all parties */
    bool borrows;          /* its circuit has been cut down to what other plans do not lend it */
    trf_kept kept;
    trf_store caches;
    TRF_LIST(uint64_t *) states; /* by slot: the parameters', and then the lent arrays */
    trf_executor run;
    uint64_t run_number; /* of the pads of the steps that are being done */
    trf_dealt_run dealt;
    trf_transfer transfer;
    trf_channel_counters traffic;
};

/* ---- plan.c ---- */

/* Whether it assigns to a parameter, so that each run depends on the last. */
bool trf_graph_assigns(const trf_graph *graph);

enum { TRF_MAX_COPIES = 1 << 16 };

/* A plan with exactly so many copies of the graph, for trf_run_batches. The copies share their
 * setup and their rounds. Each has its own inputs, pads and guard, and none affects another. */
trf_plan *trf_compile_copies(trf_party *party, trf_graph *graph, int64_t copies);

/* trf_compile for any of a graph's results. */
trf_plan *trf_compile_sinks(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                            size_t count);

/* The same for assignments of first values, which it writes without waiting for its success. */
trf_plan *trf_compile_initializer(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                                  size_t count);

/* Every public call that needs the plan's party starts with this. It is trf_party_call, or NULL if
 * there is no plan or no party. */
trf_error *trf_plan_call(const trf_plan *plan);

/* Wipes and releases the plan's values and all that it has on the party's device. */
void trf_plan_leave_party(trf_plan *plan);

/* ---- arrange.c ---- */

/* Schedules the circuit, checks it and lays it out, in place of what an earlier call did. */
trf_status trf_plan_arrange(trf_plan *plan);

/* ---- setup.c ---- */

/* Makes the next trf_setup do everything again. After a break, the parties call it for a plan whose
 * setup one of them may not have finished. Shares that enter at the setup must be fed again. */
void trf_plan_forget_setup(trf_plan *plan);

/* ---- run.c ---- */

/* Together: does the steps of the setup or of a run, and its commits if all has gone well. */
trf_status trf_run_phase(trf_plan *plan, const trf_executor *executor, uint64_t tag);

/* The same once it has begun, with the pads of a run number that nothing else uses. */
trf_status trf_run_steps(trf_plan *plan, const trf_executor *executor, uint64_t number);

/* After the setup: it tells the plan's runs from those of any other plan or setup. */
uint64_t trf_run_tag(const trf_plan *plan);

void trf_mark_outputs(trf_plan *plan, bool ready);

/* The rest of a run, once trf_ports_prepare has given the fingerprint for all of the copies. */
trf_status trf_run_prepared(trf_plan *plan, uint64_t public_inputs);

/* ---- ahead.c ---- */

/* Together: does the rest of the run that the plan holds as dealt, and wipes that. */
trf_status trf_run_dealt(trf_plan *plan);
void trf_dealt_run_wipe(trf_dealt_run *dealt);

/* ---- compile.c ---- */

/* Fills in the circuit, the ports and the parameters. */
trf_status trf_lower_graph(trf_plan *plan, const trf_sink *sinks, size_t count);

/* Which of a party's two shares slot k is. */
int trf_share_of_slot(const trf_party *party, bool secret, int k);

/* ---- ports.c. From here on, calls are about the current copy unless they name a slot. ---- */

static inline trf_port *trf_current_ports(const trf_plan *plan) {
    return plan->ports.items + (size_t)plan->current * plan->ports_a_copy;
}

/* Whether it is an input of any kind. */
bool trf_port_is_fed(const trf_port *port);

/* Whether values leave the plan through the port; and for any other, whether they enter once. */
bool trf_port_is_result(const trf_port *port);
bool trf_port_enters_at_setup(const trf_port *port);

/* The size of a port's data. */
size_t trf_port_words(const trf_port *port);

/* This party's port of that name and kind, for a caller with `count` elements. */
trf_status trf_port_find(trf_plan *plan, const char *name, enum trf_port_kind kind, size_t count,
                         trf_port **found);

/* Lists the inputs, and the outputs among `sinks`, for trf_plan_input and trf_plan_output. */
trf_status trf_ports_list(trf_plan *plan, const trf_sink *sinks, size_t count);

/* Allocates and wipes a port's data. */
trf_status trf_port_reserve(trf_port *port, trf_error *error);
void trf_port_clear(trf_port *port);

/* ---- inputs.c ---- */

/* Fails unless the input has been fed. */
trf_status trf_port_require_fed(const trf_port *port, trf_error *error);

/* Copies the values that an input was last fed. */
trf_status trf_port_supply(const trf_plan *plan, const trf_tensor *source, double *values,
                           trf_error *error);

/* ---- owner.c ---- */

/* Computes and checks the values of a KNOWN port that is no weight itself, into its data. */
trf_status trf_port_compute(trf_plan *plan, trf_port *port);

/* ---- load.c ---- */

/* Checks that the inputs of the setup or of a run are there, computes what follows from those of a
 * run, and mixes the public ones into `tag`. */
trf_status trf_ports_prepare(trf_plan *plan, bool setup, uint64_t *tag);

/* The words for a LOAD node. */
trf_status trf_port_load(trf_plan *plan, uint64_t slot, uint64_t *words);

/* Refuses what the owners would refuse at the setup, among the weights and parameters' first values
 * that the graph holds. It sends nothing. */
trf_status trf_plan_check_weights(trf_plan *plan);

/* ---- outputs.c ---- */

/* The place for the words that a SAVE node has at `address`; NULL if they can be read there. */
trf_status trf_port_target(trf_plan *plan, uint64_t slot, const uint64_t *address,
                           uint64_t **words);

/* Fails with the first check that did. */
trf_status trf_ports_check(trf_plan *plan);

/* ---- executor.c ---- */

/* Allocates and binds the setup's steps or a run's. */
trf_status trf_executor_make(trf_plan *plan, bool setup, trf_executor *executor);

/* Does all steps but the commits, and then those. */
trf_status trf_executor_run(trf_plan *plan, const trf_executor *executor);
trf_status trf_executor_commit(trf_plan *plan, const trf_executor *executor);
void trf_executor_free(trf_plan *plan, trf_executor *executor);

#endif
