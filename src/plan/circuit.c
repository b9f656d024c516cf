#include "plan/circuit.h"

#include <stdlib.h>

#include "base/compose.h"
#include "base/error.h"
#include "device/elementwise.h"
#include "plan/in_place.h"
#include "plan/intern.h"

#define INPUTS(...)                                                                                \
    .inputs = (const trf_vec[]){__VA_ARGS__},                                                      \
    .input_count = sizeof((trf_vec[]){__VA_ARGS__}) / sizeof(trf_vec)

/* Local work, which moves to the setup if all of its inputs are there. */
#define LOCAL(kind_, op_, count_)                                                                  \
    .kind = (kind_), .op = (op_), .count = (count_), .holders = TRF_PUBLIC, .setup = true

int trf_node_bits(const trf_node *node) {
    return node->kind == TRF_NODE_ELEMENT && node->op == TRF_OP_PACK ? (int)node->immediate : 64;
}

int64_t trf_node_words(const trf_node *node) {
    return (node->count * trf_node_bits(node) + 63) / 64;
}

bool trf_node_streams(const trf_node *node, uint32_t i) {
    if (node->kind != TRF_NODE_ELEMENT)
        return false;
    switch (node->op) {
    case TRF_OP_GATHER:
    case TRF_OP_UNPACK: return false;
    case TRF_OP_TAKE:
    case TRF_OP_BITSUM: return i == 0;
    default: return true;
    }
}

bool trf_vec_is_word(const trf_circuit *c, trf_vec v) {
    return trf_node_of(c, v)->kind == TRF_NODE_WORD;
}

static bool is_word(const trf_circuit *c, trf_vec v, uint64_t word) {
    return trf_vec_is_word(c, v) && trf_node_of(c, v)->immediate == word;
}

/* v as a real array, for kernels that cannot take a constant. Each phase has its own. */
static trf_vec filled_in(trf_circuit *c, bool setup, trf_vec v, int64_t count) {
    if (!trf_vec_is_word(c, v))
        return v;
    trf_node fill = {LOCAL(TRF_NODE_ELEMENT, TRF_OP_COPY, count), INPUTS(v), .immediate = setup};
    fill.setup = setup;
    return trf_intern(c, fill);
}

static trf_vec filled(trf_circuit *c, trf_vec v, int64_t count) {
    return filled_in(c, c->setup, v, count);
}

trf_vec trf_vec_word(trf_circuit *c, uint64_t word) {
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_WORD, 0, 0), .immediate = word});
}

trf_vec trf_vec_table(trf_circuit *c, const uint64_t *words, int64_t count) {
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_TABLE, 0, count), .data = words,
                                    .data_bytes = (size_t)count * 8});
}

trf_vec trf_vec_counter(trf_circuit *c, int64_t outer, int64_t size, int64_t inner) {
    if (size == 1)
        return TRF_ZERO;
    uint64_t *numbers = trf_arena_alloc(&c->arena, (size_t)size, sizeof *numbers);
    for (int64_t i = 0; numbers && i < size; i++)
        numbers[i] = (uint64_t)i;
    trf_view spread = {3, 0, {{outer, 0}, {size, 1}, {inner, 0}}};
    return trf_vec_gather(c, trf_vec_table(c, numbers, size), &spread);
}

trf_vec trf_vec_load(trf_circuit *c, trf_parties holders, uint64_t slot, int64_t count) {
    trf_vec v = trf_intern(c, (trf_node){.kind = TRF_NODE_LOAD,
                                         .holders = (uint8_t)holders,
                                         .setup = c->setup,
                                         .count = count,
                                         .immediate = slot});
    if (c->setup && v > c->last_weight) {
        c->last_weight = v;
        c->draws_since_weight = 0;
    }
    return v;
}

trf_vec trf_vec_state(trf_circuit *c, trf_parties holders, uint64_t slot, int64_t count) {
    return trf_intern(c, (trf_node){.kind = TRF_NODE_STATE,
                                    .holders = (uint8_t)holders,
                                    .count = count,
                                    .immediate = slot});
}

