/* The circuit is written anew, node by node and in the same order, on which the privacy checker's
 * rules depend. A node that is the same for all copies, as those of the setup are, is shared: it
 * stays as it is, and is repeated where a stack of it is needed. */
#include "plan/stack.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/integers.h"

/* Copy k reads `source` through `view`, from k * stride words further on. */
typedef struct selection {
    trf_vec source;
    int64_t stride;
    trf_view view;
} selection;

/* What has become of a node of the one-copy circuit. */
typedef struct image {
    bool varies;           /* from copy to copy */
    bool meets_stacks;     /* a node that varies reads it */
    bool is_dealt;         /* it holds the secrets of comparison keys */
    trf_vec shared;        /* unless it varies */
    trf_vec stack;         /* if it varies or meets stacks */
    trf_vec by_word;       /* if it is dealt: [word of a secret][copy][key] */
    const selection *from; /* if the stack only reorders a kernel's result */
} image;

typedef struct stacker {
    trf_circuit *c;
    int64_t copies;
    const trf_node *old; /* the one-copy circuit's nodes */
    image *images;
    const trf_node *node; /* the one that is being written */
} stacker;

/* ---- Adding nodes ---- */

static void *kept(stacker *s, const void *data, size_t bytes) {
    return trf_arena_copy(&s->c->arena, data, bytes, 1);
}

static trf_vec append(stacker *s, trf_node node) {
    trf_circuit *c = s->c;
    if (c->nodes.count == TRF_MAX_CIRCUIT_NODES)
        trf_record(c->error, TRF_ERROR_INPUT, "the plan has more than %d steps",
                   TRF_MAX_CIRCUIT_NODES);
    node.inputs = kept(s, node.inputs, node.input_count * sizeof *node.inputs);
    if (c->error->status || !TRF_PUSH(c->error, c->nodes, node))
        return TRF_ZERO;
    return (trf_vec)c->nodes.count - 1;
}

/* Local work that the one-copy circuit did not have. Its data are copied. */
static trf_vec add_work(stacker *s, trf_node node) {
    node.holders = TRF_PUBLIC;
    for (uint32_t i = 0; i < node.input_count; i++)
        node.holders &= trf_node_of(s->c, node.inputs[i])->holders;
    node.origin = s->node->origin;
    node.layer = s->node->layer;
    node.data = kept(s, node.data, node.data_bytes);
    return append(s, node);
}

static trf_vec word(stacker *s, uint64_t value) {
    return add_work(s, (trf_node){TRF_NODE_WORD, .setup = true, .immediate = value});
}

static trf_vec combine(stacker *s, trf_opcode op, trf_vec a, trf_vec b) {
    int64_t count = trf_most(trf_node_of(s->c, a)->count, trf_node_of(s->c, b)->count);
    return add_work(s, (trf_node){TRF_NODE_ELEMENT, op, .count = count, .input_count = 2,
                                  .inputs = (const trf_vec[]){a, b}});
}

static trf_vec gather(stacker *s, trf_vec source, trf_view view) {
    if (trf_view_is_identity(&view, trf_node_of(s->c, source)->count))
        return source;
    view = trf_view_simplify(&view);
    return add_work(s, (trf_node){TRF_NODE_ELEMENT, TRF_OP_GATHER, .count = trf_view_count(&view),
                                  .input_count = 1, .inputs = &source, .data = &view,
                                  .data_bytes = sizeof view});
}

static trf_vec scatter(stacker *s, const trf_vec *parts, const trf_view *views, size_t part_count,
                       int64_t count) {
    return add_work(s, (trf_node){TRF_NODE_KERNEL, TRF_KERNEL_SCATTER, .count = count,
                                  .input_count = (uint32_t)part_count, .inputs = parts,
                                  .data = views, .data_bytes = part_count * sizeof *views});
}

/* ---- Views ---- */

static trf_view first_words(int64_t count) {
    return (trf_view){1, 0, {{count, 1}}};
}

/* The view with the copies as its first axis. It must have room for that. */
static trf_view for_each_copy(const stacker *s, const trf_view *view, int64_t stride) {
    trf_view all = {1, view->offset, {{s->copies, stride}}};
    for (int i = 0; i < view->rank; i++)
        trf_view_add(&all, view->axes[i].size, view->axes[i].stride);
    return trf_view_simplify(&all);
}

