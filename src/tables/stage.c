#include "tables/stage.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/report.h"

/* One of a stage's inputs or outputs. */
typedef struct port {
    enum { TAKE, TAKE_ONCE, TAKE_ROWS, INPUT, KEEP, ADD, KEEP_ROWS, REVEAL } use;
    const char *name;
    int64_t count;
    trf_parties parties;
    trf_stash *stash;
    double *values;
    /* A run's shares wait here until its stretch can no longer be undone. A batch that passes the
     * end of its stash is filled up here. */
    trf_stash room;
} port;

struct trf_table_stage {
    trf_job *job;
    trf_graph *graph;
    trf_rounding rounding;
    trf_plan *plan;
    trf_arena arena;
    TRF_LIST(port) ports;
    int64_t first_row;
    uint64_t overflow[2];
};

trf_table_stage *trf_stage_new(trf_job *job, const char *name) {
    trf_table_stage *stage = trf_arena_alloc(&job->arena, 1, sizeof *stage);
    if (!stage || !TRF_PUSH(&job->error, job->table_job->stages, stage))
        return NULL;
    *stage = (trf_table_stage){.job = job, .graph = trf_graph_new(), .arena.error = &job->error};
    if (!stage->graph) {
        (void)trf_fail_memory(&job->error);
        return NULL;
    }
    stage->rounding = job->party->options.rounding;
    stage->graph->ordinary_formats = true;
    trf_graph_layer(stage->graph, name);
    return stage;
}

trf_graph *trf_stage_graph(trf_table_stage *stage) {
    return stage ? stage->graph : NULL;
}

void trf_stage_allow_wider_formats(trf_table_stage *stage) {
    if (stage)
        stage->graph->ordinary_formats = false;
}

void trf_stage_round_exactly(trf_table_stage *stage) {
    if (stage)
        stage->rounding = TRF_ROUNDING_EXACT;
}

/* ---- Building ---- */

/* NULL if the job has failed. */
static port *add_port(trf_table_stage *stage, port p, trf_shape shape) {
    if (!stage || stage->job->error.status)
        return NULL;
    p.name = trf_text(&stage->arena, "#%zu", stage->ports.count);
    p.count = trf_shape_count(shape);
    if (!TRF_PUSH(&stage->job->error, stage->ports, p))
        return NULL;
    return &stage->ports.items[stage->ports.count - 1];
}

static trf_tensor *take(trf_table_stage *stage, port wanted, trf_shape shape) {
    const port *p = add_port(stage, wanted, shape);
    if (!p)
        return NULL;
    trf_kind kind = p->stash->kind;
    return trf_input_shared(stage->graph, p->name, shape, kind,
                            kind == TRF_REAL ? TRF_DEFAULT_PRECISION : 0, p->use == TAKE_ONCE);
}

trf_tensor *trf_stage_take(trf_table_stage *stage, const trf_stash *stash) {
    return take(stage, (port){TAKE, .stash = (trf_stash *)stash}, stash->shape);
}

trf_tensor *trf_stage_take_rows(trf_table_stage *stage, const trf_stash *stash, int64_t rows) {
    return take(stage, (port){TAKE_ROWS, .stash = (trf_stash *)stash},
                trf_with_rows(stash->shape, rows));
}

trf_tensor *trf_stage_take_once(trf_table_stage *stage, const trf_stash *stash) {
    return take(stage, (port){TAKE_ONCE, .stash = (trf_stash *)stash}, stash->shape);
}

trf_tensor *trf_stage_input(trf_table_stage *stage, trf_shape shape, trf_parties owner,
                            trf_kind kind, const double *values) {
    const port *p =
        add_port(stage, (port){INPUT, .parties = owner, .values = (double *)values}, shape);
    return p ? trf_input_kind(stage->graph, p->name, shape, owner, kind) : NULL;
}