trf_vec trf_vec_pad(trf_circuit *c, trf_parties holders, int64_t count, uint32_t purpose,
                    trf_vec hidden, trf_vec also_hidden) {
    const trf_vec name[] = {hidden, also_hidden};
    if (__builtin_popcount(holders) < 2)
        trf_record(c->error, TRF_ERROR_INTERNAL, "no party has a key of its own to draw from");
    /* What changes from run to run needs a pad that does too. */
    bool setup = c->setup && trf_node_of(c, hidden)->setup && trf_node_of(c, also_hidden)->setup;
    return trf_intern(c, (trf_node){.kind = TRF_NODE_ELEMENT,
                                    .op = TRF_OP_RANDOM,
                                    .holders = (uint8_t)holders,
                                    .setup = setup,
                                    .count = count,
                                    .immediate = purpose,
                                    .data = name,
                                    .data_bytes = sizeof name});
}

/* Any name that no other pad has would do. One of the setup is named after the weight that it most
 * likely serves, so that it has the same name in a plan of other shapes. */
trf_vec trf_vec_random(trf_circuit *c, trf_parties holders, int64_t count) {
    if (c->setup && c->last_weight)
        return trf_vec_pad(c, holders, count, TRF_PURPOSES + c->draws_since_weight++,
                           c->last_weight, TRF_ZERO);
    return trf_vec_pad(c, holders, count, TRF_PURPOSES + c->streams, TRF_ZERO, TRF_ZERO);
}

bool trf_commutes(trf_opcode op) {
    return op == TRF_OP_ADD || op == TRF_OP_MUL || op == TRF_OP_MULHI || op == TRF_OP_AND ||
           op == TRF_OP_OR || op == TRF_OP_XOR;
}

/* Whether v is some array times a constant. */
static bool is_multiple(const trf_circuit *c, trf_vec v) {
    const trf_node *node = trf_node_of(c, v);
    return node->kind == TRF_NODE_ELEMENT && node->op == TRF_OP_MUL &&
           trf_vec_is_word(c, node->inputs[1]);
}

trf_vec trf_vec_op(trf_circuit *c, trf_opcode op, trf_vec a, trf_vec b) {
    if (trf_vec_is_word(c, a) && trf_vec_is_word(c, b))
        return trf_vec_word(
            c, trf_pure_op(op, trf_node_of(c, a)->immediate, trf_node_of(c, b)->immediate));
    if (trf_commutes(op) && (trf_vec_is_word(c, a) || (a > b && !trf_vec_is_word(c, b)))) {
        trf_vec first = b;
        b = a;
        a = first;
    }
    if (b == TRF_ZERO)
        return op == TRF_OP_MUL || op == TRF_OP_MULHI || op == TRF_OP_AND ? TRF_ZERO : a;
    if ((a == TRF_ZERO && op != TRF_OP_SUB) || (a == b && (op == TRF_OP_SUB || op == TRF_OP_XOR)))
        return TRF_ZERO;
    if ((op == TRF_OP_MUL && is_word(c, b, 1)) || (op == TRF_OP_AND && is_word(c, b, UINT64_MAX)))
        return a;
    if (op == TRF_OP_MUL && trf_vec_is_word(c, b) && is_multiple(c, a)) {
        const trf_vec *factors = trf_node_of(c, a)->inputs;
        return trf_vec_mul(c, factors[0], trf_vec_mul(c, factors[1], b));
    }
    int64_t count_a = trf_node_of(c, a)->count, count_b = trf_node_of(c, b)->count;
    if (count_a && count_b && count_a != count_b)
        trf_record(c->error, TRF_ERROR_INTERNAL, "a protocol combines arrays of different lengths");
    int64_t count = count_a ? count_a : count_b;
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, op, count), INPUTS(a, b)});
}

trf_vec trf_vec_with(trf_circuit *c, trf_opcode op, trf_vec a, uint64_t word) {
    return trf_vec_op(c, op, a, trf_vec_word(c, word));
}

trf_vec trf_vec_neg(trf_circuit *c, trf_vec a) {
    const trf_node *node = trf_node_of(c, a);
    if (node->kind == TRF_NODE_ELEMENT && node->op == TRF_OP_SUB && node->inputs[0] == TRF_ZERO)
        return node->inputs[1];
    return trf_vec_sub(c, TRF_ZERO, a);
}

trf_vec trf_vec_low(trf_circuit *c, trf_vec a, int bits) {
    return bits >= 64 ? a : trf_vec_with(c, TRF_OP_AND, a, ((uint64_t)1 << bits) - 1);
}

