/* A step's loss: which one a prediction and its labels call for, and the checks on those labels. */
#include <inttypes.h>
#include <math.h>

#include "graph/node.h"
#include "job/logits.h"
#include "job/training.h"
#include "trefoil/nn.h"

typedef struct label_form {
    enum { ANY_NUMBERS, CLASS_INDICES, CLASS_SHARES, PROBABILITIES } kind;
    int64_t classes;
} label_form;

/* What is wrong with the labels of one prediction, or NULL. */
static const char *label_problem(trf_job *job, label_form form, const double *labels) {
    if (form.kind == CLASS_INDICES)
        return *labels >= 0 && *labels < (double)form.classes && *labels == floor(*labels)
                   ? NULL
                   : trf_job_text(job, "a class must be a whole number from 0 to %" PRId64,
                                  form.classes - 1);
    double sum = 0;
    for (int64_t i = 0; i < (form.kind == CLASS_SHARES ? form.classes : 1); i++) {
        if (labels[i] < 0 || labels[i] > 1)
            return "labels must be between 0 and 1";
        sum += labels[i];
    }
    bool sums = form.kind == PROBABILITIES || fabs(sum - 1) <= 1e-3;
    return sums ? NULL : "the labels of the classes must add up to 1";
}

/* A bad label must stop the job now, and not when its batch comes up. */
static trf_status check_labels(trf_job *job, label_form form) {
    const trf_row_source *labels = trf_labels_of(job);
    int64_t size = trf_row_size(labels->shape);
    int64_t width = form.kind == CLASS_SHARES ? form.classes : 1;
    double *values;
    TRF_JOB_ALLOCATE(job, values, size);
    for (const trf_row_part *part = labels->parts; part < labels->parts + labels->part_count;
         part++)
        for (int64_t row = 0; part->held && row < trf_rows(part->shape); row++) {
            TRF_TRY(trf_part_read(job, part, row, 1, values));
            for (int64_t i = 0; i + width <= size; i += width) {
                const char *problem = label_problem(job, form, values + i);
                if (problem)
                    return trf_fail(&job->error, TRF_ERROR_RANGE, "%s: at [%" PRId64 "], %s",
                                    part->label, row, problem);
            }
        }
    return TRF_OK;
}

/* Labels are shaped as the prediction or, as class indices, without its last dimension. */
static trf_status find_form(trf_job *job, trf_shape prediction, int64_t rows, trf_head head,
                            label_form *form) {
    const trf_row_source *labels = trf_labels_of(job);
    trf_loss loss = job->training->options.loss;
    int64_t given = rows * trf_row_size(labels->shape), count = trf_shape_count(prediction);
    form->classes = prediction.rank > 1 ? prediction.dims[prediction.rank - 1] : 1;
    bool classifies = loss == TRF_LOSS_CROSS_ENTROPY || head == TRF_HEAD_SOFTMAX;
    if (head == TRF_HEAD_UNKNOWN)
        return trf_job_refuse(job, "the prediction is made of probabilities in a way that hides "
                                   "their scores: train an output from before its softmax or "
                                   "sigmoid (--prediction), or use --loss mse");
    if (classifies && form->classes == 1)
        return trf_job_refuse(job,
                              "cross-entropy needs a score for each of several classes, but the "
                              "model predicts the shape %s; for one score, use --loss bce",
                              trf_shape_text(prediction).text);
    if (loss == TRF_LOSS_BCE && head == TRF_HEAD_SOFTMAX && form->classes > 2)
        return trf_job_refuse(job, "the model ends in a softmax of more than two classes: use "
                                   "--loss cross-entropy");
    if (given == count)
        form->kind = loss == TRF_LOSS_MSE ? ANY_NUMBERS : classifies ? CLASS_SHARES : PROBABILITIES;
    else if ((classifies || head == TRF_HEAD_SIGMOID) && given == count / form->classes)
        form->kind = CLASS_INDICES;
    else
        return trf_job_refuse(job,
                              "the labels have the shape %s, but for %" PRId64
                              " rows the model predicts the shape %s",
                              trf_shape_text(labels->shape).text, rows,
                              trf_shape_text(prediction).text);
    return TRF_OK;
}

trf_tensor *trf_loss_of(trf_job *job, trf_tensor *prediction, int64_t rows, bool check) {
    trf_row_source *source = trf_labels_of(job);
    trf_graph *graph = prediction->graph;
    trf_loss loss = job->training->options.loss;
    trf_shape shape = prediction->shape;
    trf_tensor *logits = prediction;
    trf_graph_layer(graph, "loss");
    trf_head head = loss == TRF_LOSS_MSE ? TRF_HEAD_SCORES : trf_find_logits(prediction, &logits);
    label_form form;
    if (graph->error.status || find_form(job, shape, rows, head, &form) ||
        (check && form.kind != ANY_NUMBERS && check_labels(job, form)))
        return NULL;
    if (form.kind == CLASS_INDICES) {
        source->wanted.kind = TRF_INTEGER;
        shape.rank--;
    }
    trf_tensor *labels = trf_reshape(trf_source_input(source, graph, rows), shape);
    trf_graph_layer(graph, "loss");
    if (loss == TRF_LOSS_MSE)
        return trf_mean(trf_squared_error(prediction, labels), TRF_ALL_AXES, false);
    if (head == TRF_HEAD_SOFTMAX || (head == TRF_HEAD_SCORES && loss == TRF_LOSS_CROSS_ENTROPY))
        return trf_cross_entropy(logits, labels);
    /* Each class against the rest. For two classes, the mean is their cross-entropy. */
    if (form.kind == CLASS_INDICES)
        labels = trf_one_hot(labels, form.classes);
    return trf_mean(trf_sigmoid_cross_entropy(logits, labels), TRF_ALL_AXES, false);
}
