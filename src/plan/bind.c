#include "plan/bind.h"

#include "plan/wire_order.h"

uint64_t *trf_bind_address(const trf_binding *binding, trf_vec v) {
    const trf_node *node = trf_node_of(binding->layout->circuit, v);
    const trf_place *place = &binding->layout->places[v];
    if (node->kind == TRF_NODE_STATE)
        return binding->states[node->immediate];
    if (place->region == TRF_REGION_STATE)
        return binding->states[place->offset];
    return (place->region == TRF_REGION_KEPT ? binding->kept : binding->scratch) + place->offset;
}

static uint64_t *input_address(const trf_binding *binding, trf_vec v, uint32_t i) {
    return trf_bind_address(binding, trf_layout_input(binding->layout, v, i));
}

trf_span trf_bind_message(const trf_binding *binding, trf_vec v, int64_t first, int64_t end) {
    const trf_layout *layout = binding->layout;
    int64_t bits = trf_message_bits(layout->circuit, trf_node_of(layout->circuit, v));
    trf_vec array = trf_inputs_read(layout, v) ? trf_layout_input(layout, v, 0) : v;
    int64_t at = layout->places[array].sliced ? first % layout->sliced_length : first;
    return (trf_span){trf_bind_address(binding, array) + at / 64 * bits,
                      (size_t)((end - first) * bits + 7) / 8};
}

/* A chain's registers while its instructions are written from the last to the first: a value takes
 * a register at its last use and frees it where it is made. */
typedef struct registers {
    trf_vec holds[TRF_MAX_CHAIN]; /* TRF_ZERO if free */
    uint32_t count;
} registers;

static trf_slot slot_of(const trf_binding *binding, registers *r, trf_vec v) {
    const trf_node *node = trf_node_of(binding->layout->circuit, v);
    if (node->kind == TRF_NODE_WORD)
        return (trf_slot){TRF_SLOT_CONSTANT, .constant = node->immediate};
    if (node->kind == TRF_NODE_STATE || binding->layout->places[v].region != TRF_REGION_NONE)
        return (trf_slot){TRF_SLOT_MEMORY, binding->layout->places[v].sliced,
                          .memory = trf_bind_address(binding, v)};
    uint32_t number = r->count;
    for (uint32_t i = r->count; i-- > 0;) {
        if (r->holds[i] == v)
            return (trf_slot){TRF_SLOT_REGISTER, .number = i};
        if (r->holds[i] == TRF_ZERO)
            number = i;
    }
    r->count += number == r->count;
    r->holds[number] = v;
    return (trf_slot){TRF_SLOT_REGISTER, .number = number};
}

/* A party's keys are numbered by the peer that shares them, and by itself for any other. */
static uint32_t key_of(trf_parties holders, int party) {
    trf_parties others = holders & ~TRF_PARTY(party);
    return (uint32_t)(__builtin_popcount(others) == 1 ? __builtin_ctz(others) : party);
}

static trf_instruction instruction_of(const trf_binding *binding, registers *r, trf_vec v) {
    const trf_node *node = trf_node_of(binding->layout->circuit, v);
    trf_instruction instruction = {
        .op = (trf_opcode)node->op, .dst = slot_of(binding, r, v), .immediate = node->immediate};
    if (instruction.dst.kind == TRF_SLOT_REGISTER)
        r->holds[instruction.dst.number] = TRF_ZERO;
    for (uint32_t i = 0; i < node->input_count; i++) {
        trf_slot slot = slot_of(binding, r, trf_layout_input(binding->layout, v, i));
        if (trf_node_streams(node, i)) {
            *(i ? &instruction.b : &instruction.a) = slot;
        } else {
            instruction.memory = slot.memory;
            instruction.memory_sliced = slot.sliced;
        }
    }
    if (node->op == TRF_OP_MUL && instruction.b.kind == TRF_SLOT_CONSTANT &&
        __builtin_popcountll(instruction.b.constant) == 1) {
        instruction.op = TRF_OP_SHL; /* few processors multiply words as fast */
        instruction.b.constant = (uint64_t)__builtin_ctzll(instruction.b.constant);
    }
    if (node->op == TRF_OP_GATHER)
        instruction.view = node->data;
    if (node->op == TRF_OP_RANDOM) {
        instruction.key = key_of(node->holders, binding->layout->party);
        instruction.immediate = node->stream;
    }
    return instruction;
}