trf_vec trf_vec_field(trf_circuit *c, trf_vec a, int top, int bits) {
    trf_opcode shift = top >= bits ? TRF_OP_SHR : TRF_OP_SHL;
    return trf_vec_low(c, trf_vec_with(c, shift, a, (uint64_t)abs(top - bits)), bits);
}

trf_vec trf_vec_scale(trf_circuit *c, trf_vec a, uint64_t factor, int shift) {
    trf_vec low = trf_vec_with(c, TRF_OP_MUL, a, factor);
    low = trf_vec_with(c, TRF_OP_SHR, low, (uint64_t)shift);
    if (factor == 1 || !shift)
        return low;
    trf_vec high = trf_vec_with(c, TRF_OP_MULHI, a, factor);
    return trf_vec_or(c, low, trf_vec_with(c, TRF_OP_SHL, high, 64 - (uint64_t)shift));
}

trf_vec trf_vec_gather(trf_circuit *c, trf_vec source, const trf_view *view) {
    int64_t size = trf_node_of(c, source)->count, count = trf_view_count(view);
    if (trf_vec_is_word(c, source) || trf_view_is_identity(view, size))
        return source;
    trf_view simple = trf_view_simplify(view), joined;
    const trf_node *below = trf_node_of(c, source);
    if (below->kind == TRF_NODE_ELEMENT && below->op == TRF_OP_GATHER &&
        (trf_view_slice(below->data, &simple, &joined) ||
         (!below->setup && count == size && trf_view_through(below->data, &simple, &joined))))
        return trf_vec_gather(c, below->inputs[0], &joined);
    trf_node node = {LOCAL(TRF_NODE_ELEMENT, TRF_OP_GATHER, count), INPUTS(source), .data = &simple,
                     .data_bytes = sizeof simple};
    node.setup = c->setup || count <= size; /* a broadcast is cheaper to redo than to keep */
    return trf_intern(c, node);
}

trf_vec trf_vec_take(trf_circuit *c, trf_vec source, trf_vec positions, int64_t count) {
    if (trf_vec_is_word(c, source))
        return source;
    uint64_t size = (uint64_t)trf_node_of(c, source)->count;
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, TRF_OP_TAKE, count),
                                    INPUTS(positions, source), .immediate = size});
}

trf_vec trf_vec_weigh_bits(trf_circuit *c, trf_vec words, int64_t count, const uint64_t *weights,
                           int bits) {
    uint64_t sums[8][256];
    int bytes = (bits + 7) / 8;
    for (int k = 0; k < bytes; k++) {
        sums[k][0] = 0;
        for (unsigned v = 1; v < 256; v++) {
            int bit = 8 * k + __builtin_ctz(v);
            sums[k][v] = sums[k][v & (v - 1)] + (bit < bits ? weights[bit] : 0);
        }
    }
    trf_vec table = trf_vec_table(c, (const uint64_t *)sums, 256 * (int64_t)bytes);
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, TRF_OP_BITSUM, count),
                                    INPUTS(words, table), .immediate = (uint64_t)bytes});
}

trf_vec trf_vec_unpack(trf_circuit *c, trf_vec packed, int64_t count, int bits) {
    if (packed == TRF_ZERO)
        return TRF_ZERO;
    packed = filled(c, packed, (count * bits + 63) / 64);
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, TRF_OP_UNPACK, count), INPUTS(packed),
                                    .immediate = (uint64_t)bits});
}

trf_vec trf_vec_scatter(trf_circuit *c, const trf_vec *parts, const trf_view *views,
                        size_t part_count, int64_t count) {
    if (part_count == 1 && trf_view_is_identity(views, count))
        return parts[0];
    trf_view *kept_views = malloc(part_count * (sizeof(trf_view) + sizeof(trf_vec)));
    if (!kept_views) {
        (void)trf_fail_memory(c->error);
        return TRF_ZERO;
    }
    trf_vec *kept = (trf_vec *)(kept_views + part_count), result = TRF_ZERO;
    uint32_t used = 0;
    for (size_t i = 0; i < part_count; i++) {
        if (parts[i] == TRF_ZERO)
            continue;
        kept[used] = filled(c, parts[i], trf_view_count(&views[i]));
        kept_views[used++] = trf_view_simplify(&views[i]);
    }
    if (used)
        result = trf_intern(c, (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_SCATTER, count),
                                          .inputs = kept, .input_count = used, .data = kept_views,
                                          .data_bytes = used * sizeof(trf_view)});
    free(kept_views);
    return result;
}

