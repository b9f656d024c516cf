/* One step of training as a plan: the model, its labels, the loss and the optimizer. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/training.h"
#include "trefoil/nn.h"

static cli_source *labels_of(const cli_training *job) {
    return &job->sources[job->source_count - 1];
}

/* ---- Batches ---- */

bool cli_training_cuts(const cli_training *job, const cli_source *source) {
    return source->shape.rank > 0 && cli_rows(source->shape) == job->rows;
}

static trf_status choose_batches(cli_training *job) {
    trf_error *error = job->self->error;
    job->rows = cli_rows(labels_of(job)->shape);
    bool any_cut = false;
    for (const cli_source *source = job->sources; source < labels_of(job); source++) {
        int64_t declared = source->wanted.shape.rank > 0 ? source->wanted.shape.dims[0] : -1;
        bool cut = cli_training_cuts(job, source), last = source + 1 == labels_of(job);
        any_cut |= cut;
        if (cut && declared > 0)
            job->piece = declared;
        if (!cut &&
            ((source->shape.rank && declared != cli_rows(source->shape)) || (last && !any_cut)))
            return cli_refuse(error,
                              "'%s' has %" PRId64 " rows of data, but there are %" PRId64
                              " rows of labels",
                              source->wanted.name, cli_rows(source->shape), job->rows);
    }
    int64_t unit = job->piece ? job->piece : 1, used = job->rows / unit * unit;
    int64_t batch = job->spec->batch < used ? job->spec->batch : used;
    if (!used || batch % unit)
        return cli_refuse(error,
                          "the model takes %" PRId64 " rows at a time, so --batch must be a "
                          "multiple of that, and the data must have as many",
                          unit);
    job->epoch_steps = (used + batch - 1) / batch;
    job->sizes[0] = batch;
    job->sizes[1] = used - (job->epoch_steps - 1) * batch;
    return TRF_OK;
}

/* ---- The model ---- */

static trf_status find_prediction(cli_training *job) {
    const trf_model *model = job->model.model;
    const char *wanted = job->spec->prediction, *names = "";
    const trf_model_value *output;
    size_t matches = 0;
    for (size_t i = 0; (output = trf_model_output(model, i)); i++) {
        if (output->kind != TRF_REAL)
            continue;
        names = cli_format("%s%s%s", names, *names ? ", " : "", output->name);
        if (!wanted || strcmp(wanted, output->name) == 0) {
            job->prediction = i;
            matches++;
        }
    }
    if (matches == 1)
        return TRF_OK;
    return cli_refuse(job->self->error,
                      "--prediction must name one of the model's outputs of real numbers: %s",
                      *names ? names : "it has none");
}

trf_status cli_training_find_outputs(cli_training *job) {
    const cli_training_spec *spec = job->spec;
    job->losses = (cli_sink){
        .name = "loss", .dtype = TRF_F64, .files = spec->losses, .remedy = CLI_TRAINING_REMEDY};
    for (size_t i = 0; i < spec->losses.count; i++)
        job->losses.recipients |= spec->losses.items[i].who;
    return find_prediction(job);
}

static trf_tensor *predict_piece(const cli_training *job, trf_graph *graph,
                                 trf_tensor *const *inputs) {
    const trf_model *model = job->model.model;
    trf_parties owner = job->spec->model.file.who;
    trf_tensor **outputs = cli_alloc(cli_model_count(model, trf_model_output), sizeof *outputs);
    if (trf_model_build(model, graph, inputs, outputs,
                        TRF_IMPORT_OPTIONS(.owner = owner, .trainable = true, .training = true)))
        return NULL;
    cli_loss loss = (cli_loss)job->spec->loss.index;
    trf_tensor *output = outputs[job->prediction];
    return loss == CLI_MSE ? output
                           : trf_before_op(output, loss == CLI_BCE ? "sigmoid" : "softmax");
}

/* A model that fixes its number of rows is applied to each piece of the batch. */
static trf_tensor *predict(const cli_training *job, trf_graph *graph, int64_t rows) {
    size_t count = job->source_count - 1, pieces = job->piece ? (size_t)(rows / job->piece) : 1;
    trf_tensor **whole = cli_alloc(count, sizeof *whole), **part = cli_alloc(count, sizeof *part);
    trf_tensor **results = cli_alloc(pieces, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        const cli_source *source = &job->sources[i];
        whole[i] = cli_source_input(
            source, graph, cli_training_cuts(job, source) ? rows : cli_rows(source->shape));
    }
    if (pieces == 1)
        return predict_piece(job, graph, whole);
    for (size_t p = 0; p < pieces; p++) {
        int64_t first = (int64_t)p * job->piece;
        for (size_t i = 0; i < count; i++)
            part[i] = cli_training_cuts(job, &job->sources[i])
                          ? trf_slice(whole[i], 0, first, first + job->piece, 1)
                          : whole[i];
        results[p] = predict_piece(job, graph, part);
    }
    return trf_concat(results, pieces, 0);
}

/* ---- Labels ---- */

