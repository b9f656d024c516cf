/* The graph, the circuit and the layouts exist, and are counted. The steps are bound only at the
 * setup, so they are estimated, from what they take on the CPU. */
#include "runtime/host_memory.h"

#include "base/integers.h"
#include "device/cpu/product.h"
#include "plan/wire_order.h"

enum {
    /* For each node, while the parties are laid out: the schedule's four timelines, and the arrays
     * of the pass that is under way. */
    SCHEDULE_BYTES = 4 * (sizeof(int32_t) + sizeof(trf_vec)) + 1,
    PASS_BYTES = 16,

    /* Averages, with what arenas and lists have to spare. */
    ACTION_BYTES = 160,
    KERNEL_LIST_BYTES = 400,
    JOB_BYTES = 160,
    CODE_BYTES = 64,     /* the moves and stages of one instruction */
    LONGEST_TABLE = 256, /* positions, in the walk of a gather or a scatter */
};

#define LIST_BYTES(list) ((int64_t)((list).capacity * sizeof *(list).items))

static int64_t graph_bytes(const trf_graph *graph) {
    return (int64_t)graph->arena.bytes + LIST_BYTES(graph->tensors) + LIST_BYTES(graph->named) +
           LIST_BYTES(graph->sinks) + LIST_BYTES(graph->layers);
}

static int64_t circuit_bytes(const trf_circuit *c) {
    return (int64_t)c->arena.bytes + LIST_BYTES(c->nodes) + LIST_BYTES(c->messages);
}

static int64_t layout_bytes(const trf_layout *layout) {
    size_t places = layout->places ? layout->circuit->nodes.count : 0;
    return (int64_t)(places * sizeof *layout->places) + LIST_BYTES(layout->sequence) +
           LIST_BYTES(layout->steps);
}

/* A party keeps a copy of what it is fed, and of what it computes from that. A weight that it
 * computes is dropped before the next, and is made from operands of about its size. */
static int64_t port_bytes(const trf_plan *plan, int party) {
    int64_t kept = 0, largest_weight = 0;
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        if (!plan->party->plain && !(port->parties & TRF_PARTY(party)))
            continue;
        int64_t bytes = 8 * (int64_t)trf_port_words(port);
        if (trf_port_is_result(port))
            kept += port->words || !plan->party->device->host_visible ? bytes : 0;
        else if (port->kind != TRF_PORT_KNOWN || !trf_port_enters_at_setup(port))
            kept += bytes;
        else if (!port->tensor->source)
            largest_weight = trf_most(largest_weight, bytes);
    }
    return kept + 2 * largest_weight;
}

/* Only a view with short rows gets a table, which this cannot tell cheaply; about half do. */
static int64_t walk_bytes(const trf_view *view) {
    return view->rank > 1 ? trf_least(trf_view_count(view), LONGEST_TABLE) * 8 / 2 : 0;
}

static int64_t bound_node_bytes(const trf_layout *layout, const trf_step *step,
                                const trf_node *node) {
    const trf_view *views = node->data;
    int64_t bytes = 0;
    if (node->kind == TRF_NODE_SEND) {
        int64_t strips =
            step->count > 1 ? trf_divide_up(trf_step_elements(layout, step), TRF_STRIP) : 1;
        bytes = (int64_t)sizeof(trf_passage) + strips * (int64_t)sizeof(trf_piece);
    } else if (node->kind == TRF_NODE_ELEMENT) {
        bytes = (int64_t)sizeof(trf_instruction) + CODE_BYTES +
                (node->op == TRF_OP_GATHER ? walk_bytes(views) : 0);
    } else if (node->kind == TRF_NODE_KERNEL && node->op == TRF_KERNEL_CONTRACT) {
        bytes = sizeof(trf_product);
    } else if (node->kind == TRF_NODE_KERNEL && node->op == TRF_KERNEL_SCATTER) {
        for (uint32_t i = 0; i < node->input_count; i++)
            bytes += CODE_BYTES + walk_bytes(&views[i]);
    }
    return bytes;
}

static int64_t bound_step_bytes(const trf_layout *layout, const trf_step *step) {
    bool is_kernel = step->kind == TRF_NODE_ELEMENT || step->kind == TRF_NODE_KERNEL;
    int64_t bytes = is_kernel ? sizeof(trf_kernel) + JOB_BYTES : 0;
    for (size_t at = 0; at < step->count; at++)
        bytes += bound_node_bytes(layout, step,
                                  trf_node_of(layout->circuit, trf_step_nodes(layout, step)[at]));
    return bytes;
}

static int64_t bound_phase_bytes(const trf_layout *layout, size_t first, size_t end) {
    int64_t bytes = 0;
    for (size_t at = first; at < end; at++)
        bytes += bound_step_bytes(layout, &layout->steps.items[at]);
    for (size_t at = first; at < end; at = trf_action_end(layout, at, end)) {
        trf_action_kind kind = trf_action_kind_of(layout, &layout->steps.items[at]);
        bool has_kernels = kind == TRF_ACTION_KERNELS || kind == TRF_ACTION_STREAM;
        bytes += ACTION_BYTES + (has_kernels ? KERNEL_LIST_BYTES : 0);
    }
    return bytes;
}

/* The setup's steps are freed before a run's are bound. */
static int64_t bound_bytes(const trf_layout *layout) {
    return trf_most(bound_phase_bytes(layout, 0, layout->setup_steps),
                    bound_phase_bytes(layout, layout->setup_steps, layout->steps.count));
}

uint64_t trf_host_memory(const trf_plan *plan, const trf_layout *layouts, int count) {
    int64_t always =
        graph_bytes(plan->graph) + circuit_bytes(&plan->circuit) + LIST_BYTES(plan->ports);
    int64_t compiling = (int64_t)plan->circuit.nodes.count * (SCHEDULE_BYTES + PASS_BYTES),
            running = 0;
    for (int party = 0; party < count; party++) {
        const trf_layout *layout = &layouts[party];
        compiling += layout_bytes(layout);
        running =
            trf_most(running, layout_bytes(layout) + bound_bytes(layout) + port_bytes(plan, party));
    }
    return (uint64_t)(always + trf_most(compiling, running));
}
