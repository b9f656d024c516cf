/* A node is older than another if it comes first in the circuit. It then cannot depend on it. */
#include "plan/privacy.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* By node. */
typedef struct mark {
    uint8_t hides_from; /* a pad: the parties that get a message under it */
    bool reveals;       /* a message: it is the missing part of an output, */
    bool too_wide;      /* or it would be, if it had fewer bits */
} mark;

typedef struct checker {
    const trf_circuit *c;
    mark *marks;
} checker;

/* What a message carries: the low `bits` bits of each word of `value`. */
typedef struct payload {
    trf_vec value;
    int bits;
} payload;

static bool is_element(const trf_node *node, trf_opcode op) {
    return node->kind == TRF_NODE_ELEMENT && node->op == op;
}

/* Whether the node's result and either operand give the other operand. */
static bool is_invertible(const trf_node *node) {
    return is_element(node, TRF_OP_ADD) || is_element(node, TRF_OP_SUB) ||
           is_element(node, TRF_OP_XOR);
}

static payload payload_of(const trf_circuit *c, const trf_node *send) {
    const trf_node *packed = trf_node_of(c, send->inputs[0]);
    if (is_element(packed, TRF_OP_PACK))
        return (payload){packed->inputs[0], (int)packed->immediate};
    return (payload){send->inputs[0], 64};
}

/* ---- The rule for reveals ---- */

/* The node that gives `party` the words of v. If v is another array over and over, as it is where
 * copies share a value, then it is that array: either follows from the other. */
static trf_vec words_of(const trf_circuit *c, trf_vec v, int party) {
    v = trf_resolve(c, v, party);
    const trf_node *node = trf_node_of(c, v);
    if (!is_element(node, TRF_OP_GATHER))
        return v;
    int64_t count = trf_node_of(c, node->inputs[0])->count;
    trf_view repeats = trf_view_simplify(&(trf_view){2, 0, {{node->count / count, 0}, {count, 1}}});
    return memcmp(node->data, &repeats, sizeof repeats) ? v
                                                        : trf_resolve(c, node->inputs[0], party);
}

/* The message whose payload `party` reads, word for word, as v; else TRF_ZERO. */
static trf_vec message_in(const trf_circuit *c, trf_vec v, int party) {
    v = words_of(c, v, party);
    const trf_node *node = trf_node_of(c, v);
    bool unpacks = is_element(node, TRF_OP_UNPACK);
    trf_vec message = unpacks ? trf_resolve(c, node->inputs[0], party) : v;
    const trf_node *send = trf_node_of(c, message);
    if (send->kind != TRF_NODE_SEND)
        return TRF_ZERO;
    payload p = payload_of(c, send);
    bool whole = p.bits == (unpacks ? (int)node->immediate : 64) &&
                 trf_node_of(c, p.value)->count == node->count;
    return whole ? message : TRF_ZERO;
}

/* v without a last step that keeps only its low bits, and the number of those. */
static payload uncut(const trf_circuit *c, trf_vec v, int party) {
    v = words_of(c, v, party);
    const trf_node *node = trf_node_of(c, v);
    if (is_element(node, TRF_OP_AND) && trf_vec_is_word(c, node->inputs[1])) {
        uint64_t kept = trf_node_of(c, node->inputs[1])->immediate;
        if ((kept & (kept + 1)) == 0)
            return (payload){words_of(c, node->inputs[0], party), __builtin_popcountll(kept)};
    }
    return (payload){v, 64};
}

/* The message that gives `party` the value v, alone or joined with something that is older. */
static trf_vec missing_part(const trf_circuit *c, trf_vec v, int party) {
    const trf_node *node = trf_node_of(c, v);
    if (!is_invertible(node))
        return message_in(c, v, party);
    for (int i = 0; i < 2; i++) {
        trf_vec message = message_in(c, node->inputs[i], party);
        trf_vec rest = trf_resolve(c, node->inputs[!i], party);
        if (message != TRF_ZERO && (rest < message || trf_vec_is_word(c, rest)))
            return message;
    }
    return TRF_ZERO;
}