static void hand_out(trf_table_stage *stage, port wanted, trf_tensor *x) {
    const port *p = x ? add_port(stage, wanted, x->shape) : NULL;
    if (!p || (!p->stash->words[0] && trf_stash_new(stage->job, x->shape, x->kind, p->stash)))
        return;
    trf_shape shape = p->stash->shape;
    bool fits = p->use == KEEP_ROWS ? trf_row_size(x->shape) == trf_row_size(shape)
                                    : x->count == trf_shape_count(shape);
    if (!fits || (x->kind == TRF_REAL) != (p->stash->kind == TRF_REAL))
        trf_refuse(x->graph, "a tensor %s does not fit its stash", trf_shape_text(x->shape).text);
    trf_output_shared(x, p->name);
}

void trf_stage_keep(trf_table_stage *stage, trf_tensor *x, trf_stash *stash) {
    hand_out(stage, (port){KEEP, .stash = stash}, x);
}

void trf_stage_add(trf_table_stage *stage, trf_tensor *x, trf_stash *stash) {
    hand_out(stage, (port){ADD, .stash = stash}, x);
}

void trf_stage_keep_rows(trf_table_stage *stage, trf_tensor *x, trf_stash *stash) {
    hand_out(stage, (port){KEEP_ROWS, .stash = stash}, x);
}

const double *trf_stage_reveal(trf_table_stage *stage, trf_tensor *x, trf_parties to) {
    port *p = x && to ? add_port(stage, (port){REVEAL, .parties = to}, x->shape) : NULL;
    if (!p)
        return NULL;
    trf_output(x, p->name, to);
    if (to & stage->job->session->owns)
        p->values = trf_arena_alloc(&stage->job->arena, (size_t)p->count, sizeof(double));
    return p->values;
}

/* ---- Running ---- */

static trf_status make_room(trf_table_stage *stage, port *p) {
    for (int i = 0; i < 2 && !p->room.words[i]; i++)
        p->room.words[i] = trf_arena_alloc(&stage->arena, (size_t)p->count, sizeof(uint64_t));
    return stage->job->error.status;
}

/* Where a port's elements start in its stash, and how many of them lie in it. */
static int64_t start_of(const trf_table_stage *stage, const port *p) {
    bool by_rows = p->use == TAKE_ROWS || p->use == KEEP_ROWS;
    return by_rows ? stage->first_row * trf_row_size(p->stash->shape) : 0;
}

static int64_t count_inside(const trf_table_stage *stage, const port *p) {
    return trf_least(p->count, trf_shape_count(p->stash->shape) - start_of(stage, p));
}

static trf_status feed_shares(trf_table_stage *stage, port *p) {
    int64_t start = start_of(stage, p), inside = count_inside(stage, p);
    const trf_stash *from = p->stash;
    if (inside < p->count) {
        TRF_TRY(make_room(stage, p));
        trf_stash_clear(&p->room, inside, p->count - inside);
        trf_stash_copy(&p->room, 0, from, start, inside);
        from = &p->room;
        start = 0;
    }
    return trf_feed_shares(stage->plan, p->name, from->words[0] + start, from->words[1] + start,
                           (size_t)p->count);
}

static trf_status feed(trf_table_stage *stage, port *p) {
    if (p->use == TAKE || p->use == TAKE_ROWS)
        return feed_shares(stage, p);
    if (p->use == INPUT && p->parties & stage->job->session->owns)
        return trf_feed(stage->plan, p->name, TRF_F64, p->values, (size_t)p->count);
    return TRF_OK;
}

static bool is_kept(const port *p) {
    return p->use == KEEP || p->use == ADD || p->use == KEEP_ROWS;
}

/* An overflow is only noted, so that the peers see the same whatever the values. */
static trf_status hold(trf_table_stage *stage, port *p) {
    if (is_kept(p)) {
        TRF_TRY(make_room(stage, p));
        return trf_read_shares(stage->plan, p->name, p->room.words[0], p->room.words[1],
                               (size_t)p->count, NULL);
    }
    if (p->use != REVEAL || !p->values)
        return TRF_OK;
    trf_status status = trf_read(stage->plan, p->name, TRF_F64, p->values, (size_t)p->count);
    stage->job->table_job->overflowed |= status == TRF_ERROR_RANGE;
    return status == TRF_ERROR_RANGE ? TRF_OK : status;
}

