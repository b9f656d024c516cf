#include "plan/timeline.h"

#include <stdlib.h>

#include "base/error.h"

trf_status trf_timeline_open(trf_timeline *line, const trf_circuit *circuit, trf_error *error) {
    *line = (trf_timeline){.circuit = circuit,
                           .time = calloc(circuit->nodes.count, sizeof *line->time),
                           .order = calloc(circuit->nodes.count, sizeof *line->order)};
    return line->time && line->order ? TRF_OK : trf_fail_memory(error);
}

void trf_timeline_free(trf_timeline *line) {
    free(line->time);
    free(line->order);
    *line = (trf_timeline){0};
}

void trf_timeline_add(trf_timeline *line, trf_vec v, int32_t time) {
    line->time[v] = time;
    line->order[line->count++] = v;
}

/* Of the nodes of one time, those that may have to wait for a peer come after the local work. */
static int turn_of(const trf_node *node) {
    switch (node->kind) {
    case TRF_NODE_TABLE: return 0;
    case TRF_NODE_LOAD: return 1;
    case TRF_NODE_ELEMENT: return 2;
    case TRF_NODE_KERNEL: return 3;
    case TRF_NODE_SEND: return 4;
    case TRF_NODE_SAVE: return 5;
    default: return 6;
    }
}

static int compare_nodes(const void *a, const void *b, void *timeline) {
    const trf_timeline *line = timeline;
    trf_vec u = *(const trf_vec *)a, v = *(const trf_vec *)b;
    if (line->time[u] != line->time[v])
        return line->time[u] - line->time[v];
    const trf_node *x = trf_node_of(line->circuit, u), *y = trf_node_of(line->circuit, v);
    if (x->kind != y->kind)
        return turn_of(x) - turn_of(y);
    if (x->kind == TRF_NODE_ELEMENT && x->count != y->count)
        return x->count < y->count ? -1 : 1;
    return u - v;
}

void trf_timeline_sort(trf_timeline *line) {
    qsort_r(line->order, line->count, sizeof *line->order, compare_nodes, line);
}