static trf_vec select_all(stacker *s, selection from) {
    return gather(s, from.source, for_each_copy(s, &from.view, from.stride));
}

/* The stack of a kernel's result that lies as [part][copy][`each` words]. */
static trf_vec from_parts(stacker *s, trf_vec result, int64_t each) {
    trf_view view = {2, 0, {{s->node->count / each, s->copies * each}, {each, 1}}};
    selection from = {result, each, view};
    s->images[s->node - s->old].from = kept(s, &from, sizeof from);
    return select_all(s, from);
}

/* ---- Operands ---- */

static const image *image_of_input(const stacker *s, uint32_t i) {
    return &s->images[s->node->inputs[i]];
}

static int64_t length_of_input(const stacker *s, uint32_t i) {
    return s->old[s->node->inputs[i]].count;
}

/* The stack of the first `count` words of input i. A constant stands for that too. */
static trf_vec stacked_input(stacker *s, uint32_t i, int64_t count) {
    trf_vec stack = image_of_input(s, i)->stack;
    int64_t length = length_of_input(s, i);
    if (length && length < count)
        trf_record(s->c->error, TRF_ERROR_INTERNAL, "a protocol reads past the end of an array");
    return length > count ? select_all(s, (selection){stack, length, first_words(count)}) : stack;
}

/* Input i for a node that can give each copy the same words, and how far apart the copies lie. */
static trf_vec strided_input(const stacker *s, uint32_t i, int64_t *stride) {
    const image *input = image_of_input(s, i);
    *stride = input->varies ? length_of_input(s, i) : 0;
    return input->varies ? input->stack : input->shared;
}

/* The node itself on other inputs, with a result as long as all the copies'. */
static trf_node longer(const stacker *s, const trf_vec *inputs) {
    trf_node node = *s->node;
    node.count *= s->copies;
    node.inputs = inputs;
    return node;
}

/* For what does not stack: the node once for each copy, on that copy's words. */
static trf_vec one_by_one(stacker *s) {
    const int64_t count = s->node->count;
    size_t copies = (size_t)s->copies;
    trf_vec *inputs = trf_arena_alloc(&s->c->arena, s->node->input_count, sizeof *inputs);
    trf_vec *results = trf_arena_alloc(&s->c->arena, copies, sizeof *results);
    trf_view *places = trf_arena_alloc(&s->c->arena, copies, sizeof *places);
    if (!inputs || !results || !places)
        return TRF_ZERO;
    for (int64_t copy = 0; copy < s->copies; copy++) {
        for (uint32_t i = 0; i < s->node->input_count; i++) {
            int64_t length;
            inputs[i] = strided_input(s, i, &length);
            if (length)
                inputs[i] = gather(s, inputs[i], (trf_view){1, copy * length, {{length, 1}}});
        }
        trf_node node = *s->node;
        node.inputs = inputs;
        results[copy] = append(s, node);
        places[copy] = (trf_view){1, copy * count, {{count, 1}}};
    }
    return scatter(s, results, places, copies, s->copies * count);
}

/* ---- Instructions ---- */

static trf_vec stack_elementwise(stacker *s) {
    trf_vec inputs[2] = {0};
    for (uint32_t i = 0; i < s->node->input_count; i++)
        inputs[i] = stacked_input(s, i, s->node->count);
    return append(s, longer(s, inputs));
}

/* A slice of a reordered result is read from where the kernel left it. */
static trf_vec stack_gather(stacker *s) {
    const trf_view *view = s->node->data;
    const selection *below = image_of_input(s, 0)->from;
    trf_view both;
    if (below && trf_view_slice(&below->view, view, &both))
        return select_all(s, (selection){below->source, below->stride, both});
    if (view->rank == TRF_MAX_AXES)
        return one_by_one(s);
    return select_all(s, (selection){image_of_input(s, 0)->stack, length_of_input(s, 0), *view});
}

/* TAKE and BITSUM, from a table that the copies share. */
static trf_vec stack_table_read(stacker *s) {
    if (image_of_input(s, 1)->varies)
        return one_by_one(s);
    const trf_vec inputs[] = {stacked_input(s, 0, s->node->count), image_of_input(s, 1)->shared};
    return append(s, longer(s, inputs));
}