static trf_status run_once(trf_job *job, void *user) {
    trf_table_stage *stage = user;
    for (size_t i = 0; i < stage->ports.count; i++)
        TRF_TRY(feed(stage, &stage->ports.items[i]));
    TRF_TRY(trf_overflow_relay_feed(stage->plan, job->table_job->overflow));
    TRF_TRY(trf_meter_run(job, stage->plan));
    for (size_t i = 0; i < stage->ports.count; i++)
        TRF_TRY(hold(stage, &stage->ports.items[i]));
    return trf_overflow_read(stage->plan, stage->overflow);
}

static void store(const trf_table_stage *stage, const port *p) {
    if (p->use != ADD) {
        trf_stash_copy(p->stash, start_of(stage, p), &p->room, 0, count_inside(stage, p));
        return;
    }
    for (int i = 0; i < 2; i++)
        for (int64_t at = 0; at < p->count; at++)
            p->stash->words[i][at] += p->room.words[i][at];
}

static trf_status feed_setup(trf_job *job, trf_plan *plan) {
    trf_table_stage **stage = job->table_job->stages.items;
    while ((*stage)->plan != plan)
        stage++;
    for (size_t i = 0; i < (*stage)->ports.count; i++)
        if ((*stage)->ports.items[i].use == TAKE_ONCE)
            TRF_TRY(feed_shares(*stage, &(*stage)->ports.items[i]));
    return TRF_OK;
}

static trf_status set_up(trf_table_stage *stage) {
    trf_graph *graph = stage->graph;
    stage->graph = NULL;
    trf_overflow_relay(graph);
    trf_options *options = &stage->job->party->options;
    trf_rounding usual = options->rounding;
    options->rounding = stage->rounding;
    trf_status status = trf_job_compile(stage->job, graph, &stage->plan);
    options->rounding = usual;
    TRF_TRY(status);
    return trf_meter_setup(stage->job, stage->plan, feed_setup);
}

trf_status trf_stage_run(trf_table_stage *stage, int64_t first_row) {
    if (!stage)
        return TRF_ERROR_MEMORY;
    if (stage->graph)
        TRF_TRY(set_up(stage));
    stage->first_row = first_row;
    TRF_TRY(trf_stretch_run(stage->job, (trf_stretch){.work = run_once, .user = stage}));
    for (size_t i = 0; i < stage->ports.count; i++)
        if (is_kept(&stage->ports.items[i]))
            store(stage, &stage->ports.items[i]);
    memcpy(stage->job->table_job->overflow, stage->overflow, sizeof stage->overflow);
    return TRF_OK;
}

/* The report takes its costs from the job's list, in place of the meter's. */
static void leave_meter(const trf_table_stage *stage) {
    trf_job *job = stage->job;
    for (size_t i = 0; stage->plan && i < job->meter.plans.count; i++) {
        struct trf_metered_plan *metered = &job->meter.plans.items[i];
        if (metered->plan != stage->plan)
            continue;
        if (!job->table_job->layers)
            job->table_job->layers = json_array();
        trf_report_layers(job, job->table_job->layers, stage->plan, metered->runs);
        metered->plan = NULL;
    }
}

void trf_stage_end(trf_table_stage *stage) {
    if (!stage)
        return;
    leave_meter(stage);
    trf_graph_free(stage->graph);
    trf_plan_free(stage->plan);
    free(stage->ports.items);
    trf_arena_free(&stage->arena);
    *stage = (trf_table_stage){.job = stage->job};
}

trf_status trf_stage_finish(trf_table_stage *stage) {
    trf_status status = trf_stage_run(stage, 0);
    trf_stage_end(stage);
    return status;
}

int64_t trf_batch_rows(int64_t rows, int64_t row_cells, int64_t most_cells) {
    return trf_divide_up(rows, trf_divide_up(rows * row_cells, most_cells));
}
