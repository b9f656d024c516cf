/* The work of all three parties as one dataflow graph over arrays of ring words.
 *
 * Every array has holders: the parties that can compute it. The holders of a result are those who
 * hold all of its operands, and it is an error if there are none, so a protocol cannot use a value
 * where it is not known. Equal expressions are one node, and work that nothing needs is never done.
 * After a failure every builder returns TRF_ZERO. */
#ifndef TRF_PLAN_CIRCUIT_H
#define TRF_PLAN_CIRCUIT_H

#include "base/arena.h"
#include "device/kernel.h"

/* An array of words, or a constant word that stands for an array of any length. */
typedef int32_t trf_vec;
enum { TRF_ZERO = 0, TRF_MAX_CIRCUIT_NODES = 1 << 25 };

typedef enum trf_node_kind {
    TRF_NODE_WORD,    /* the constant `immediate` */
    TRF_NODE_EITHER,  /* inputs[0] at its holders, and the equal inputs[1] elsewhere */
    TRF_NODE_STATE,   /* slot `immediate`, read where it lies: a parameter's, or a lent array */
    TRF_NODE_TABLE,   /* the public words `data` */
    TRF_NODE_LOAD,    /* words that the runtime supplies for slot `immediate` */
    TRF_NODE_ELEMENT, /* an instruction of a chain */
    TRF_NODE_KERNEL,  /* any other kernel */
    TRF_NODE_SEND,    /* `immediate` bytes of inputs[0], from `sender` to the holder */
    TRF_NODE_SAVE,    /* hands inputs[0], a result of the kind `op`, to slot `immediate` */
    TRF_NODE_COMMIT /* copies inputs[0] to parameter slot `immediate` once the run has succeeded */
} trf_node_kind;

typedef enum trf_result_kind {
    TRF_RESULT_REVEAL, /* a value that its holder is meant to learn */
    TRF_RESULT_SHARE,  /* a share that its holders have anyway */
    TRF_RESULT_HALF,   /* a half that its holder passes on to an outside client */
    TRF_RESULT_CHECK   /* a count of failures, in plaintext mode */
} trf_result_kind;

typedef struct trf_node {
    uint8_t kind;    /* trf_node_kind */
    uint8_t op;      /* ELEMENT: trf_opcode; KERNEL: trf_kernel_kind; SAVE: trf_result_kind */
    uint8_t holders; /* trf_parties */
    uint8_t sender;
    bool setup;    /* the same in every run, so computed once */
    bool in_round; /* SEND: waits for the other messages of its round, instead of for its use */
    bool urgent;   /* made as soon as its round has come, instead of for its use */
    uint32_t input_count;
    int32_t round;         /* how many rounds of its phase must come before it */
    int32_t origin, layer; /* which graph node and layer asked for it first */
    uint32_t stream;       /* TRF_OP_RANDOM */
    int64_t count;         /* elements; 0 for a WORD */
    uint64_t immediate;
    const trf_vec *inputs;
    const void *data;
    size_t data_bytes;
} trf_node;

/* The nodes of one transfer. Those that pack and unpack are unused while it has all 64 bits. */
typedef struct trf_message {
    trf_vec pack, send, unpack, either;
} trf_message;

/* Where there are two ways, a round is taken to cost as much as sending so many bytes. On one host
 * it costs a fifth of that, and with 20 ms of delay at 1 Gbit/s ten times as much. */
#define TRF_ROUND_BYTES ((int64_t)640 << 10)

/* Start one with trf_circuit_open. Nodes come after their inputs. */
typedef struct trf_circuit {
    TRF_LIST(trf_node) nodes;
    TRF_LIST(trf_message) messages;
    trf_arena arena;
    trf_error *error;
    trf_vec *index; /* a hash table of the nodes */
    size_t index_size;
    struct trf_recent_data *recent; /* some of the nodes' data, by its hash */
    uint32_t streams;
    trf_vec last_weight;         /* the setup's newest load, or TRF_ZERO */
    uint32_t draws_since_weight; /* by trf_vec_random, for the setup */
    /* The bits dealt to each party, by which protocols balance their links: in the run so far, and
     * in the setup for the current graph node. */
    uint64_t dealt[3], dealt_in_setup[3];
    int64_t copies;      /* of the run, once it is stacked: see stack.h */
    int64_t round_bytes; /* TRF_ROUND_BYTES, or less while several primitives share their rounds */

    /* Set by the caller, and given to the nodes built meanwhile. */
    bool setup;
    int32_t origin, layer;
} trf_circuit;