trf_vec trf_vec_contract(trf_circuit *c, trf_vec a, trf_vec b, const trf_contraction *contraction) {
    if (a == TRF_ZERO || b == TRF_ZERO)
        return TRF_ZERO;
    int64_t last_a = contraction->a_offset, last_b = contraction->b_offset;
    for (int i = 0; i < contraction->rank; i++) {
        const struct trf_contraction_axis *axis = &contraction->axes[i];
        last_a += axis->a > 0 ? (axis->size - 1) * axis->a : 0;
        last_b += axis->b > 0 ? (axis->size - 1) * axis->b : 0;
    }
    trf_vec operands[2];
    operands[0] = filled(c, a, last_a + 1);
    operands[1] = filled(c, b, last_b + 1);
    trf_contraction axes = *contraction;
    trf_read_in_place(c, operands, &axes);
    return trf_intern(
        c, (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_CONTRACT, trf_contraction_count(&axes)),
                      INPUTS(operands[0], operands[1]), .data = &axes, .data_bytes = sizeof axes});
}

trf_vec trf_vec_planes(trf_circuit *c, trf_vec words, int64_t count, const uint8_t *positions,
                       int plane_count) {
    if (plane_count > 64)
        trf_record(c->error, TRF_ERROR_INTERNAL, "a comparison is wider than its kernel");
    if (words == TRF_ZERO)
        return TRF_ZERO;
    words = filled(c, words, count);
    return trf_intern(
        c, (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_PLANES, (count + 63) / 64 * plane_count),
                      INPUTS(words), .data = positions, .data_bytes = (size_t)plane_count});
}

trf_vec trf_vec_sum_rows(trf_circuit *c, trf_vec tables, trf_vec bits, trf_lookup_shape shape) {
    if (tables == TRF_ZERO || bits == TRF_ZERO)
        return TRF_ZERO;
    tables = filled(c, tables, shape.tables * shape.rows * shape.columns);
    bits = filled(c, bits, (shape.count * shape.rows + 63) / 64);
    int64_t count = shape.tables * shape.count * shape.columns;
    return trf_intern(c,
                      (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_SUM_ROWS, count),
                                 INPUTS(tables, bits), .data = &shape, .data_bytes = sizeof shape});
}

trf_vec trf_vec_point_deal(trf_circuit *c, trf_vec points, int64_t count, const trf_vec seeds[2],
                           int bits) {
    int64_t words = count * trf_point_words((uint32_t)bits);
    points = filled_in(c, true, points, count); /* so that the keys have their seeds' phase */
    return trf_intern(c,
                      (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_POINT_DEAL, words),
                                 INPUTS(points, seeds[0], seeds[1]), .immediate = (uint64_t)bits});
}

trf_vec trf_vec_point_expand(trf_circuit *c, trf_vec corrections, trf_vec seeds, trf_vec shifts,
                             trf_point_shape shape) {
    shifts = filled(c, shifts, shape.count);
    return trf_intern(
        c,
        (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_POINT_EXPAND, shape.count * shape.rows),
                   INPUTS(corrections, seeds, shifts), .data = &shape, .data_bytes = sizeof shape});
}

trf_vec trf_vec_comparison_deal(trf_circuit *c, trf_vec secrets, const trf_vec seeds[2], int bits) {
    int64_t count = trf_node_of(c, seeds[0])->count / 2;
    secrets = filled_in(c, true, secrets, 3 * count); /* so that the keys have their seeds' phase */
    return trf_intern(c,
                      (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_COMPARISON_DEAL,
                                       count * TRF_COMPARISON_WORDS(bits)),
                                 INPUTS(secrets, seeds[0], seeds[1]), .immediate = (uint64_t)bits});
}

trf_vec trf_vec_comparison_walk(trf_circuit *c, trf_vec keys, trf_vec seeds, trf_vec points,
                                trf_walk_shape shape) {
    int64_t count = shape.count * shape.each;
    points = filled(c, points, count);
    return trf_intern(c, (trf_node){LOCAL(TRF_NODE_KERNEL, TRF_KERNEL_COMPARISON_WALK, 2 * count),
                                    INPUTS(keys, seeds, points), .data = &shape,
                                    .data_bytes = sizeof shape});
}