/* min(a, last) for unsigned words, where `last` is below 2^63. */
static trf_vec at_most(stacker *s, trf_vec a, uint64_t last) {
    trf_vec room = combine(s, TRF_OP_SUB, word(s, last), a);
    trf_vec beyond = combine(s, TRF_OP_SAR, combine(s, TRF_OP_OR, room, a), word(s, 63));
    return combine(s, TRF_OP_ADD, a, combine(s, TRF_OP_AND, room, beyond));
}

/* The kernel only keeps a position within the whole stack, so it is first kept within its copy. */
static trf_vec stack_take(stacker *s) {
    if (!image_of_input(s, 1)->varies)
        return stack_table_read(s);
    const int64_t count = s->node->count, length = length_of_input(s, 1);
    uint64_t *starts = trf_arena_alloc(&s->c->arena, (size_t)s->copies, sizeof *starts);
    if (!starts)
        return TRF_ZERO;
    for (int64_t copy = 0; copy < s->copies; copy++)
        starts[copy] = (uint64_t)(copy * length);
    trf_vec table =
        add_work(s, (trf_node){TRF_NODE_TABLE, .setup = true, .count = s->copies, .data = starts,
                               .data_bytes = (size_t)s->copies * sizeof *starts});
    trf_vec positions = stacked_input(s, 0, count);
    const trf_node *given = trf_node_of(s->c, positions);
    uint64_t last = s->node->immediate - 1;
    if (given->kind == TRF_NODE_WORD)
        positions = word(s, given->immediate < last ? given->immediate : last);
    else
        positions = at_most(s, positions, last);
    trf_vec start = select_all(s, (selection){table, 1, {1, 0, {{count, 0}}}});
    const trf_vec inputs[] = {combine(s, TRF_OP_ADD, positions, start),
                              image_of_input(s, 1)->stack};
    trf_node node = longer(s, inputs);
    node.immediate = (uint64_t)(s->copies * length);
    return append(s, node);
}

/* ---- Packed bits ---- */

/* The stack of the first `count` bits of each copy's input i, with a word for each. */
static trf_vec unpacked_bits(stacker *s, uint32_t i, int64_t count) {
    int64_t bits = 64 * length_of_input(s, i);
    trf_vec all = add_work(s, (trf_node){TRF_NODE_ELEMENT, TRF_OP_UNPACK, .count = s->copies * bits,
                                         .immediate = 1, .input_count = 1,
                                         .inputs = &image_of_input(s, i)->stack});
    return select_all(s, (selection){all, bits, first_words(count)});
}

/* A message packs the copies' elements with no gaps. In any other stack, a copy has whole words. */
static trf_vec stack_unpack(stacker *s) {
    if (s->old[s->node->inputs[0]].kind == TRF_NODE_SEND)
        return append(s, longer(s, &image_of_input(s, 0)->stack));
    return s->node->immediate == 1 ? unpacked_bits(s, 0, s->node->count) : one_by_one(s);
}

static trf_vec stack_send(stacker *s) {
    trf_node send = longer(s, &image_of_input(s, 0)->stack);
    const trf_node *payload = trf_node_of(s->c, send.inputs[0]);
    send.count = trf_node_words(payload);
    send.immediate = (uint64_t)trf_divide_up(payload->count * trf_node_bits(payload), 8);
    return append(s, send);
}

/* Each copy is filled up with zeros to a whole word of every plane. */
static trf_vec stack_planes(stacker *s) {
    const int64_t count = length_of_input(s, 0), words = trf_divide_up(count, 64);
    trf_vec input = image_of_input(s, 0)->stack;
    if (count % 64) {
        trf_view own = first_words(count), places = for_each_copy(s, &own, 64 * words);
        input = scatter(s, &input, &places, 1, s->copies * 64 * words);
    }
    return from_parts(s, append(s, longer(s, &input)), words);
}

/* ---- Other kernels ---- */

static trf_vec stack_scatter(stacker *s) {
    const uint32_t count = s->node->input_count;
    const trf_view *views = s->node->data;
    trf_vec *parts = trf_arena_alloc(&s->c->arena, count, sizeof *parts);
    trf_view *places = trf_arena_alloc(&s->c->arena, count, sizeof *places);
    if (!parts || !places)
        return TRF_ZERO;
    for (uint32_t i = 0; i < count; i++) {
        if (views[i].rank == TRF_MAX_AXES)
            return one_by_one(s);
        parts[i] = stacked_input(s, i, trf_view_count(&views[i]));
        places[i] = for_each_copy(s, &views[i], s->node->count);
    }
    trf_node node = longer(s, parts);
    node.data = places;
    return append(s, node);
}