static void mark_reveal(checker *k, const trf_node *result, int declared_bits) {
    int party = __builtin_ctz(result->holders);
    payload output = uncut(k->c, result->inputs[0], party);
    trf_vec message = missing_part(k->c, output.value, party);
    if (message == TRF_ZERO || trf_node_of(k->c, result->inputs[0])->count != result->count)
        return;
    int bits = payload_of(k->c, trf_node_of(k->c, message)).bits;
    if (bits <= output.bits && bits <= declared_bits)
        k->marks[message].reveals = true;
    else
        k->marks[message].too_wide = true;
}

/* ---- The rules for pads and for point keys ---- */

/* A constant has no age. */
static bool is_older(const trf_circuit *c, trf_vec v, trf_vec than) {
    const trf_node *node = trf_node_of(c, v);
    if (is_element(node, TRF_OP_COPY))
        return is_older(c, node->inputs[0], than);
    return v < than || node->kind == TRF_NODE_WORD;
}

/* Has `count` words of `pad` hide `hidden` in a message, or says why they cannot. */
static const char *claim(checker *k, const trf_node *send, trf_vec pad, trf_vec hidden,
                         int64_t count) {
    const trf_node *node = trf_node_of(k->c, pad);
    if (!is_element(node, TRF_OP_RANDOM))
        return "has no pad of its own, and is no part of an output";
    if (node->holders != (TRF_PUBLIC & ~send->holders))
        return "has a pad that its receiver holds";
    if (!is_older(k->c, hidden, pad))
        return "has a pad that is not newer than what it hides";
    if (node->count != count)
        return "has a pad of another length";
    if (node->setup != send->setup)
        return "has a pad from the setup, which is the same in every run";
    if (k->marks[pad].hides_from & send->holders)
        return "has a pad that another message uses";
    k->marks[pad].hides_from |= send->holders;
    return NULL;
}

static const char *check_padded(checker *k, const trf_node *send, trf_vec value) {
    const trf_node *node = trf_node_of(k->c, value);
    if (!is_invertible(node))
        return claim(k, send, value, TRF_ZERO, node->count);
    bool first_is_pad = is_element(trf_node_of(k->c, node->inputs[0]), TRF_OP_RANDOM);
    bool second_is_pad = is_element(trf_node_of(k->c, node->inputs[1]), TRF_OP_RANDOM);
    int pad = first_is_pad && second_is_pad ? node->inputs[1] > node->inputs[0] : second_is_pad;
    return claim(k, send, node->inputs[pad], node->inputs[!pad], node->count);
}

/* The inputs of `keys` are what they hide and two seeds, of which the receiver has one. A point
 * function hides one word, and a comparison key three. */
static const char *check_point_keys(checker *k, const trf_node *send, const trf_node *keys) {
    int own = trf_node_of(k->c, keys->inputs[1])->holders & send->holders ? 1 : 2;
    trf_vec hidden = keys->inputs[0], seed = keys->inputs[3 - own];
    const trf_node *own_seed = trf_node_of(k->c, keys->inputs[own]);
    if (!is_element(own_seed, TRF_OP_RANDOM) || !(own_seed->holders & send->holders))
        return "has point keys, but no random seed of its own";
    int64_t count = trf_node_of(k->c, hidden)->count / (keys->op == TRF_KERNEL_POINT_DEAL ? 1 : 3);
    return claim(k, send, seed, hidden, 2 * count);
}

