/* Holding each column of a raw part to what the job's plan does with it. */
#include <inttypes.h>
#include <math.h>

#include "formats/array_reader.h"
#include "graph/ports.h"
#include "job/cells.h"
#include "job/named_table.h"
#include "runtime/plan.h"

/* ---- What the plan does with each column ---- */

/* The use of the column that a part has at `place` in its source's order. */
static trf_column_use *use_at(const trf_row_part *part, int64_t place) {
    if (part->table)
        return &part->table->whole.uses[part->table_column];
    return &part->uses[part->column_order ? part->column_order[place] : place];
}

static trf_status add_encoder(trf_job *job, trf_column_use *use, const trf_tensor *node) {
    if (use->encoders && use->encoders->node == node)
        return TRF_OK;
    struct trf_column_encoder *encoder;
    TRF_JOB_ALLOCATE(job, encoder, 1);
    *encoder = (struct trf_column_encoder){node, use->encoders};
    use->encoders = encoder;
    return TRF_OK;
}

/* With an `encoder`, `needs` are the cells that it reads. Without, they are the whole plan's. */
static trf_status learn_part(trf_job *job, const trf_row_part *part, const trf_tensor *input,
                             const trf_cell_needs *needs, const trf_tensor *encoder) {
    const uint8_t *masks = trf_needs_of(needs, input);
    int64_t columns = trf_row_size(part->shape);
    for (int64_t at = 0; at < (masks ? input->count : columns); at++) {
        unsigned mask = masks ? masks[at] : TRF_CELL_SHARED;
        if (mask && encoder)
            TRF_TRY(add_encoder(job, use_at(part, at % columns), encoder));
        else if (mask)
            use_at(part, at % columns)->needs |= mask;
    }
    return TRF_OK;
}

static trf_status learn(trf_job *job, const trf_graph *graph, const trf_cell_needs *needs,
                        const trf_tensor *encoder) {
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (const trf_row_part *part = s->parts; part < s->parts + s->part_count; part++) {
            bool raw = part->held && (part->uses || part->table);
            const trf_tensor *input = raw ? trf_find_named(graph, part->input, false) : NULL;
            if (input)
                TRF_TRY(learn_part(job, part, input, needs, encoder));
        }
    return TRF_OK;
}

static trf_status learn_uses(trf_job *job, const trf_plan *plan) {
    const trf_graph *graph = plan->graph;
    trf_status status = learn(job, graph, &plan->needs, NULL);
    for (size_t id = 0; status == TRF_OK && id < graph->tensors.count; id++) {
        const trf_tensor *node = graph->tensors.items[id];
        if (node->op != &trf_category_op || !trf_needs_of(&plan->needs, node))
            continue;
        trf_cell_needs read = {0};
        status = trf_find_needs_of(node, &plan->needs, &read, &job->error);
        if (status == TRF_OK)
            status = learn(job, graph, &read, node);
        trf_arena_free(&read.arena);
    }
    return status;
}

/* ---- One cell ---- */

/* A mark for a gap is filled in before it reaches the column's other encoders. */
static trf_unseen unseen_of(const trf_column_use *use, double value) {
    trf_unseen worst = TRF_UNSEEN_USUAL;
    for (const struct trf_column_encoder *e = use->encoders; e; e = e->next) {
        trf_unseen unseen = trf_unseen_of(e->node);
        bool listed = trf_lists_category(e->node, value);
        if (listed && unseen == TRF_UNSEEN_USUAL)
            return TRF_UNSEEN_USUAL;
        if (!listed && unseen > worst && !trf_lists_category(e->node, trunc(value)))
            worst = unseen;
    }
    return worst;
}

static const char *problem_with(trf_column_use *use, double value, double limit) {
    if (!use->needs)
        return NULL;
    if (isnan(value))
        return use->needs & TRF_CELL_NO_GAP ? "is a gap (NaN), which the model does not fill there"
                                            : NULL;
    if (use->wanted->kind == TRF_BIT && value != 0 && value != 1)
        return "is neither 0 nor 1";
    if (use->wanted->kind == TRF_INTEGER && value != floor(value))
        return "is not a whole number";
    if (use->needs & TRF_CELL_IN_RANGE && fabs(value) > limit)
        return isinf(value) ? "is infinite"
                            : "is out of range: the limit is 2^(60 - 2 * --precision), and by "
                              "default 2^24. Lower --precision, or make the model from that "
                              "column in larger units";
    double wide_limit = limit < TRF_HIGH_UNIT ? limit : limit * TRF_HIGH_UNIT;
    if (use->needs & TRF_CELL_PARTS_IN_RANGE && fabs(value) > wide_limit)
        return isinf(value) ? "is infinite"
                            : "is out of range: at the default --precision, the limit is 2^40";
    trf_unseen unseen = unseen_of(use, value);
    use->has_unseen |= unseen == TRF_UNSEEN_WARNED;
    return unseen == TRF_UNSEEN_REFUSED ? "is a category that the model has not seen, and refuses"
                                        : NULL;
}

/* ---- One part ---- */

typedef struct fault {
    const char *problem;
    int64_t row;
    size_t column;
} fault;

typedef struct fault_search {
    trf_column_use *uses;
    int64_t columns;
    double limit;
    fault earliest;
} fault_search;

static trf_status find_fault(void *user, const double *values, int64_t first, int64_t count) {
    fault_search *s = user;
    for (int64_t at = 0; at < count; at++) {
        const char *problem = problem_with(&s->uses[at % s->columns], values[at], s->limit);
        if (problem && !s->earliest.problem)
            s->earliest = (fault){problem, (first + at) / s->columns, (size_t)(at % s->columns)};
    }
    return TRF_OK;
}

static trf_status refuse(trf_job *job, const trf_row_part *part, fault found) {
    if (part->reader && trf_reader_is_csv(part->reader))
        return trf_reader_refuse_cell(part->reader, found.row, found.column, found.problem,
                                      &job->error);
    return trf_fail(&job->error, TRF_ERROR_RANGE, "%s: row %" PRId64 ", column %s %s", part->label,
                    found.row, trf_part_column_label(job, part, found.column), found.problem);
}

static trf_status check_part(trf_job *job, const trf_row_part *part) {
    if (!part->held || !part->uses || trf_shape_is_empty(part->shape))
        return TRF_OK;
    trf_row_part stored = *part;
    stored.column_order = NULL;
    fault_search search = {part->uses, trf_row_size(part->shape),
                           .limit = ldexp(1, 60 - 2 * job->party->options.precision)};
    TRF_TRY(trf_part_scan(job, &stored, find_fault, &search));
    if (search.earliest.problem)
        return refuse(job, part, search.earliest);
    for (size_t i = 0; i < (size_t)trf_row_size(part->shape); i++)
        if (part->uses[i].has_unseen)
            trf_part_warn(job, part,
                          trf_job_text(job,
                                       "%s: its column %s has categories that the model has not "
                                       "seen, which count as none of those that it has",
                                       part->label, trf_part_column_label(job, part, i)));
    return TRF_OK;
}

trf_status trf_cells_check(trf_job *job, const trf_plan *plan) {
    TRF_TRY(learn_uses(job, plan));
    for (size_t i = 0; i < job->named_table_count; i++)
        TRF_TRY(check_part(job, &job->named_tables[i].whole));
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++)
            TRF_TRY(check_part(job, &s->parts[i]));
    return TRF_OK;
}
