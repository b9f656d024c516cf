/* Which of a job's sources are cut into batches, and of what size. */
#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "graph/node.h"
#include "job/inference.h"
#include "job/output.h"
#include "job/source.h"

/* The job's graph as trf_choose_batch wants it: only the rows are secret. */
static trf_status build_for_rows(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    trf_job *job = user;
    trf_tensor **inputs = trf_arena_alloc(&graph->arena, job->source_count, sizeof(trf_tensor *));
    trf_shape *shapes = trf_arena_alloc(&graph->arena, job->source_count, sizeof *shapes);
    if (!inputs || !shapes)
        return trf_fail_memory(error);
    for (size_t i = 0; i < job->source_count; i++) {
        const trf_row_source *source = &job->sources[i];
        bool cut = job->compiled->batches.cut[i];
        shapes[i] = cut ? trf_with_rows(source->shape, rows) : source->shape;
        inputs[i] = trf_source_stand_in(source, graph, cut ? rows : 0);
    }
    trf_tensor **results = trf_inference_build(
        job, graph, inputs,
        TRF_IMPORT_OPTIONS(.weight = trf_weights_as_public, .input_shapes = shapes,
                           .output_shapes = job->compiled->output_shapes));
    for (size_t i = 0; results && i < job->output_count; i++)
        trf_output(results[i], job->outputs[i].name, TRF_PARTY(1));
    return trf_pass_on(trf_graph_error(graph), error);
}

/* The first dimension that the model declares for a source: -1 if it is open, 0 for a scalar
 * or a constant. */
static int64_t declared_rows(const trf_row_source *source) {
    if (source->shape.rank == 0 || source->constant)
        return 0;
    return source->wanted.shape.rank < 0 ? -1 : source->wanted.shape.dims[0];
}

static const char *wrong_rows(trf_job *job, const trf_row_source *source) {
    return trf_job_text(job, "'%s' must have the shape %s, but its data has the shape %s",
                        source->wanted.name, trf_shape_text(source->wanted.shape).text,
                        trf_shape_text(source->shape).text);
}

/* For data that is several of the batches that the model fixes for `leader`. */
static trf_status cut_fixed(trf_job *job, const trf_row_source *leader) {
    trf_batches *batches = &job->compiled->batches;
    batches->rows = trf_rows(leader->shape);
    batches->size = declared_rows(leader);
    if (batches->rows < batches->size)
        return trf_job_refuse(job, "%s", wrong_rows(job, leader));
    for (size_t i = 0; i < job->source_count; i++) {
        const trf_row_source *source = &job->sources[i];
        int64_t rows = trf_rows(source->shape), declared = declared_rows(source);
        batches->cut[i] = rows == batches->rows && (declared < 0 || declared == batches->size);
        if (!batches->cut[i] && declared > 0 && (declared == batches->size || declared != rows))
            return trf_job_refuse(job, "'%s' has %" PRId64 " rows of data, but '%s' has %" PRId64,
                                  leader->wanted.name, batches->rows, source->wanted.name, rows);
    }
    if (trf_choose_batch(build_for_rows, job, batches->rows, true, &batches->size, &job->error))
        return trf_explain(&job->error, "%s, which is not a whole number of batches",
                           wrong_rows(job, leader));
    return TRF_OK;
}

/* Smaller batches, of which each worker gets as many, if the model can be cut so. */
static trf_status even_out(trf_job *job) {
    trf_batches *batches = &job->compiled->batches;
    int workers = job->party->worker_count;
    int64_t each = trf_divide_up(trf_divide_up(batches->rows, batches->size), workers);
    int64_t size = trf_divide_up(batches->rows, each * workers);
    if (size == batches->size)
        return TRF_OK;
    trf_error problem = {0};
    if (trf_choose_batch(build_for_rows, job, batches->rows, false, &size, &problem) == TRF_OK)
        batches->size = size;
    return problem.status == TRF_ERROR_MEMORY ? trf_pass_on(&problem, &job->error) : TRF_OK;
}

/* For a model that takes any number of rows for `leader`. */
static trf_status cut_open(trf_job *job, const trf_row_source *leader) {
    trf_batches *batches = &job->compiled->batches;
    batches->rows = trf_rows(leader->shape);
    batches->size = job->inference->options.batch;
    for (size_t i = 0; i < job->source_count; i++)
        batches->cut[i] =
            declared_rows(&job->sources[i]) < 0 && trf_rows(job->sources[i].shape) == batches->rows;
    if (trf_choose_batch(build_for_rows, job, batches->rows, false, &batches->size, &job->error))
        return trf_explain(&job->error, "%s cannot cut '%s'",
                           job->inference->options.batch ? "--batch" : "the job",
                           leader->wanted.name);
    return job->party->worker_count > 1 && !job->inference->options.batch ? even_out(job) : TRF_OK;
}

trf_status trf_choose_batches(trf_job *job) {
    const trf_row_source *fixed = NULL, *open = NULL;
    for (size_t i = job->source_count; i-- > 0;) {
        const trf_row_source *source = &job->sources[i];
        int64_t declared = declared_rows(source);
        if (trf_shape_is_empty(source->shape)) /* it follows the others */
            continue;
        if (declared < 0)
            open = source;
        else if (declared > 0 && declared != trf_rows(source->shape))
            fixed = source;
    }
    trf_batches *batches = &job->compiled->batches;
    *batches = (trf_batches){.rows = 1, .size = 1, .cut = batches->cut};
    if (fixed)
        TRF_TRY(cut_fixed(job, fixed));
    else if (open)
        TRF_TRY(cut_open(job, open));
    else if (job->source_count)
        batches->rows = batches->size = trf_most(trf_rows(job->sources[0].shape), 1);
    if ((fixed || !open) && job->inference->options.batch &&
        job->inference->options.batch != batches->size)
        return trf_job_refuse(job, "--batch: this model takes only batches of %" PRId64 " rows",
                              batches->size);
    batches->count = trf_divide_up(batches->rows, batches->size);
    if (batches->count == 1) {
        *batches = (trf_batches){.count = 1, .cut = batches->cut};
        memset(batches->cut, 0, job->source_count * sizeof *batches->cut);
    }
    return TRF_OK;
}