static trf_status bind_chain(const trf_binding *binding, const trf_step *step, trf_arena *arena,
                             trf_chain *chain) {
    const trf_vec *nodes = binding->layout->sequence.items + step->first;
    trf_instruction *instructions = trf_arena_alloc(arena, step->count, sizeof *instructions);
    if (!instructions)
        return TRF_ERROR_MEMORY;
    registers r = {0};
    for (size_t i = step->count; i-- > 0;)
        instructions[i] = instruction_of(binding, &r, nodes[i]);
    *chain = (trf_chain){trf_node_of(binding->layout->circuit, nodes[0])->count,
                         (uint32_t)step->count, r.count, instructions};
    return TRF_OK;
}

static trf_status bind_scatter(const trf_binding *binding, trf_vec v, trf_arena *arena,
                               trf_scatter *scatter) {
    const trf_node *node = trf_node_of(binding->layout->circuit, v);
    struct trf_scatter_part *parts = trf_arena_alloc(arena, node->input_count, sizeof *parts);
    if (!parts)
        return TRF_ERROR_MEMORY;
    for (uint32_t i = 0; i < node->input_count; i++)
        parts[i] = (struct trf_scatter_part){input_address(binding, v, i),
                                             (const trf_view *)node->data + i};
    *scatter = (trf_scatter){trf_bind_address(binding, v), node->count, node->input_count, parts};
    return TRF_OK;
}

trf_status trf_bind_kernel(const trf_binding *binding, const trf_step *step, trf_arena *arena,
                           trf_kernel *kernel) {
    const trf_layout *layout = binding->layout;
    trf_vec v = layout->sequence.items[step->first];
    const trf_node *node = trf_node_of(layout->circuit, v);
    kernel->kind = step->kind == TRF_NODE_ELEMENT ? TRF_KERNEL_CHAIN : node->op;
    if (kernel->kind == TRF_KERNEL_CHAIN)
        return bind_chain(binding, step, arena, &kernel->chain);
    if (kernel->kind == TRF_KERNEL_SCATTER)
        return bind_scatter(binding, v, arena, &kernel->scatter);

    uint64_t *out = trf_bind_address(binding, v), *in[3] = {0};
    for (uint32_t i = 0; i < node->input_count; i++)
        in[i] = input_address(binding, v, i);
    int64_t count = trf_node_of(layout->circuit, node->inputs[0])->count;
    uint32_t bits = (uint32_t)node->immediate;
    const trf_point_shape *point = node->data;
    const trf_walk_shape *walk = node->data;
    switch (kernel->kind) {
    case TRF_KERNEL_CONTRACT:
        kernel->contract = (trf_contract){out, in[0], in[1], node->data, bits};
        break;
    case TRF_KERNEL_PLANES:
        kernel->planes = (trf_planes){out, in[0], count, (uint32_t)node->data_bytes, node->data};
        break;
    case TRF_KERNEL_SUM_ROWS:
        kernel->sum_rows = (trf_sum_rows){out, in[0], in[1], *(const trf_lookup_shape *)node->data};
        break;
    case TRF_KERNEL_POINT_DEAL:
        kernel->point_deal = (trf_point_deal){out, in[0], {in[1], in[2]}, count, bits};
        break;
    case TRF_KERNEL_POINT_EXPAND:
        kernel->point_expand = (trf_point_expand){out,
                                                  in[0],
                                                  in[1],
                                                  in[2],
                                                  point->count,
                                                  point->rows,
                                                  (uint32_t)point->bits,
                                                  (uint32_t)point->side};
        break;
    case TRF_KERNEL_COMPARISON_DEAL:
        kernel->comparison_deal =
            (trf_comparison_deal){out, in[0], {in[1], in[2]}, count / 3, bits};
        break;
    default:
        kernel->comparison_walk = (trf_comparison_walk){out,
                                                        in[0],
                                                        in[1],
                                                        in[2],
                                                        walk->count,
                                                        walk->each,
                                                        (uint32_t)walk->bits,
                                                        (uint32_t)walk->side};
    }
    return TRF_OK;
}