/* The copies are more rows where they share an operand, and else a batch. */
static trf_vec stack_contract(stacker *s) {
    const trf_contraction *one = s->node->data;
    trf_contraction all = {1, one->a_offset, one->b_offset, {{s->copies, .c = s->node->count}}};
    const trf_vec inputs[] = {strided_input(s, 0, &all.axes[0].a),
                              strided_input(s, 1, &all.axes[0].b)};
    for (int i = 0; i < one->rank; i++) {
        if (one->axes[i].size == 1)
            continue;
        if (all.rank == TRF_MAX_AXES)
            return one_by_one(s);
        all.axes[all.rank++] = one->axes[i];
    }
    trf_node node = longer(s, inputs);
    node.data = kept(s, &all, sizeof all);
    return append(s, node);
}

/* The kernel wants no gaps between the copies' bits. */
static trf_vec stack_sum_rows(stacker *s) {
    if (image_of_input(s, 0)->varies)
        return one_by_one(s);
    trf_lookup_shape shape = *(const trf_lookup_shape *)s->node->data;
    const int64_t bits = shape.count * shape.rows, each = shape.count * shape.columns;
    trf_vec inputs[] = {image_of_input(s, 0)->shared, image_of_input(s, 1)->stack};
    if (bits != 64 * length_of_input(s, 1))
        inputs[1] =
            add_work(s, (trf_node){TRF_NODE_KERNEL, TRF_KERNEL_PLANES,
                                   .count = trf_divide_up(s->copies * bits, 64), .input_count = 1,
                                   .inputs = (const trf_vec[]){unpacked_bits(s, 1, bits)},
                                   .data = (const uint8_t[]){0}, .data_bytes = 1});
    shape.count *= s->copies;
    trf_node node = longer(s, inputs);
    node.data = kept(s, &shape, sizeof shape);
    return from_parts(s, append(s, node), each);
}

/* Point functions and comparison keys: the copies' keys are just more keys. */
static trf_vec stack_keys(stacker *s) {
    trf_vec inputs[3];
    for (uint32_t i = 0; i < 3; i++)
        inputs[i] = image_of_input(s, i)->stack;
    trf_node node = longer(s, inputs);
    if (node.op == TRF_KERNEL_COMPARISON_DEAL)
        inputs[0] = image_of_input(s, 0)->by_word;
    if (node.op == TRF_KERNEL_POINT_EXPAND) {
        trf_point_shape shape = *(const trf_point_shape *)node.data;
        shape.count *= s->copies;
        node.data = kept(s, &shape, sizeof shape);
    }
    if (node.op != TRF_KERNEL_COMPARISON_WALK)
        return append(s, node);
    trf_walk_shape shape = *(const trf_walk_shape *)node.data;
    shape.count *= s->copies;
    node.data = kept(s, &shape, sizeof shape);
    return from_parts(s, append(s, node), s->node->count / 2);
}

/* ---- The whole circuit ---- */

/* A save of the setup cannot wait for the run to repeat its words. */
static trf_vec stack_save(stacker *s) {
    if (!s->node->setup)
        return stack_elementwise(s);
    trf_vec all =
        select_all(s, (selection){image_of_input(s, 0)->shared, 0, first_words(s->node->count)});
    s->c->nodes.items[all].setup = true;
    return append(s, longer(s, &all));
}

static trf_vec stack_node(stacker *s) {
    if (s->node->kind == TRF_NODE_SEND)
        return stack_send(s);
    if (s->node->kind == TRF_NODE_SAVE)
        return stack_save(s);
    if (s->node->kind == TRF_NODE_KERNEL)
        switch (s->node->op) {
        case TRF_KERNEL_SCATTER: return stack_scatter(s);
        case TRF_KERNEL_CONTRACT: return stack_contract(s);
        case TRF_KERNEL_PLANES: return stack_planes(s);
        case TRF_KERNEL_SUM_ROWS: return stack_sum_rows(s);
        default: return stack_keys(s);
        }
    if (s->node->kind == TRF_NODE_ELEMENT)
        switch (s->node->op) {
        case TRF_OP_GATHER: return stack_gather(s);
        case TRF_OP_TAKE: return stack_take(s);
        case TRF_OP_BITSUM: return stack_table_read(s);
        case TRF_OP_UNPACK: return stack_unpack(s);
        default: break;
        }
    return stack_elementwise(s);
}

