#include "device/cpu/chain.h"

enum {
    MAX_VALUES = 3 * TRF_MAX_CHAIN, /* two operands and a result an instruction */
    MAX_MOVES = 5 * TRF_MAX_CHAIN,
    MAX_STAGES = 2 * TRF_MAX_CHAIN,
    MAX_REGISTERS = TRF_MAX_CHAIN + 2,
    BANDS_START = MAX_REGISTERS * TRF_TILE, /* in words of scratch */
    BAND_ROWS = 16,
};

_Static_assert(sizeof(uint64_t) * BANDS_START <= TRF_SCRATCH_BYTES, "registers fit");
_Static_assert(BANDS_START <= UINT16_MAX, "a register's place fits its field");

/* A result or an input. A result gets a register only when it must leave the accumulator. */
typedef struct value {
    trf_chain_operand where;
    bool placed;
    int uses; /* still to come */
} value;

typedef struct compiler {
    value values[MAX_VALUES], *held;
    struct operands {
        value *dst, *a, *b;
    } operands[TRF_MAX_CHAIN];
    trf_move moves[MAX_MOVES];
    trf_chain_stage stages[MAX_STAGES];
    uint32_t vacant[MAX_REGISTERS], register_count;
    size_t value_count, move_count, stage_count, vacant_count;
    int64_t band_words;
    int32_t slice_mask;
    trf_arena *arena;
} compiler;

static bool is_pure(trf_opcode op) {
    return op <= TRF_OP_ROTL;
}

static bool commutes(trf_opcode op) {
    return op >= TRF_OP_ADD && op <= TRF_OP_XOR && op != TRF_OP_SUB;
}

static value *new_value(compiler *c, const uint64_t *memory, bool scalar) {
    value *made = &c->values[c->value_count++];
    *made = (value){.where = {.memory = memory, .index_mask = scalar ? 0 : -1, .scalar = scalar},
                    .placed = memory};
    return made;
}

static value *new_array(compiler *c, const trf_slot *slot) {
    value *made = new_value(c, slot->memory, false);
    if (slot->sliced)
        made->where.index_mask = c->slice_mask;
    return made;
}

/* What `slot` holds before instruction `index`. */
static value *read_slot(compiler *c, const trf_chain *chain, uint32_t index, const trf_slot *slot) {
    static const uint64_t unset = 0;
    if (slot->kind == TRF_SLOT_CONSTANT)
        return new_value(c, &slot->constant, true);
    bool in_memory = slot->kind == TRF_SLOT_MEMORY;
    while (index--) {
        const trf_slot *dst = &chain->instructions[index].dst;
        if (dst->kind == slot->kind &&
            (in_memory ? dst->memory == slot->memory : dst->number == slot->number))
            return c->operands[index].dst;
    }
    return in_memory ? new_array(c, slot) : new_value(c, &unset, true);
}

/* A slice or a single word needs no gathering. */
static bool reads_in_place(const trf_instruction *in) {
    return in->op == TRF_OP_GATHER && in->view->rank == 1 &&
           (in->view->axes[0].stride == 0 || in->view->axes[0].stride == 1);
}

static void name_values(compiler *c, const trf_chain *chain) {
    for (uint32_t i = 0; i < chain->length; i++) {
        const trf_instruction *in = &chain->instructions[i];
        bool renames = reads_in_place(in);
        value *a = renames ? new_value(c, in->memory + in->view->offset, !in->view->axes[0].stride)
                           : read_slot(c, chain, i, &in->a);
        value *b = read_slot(c, chain, i, &in->b), *dst;
        if (in->dst.kind == TRF_SLOT_MEMORY)
            dst = new_array(c, &in->dst);
        else
            dst = renames ? a : new_value(c, NULL, false);
        c->operands[i] = (struct operands){dst, a, b};
        if (dst != a) {
            a->uses++;
            b->uses++;
        }
    }
}

/* The register freed last is the likeliest to be in L1. */
static void place(compiler *c, value *v) {
    if (!v->placed)
        v->where.place =
            c->vacant_count ? c->vacant[--c->vacant_count] : TRF_TILE * c->register_count++;
    v->placed = true;
}

static void vacate_if_dead(compiler *c, value *v) {
    if (!v->uses && v->placed && !v->where.memory) {
        c->vacant[c->vacant_count++] = v->where.place;
        v->placed = false;
    }
}

static void use(compiler *c, value *v) {
    v->uses--;
    vacate_if_dead(c, v);
}