void trf_vec_hasten(trf_circuit *c, trf_vec *arrays, int count) {
    int32_t round = 0;
    for (int i = 0; i < count; i++) {
        const trf_node *node = trf_node_of(c, arrays[i]);
        if (!node->setup && node->round > round)
            round = node->round;
    }
    for (int i = 0; i < count; i++) {
        const trf_node *node = trf_node_of(c, arrays[i]);
        trf_node copy = {LOCAL(TRF_NODE_ELEMENT, TRF_OP_COPY, node->count), INPUTS(arrays[i]),
                         .urgent = !node->setup, .round = node->setup ? 0 : round};
        copy.setup = false;
        if (node->count)
            arrays[i] = trf_intern(c, copy);
    }
}

/* `send` gives the message's sender, holder, `in_round` and least round. */
static trf_vec transfer(trf_circuit *c, trf_vec v, int64_t count, int bits, trf_node send) {
    int from = send.sender, to = __builtin_ctz(send.holders);
    trf_parties holders = trf_node_of(c, v)->holders;
    trf_vec own = trf_vec_low(c, v, bits);
    if (holders & TRF_PARTY(to))
        return own;
    if (!(holders & TRF_PARTY(from)))
        trf_record(c->error, TRF_ERROR_INTERNAL, "a protocol sends a value that its sender lacks");
    size_t before = c->nodes.count;
    trf_message m;
    m.pack = trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, TRF_OP_PACK, count), INPUTS(v),
                                      .immediate = (uint64_t)bits});
    send.kind = TRF_NODE_SEND;
    send.setup = true;
    send.count = (count * bits + 63) / 64;
    send.immediate = (uint64_t)(count * bits + 7) / 8;
    send.inputs = bits < 64 ? &m.pack : &v;
    send.input_count = 1;
    m.send = trf_intern(c, send);
    m.unpack = trf_vec_unpack(c, m.send, count, bits);
    m.either = trf_intern(c, (trf_node){.kind = TRF_NODE_EITHER,
                                        .setup = true,
                                        .count = count,
                                        .holders = (uint8_t)(holders | TRF_PARTY(to)),
                                        INPUTS(own, bits < 64 ? m.unpack : m.send)});
    if ((size_t)m.either >= before)
        (void)TRF_PUSH(c->error, c->messages, m);
    return m.either;
}

static trf_node message(int from, int to, bool in_round) {
    return (trf_node){
        .holders = (uint8_t)TRF_PARTY(to), .sender = (uint8_t)from, .in_round = in_round};
}

trf_vec trf_vec_send(trf_circuit *c, trf_vec v, int64_t count, int bits, int from, int to,
                     bool in_round) {
    return transfer(c, v, count, bits, message(from, to, in_round));
}

trf_vec trf_vec_send_beside(trf_circuit *c, trf_vec v, int64_t count, int bits, int from, int to,
                            trf_vec other) {
    trf_node send = message(from, to, true);
    if (trf_node_of(c, other)->setup == trf_node_of(c, v)->setup)
        send.round = trf_node_of(c, other)->round;
    return transfer(c, v, count, bits, send);
}

/* `node` gives the kind, op, holders, count and slot. */
static void add_result(trf_circuit *c, trf_node node, trf_vec v) {
    v = filled(c, v, node.count);
    /* A result may be a parameter's old value, which the commits are about to overwrite. */
    if (trf_node_of(c, v)->kind == TRF_NODE_STATE)
        v = trf_intern(c, (trf_node){LOCAL(TRF_NODE_ELEMENT, TRF_OP_COPY, node.count), INPUTS(v)});
    node.setup = c->setup;
    node.inputs = &v;
    node.input_count = 1;
    trf_intern(c, node);
}

void trf_vec_save(trf_circuit *c, trf_result_kind kind, trf_vec v, int64_t count,
                  trf_parties parties, uint64_t slot) {
    trf_node node = {TRF_NODE_SAVE, kind, (uint8_t)parties, .count = count, .immediate = slot};
    add_result(c, node, v);
}

void trf_vec_commit(trf_circuit *c, trf_vec v, int64_t count, trf_parties parties, uint64_t slot) {
    trf_node node = {TRF_NODE_COMMIT, 0, (uint8_t)parties, .count = count, .immediate = slot};
    add_result(c, node, v);
}