/* The nodes that stand for `count` shared ones. */
static trf_vec *shared_nodes(stacker *s, const trf_vec *nodes, size_t count) {
    trf_vec *shared = trf_arena_alloc(&s->c->arena, count, sizeof *shared);
    for (size_t i = 0; shared && i < count; i++)
        shared[i] = s->images[nodes[i]].shared;
    return shared;
}

/* A pad's name is nodes too, by which a later plan finds it. */
static trf_vec share_node(stacker *s) {
    trf_node node = *s->node;
    node.inputs = shared_nodes(s, node.inputs, node.input_count);
    if (trf_node_is_pad(&node))
        node.data = shared_nodes(s, node.data, node.data_bytes / sizeof(trf_vec));
    return s->c->error->status ? TRF_ZERO : append(s, node);
}

/* The stack of a shared node. A fill or a broadcast of the run is made longer, and not stored. */
static trf_vec repeat_node(stacker *s, trf_vec shared) {
    const trf_node *node = s->node;
    const trf_view *view = node->data;
    bool is_element = node->kind == TRF_NODE_ELEMENT;
    if (node->kind == TRF_NODE_WORD)
        return shared;
    if (is_element && node->op == TRF_OP_COPY && !length_of_input(s, 0)) {
        trf_node fill = longer(s, &image_of_input(s, 0)->shared);
        fill.setup = false;
        return append(s, fill);
    }
    if (is_element && node->op == TRF_OP_GATHER && !node->setup && view->rank < TRF_MAX_AXES)
        return select_all(s, (selection){image_of_input(s, 0)->shared, 0, *view});
    return select_all(s, (selection){shared, 0, first_words(node->count)});
}

/* Every form of a node follows it at once, and so is older than any pad that hides it. */
static void write_node(stacker *s, trf_vec v) {
    image *own = &s->images[v];
    s->node = &s->old[v];
    if (own->varies) {
        own->stack = stack_node(s);
    } else {
        own->shared = share_node(s);
        if (own->meets_stacks)
            own->stack = repeat_node(s, own->shared);
    }
    int64_t keys = s->node->count / 3;
    if (own->is_dealt)
        own->by_word =
            gather(s, own->stack, (trf_view){3, 0, {{3, keys}, {s->copies, 3 * keys}, {keys, 1}}});
}

static void find_what_varies(stacker *s, size_t count) {
    for (size_t v = 0; v < count; v++) {
        const trf_node *node = &s->old[v];
        bool is_source = node->kind == TRF_NODE_LOAD || trf_node_is_pad(node);
        bool varies = (is_source && !node->setup) || node->kind == TRF_NODE_SAVE;
        for (uint32_t i = 0; i < node->input_count; i++)
            varies |= s->images[node->inputs[i]].varies;
        for (uint32_t i = 0; i < node->input_count; i++)
            s->images[node->inputs[i]].meets_stacks |= varies;
        if (varies && node->kind == TRF_NODE_KERNEL && node->op == TRF_KERNEL_COMPARISON_DEAL)
            s->images[node->inputs[0]].is_dealt = true;
        s->images[v].varies = varies;
    }
}

static trf_vec successor(const stacker *s, trf_vec v) {
    return s->images[v].varies ? s->images[v].stack : s->images[v].shared;
}

trf_status trf_circuit_stack(trf_circuit *c) {
    size_t count = c->nodes.count;
    trf_node *old = c->nodes.items;
    stacker s = {c, c->copies, old, .images = calloc(count, sizeof *s.images)};
    if (!s.images)
        return trf_fail_memory(c->error);
    c->nodes.items = NULL;
    c->nodes.count = c->nodes.capacity = 0;

    find_what_varies(&s, count);
    for (size_t v = 0; v < count && !c->error->status; v++)
        write_node(&s, (trf_vec)v);
    for (trf_message *m = c->messages.items; m < c->messages.items + c->messages.count; m++)
        *m = (trf_message){successor(&s, m->pack), successor(&s, m->send), successor(&s, m->unpack),
                           successor(&s, m->either)};
    free(s.images);
    free(old);
    return c->error->status;
}
