/* Which of a job's sources are cut into batches, and of what size. */
#include <inttypes.h>

#include "cli/inference.h"
#include "trefoil/batch.h"

static trf_tensor *public_weight(void *user, trf_graph *graph, const trf_model_value *stored) {
    (void)user;
    return trf_input_kind(graph, stored->name, stored->shape, TRF_PUBLIC, stored->kind);
}

/* The job's graph as trf_choose_batch wants it: only the rows are secret. */
static trf_status build_for_rows(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    const cli_inference *job = user;
    cli_kept *mark = cli_mark();
    trf_tensor **inputs = cli_alloc(job->source_count, sizeof *inputs);
    for (size_t i = 0; i < job->source_count; i++) {
        const cli_source *source = &job->sources[i];
        bool cut = job->batches.cut[i];
        inputs[i] = trf_input_kind(graph, source->wanted.name,
                                   cut ? cli_with_rows(source->shape, rows) : source->shape,
                                   cut ? TRF_PARTY(1) : TRF_PUBLIC, source->wanted.kind);
    }
    trf_tensor **results = cli_alloc(job->sink_count, sizeof *results);
    trf_status status = cli_inference_build(
        job, graph, inputs, TRF_IMPORT_OPTIONS(.weight = public_weight), results, error);
    for (size_t i = 0; !status && i < job->sink_count; i++)
        trf_output(results[i], job->sinks[i].name, TRF_PARTY(1));
    cli_unwind(mark);
    return status;
}

/* The first dimension that the model declares for a source: -1 if it is open, 0 for a scalar. */
static int64_t declared_rows(const cli_source *source) {
    if (source->shape.rank == 0)
        return 0;
    return source->wanted.shape.rank < 0 ? -1 : source->wanted.shape.dims[0];
}

static const char *wrong_rows(const cli_source *source) {
    return cli_format("'%s' must have the shape %s, but its data has the shape %s",
                      source->wanted.name, trf_shape_text(source->wanted.shape).text,
                      trf_shape_text(source->shape).text);
}

/* For data that is several of the batches that the model fixes for `leader`. */
static trf_status cut_fixed(cli_inference *job, const cli_source *leader, trf_error *error) {
    cli_batches *batches = &job->batches;
    batches->rows = cli_rows(leader->shape);
    batches->size = declared_rows(leader);
    if (batches->rows < batches->size)
        return cli_refuse(error, "%s", wrong_rows(leader));
    for (size_t i = 0; i < job->source_count; i++) {
        const cli_source *source = &job->sources[i];
        int64_t rows = cli_rows(source->shape), declared = declared_rows(source);
        batches->cut[i] = rows == batches->rows && (declared < 0 || declared == batches->size);
        if (!batches->cut[i] && declared > 0 && (declared == batches->size || declared != rows))
            return cli_refuse(error, "'%s' has %" PRId64 " rows of data, but '%s' has %" PRId64,
                              leader->wanted.name, batches->rows, source->wanted.name, rows);
    }
    if (trf_choose_batch(build_for_rows, job, batches->rows, true, &batches->size, error))
        return cli_explain(error, "%s, which is not a whole number of batches", wrong_rows(leader));
    return TRF_OK;
}

/* For a model that takes any number of rows for `leader`. */
static trf_status cut_open(cli_inference *job, const cli_source *leader, trf_error *error) {
    cli_batches *batches = &job->batches;
    batches->rows = cli_rows(leader->shape);
    batches->size = job->spec->batch;
    for (size_t i = 0; i < job->source_count; i++)
        batches->cut[i] =
            declared_rows(&job->sources[i]) < 0 && cli_rows(job->sources[i].shape) == batches->rows;
    if (trf_choose_batch(build_for_rows, job, batches->rows, false, &batches->size, error))
        return cli_explain(error, "%s cannot cut '%s'", job->spec->batch ? "--batch" : "the job",
                           leader->wanted.name);
    return TRF_OK;
}

trf_status cli_choose_batches(cli_inference *job, trf_error *error) {
    const cli_source *fixed = NULL, *open = NULL;
    for (size_t i = job->source_count; i-- > 0;) {
        const cli_source *source = &job->sources[i];
        int64_t declared = declared_rows(source);
        if (declared < 0)
            open = source;
        else if (declared > 0 && declared != cli_rows(source->shape))
            fixed = source;
    }
    cli_batches *batches = &job->batches;
    size_t flags = job->source_count * sizeof *batches->cut;
    *batches = (cli_batches){.rows = 1, .size = 1, .cut = cli_alloc(flags, 1)};
    if (fixed)
        CLI_TRY(cut_fixed(job, fixed, error));
    else if (open)
        CLI_TRY(cut_open(job, open, error));
    else if (job->source_count)
        batches->rows = batches->size = cli_rows(job->sources[0].shape);
    if ((fixed || !open) && job->spec->batch && job->spec->batch != batches->size)
        return cli_refuse(error, "--batch: this model takes only batches of %" PRId64 " rows",
                          batches->size);
    batches->count = (batches->rows + batches->size - 1) / batches->size;
    if (batches->count == 1)
        *batches = (cli_batches){.count = 1, .cut = cli_alloc(flags, 1)};
    return TRF_OK;
}