void trf_circuit_open(trf_circuit *c, trf_error *error);
void trf_circuit_close(trf_circuit *c);

/* Frees what only building needs. No builder may be called afterwards. */
void trf_circuit_finish(trf_circuit *c);

static inline const trf_node *trf_node_of(const trf_circuit *c, trf_vec v) {
    return &c->nodes.items[v];
}

static inline bool trf_node_is_result(const trf_node *node) {
    return node->kind == TRF_NODE_SAVE || node->kind == TRF_NODE_COMMIT;
}

static inline bool trf_node_is_pad(const trf_node *node) {
    return node->kind == TRF_NODE_ELEMENT && node->op == TRF_OP_RANDOM;
}

/* The node that trf_reuse_replace has put a lent array in the place of; any other node itself. */
static inline const trf_node *trf_node_as_built(const trf_node *node) {
    return node->kind == TRF_NODE_STATE && node->setup ? node->data : node;
}

/* Whether a node takes a step. The others only name what is there anyway. */
static inline bool trf_node_is_work(const trf_node *node) {
    return node->kind != TRF_NODE_WORD && node->kind != TRF_NODE_EITHER &&
           node->kind != TRF_NODE_STATE;
}

/* The node that gives `party` the value v: v itself, unless that is an EITHER. */
static inline trf_vec trf_resolve(const trf_circuit *c, trf_vec v, int party) {
    while (trf_node_of(c, v)->kind == TRF_NODE_EITHER) {
        const trf_vec *choices = trf_node_of(c, v)->inputs;
        v = trf_node_of(c, choices[0])->holders & TRF_PARTY(party) ? choices[0] : choices[1];
    }
    return v;
}

/* The bits that each element of a node's result takes up, and the words that all do. */
int trf_node_bits(const trf_node *node);
int64_t trf_node_words(const trf_node *node);

/* Whether input `i` of a node is read element by element, and so may stay in a register. */
bool trf_node_streams(const trf_node *node, uint32_t i);

bool trf_commutes(trf_opcode op);
bool trf_vec_is_word(const trf_circuit *c, trf_vec v);

/* ---- Sources ---- */

trf_vec trf_vec_word(trf_circuit *c, uint64_t word);
trf_vec trf_vec_table(trf_circuit *c, const uint64_t *words, int64_t count);

/* The middle index of each element of an [outer, size, inner] array. */
trf_vec trf_vec_counter(trf_circuit *c, int64_t outer, int64_t size, int64_t inner);
trf_vec trf_vec_load(trf_circuit *c, trf_parties holders, uint64_t slot, int64_t count);
trf_vec trf_vec_state(trf_circuit *c, trf_parties holders, uint64_t slot, int64_t count);

/* A protocol's purposes are below this. The rest are those of trf_vec_random, one for each call. */
#define TRF_PURPOSES 0x80000000U

/* Uniform words from the key that `holders` share, independent of all others and new in each run.
 */
trf_vec trf_vec_random(trf_circuit *c, trf_parties holders, int64_t count);

/* The same, except that asking again with an equal `purpose` and `hidden` values gives
 * the first answer, whatever `holders`. A protocol that is run twice on the same shares thus sends
 * once, while no pad ever hides two different values. */
trf_vec trf_vec_pad(trf_circuit *c, trf_parties holders, int64_t count, uint32_t purpose,
                    trf_vec hidden, trf_vec also_hidden);

/* ---- Local work ---- */

trf_vec trf_vec_op(trf_circuit *c, trf_opcode op, trf_vec a, trf_vec b);

#define TRF_VEC_OP(name, op)                                                                       \
    static inline trf_vec trf_vec_##name(trf_circuit *c, trf_vec a, trf_vec b) {                   \
        return trf_vec_op(c, op, a, b);                                                            \
    }
TRF_VEC_OP(add, TRF_OP_ADD)
TRF_VEC_OP(sub, TRF_OP_SUB)
TRF_VEC_OP(mul, TRF_OP_MUL)
TRF_VEC_OP(and, TRF_OP_AND)
TRF_VEC_OP(or, TRF_OP_OR)
TRF_VEC_OP(xor, TRF_OP_XOR)
#undef TRF_VEC_OP