static void emit(compiler *c, uint32_t code, const value *v) {
    c->moves[c->move_count++] = (trf_move){v->where.memory, v->where.index_mask, v->where.place,
                                           code + (v->where.scalar ? TRF_MOVE_SCALAR : 0)};
}

/* Stores the accumulator unless it is needed just `spare` more times. */
static void save_held(compiler *c, int spare) {
    if (c->held && !c->held->placed && c->held->uses > spare) {
        place(c, c->held);
        emit(c, TRF_MOVE_STORE, c->held);
    }
}

static void compile_pure(compiler *c, trf_opcode op, struct operands o) {
    uint32_t code = op;
    if (o.b == c->held && o.a != c->held && (commutes(op) || op == TRF_OP_SUB)) {
        o = (struct operands){o.dst, o.b, o.a};
        code = op == TRF_OP_SUB ? TRF_MOVE_SUBTRACT_FROM : code;
    }
    save_held(c, o.a == c->held);
    if (o.a != c->held)
        emit(c, TRF_OP_COPY, o.a);
    if (op != TRF_OP_COPY)
        emit(c, code, o.b);
    use(c, o.a);
    use(c, o.b);
    c->held = o.dst;
    if (o.dst->placed)
        emit(c, TRF_MOVE_STORE, o.dst);
}

static bool end_run(compiler *c) {
    save_held(c, 0);
    c->held = NULL;
    if (!c->move_count)
        return true;
    c->moves[c->move_count++] = (trf_move){.code = TRF_MOVE_STOP};
    const trf_move *moves = trf_arena_copy(c->arena, c->moves, c->move_count, sizeof *moves);
    c->stages[c->stage_count++] = (trf_chain_stage){.moves = moves};
    c->move_count = 0;
    return moves;
}

static void reserve_band(compiler *c, trf_chain_stage *stage) {
    int64_t tiles = trf_divide_up(BAND_ROWS * stage->walk->columns, TRF_TILE);
    int64_t start = BANDS_START + c->band_words;
    if (start + tiles * TRF_TILE > TRF_SCRATCH_BYTES / (int64_t)sizeof(uint64_t))
        return;
    stage->band_place = (int32_t)start;
    stage->band_tiles = (int32_t)tiles;
    c->band_words += tiles * TRF_TILE;
}

static bool compile_other(compiler *c, const trf_instruction *in, struct operands o) {
    value spread = {.uses = 1};
    bool reads_a = in->op == TRF_OP_TAKE || in->op == TRF_OP_BITSUM || in->op == TRF_OP_PACK;
    if (reads_a && o.a->where.scalar) {
        compile_pure(c, TRF_OP_COPY, (struct operands){&spread, o.a, o.b});
        o.a = &spread;
    }
    if (!end_run(c))
        return false;
    trf_walk *walk = NULL;
    if (in->op == TRF_OP_GATHER) {
        walk = trf_arena_alloc(c->arena, 1, sizeof *walk);
        if (!walk || !trf_walk_prepare(c->arena, in->view, walk))
            return false;
    }
    use(c, o.a);
    place(c, o.dst);
    c->stages[c->stage_count++] =
        (trf_chain_stage){.instruction = in,
                          .walk = walk,
                          .dst = o.dst->where,
                          .a = o.a->where,
                          .packed_mask = in->memory_sliced ? c->slice_mask : -1};
    if (walk && trf_walk_transposes(walk))
        reserve_band(c, &c->stages[c->stage_count - 1]);
    vacate_if_dead(c, o.dst);
    return true;
}

const trf_chain_code *trf_chain_code_compile(trf_arena *arena, const trf_chain *chain,
                                             int64_t slice) {
    compiler c = {.arena = arena, .slice_mask = (int32_t)(slice - 1)};
    double cycles = 1;
    name_values(&c, chain);
    for (uint32_t i = 0; i < chain->length; i++) {
        const trf_instruction *in = &chain->instructions[i];
        struct operands o = c.operands[i];
        if (o.dst == o.a)
            continue;
        bool copies = reads_in_place(in);
        if (is_pure(in->op) || copies)
            compile_pure(&c, copies ? TRF_OP_COPY : in->op, o);
        else if (!compile_other(&c, in, o))
            return NULL;
        cycles += is_pure(in->op) ? 0.25 : 1.5;
    }
    if (!end_run(&c))
        return NULL;
    trf_chain_code program = {trf_arena_copy(arena, c.stages, c.stage_count, sizeof *c.stages),
                              c.stage_count, cycles};
    return program.stages ? trf_arena_copy(arena, &program, 1, sizeof program) : NULL;
}