/* What is wrong with the labels of one prediction, or NULL. */
static const char *label_problem(const cli_training *job, const double *labels, int64_t width,
                                 int64_t classes) {
    if (labels_of(job)->wanted.kind == TRF_INTEGER)
        return *labels >= 0 && *labels < (double)classes && *labels == floor(*labels)
                   ? NULL
                   : cli_format("a class must be a whole number from 0 to %" PRId64, classes - 1);
    double sum = 0;
    for (int64_t i = 0; i < width; i++) {
        if (labels[i] < 0 || labels[i] > 1)
            return "labels must be between 0 and 1";
        sum += labels[i];
    }
    bool sums = job->spec->loss.index == CLI_BCE || fabs(sum - 1) <= 1e-3;
    return sums ? NULL : "the labels of the classes must add up to 1";
}

/* A bad label must stop the job now, and not when its batch comes up. */
static trf_status check_labels(const cli_training *job, int64_t classes) {
    const cli_source *labels = labels_of(job);
    int64_t size = cli_row_size(labels->shape);
    int64_t width =
        job->spec->loss.index == CLI_BCE || labels->wanted.kind != TRF_REAL ? 1 : classes;
    double *values = cli_alloc((size_t)size, sizeof *values);
    for (const cli_part *part = labels->parts; part < labels->parts + labels->part_count; part++)
        for (int64_t row = 0; part->reader && row < cli_rows(part->shape); row++) {
            CLI_TRY(trf_reader_read(part->reader, row, 1, values, job->self->error));
            for (int64_t i = 0; i < size; i += width) {
                const char *problem = label_problem(job, values + i, width, classes);
                if (problem)
                    return cli_fail(job->self->error, TRF_ERROR_RANGE, "%s: at [%" PRId64 "], %s",
                                    part->file.path, row, problem);
            }
        }
    return TRF_OK;
}

/* Labels are shaped as the prediction or, as class indices, without its last dimension. */
static trf_status fit_labels(const cli_training *job, trf_shape *shape, int64_t rows) {
    cli_source *labels = labels_of(job);
    trf_shape prediction = *shape;
    int64_t given = rows * cli_row_size(labels->shape), count = trf_shape_count(prediction);
    int64_t classes = prediction.rank > 1 ? prediction.dims[prediction.rank - 1] : 1;
    bool classifies = job->spec->loss.index == CLI_CROSS_ENTROPY;
    if (classifies && classes == 1)
        return cli_refuse(job->self->error,
                          "cross-entropy needs a score for each of several classes, but the "
                          "model predicts the shape %s; for one score, use --loss bce",
                          trf_shape_text(prediction).text);
    if (classifies && given == count / classes) {
        labels->wanted.kind = TRF_INTEGER;
        shape->rank--;
    } else if (given != count) {
        return cli_refuse(job->self->error,
                          "the labels have the shape %s, but for %" PRId64
                          " rows the model predicts the shape %s",
                          trf_shape_text(labels->shape).text, rows,
                          trf_shape_text(prediction).text);
    }
    return job->plans[0] || job->spec->loss.index == CLI_MSE ? TRF_OK : check_labels(job, classes);
}

/* ---- The step ---- */

static trf_tensor *loss_of(cli_loss loss, trf_tensor *prediction, trf_tensor *labels) {
    if (loss == CLI_CROSS_ENTROPY)
        return trf_cross_entropy(prediction, labels);
    return trf_mean(
        (loss == CLI_BCE ? trf_sigmoid_cross_entropy : trf_squared_error)(prediction, labels),
        TRF_ALL_AXES, false);
}

static trf_status compile_step(cli_training *job, int64_t rows, trf_plan **plan) {
    trf_graph *graph;
    CLI_TRY(CLI_KEEP(graph = trf_graph_new(), trf_graph_free, job->self->error));
    CLI_TRY(cli_weights_freeze(job, graph));
    trf_tensor *prediction = predict(job, graph, rows);
    if (prediction) {
        trf_shape shape = trf_tensor_shape(prediction);
        CLI_TRY(fit_labels(job, &shape, rows));
        trf_tensor *labels = trf_reshape(cli_source_input(labels_of(job), graph, rows), shape);
        trf_graph_layer(graph, "loss");
        trf_tensor *loss = loss_of((cli_loss)job->spec->loss.index, prediction, labels);
        trf_optimize(graph, loss, &job->spec->optimizer);
        cli_overflow_keep(graph);
        if (job->losses.recipients)
            cli_sink_attach(&job->losses, trf_reshape(loss, TRF_SHAPE(1)), 0);
    }
    CLI_TRY(cli_compile(job->self, graph, plan));
    return cli_sources_feed_overflow(job->sources, job->source_count, *plan);
}

trf_status cli_training_compile(cli_training *job) {
    CLI_TRY(choose_batches(job));
    CLI_TRY(compile_step(job, job->sizes[0], &job->plans[0]));
    job->plans[1] = job->plans[0];
    if (job->sizes[1] != job->sizes[0] && compile_step(job, job->sizes[1], &job->plans[1]))
        return cli_explain(job->self->error, "the last batch, of %" PRId64 " rows", job->sizes[1]);
    return TRF_OK;
}

void cli_training_report_steps(const cli_training *job, int64_t steps, json_t *report) {
    trf_cost step = {.size = sizeof step};
    trf_plan_cost(job->plans[0], &step);
    json_object_set_new(report, "steps", json_integer(steps));
    json_object_set_new(report, "step_bytes", json_integer((json_int_t)step.bytes));
    json_object_set_new(report, "step_rounds", json_integer((json_int_t)step.rounds));
}
