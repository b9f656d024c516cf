/* Cutting the data into batches, where that cannot change the result.
 *
 * A first dimension need not count independent rows: a model may take a softmax down it, or treat
 * it as time. So the model is first built with only the rows secret. If it keeps its rows apart,
 * then every tensor that depends on them has a part for each row. */
#include <inttypes.h>

#include "cli/inference.h"

/* By default, a batch's largest tensor has about this many elements. */
#define BATCH_ELEMENTS (1 << 21)

typedef struct survey {
    bool built;
    bool fewer;      /* some tensor has no part for each row: it combines them */
    bool pairs;      /* some tensor has a part for each pair of rows */
    bool elsewhere;  /* some tensor does not have the rows in its first dimension */
    int64_t largest; /* elements a row */
} survey;

static trf_tensor *public_weight(void *user, trf_graph *graph, const trf_model_value *stored) {
    (void)user;
    return trf_input_kind(graph, stored->name, stored->shape, TRF_PUBLIC, stored->kind);
}

static void survey_graph(trf_graph *graph, int64_t rows, survey *found) {
    trf_graph_decompose(graph);
    size_t count = trf_graph_list(graph, NULL, 0);
    trf_tensor **tensors = cli_alloc(count, sizeof *tensors);
    trf_graph_list(graph, tensors, count);
    found->built = trf_graph_error(graph)->status == TRF_OK;
    for (size_t i = 0; found->built && i < count; i++) {
        trf_shape shape = trf_tensor_shape(tensors[i]);
        int64_t elements = trf_shape_count(shape);
        found->pairs |= elements % rows == 0 && elements / rows % rows == 0;
        if (!trf_tensor_is_secret(tensors[i]))
            continue;
        found->fewer |= elements % rows != 0;
        found->elsewhere |= cli_rows(shape) % rows != 0;
        if (elements / rows > found->largest)
            found->largest = elements / rows;
    }
}

static survey survey_model(const cli_inference *job, int64_t rows) {
    survey found = {.largest = 1};
    cli_kept *mark = cli_mark();
    trf_error ignored = {0}; /* building the real graph reports what is wrong with the model */
    trf_graph *graph;
    if (CLI_KEEP(graph = trf_graph_new(), trf_graph_free, &ignored) != TRF_OK)
        return found;
    trf_tensor **inputs = cli_alloc(job->source_count, sizeof *inputs);
    for (size_t i = 0; i < job->source_count; i++) {
        const cli_source *source = &job->sources[i];
        bool cut = job->batches.cut[i];
        inputs[i] = trf_input_kind(graph, source->wanted.name,
                                   cut ? cli_with_rows(source->shape, rows) : source->shape,
                                   cut ? TRF_PARTY(1) : TRF_PUBLIC, source->wanted.kind);
    }
    trf_tensor **results = cli_alloc(job->sink_count, sizeof *results);
    if (cli_inference_build(job, graph, inputs, TRF_IMPORT_OPTIONS(.weight = public_weight),
                            results, &ignored) == TRF_OK) {
        for (size_t i = 0; i < job->sink_count; i++) {
            found.fewer |= cli_rows(trf_tensor_shape(results[i])) != rows;
            trf_output(results[i], job->sinks[i].name, TRF_PARTY(1));
        }
        survey_graph(graph, rows, &found);
    }
    cli_unwind(mark);
    return found;
}

/* The first dimension that the model declares for a source: -1 if it is open, 0 for a scalar. */
static int64_t declared_rows(const cli_source *source) {
    if (source->shape.rank == 0)
        return 0;
    return source->wanted.shape.rank < 0 ? -1 : source->wanted.shape.dims[0];
}

static trf_status wrong_rows(const cli_source *source, const char *reason, trf_error *error) {
    return cli_refuse(error, "'%s' must have the shape %s, but its data has the shape %s%s",
                      source->wanted.name, trf_shape_text(source->wanted.shape).text,
                      trf_shape_text(source->shape).text, reason);
}

/* For data that is several of the batches that the model fixes for `leader`. */
static trf_status cut_fixed(cli_inference *job, const cli_source *leader, trf_error *error) {
    cli_batches *batches = &job->batches;
    batches->rows = cli_rows(leader->shape);
    batches->size = declared_rows(leader);
    if (batches->rows < batches->size)
        return wrong_rows(leader, "", error);
    for (size_t i = 0; i < job->source_count; i++) {
        const cli_source *source = &job->sources[i];
        int64_t rows = cli_rows(source->shape), declared = declared_rows(source);
        batches->cut[i] = rows == batches->rows && (declared < 0 || declared == batches->size);
        if (!batches->cut[i] && declared > 0 && (declared == batches->size || declared != rows))
            return cli_refuse(error, "'%s' has %" PRId64 " rows of data, but '%s' has %" PRId64,
                              leader->wanted.name, batches->rows, source->wanted.name, rows);
    }
    if (batches->rows % batches->size) {
        survey found = survey_model(job, batches->size);
        if (!found.built || found.fewer || found.elsewhere)
            return wrong_rows(leader, ", which is not a whole number of batches", error);
    }
    return TRF_OK;
}

/* For a model that takes any number of rows for `leader`. */
static trf_status cut_open(cli_inference *job, const cli_source *leader, trf_error *error) {
    cli_batches *batches = &job->batches;
    int64_t rows = cli_rows(leader->shape), asked = job->spec->batch;
    batches->rows = batches->size = rows;
    if (rows == 1 || asked >= rows)
        return TRF_OK;
    for (size_t i = 0; i < job->source_count; i++)
        batches->cut[i] =
            declared_rows(&job->sources[i]) < 0 && cli_rows(job->sources[i].shape) == rows;

    /* Two primes, since one may happen to divide another of the model's dimensions. */
    survey one = survey_model(job, 11), other = survey_model(job, 13);
    bool mixes = one.fewer || other.fewer || (one.pairs && other.pairs);
    if (asked && mixes)
        return cli_refuse(error,
                          "--batch would change the result: the model combines the rows of "
                          "'%s'",
                          leader->wanted.name);
    if (asked) {
        batches->size = asked;
    } else if (one.built && other.built && !mixes) {
        int64_t most = one.largest < BATCH_ELEMENTS ? BATCH_ELEMENTS / one.largest : 1;
        int64_t count = (rows + most - 1) / most;
        batches->size = (rows + count - 1) / count;
    }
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