/* a OP word */
trf_vec trf_vec_with(trf_circuit *c, trf_opcode op, trf_vec a, uint64_t word);
trf_vec trf_vec_neg(trf_circuit *c, trf_vec a);

/* The low `bits` bits of a, for 0 to 64 bits. */
trf_vec trf_vec_low(trf_circuit *c, trf_vec a, int bits);

/* Bits [top - bits, top) of a, with zeros for any below bit 0. */
trf_vec trf_vec_field(trf_circuit *c, trf_vec a, int top, int bits);

/* floor(a * factor / 2^shift) modulo 2^64, for unsigned a and a shift below 64. */
trf_vec trf_vec_scale(trf_circuit *c, trf_vec a, uint64_t factor, int shift);

trf_vec trf_vec_gather(trf_circuit *c, trf_vec source, const trf_view *view);
trf_vec trf_vec_take(trf_circuit *c, trf_vec source, trf_vec positions, int64_t count);

/* The sum of weights[i] over the set bits i of each word, for i < bits. Higher bits must be 0. */
trf_vec trf_vec_weigh_bits(trf_circuit *c, trf_vec words, int64_t count, const uint64_t *weights,
                           int bits);
trf_vec trf_vec_unpack(trf_circuit *c, trf_vec packed, int64_t count, int bits);

/* The kernels of device/kernel.h. */
trf_vec trf_vec_scatter(trf_circuit *c, const trf_vec *parts, const trf_view *views,
                        size_t part_count, int64_t count);
trf_vec trf_vec_contract(trf_circuit *c, trf_vec a, trf_vec b, const trf_contraction *contraction);
trf_vec trf_vec_planes(trf_circuit *c, trf_vec words, int64_t count, const uint8_t *positions,
                       int plane_count);
trf_vec trf_vec_sum_rows(trf_circuit *c, trf_vec tables, trf_vec bits, trf_lookup_shape shape);
trf_vec trf_vec_point_deal(trf_circuit *c, trf_vec points, int64_t count, const trf_vec seeds[2],
                           int bits);

/* What TRF_KERNEL_POINT_EXPAND keeps in a node's data. */
typedef struct trf_point_shape {
    int64_t count, rows, bits, side;
} trf_point_shape;
trf_vec trf_vec_point_expand(trf_circuit *c, trf_vec corrections, trf_vec seeds, trf_vec shifts,
                             trf_point_shape shape);

/* `secrets` has three words for each key, and the seeds two. */
trf_vec trf_vec_comparison_deal(trf_circuit *c, trf_vec secrets, const trf_vec seeds[2], int bits);

/* What TRF_KERNEL_COMPARISON_WALK keeps in a node's data. */
typedef struct trf_walk_shape {
    int64_t count, each, bits, side;
} trf_walk_shape;
trf_vec trf_vec_comparison_walk(trf_circuit *c, trf_vec keys, trf_vec seeds, trf_vec points,
                                trf_walk_shape shape);

/* Replaces `count` short arrays by copies that are made in the first round that allows all of them,
 * so that what they are made from need not be kept until they are used. The copies are the
 * run's. So the setup keeps each array of its own apart, and does not join those of different
 * weights into one, which a plan that has only some of them could not use. */
void trf_vec_hasten(trf_circuit *c, trf_vec *arrays, int count);

/* ---- Transfers and results ---- */

/* The low `bits` bits of v, held by `to` as well. A message `in_round` travels with all others at
 * the same depth. Any other is sent when its receiver needs it, which suits a sender that can run
 * ahead. */
trf_vec trf_vec_send(trf_circuit *c, trf_vec v, int64_t count, int bits, int from, int to,
                     bool in_round);

/* A message in a round, which goes no sooner than one that carries `other` could. Use it where the
 * two are of no use apart: an earlier one would only bring the work for it forward. */
trf_vec trf_vec_send_beside(trf_circuit *c, trf_vec v, int64_t count, int bits, int from, int to,
                            trf_vec other);

void trf_vec_save(trf_circuit *c, trf_result_kind kind, trf_vec v, int64_t count,
                  trf_parties parties, uint64_t slot);
void trf_vec_commit(trf_circuit *c, trf_vec v, int64_t count, trf_parties parties, uint64_t slot);

#endif