static const char *check_message(checker *k, trf_vec v, trf_message_counts *counts) {
    const trf_node *send = trf_node_of(k->c, v);
    payload p = payload_of(k->c, send);
    const trf_node *value = trf_node_of(k->c, p.value);
    if (trf_node_of(k->c, send->inputs[0])->count != value->count ||
        send->immediate != (uint64_t)(value->count * p.bits + 7) / 8)
        return "is not as long as its payload";
    if (k->marks[v].reveals) {
        counts->reveals++;
        return NULL;
    }
    if (value->kind == TRF_NODE_KERNEL &&
        (value->op == TRF_KERNEL_POINT_DEAL || value->op == TRF_KERNEL_COMPARISON_DEAL)) {
        counts->point_keys++;
        return check_point_keys(k, send, value);
    }
    counts->padded++;
    const char *problem = check_padded(k, send, p.value);
    return problem && k->marks[v].too_wide ? "is wider than the output that it reveals" : problem;
}

/* ---- Results ---- */

/* A client lacks the key of parties 0 and 1, as party 2 does. So the first half that it gets must
 * be fit for a message to party 2. The second is then the missing part of its output. */
static const char *check_half(checker *k, const trf_node *result) {
    const trf_node as_message = {.holders = TRF_PARTY(2), .setup = result->setup};
    return result->holders & TRF_PARTY(0) ? check_padded(k, &as_message, result->inputs[0]) : NULL;
}

static const char *check_result(checker *k, const trf_node *result, const trf_declaration *declared,
                                size_t slots) {
    trf_declaration d =
        result->immediate < slots ? declared[result->immediate] : (trf_declaration){0};
    if (result->op != d.kind || result->holders & ~d.parties || result->count != d.count)
        return "is not declared as an output";
    if (d.kind == TRF_RESULT_REVEAL)
        mark_reveal(k, result, d.bits);
    return d.kind == TRF_RESULT_HALF ? check_half(k, result) : NULL;
}

/* ---- The whole circuit ---- */

/* Pads are independent only if each has its own stream of a key. */
static bool streams_are_distinct(const trf_circuit *c) {
    int64_t last = -1;
    for (size_t v = 0; v < c->nodes.count; v++) {
        const trf_node *node = &c->nodes.items[v];
        if (!is_element(node, TRF_OP_RANDOM))
            continue;
        if (node->stream <= last)
            return false;
        last = node->stream;
    }
    return true;
}

static void refuse(const trf_node *node, const char *const *layers, const char *problem,
                   trf_error *error) {
    const char *layer = node->layer ? layers[node->layer] : "";
    trf_record(error, TRF_ERROR_INTERNAL,
               "the plan fails the privacy check and will not run: %s%sa %s party %d %s", layer,
               *layer ? ": " : "", node->kind == TRF_NODE_SEND ? "message to" : "result at",
               __builtin_ctz(node->holders), problem);
}

trf_status trf_privacy_check(const trf_schedule *schedule, const trf_declaration *declared,
                             size_t slots, const char *const *layers, trf_privacy *counts,
                             trf_error *error) {
    const trf_circuit *c = schedule->circuit;
    const trf_timeline *all = &schedule->common;
    if (!streams_are_distinct(c))
        return trf_fail(error, TRF_ERROR_INTERNAL,
                        "the plan fails the privacy check and will not run: two pads are the same");
    checker k = {c, calloc(c->nodes.count + 1, sizeof *k.marks)};
    if (!k.marks)
        return trf_fail_memory(error);
    for (size_t at = 0; !error->status && at < all->count; at++) {
        const trf_node *node = trf_node_of(c, all->order[at]);
        const char *problem =
            node->kind == TRF_NODE_SAVE ? check_result(&k, node, declared, slots) : NULL;
        if (problem)
            refuse(node, layers, problem, error);
    }
    for (size_t at = 0; !error->status && at < all->count; at++) {
        const trf_node *node = trf_node_of(c, all->order[at]);
        trf_message_counts *phase = node->setup ? &counts->setup : &counts->run;
        const char *problem =
            node->kind == TRF_NODE_SEND ? check_message(&k, all->order[at], phase) : NULL;
        if (problem)
            refuse(node, layers, problem, error);
    }
    free(k.marks);
    return error->status;
}
